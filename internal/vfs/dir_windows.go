package vfs

import (
	"os"

	"golang.org/x/sys/windows"
)

func otherFullErrors() []error {
	return []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED}
}

func syncData(f *os.File) error { return f.Sync() }

// syncDir does nothing: Windows documents no way to sync a directory, and
// NTFS logs changes of name itself.
func syncDir(string) error { return nil }

func freeBytes(path string) (int64, error) {
	wide, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	var available uint64
	err = windows.GetDiskFreeSpaceEx(wide, &available, nil, nil)
	return int64(available), err
}
