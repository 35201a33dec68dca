package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// endWithParent keeps a failed run from leaving its broker behind.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// evict drops a file from the page cache, which keeps pages that are not yet on disk.
func evict(f *os.File) {
	check(f.Sync())
	check(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
}
