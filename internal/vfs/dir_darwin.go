package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncData relies on os.File.Sync, which on macOS uses F_FULLFSYNC and so
// also empties the drive's cache.
func syncData(f *os.File) error { return f.Sync() }

func freeBytes(path string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err
}
