// Package vfs is how storage reaches the disk: one flat directory, real or in
// memory. Nothing is durable until it is synced, and names and contents are
// synced separately: a file's Sync does not save its name, and SyncDir does
// not save its contents.
package vfs

import (
	"errors"
	"io"
	"slices"
	"syscall"
)

// FS is a directory without subdirectories. It is safe for concurrent use.
// The error for a missing file matches [io/fs.ErrNotExist].
type FS interface {
	// Create opens a new or truncated file for reading and writing.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	Remove(name string) error
	// Rename atomically replaces to, if it exists.
	Rename(from, to string) error
	// List returns the regular files in order, leaving out the lock's.
	List() ([]string, error)
	// SyncDir makes creations, renames and removals durable.
	SyncDir() error
	// Free returns the bytes available to this user.
	Free() (int64, error)
	// Lock claims the directory until the result is closed or the process
	// ends. It returns ErrLocked if another process or caller holds it.
	Lock() (io.Closer, error)
	// Path names a file in messages. The empty name gives the directory.
	Path(name string) string
}

// File is an open file. It is safe for concurrent use and keeps no buffer
// that it is given.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes durable the writes that finished before it began. If it
	// fails, they may be lost even though a later Sync succeeds.
	Sync() error
	Size() (int64, error)
}

// ErrLocked reports that the directory is in use.
var ErrLocked = errors.New("locked by another process")

// IsFull reports whether err means that the disk or the user's quota is full.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) ||
		slices.ContainsFunc(otherFullErrors(), func(full error) bool { return errors.Is(err, full) })
}

// ReadFile returns the contents of a file, which the caller may keep.
func ReadFile(fs FS, name string) ([]byte, error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	data := make([]byte, size)
	_, err = f.ReadAt(data, 0)
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	return data, nil
}
