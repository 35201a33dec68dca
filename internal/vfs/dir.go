package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

const lockName = "lock"

// dir is a real directory, by its absolute path.
type dir string

// Dir returns the directory at path. It durably creates the directory and any
// missing parents, for this user only.
func Dir(path string) (FS, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("locate %s: %w", path, err)
	}
	if err := makeDirs(absolute); err != nil {
		return nil, err
	}
	return dir(absolute), nil
}

// makeDirs is os.MkdirAll with a sync of each parent, without which a power
// cut could take a new directory and all that was synced inside it.
func makeDirs(path string) error {
	info, err := os.Stat(path)
	parent := filepath.Dir(path)
	switch {
	case err == nil && info.IsDir():
		return nil
	case err == nil:
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	case !errors.Is(err, fs.ErrNotExist) || parent == path:
		return err
	}
	if err := makeDirs(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil { // unlike Mkdir, it lets another process get there first
		return err
	}
	return syncDir(parent)
}

func (d dir) Create(name string) (File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }

func (d dir) Open(name string) (File, error) { return d.open(name, 0) }

func (d dir) open(name string, flags int) (File, error) {
	// O_NONBLOCK means nothing to a regular file, but spares package os four system calls in finding that out.
	f, err := os.OpenFile(d.Path(name), os.O_RDWR|syscall.O_NONBLOCK|flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (d dir) Remove(name string) error { return os.Remove(d.Path(name)) }

func (d dir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

func (d dir) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if entry.Type().IsRegular() && entry.Name() != lockName {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (d dir) SyncDir() error { return syncDir(string(d)) }

func (d dir) Free() (int64, error) {
	free, err := freeBytes(string(d))
	if err != nil {
		return 0, &fs.PathError{Op: "measure free space in", Path: string(d), Err: err}
	}
	return free, nil
}

func (d dir) Lock() (io.Closer, error) {
	lock := flock.New(d.Path(lockName))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", d, err)
	}
	if !locked {
		return nil, ErrLocked
	}
	return lock, nil
}

func (d dir) Path(name string) string { return filepath.Join(string(d), name) }

type osFile struct{ *os.File }

func (f osFile) Sync() error { return syncData(f.File) }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
