//go:build unix

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// direct makes the system calls itself, which lets a read take its buffer
// only once there is something to read, and a write decline to wait. The
// callbacks and their arguments are kept here so that no call allocates.
type direct struct {
	raw syscall.RawConn

	onReadable func(fd uintptr) bool
	got        int
	readErr    error

	onWritable func(fd uintptr) bool
	pending    []byte
	put        int
}

func (d *direct) attach(c *Conn) {
	tcp, ok := c.Conn.(*net.TCPConn)
	if !ok {
		return
	}
	d.raw, _ = tcp.SyscallConn() // if it fails, so will the first read
	d.onReadable = func(fd uintptr) bool {
		for d.readErr = syscall.EINTR; errors.Is(d.readErr, syscall.EINTR); {
			d.got, d.readErr = syscall.Read(int(fd), c.room())
		}
		if errors.Is(d.readErr, syscall.EAGAIN) {
			c.idle()
			return false
		}
		return true
	}
	d.onWritable = func(fd uintptr) bool {
		d.put, _ = syscall.Write(int(fd), d.pending) // the write that waits will meet any error again
		return true
	}
}

func (d *direct) read(c *Conn) (int, error) {
	if d.raw == nil {
		return c.Read(c.room())
	}
	switch err := d.raw.Read(d.onReadable); {
	case err != nil:
		return 0, err
	case d.readErr != nil:
		return 0, os.NewSyscallError("read", d.readErr)
	case d.got == 0:
		return 0, io.EOF
	}
	return d.got, nil
}

func (d *direct) tryWrite(b []byte) int {
	if d.raw == nil {
		return 0
	}
	d.pending, d.put = b, 0
	_ = d.raw.Write(d.onWritable)
	d.pending = nil
	return max(d.put, 0)
}
