//go:build unix

package pace

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestYieldWakesWhoeverWaitsForADescriptor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	var read atomic.Int64
	go func() {
		for b := make([]byte, 1); r.SetReadDeadline(time.Now().Add(time.Minute)) == nil; read.Add(1) {
			if _, err := r.Read(b); err != nil {
				return
			}
		}
	}()
	for sent := range int64(100) {
		if _, err := w.Write([]byte{0}); err != nil {
			t.Fatal(err)
		}
		// One yield finds the reader, which may run before or after it ends.
		for yields := 0; read.Load() <= sent; yields++ {
			if Yield(); yields == 10 {
				t.Fatalf("byte %d is still unread", sent)
			}
		}
	}
}
