//go:build !unix

package pace

import "runtime"

// Yield lets the runnable goroutines go first. Here a pipe cannot be waited for as a socket can.
func Yield() { runtime.Gosched() }
