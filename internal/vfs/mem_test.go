package vfs

import (
	"slices"
	"sync"
	"syscall"
	"testing"
)

func failing(kind OpKind, err error) func(Op) error {
	return func(op Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	}
}

func wantUsed(t *testing.T, disk *Mem, want int64) {
	t.Helper()
	if got := disk.Used(); got != want {
		t.Errorf("%d bytes are used, want %d", got, want)
	}
}

func TestCapacity(t *testing.T) {
	disk := NewMem()
	disk.SetCapacity(5)
	f := create(t, disk, "a", "one")
	if n, err := f.WriteAt([]byte("-two"), 3); n != 2 || !IsFull(err) {
		t.Errorf("wrote %d bytes, error %v; want 2 and a full disk", n, err)
	}
	disk.SetCapacity(0)
	if free, _ := disk.Kill().Free(); free != 0 {
		t.Errorf("%d bytes are free", free)
	}
	write(t, f, 0, "ONE") // overwriting needs no space
	wantFiles(t, disk, "a=ONE-t")
}

func TestSpaceComesBack(t *testing.T) {
	disk := NewMem()
	a := create(t, disk, "a", "1")
	must(t, create(t, disk, "b", "22").Close())
	must(t, create(t, disk, "c", "4444").Close())
	must(t, disk.Remove("a"))
	wantUsed(t, disk, 7)
	wantUsed(t, disk.Kill(), 6)
	must(t, a.Close())
	wantUsed(t, disk, 6)
	must(t, disk.Rename("b", "c"))
	wantUsed(t, disk, 2)
	create(t, disk, "c", "")
	wantUsed(t, disk, 0)
}

func TestInterceptSeesEveryOperation(t *testing.T) {
	disk := NewMem()
	var got []Op
	disk.Intercept(func(op Op) error {
		disk.Crash(1) // would deadlock under the lock
		got = append(got, op)
		return nil
	})
	must(t, create(t, disk, "a", "one").Sync())
	must(t, disk.Rename("a", "b"))
	read(t, disk, "b")
	must(t, disk.Remove("b"))
	must(t, disk.SyncDir())
	want := []Op{{OpCreate, "a"}, {OpWrite, "a"}, {OpSync, "a"}, {OpRename, "a"}, {OpOpen, "b"}, {OpRead, "b"}, {OpRemove, "b"}, {OpSyncDir, ""}}
	if !slices.Equal(got, want) {
		t.Errorf("saw %v, want %v", got, want)
	}
}

func TestFailedOperations(t *testing.T) {
	disk := NewMem()
	f := create(t, disk, "a", "....")
	disk.Intercept(func(Op) error { return syscall.EIO })
	_, createErr := disk.Create("a")
	_, openErr := disk.Open("a")
	_, readErr := f.ReadAt(make([]byte, 1), 0)
	_, writeErr := f.WriteAt([]byte("half"), 0)
	for _, err := range []error{createErr, openErr, readErr, writeErr, f.Sync(), disk.Remove("a"), disk.Rename("a", "b"), disk.SyncDir()} {
		wantError(t, err, syscall.EIO)
	}
	disk.Intercept(nil)
	wantFiles(t, disk, "a=ha..")
}

func TestSkippedOperations(t *testing.T) {
	disk := NewMem()
	f := create(t, disk, "a", "one")
	disk.Intercept(func(Op) error { return ErrSkip })
	write(t, f, 0, "two")
	must(t, create(t, disk, "b", "two").Close())
	must(t, disk.Rename("a", "c"))
	must(t, disk.Remove("a"))
	disk.Intercept(nil)
	wantFiles(t, disk, "a=one")
	wantUsed(t, disk, 3)
}

func TestConcurrentUse(t *testing.T) {
	disk := NewMem()
	f := create(t, disk, "a", "")
	must(t, disk.SyncDir())
	var writers sync.WaitGroup
	for at := range int64(4) {
		writers.Go(func() {
			for round := range byte(200) {
				if _, err := f.WriteAt([]byte{round}, at); err != nil || f.Sync() != nil {
					t.Error("the disk failed")
				}
				if data, err := ReadFile(disk.Kill().Crash(uint64(round)), "a"); err != nil || data[at] != round {
					t.Errorf("byte %d of %v was synced as %d; error %v", at, data, round, err)
				}
			}
		})
	}
	writers.Wait()
}
