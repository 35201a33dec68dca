//go:build unix

package pace

import (
	"os"
	"runtime"
	"sync"
	"syscall"
)

// bell is a pipe that a goroutine rings and then waits for, as if for a socket.
// There is one for the process, as there is one poller. Its read lock guards the fields.
type bell struct {
	reader, writer *os.File
	raw            syscall.RawConn
	step           func(fd uintptr) (done bool) // kept, so that a call does not allocate
	rung           bool
	sound          [8]byte
}

var theBell = sync.OnceValue(func() *bell {
	b := new(bell)
	var err error
	if b.reader, b.writer, err = os.Pipe(); err != nil {
		return nil
	}
	b.raw, _ = b.reader.SyscallConn() // it fails only for a nil file
	b.step = func(fd uintptr) bool {
		if b.rung = !b.rung; b.rung {
			_, _ = b.writer.Write(b.sound[:1])
		} else {
			_, _ = syscall.Read(int(fd), b.sound[:])
		}
		return !b.rung
	}
	return b
})

// Yield returns once the goroutines that were runnable have run, and the sockets
// have been looked at. That takes a few microseconds. Hold no lock that they need.
func Yield() {
	if b := theBell(); b == nil || b.raw.Read(b.step) != nil {
		runtime.Gosched()
	}
}
