package node

import (
	"os"
	"runtime"
)

// leastThreads is more than the goroutines that a heavy load keeps busy at once: its
// readers and writers, the journal, a checkpoint and the collector.
const leastThreads = 6

// spareThreads lets the kernel share a small machine's cores. While all of Go's threads
// are busy it looks at the sockets only every 10 ms, and a light client waits that long at each
// step. Under a container's CPU limit more threads would only be throttled, so that stands.
func spareThreads() {
	if n := runtime.GOMAXPROCS(0); n < leastThreads && n == runtime.NumCPU() && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(leastThreads)
	}
}
