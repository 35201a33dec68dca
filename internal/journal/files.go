package journal

import (
	"errors"
	"fmt"
	"sync"

	"github.com/warren/warren/internal/vfs"
)

// maxSpares covers the files that fill between two checkpoints.
const maxSpares = 10

// files hands out the journal's files and takes them back. A file is renamed
// to a new generation when it is taken back, so that the writer never waits
// for the directory to be synced while there is a spare.
type files struct {
	fs        vfs.FS
	fileBytes int64

	mu         sync.Mutex // guards the fields below, and keeps generations in their order of use
	generation uint64     // the highest so far
	spares     []uint64
	unsynced   bool // a spare's name may not be on disk

	usedMu sync.Mutex // also needed to change used, so that reading it waits for no I/O; a leaf
	used   []usedFile // oldest first; the last is being written
}

type usedFile struct {
	generation uint64
	first      uint64 // the index of its first entry; 0 for a file of an earlier run
}

type file struct {
	vfs.File
	generation uint64
	size       int64
}

// Generations returns those of the directory's journal files, in order.
func Generations(fs vfs.FS) ([]uint64, error) {
	names, err := fs.List()
	var generations []uint64
	for _, name := range names {
		if generation, ok := ParseFileName(name); ok {
			generations = append(generations, generation)
		}
	}
	return generations, err
}

func openFiles(fs vfs.FS, fileBytes int64, lowest uint64) (*files, error) {
	generations, err := Generations(fs)
	if err != nil {
		return nil, err
	}
	f := &files{fs: fs, fileBytes: fileBytes, generation: max(lowest, 1) - 1}
	for _, generation := range generations {
		// After kill -9, what was replayed may be in the page cache only.
		old, err := f.open(generation)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(old.Sync(), old.Close()); err != nil {
			return nil, fmt.Errorf("sync %s: %w", fs.Path(FileName(generation)), err)
		}
		f.generation = max(f.generation, generation)
		f.used = append(f.used, usedFile{generation: generation})
	}
	return f, nil
}

func (f *files) open(generation uint64) (file, error) {
	opened, err := f.fs.Open(FileName(generation))
	if err != nil {
		return file{}, err
	}
	size, err := opened.Size()
	if err != nil {
		return file{}, errors.Join(err, opened.Close())
	}
	return file{opened, generation, size}, nil
}

// take returns the file to write next, from entry first on.
func (f *files) take(first uint64) (next file, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.spares) == 0 {
		err = f.addSpare(func(name string) error {
			created, err := f.fs.Create(name)
			if err != nil {
				return err
			}
			return created.Close()
		})
	}
	if err = errors.Join(err, f.syncNames()); err != nil {
		return file{}, err
	}
	if next, err = f.open(f.spares[0]); err != nil {
		return file{}, err
	}
	f.spares = f.spares[1:]
	f.setUsed(append(f.used, usedFile{next.generation, first}))
	return next, nil
}

func (f *files) setUsed(used []usedFile) {
	f.usedMu.Lock()
	defer f.usedMu.Unlock()
	f.used = used
}

// holding returns the generation of the file that holds an entry, or of an
// earlier one if the entry is yet to be written.
func (f *files) holding(index uint64) (generation uint64) {
	f.usedMu.Lock()
	defer f.usedMu.Unlock()
	for _, u := range f.used {
		if u.first <= index {
			generation = u.generation
		}
	}
	return generation
}

func (f *files) release(before uint64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for f.used[0].generation < before {
		old := f.used[0]
		reusable, err := f.reusable(old)
		if err != nil {
			return err
		}
		if reusable && len(f.spares) < maxSpares {
			err = f.addSpare(func(name string) error { return f.fs.Rename(FileName(old.generation), name) })
		} else {
			err = f.fs.Remove(FileName(old.generation))
		}
		if err != nil {
			return err
		}
		f.setUsed(f.used[1:])
	}
	return f.syncNames()
}

func (f *files) addSpare(provide func(name string) error) error {
	if err := provide(FileName(f.generation + 1)); err != nil {
		return err
	}
	f.generation++
	f.spares, f.unsynced = append(f.spares, f.generation), true
	return nil
}

func (f *files) syncNames() (err error) {
	if f.unsynced {
		err = f.fs.SyncDir()
		f.unsynced = err != nil
	}
	return err
}

// reusable leaves out the files that a huge entry has stretched.
func (f *files) reusable(u usedFile) (bool, error) {
	opened, err := f.open(u.generation)
	if err != nil {
		return false, err
	}
	return opened.size <= 2*f.fileBytes+maxFillBytes, opened.Close()
}

func (f *files) dropSpares() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.spares) > 0 {
		if err := f.fs.Remove(FileName(f.spares[0])); err != nil {
			return err
		}
		f.spares = f.spares[1:]
	}
	return nil
}

// Remove deletes every journal file. The journal must be closed, and a
// checkpoint must cover all of it.
func Remove(fs vfs.FS) error {
	generations, err := Generations(fs)
	for _, generation := range generations {
		err = errors.Join(err, fs.Remove(FileName(generation)))
	}
	return errors.Join(err, fs.SyncDir())
}
