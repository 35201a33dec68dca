// Package datadir finds the data directory that a command is meant for.
package datadir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/control"
	"github.com/warren/warren/internal/vfs"
)

// packaged is where the service of the .deb and .rpm packages keeps its data.
const packaged = "/var/lib/warren"

// Choose returns the directory for a broker to run in: the one given, or the
// one in the environment, or where the system keeps a user's application data.
func Choose(given string, getenv func(string) string) (string, error) {
	if dir := Named(given, getenv); dir != "" {
		return dir, nil
	}
	switch home := getenv("HOME"); {
	case runtime.GOOS == "windows" && getenv("LocalAppData") != "":
		return filepath.Join(getenv("LocalAppData"), "warren"), nil
	case filepath.IsAbs(getenv("XDG_DATA_HOME")):
		return filepath.Join(getenv("XDG_DATA_HOME"), "warren"), nil
	case home == "":
		return "", errors.New("there is no home directory to keep data in; name a directory with --data or WARREN_DATA")
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "warren"), nil
	default:
		return filepath.Join(home, ".local", "share", "warren"), nil
	}
}

// Named returns the directory that the user has asked for, if any.
func Named(given string, getenv func(string) string) string {
	return cmp.Or(given, getenv("WARREN_DATA"))
}

// Find returns the directory of an existing broker. Unless one is named, the
// packaged service's is chosen when it has a better claim than the user's own.
func Find(given string, getenv func(string) string) (string, error) {
	return find(given, getenv, packaged)
}

func find(given string, getenv func(string) string, service string) (string, error) {
	own, err := Choose(given, getenv)
	if Named(given, getenv) != "" {
		return own, nil
	}
	ownClaim := absent
	if err == nil {
		ownClaim = claimOf(own)
	}
	if claimOf(service) > ownClaim {
		return service, nil
	}
	return own, err
}

// A claim is how likely a directory is to be the one meant.
type claim int

const (
	absent claim = iota
	unused
	closed // to this user, who is best told so
	stopped
	running
)

func claimOf(dir string) claim {
	_, err := os.Stat(control.Path(dir))
	switch {
	case err == nil:
		return running
	case errors.Is(err, fs.ErrPermission):
		return closed
	case exists(filepath.Join(dir, checkpoint.ManifestName)):
		return stopped
	case exists(dir):
		return unused
	}
	return absent
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// InUse reports whether a broker still holds the directory.
func InUse(dir string) bool {
	if !exists(dir) {
		return false
	}
	disk, err := vfs.Dir(dir)
	if err != nil {
		return false
	}
	lock, err := disk.Lock()
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, vfs.ErrLocked)
}
