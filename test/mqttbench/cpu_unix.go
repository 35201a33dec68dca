//go:build unix

package main

import (
	"syscall"
	"time"
)

func ownCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for itself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
