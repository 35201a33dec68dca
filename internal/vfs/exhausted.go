package vfs

import (
	"errors"
	"syscall"
)

// IsExhausted reports whether an operation failed for lack of disk space or
// file descriptors, and so may be tried again.
func IsExhausted(err error) bool {
	return IsFull(err) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
