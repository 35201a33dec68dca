package engine_test

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

// backUp copies the broker's directory, and calls meanwhile before each file is read.
func (b *storedBroker) backUp(meanwhile func(copied *vfs.Mem)) (*vfs.Mem, error) {
	copied := vfs.NewMem()
	return copied, b.engine.Backup(func(name string, size int64, contents io.Reader) error {
		meanwhile(copied)
		return vfs.WriteFile(copied, name, io.LimitReader(contents, size))
	})
}

func TestBackupHoldsWhatWasConfirmedWhateverHappensMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, bodies := vfs.NewMem(), storedBodies(0, 31, 1000)
		b := storedOpen(t, disk)
		b.declareJobs()
		for some := range slices.Chunk(bodies[:30], 10) {
			b.publish("jobs", some...)
			storedMust(t, b.engine.Checkpoint())
		}
		b.publish("jobs", bodies[30])
		b.get("jobs", true)
		b.get("jobs", false) // never acknowledged, so the copy has it

		copied, err := b.backUp(func(partial *vfs.Mem) {
			if _, err := engine.Check(partial, engine.CheckOptions{}); err == nil {
				t.Error("an unfinished copy passes for a data directory")
			}
			b.ch.Recover()
			b.publish("jobs", "later")
			b.drain("jobs")
			storedMust(t, b.engine.Checkpoint()) // which needs none of the files
		})
		storedMust(t, err)
		if storedFiles(t, disk)[storedSegment] != nil {
			t.Error("a segment stays after the backup that needed it")
		}
		storedWantSound(t, copied)
		restored := storedOpen(t, copied)
		if d, _ := restored.get("jobs", true); d.body != bodies[1] || !d.Redelivered {
			t.Errorf("the first message is %.10q, redelivered %v", d.body, d.Redelivered)
		}
		restored.wantMessages("jobs", bodies[2:]...)
	})
}

func TestBackupBesideAPublisher(t *testing.T) {
	b, bodies := storedOpen(t, vfs.NewMem()), storedBodies(0, 300, 100)
	b.declareJobs()
	var confirmed atomic.Int64
	progress := make(chan struct{})
	go func() {
		defer close(progress)
		for i, body := range bodies {
			b.publish("jobs", body)
			if confirmed.Add(1); i%30 == 0 {
				progress <- struct{}{}
			}
		}
	}()
	for range progress {
		before := int(confirmed.Load())
		copied, err := b.backUp(func(*vfs.Mem) {})
		storedMust(t, err)
		if got := storedOpen(t, copied).drain("jobs"); len(got) < before || !slices.Equal(got, bodies[:len(got)]) {
			t.Errorf("the copy holds %d messages, and %d were confirmed before it", len(got), before)
		}
	}
}

func TestFailedBackupLeavesTheBrokerAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		b := storedOpen(t, disk)
		b.declareJobs()
		b.publish("jobs", "a")
		if err := b.engine.Backup(func(string, int64, io.Reader) error { return syscall.ENOSPC }); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v", err)
		}
		b.wantMessages("jobs", "a")
		if storedMust(t, b.engine.Checkpoint()); storedFiles(t, disk)[storedSegment] != nil {
			t.Error("a segment is still kept for it")
		}
	})
}

// Either manifest may be the one on disk, so the files of both must stay.
func TestBackupDeletesNothingAfterAnUncertainCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		b := storedOpen(t, disk)
		b.declareJobs()
		_, _ = b.backUp(func(*vfs.Mem) {
			if b.failed() {
				return
			}
			b.publish("jobs", "a")
			var renamed atomic.Bool
			disk.Intercept(func(op vfs.Op) error {
				if op.Kind == vfs.OpRename {
					renamed.Store(true)
				} else if op.Kind == vfs.OpSyncDir && renamed.Load() {
					return syscall.EIO
				}
				return nil
			})
			if err := b.engine.Checkpoint(); !errors.Is(err, checkpoint.ErrUncertain) {
				t.Errorf("the checkpoint gives %v", err)
			}
		})
		b.stop()
		storedOpen(t, disk.Kill()).wantMessages("jobs", "a")
	})
}
