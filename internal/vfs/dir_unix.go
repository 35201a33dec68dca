//go:build unix

package vfs

import (
	"errors"
	"os"
	"syscall"
)

func otherFullErrors() []error { return []error{syscall.EDQUOT} }

func syncDir(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
