//go:build !unix

package main

import "time"

// ownCPUTime is not measured here.
func ownCPUTime() time.Duration { return 0 }
