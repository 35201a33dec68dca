//go:build unix

package datadir

import (
	"errors"
	"os"
	"syscall"
)

// ReturnToOwner gives the files that root has written in a directory to the
// directory's owner, whose broker could not open them otherwise.
func ReturnToOwner(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	if !ok || owner.Uid == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, returnFile(root, entry.Name(), owner))
	}
	return err
}

// returnFile leaves links of both kinds alone: the owner may have made one to a file of root's.
func returnFile(root *os.Root, name string, owner *syscall.Stat_t) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.Mode().IsRegular() || stat.Uid != 0 || stat.Nlink != 1 {
		return nil
	}
	return root.Lchown(name, int(owner.Uid), int(owner.Gid))
}
