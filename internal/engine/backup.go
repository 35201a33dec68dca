package engine

import (
	"bytes"
	"errors"
	"io"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// Backup gives save the files of a data directory that holds all that was
// durable when it was called, while traffic goes on. The manifest comes last,
// so that a copy which is cut short cannot be opened.
func (e *Engine) Backup(save func(name string, size int64, contents io.Reader) error) error {
	if err := e.checkpoint(routine); err != nil {
		return err
	}
	e.storeMu.Lock()
	manifest, err := vfs.ReadFile(e.fs, checkpoint.ManifestName)
	segments, head := e.store.Files(), e.store.Last
	e.backups++
	e.storeMu.Unlock()
	defer func() {
		e.storeMu.Lock()
		defer e.storeMu.Unlock()
		e.backups--
		_ = e.sweep() // or the next checkpoint will
	}()

	for _, name := range segments {
		if err == nil {
			err = e.saveFile(name, save)
		}
	}
	// With an empty journal, the copy opens as this broker would after a crash at the checkpoint.
	if err == nil {
		err = save(journal.FileName(head.Mark.Generation), 0, bytes.NewReader(nil))
	}
	if err == nil {
		err = save(checkpoint.ManifestName, int64(len(manifest)), bytes.NewReader(manifest))
	}
	return err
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
