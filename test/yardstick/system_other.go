//go:build !linux

package main

import (
	"os"
	"syscall"
)

func endWithParent() *syscall.SysProcAttr { return nil }

func evict(*os.File) { fail("evicting a file from the page cache needs Linux") }
