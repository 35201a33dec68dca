package engine

import (
	"bytes"
	"errors"
	"io"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// Export makes a checkpoint, and keeps its segments for as long as use runs.
func (e *Engine) Export(use func(manifest []byte, segments []string) error) error {
	if err := e.checkpoint(routine); err != nil {
		return err
	}
	e.storeMu.Lock()
	manifest, err := vfs.ReadFile(e.fs, checkpoint.ManifestName)
	segments := e.store.Files()
	e.backups++
	e.storeMu.Unlock()
	defer func() {
		e.storeMu.Lock()
		defer e.storeMu.Unlock()
		if e.backups--; !e.isClosed() { // after that the directory may be another engine's
			_ = e.sweep() // or the next checkpoint will
		}
	}()
	if err != nil {
		return err
	}
	return use(manifest, segments)
}

func (e *Engine) isClosed() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.closed
}

// Backup gives save the files of a single broker's data directory that holds all
// that was durable when it was called, while traffic goes on. The manifest comes
// last, so that a copy which is cut short cannot be opened.
func (e *Engine) Backup(save func(name string, size int64, contents io.Reader) error) error {
	return e.Export(func(file []byte, segments []string) error {
		m, err := checkpoint.ParseManifest(file)
		if err != nil {
			return err
		}
		if m.Replica != nil { // a second node of the same identity would break the cluster's promises
			m.Replica = nil
			file = m.File()
		}
		for _, name := range segments {
			if err := e.saveFile(name, save); err != nil {
				return err
			}
		}
		// With an empty journal, the copy opens as this broker would after a crash at the checkpoint.
		if err := save(journal.FileName(m.Mark.Generation), 0, bytes.NewReader(nil)); err != nil {
			return err
		}
		return save(checkpoint.ManifestName, int64(len(file)), bytes.NewReader(file))
	})
}

func (e *Engine) saveFile(name string, save func(string, int64, io.Reader) error) error {
	f, err := e.fs.Open(name)
	if err != nil {
		return err
	}
	size, err := f.Size()
	if err == nil {
		err = save(name, size, io.NewSectionReader(f, 0, size))
	}
	return errors.Join(err, f.Close())
}
