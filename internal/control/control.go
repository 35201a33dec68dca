// Package control is the socket by which the command line reaches a broker on
// the same machine. Whoever can open it is the broker's operator, so it lies in
// a directory that only its owner may enter, and that is closed to others
// before the socket exists.
package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
)

const (
	directoryName = "control"
	socketName    = "socket"

	// maxAddressBytes is what macOS allows a socket's path, the least of any system.
	maxAddressBytes = 103
)

// Path returns where the socket of a data directory is.
func Path(dataDir string) string { return filepath.Join(dataDir, directoryName, socketName) }

// Listen opens the socket of a data directory. The caller must hold that
// directory's lock, because a socket that is already there is taken for stale.
func Listen(dataDir string) (net.Listener, error) {
	l, err := listen(Path(dataDir))
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket: %w; keep the data on a file system that can hold a Unix socket", err)
	}
	return l, nil
}

func listen(path string) (net.Listener, error) {
	// Starting afresh leaves no doubt about who owns the directory and who may enter it.
	dir := filepath.Dir(path)
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	l, err := byShortPath(path, func(address string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // the name that it knows may be gone
	// This holds if someone later opens up the whole data directory.
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return listener{l, sync.OnceValue(func() error { return errors.Join(os.RemoveAll(dir), l.Close()) })}, nil
}

type listener struct {
	net.Listener
	close func() error
}

func (l listener) Close() error { return l.close() }

// Dial connects to the broker that is running on a data directory. If this user
// may not, the error matches [fs.ErrPermission].
func Dial(ctx context.Context, dataDir string) (net.Conn, error) {
	conn, err := byShortPath(Path(dataDir), func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot reach the broker in %s: %w; run this as the user that runs the broker, or as root", dataDir, err)
	case err != nil:
		return nil, fmt.Errorf("no broker is running in %s: %w; start it, or name its data directory with WARREN_DATA", dataDir, err)
	}
	return conn, nil
}

// byShortPath gives open a name for the socket that fits in an address: its
// own, or else one through a link that lasts for the call.
func byShortPath[T any](path string, open func(address string) (T, error)) (none T, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return none, err
	}
	if len(path) <= maxAddressBytes {
		return open(path)
	}
	private, err := os.MkdirTemp("", "warren")
	if err != nil {
		return none, err
	}
	defer func() { _ = os.RemoveAll(private) }()
	link := filepath.Join(private, "to")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return none, err
	}
	return open(filepath.Join(link, socketName))
}
