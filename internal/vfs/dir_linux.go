package vfs

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// syncData skips the timestamps, so that overwriting a file in place need not
// commit the file system's own journal.
func syncData(f *os.File) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error
	if err := raw.Control(func(fd uintptr) {
		syncErr = uninterrupted(func() error { return unix.Fdatasync(int(fd)) })
	}); err != nil {
		syncErr = fs.ErrClosed // the only way Control fails, under a name that callers cannot match
	}
	if syncErr != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: syncErr}
	}
	return nil
}

func freeBytes(path string) (int64, error) {
	var stat unix.Statfs_t
	err := uninterrupted(func() error { return unix.Statfs(path, &stat) })
	// Blocks are counted in Frsize; Bsize can be far larger on shared folders.
	return int64(stat.Bavail * uint64(stat.Frsize)), err
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
