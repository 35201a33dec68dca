package vfs

import (
	"errors"
	"io"
)

// WriteFile creates a file with the contents, and syncs it but not its name.
func WriteFile(fs FS, name string, contents io.Reader) error {
	f, err := fs.Create(name)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, 0), contents); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
