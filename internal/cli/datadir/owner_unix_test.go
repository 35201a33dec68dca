//go:build unix

package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestRootReturnsItsFilesAndFollowsNoLink(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const owner = 4321
	dir, roots := t.TempDir(), filepath.Join(t.TempDir(), "roots")
	written := filepath.Join(dir, "manifest")
	if err := errors.Join(
		os.Chown(dir, owner, owner), os.WriteFile(written, nil, 0o600), os.WriteFile(roots, nil, 0o600),
		os.Symlink(roots, filepath.Join(dir, "soft")), os.Link(roots, filepath.Join(dir, "hard")),
		ReturnToOwner(dir),
	); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]uint32{written: owner, roots: 0} {
		var stat syscall.Stat_t
		if err := syscall.Stat(file, &stat); err != nil || stat.Uid != want {
			t.Errorf("%s belongs to %d, want %d (%v)", file, stat.Uid, want, err)
		}
	}
}
