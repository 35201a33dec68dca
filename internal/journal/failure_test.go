package journal

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/warren/warren/internal/vfs"
)

func (f *fixture) failOnce(kind vfs.OpKind, cause error) {
	var failed atomic.Bool
	f.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == kind && !failed.Swap(true) {
			return cause
		}
		return nil
	})
}

func (f *fixture) wantStopped(durable uint64, cause error) {
	f.t.Helper()
	rest()
	f.wantDurable(durable)
	if r := f.reports(); !errors.Is(r.failed, cause) {
		f.t.Errorf("the observer heard %+v, want a failure", r)
	}
	if err := f.close(); !errors.Is(err, cause) {
		f.t.Errorf("Close gives %v", err)
	}
}

func TestNothingIsDurableAfterAFailedWriteOrSync(t *testing.T) {
	for _, kind := range []vfs.OpKind{vfs.OpWrite, vfs.OpSync} {
		inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
			f.commit("a")
			f.failOnce(kind, syscall.EIO)
			f.commit("b", "c")
			var owner countedOwner
			var e Entry
			e.Attach([]byte("d"), &owner)
			if f.Append(&e, true); owner.releases.Load() != 1 {
				t.Error("a stopped journal keeps an attachment")
			}
			f.wantStopped(1, syscall.EIO)
		})
	}
}

// Unlike a write, a sync cannot be tried again when there is room.
func TestSyncThatFailsAtRotationStopsTheJournal(t *testing.T) {
	inBubble(t, 1, func(_ *testing.T, f *fixture) {
		f.failOnce(vfs.OpSync, syscall.ENOSPC)
		f.add(strings.Repeat("a", writeAheadBytes), false) // written, but not synced
		synctest.Wait()
		f.commit("b")
		f.wantStopped(0, syscall.ENOSPC)
	})
}

func TestFullDiskStallsTheJournalAndLosesNothing(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
		f.disk.SetCapacity(100)
		f.commit("fits", strings.Repeat("does not ", 50), "waits")
		rest()
		f.wantDurable(1)
		if r := f.reports(); !vfs.IsFull(r.stalled) || r.failed != nil {
			t.Fatalf("on a full disk the observer heard %+v", r)
		}
		f.disk.SetCapacity(1 << 20)
		rest()
		if r := f.reports(); r != (reports{durable: 3}) {
			t.Fatalf("with room again the observer heard %+v", r)
		}
		f.wantReplay(Mark{})
	})
}

func TestCloseDoesNotWaitForSpace(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
		f.disk.SetCapacity(0)
		f.commit("a")
		if err := f.close(); !vfs.IsFull(err) {
			t.Errorf("Close gives %v", err)
		}
		f.wantDurable(0)
	})
}

// A checkpoint may still be under way when the broker stops.
func TestShrinkAfterCloseDoesNothing(t *testing.T) {
	inBubble(t, 16<<20, func(t *testing.T, f *fixture) {
		f.commit(strings.Repeat("a", 2*maxFillBytes))
		must(t, f.close())
		end := f.End()
		if err := f.Shrink(); err != nil || f.End() != end {
			t.Errorf("the end moved from %v to %v: %v", end, f.End(), err)
		}
	})
}
