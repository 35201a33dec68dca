//go:build !unix

package socket

import "math"

// DescriptorLimit returns how many files and sockets the process may have open.
func DescriptorLimit() int64 { return math.MaxInt32 }
