package vfs

import (
	"io"
	"io/fs"
	"syscall"
)

// memFile is an open file of a Mem.
type memFile struct {
	disk *Mem
	name string
	node *inode

	closed bool // guarded by disk.mu
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	if proceed, err := f.disk.ask(OpRead, f.name); err != nil {
		return 0, err
	} else if !proceed {
		return len(p), nil
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err := f.checkLocked(OpRead, offset); err != nil {
		return 0, err
	}
	if n := f.node.current.read(p, offset); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *memFile) WriteAt(p []byte, offset int64) (int, error) {
	proceed, err := f.disk.ask(OpWrite, f.name)
	if err != nil {
		p = p[:len(p)/2]
	} else if !proceed {
		return len(p), nil
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err := f.checkLocked(OpWrite, offset); err != nil {
		return 0, err
	}
	before := f.node.current.size
	if excess := offset + int64(len(p)) - before - f.disk.freeLocked(); excess > 0 && len(p) > 0 {
		p = p[:max(0, int64(len(p))-excess)]
		if err == nil {
			err = f.disk.fail(OpWrite, f.name, syscall.ENOSPC)
		}
	}
	f.node.write(p, offset)
	f.disk.used += f.node.current.size - before
	return len(p), err
}

func (f *memFile) Sync() error {
	f.disk.mu.Lock()
	mark, err := f.node.unsynced.mark(), f.checkLocked(OpSync, 0)
	f.disk.mu.Unlock()
	if err != nil {
		return err
	}
	proceed, err := f.disk.ask(OpSync, f.name)
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if proceed {
		f.node.sync(mark)
	} else if err != nil {
		f.node.failSync(mark)
	}
	return err
}

func (f *memFile) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return 0, &fs.PathError{Op: "stat", Path: f.disk.Path(f.name), Err: fs.ErrClosed}
	}
	return f.node.current.size, nil
}

func (f *memFile) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return &fs.PathError{Op: "close", Path: f.disk.Path(f.name), Err: fs.ErrClosed}
	}
	f.closed = true
	f.disk.releaseLocked(f.node)
	return nil
}

func (f *memFile) checkLocked(kind OpKind, offset int64) error {
	switch {
	case f.closed:
		return f.disk.fail(kind, f.name, fs.ErrClosed)
	case offset < 0:
		return f.disk.fail(kind, f.name, fs.ErrInvalid)
	}
	return nil
}
