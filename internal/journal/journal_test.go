package journal

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/vfs"
)

const salt = 0x5a17c0ffee123456

// fixture is a journal in memory, what it was given and what it has reported.
type fixture struct {
	*Journal
	t       *testing.T
	disk    *vfs.Mem
	entries []string
	close   func() error

	mu   sync.Mutex // guards told
	told reports
}

type reports struct {
	durable         uint64
	stalled, failed error
}

func (f *fixture) note(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fixture) Durable(index uint64) { f.note(func() { f.told.durable = index }) }
func (f *fixture) Stalled(cause error)  { f.note(func() { f.told.stalled = cause }) }
func (f *fixture) Failed(err error)     { f.note(func() { f.told.failed = err }) }

func (f *fixture) reports() (r reports) {
	f.note(func() { r = f.told })
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func replay(disk vfs.FS, from Mark, damaged func(*Damage)) (entries []string, end Mark, err error) {
	r := Replay{Salt: salt, From: from, Damaged: damaged, Apply: func(entry []byte) error {
		entries = append(entries, string(entry))
		return nil
	}}
	end, err = r.Run(disk)
	return entries, end, err
}

// open recovers a disk's journal and goes on with it.
func open(t *testing.T, disk *vfs.Mem, fileBytes int64) *fixture {
	t.Helper()
	entries, end, err := replay(disk, Mark{}, nil)
	must(t, err)
	f := &fixture{t: t, disk: disk, entries: entries}
	f.Journal, err = Open(disk, Options{Salt: salt, FileBytes: fileBytes, End: end, Observer: f})
	must(t, err)
	f.close = sync.OnceValue(f.Close)
	t.Cleanup(func() { _ = f.close() })
	return f
}

func inBubble(t *testing.T, fileBytes int64, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) { test(t, open(t, vfs.NewMem(), fileBytes)) })
}

func (f *fixture) add(entry string, urgent bool) {
	f.entries = append(f.entries, entry)
	f.Append(&Entry{Data: []byte(entry)}, urgent)
}

// commit gives each entry a frame and a sync of its own.
func (f *fixture) commit(entries ...string) {
	for _, entry := range entries {
		f.add(entry, true)
		synctest.Wait()
	}
}

// rest lets the timers run out.
func rest() {
	time.Sleep(time.Second)
	synctest.Wait()
}

func (f *fixture) wantDurable(index uint64) {
	f.t.Helper()
	if got := f.reports().durable; got != index {
		f.t.Fatalf("entry %d is durable, want %d", got, index)
	}
}

func (f *fixture) wantReplay(from Mark) {
	f.t.Helper()
	for seed := range uint64(4) {
		got, end, err := replay(f.disk.Crash(seed), from, nil)
		if want := f.entries[from.Index:]; err != nil || !slices.Equal(got, want) || end.Index != uint64(len(f.entries)) {
			f.t.Fatalf("replayed %.20q up to %d, want %.20q: %v", got, end.Index, want, err)
		}
	}
}

func numbered(first, count int) (entries []string) {
	for i := range count {
		entries = append(entries, fmt.Sprintf("entry %04d", first+i))
	}
	return entries
}

func TestOneSyncCoversAllThatWait(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
		slow := make(chan struct{})
		f.disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				<-slow
			}
			return nil
		})
		f.commit(numbered(0, 100)...)
		f.wantDurable(0)
		close(slow)
		synctest.Wait()
		f.wantDurable(100)
		if syncs := f.SyncTimes().Count; syncs != 2 {
			t.Errorf("%d syncs, want one for the first entry and one for the rest", syncs)
		}
		f.wantReplay(Mark{})
	})
}

func TestEntriesNobodyWaitsForAreSyncedSoonAndThenAllIsQuiet(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
		f.add("lazy", false)
		synctest.Wait()
		f.wantDurable(0)
		time.Sleep(SyncDelay)
		synctest.Wait()
		f.wantDurable(1)

		f.add("hurried", false)
		f.Hurry(2)
		synctest.Wait()
		f.wantDurable(2)

		rest()
		f.disk.Intercept(func(op vfs.Op) error {
			t.Errorf("an idle journal does a %v", op.Kind)
			return nil
		})
		rest()
	})
}

type countedOwner struct{ releases atomic.Int32 }

func (o *countedOwner) Release() { o.releases.Add(1) }

func TestEntriesSpanFramesWithTheirAttachments(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
		const fits = maxPayloadBytes - entryPrefix
		var owner countedOwner
		sizes := []int{0, 1, fits, fits + 1, 7, fits + maxPayloadBytes, 2*maxPayloadBytes + 5, 3}
		for i, size := range sizes {
			whole := bytes.Repeat([]byte(fmt.Sprint("pattern of ", i)), size/12+1)[:size]
			e := Entry{Data: bytes.Clone(whole[:size/4])}
			e.Attach(whole[size/4:size/2], &owner)
			e.Data = append(e.Data, whole[size/2:size*3/4]...)
			e.Attach(whole[size*3/4:], &owner)
			f.entries = append(f.entries, string(whole))
			f.Append(&e, false)
		}
		must(t, f.close())
		f.wantReplay(Mark{})
		if got := int(owner.releases.Load()); got != 2*len(sizes) {
			t.Errorf("%d releases for %d attachments", got, 2*len(sizes))
		}
	})
}

func TestRecycledFilesReplayOnlyTheirNewFrames(t *testing.T) {
	inBubble(t, 200, func(t *testing.T, f *fixture) {
		var created atomic.Int32
		f.disk.Intercept(func(op vfs.Op) error {
			if op.Kind == vfs.OpCreate {
				created.Add(1)
			}
			return nil
		})
		for range 10 {
			f.commit(numbered(len(f.entries), 11)...)
			mark := f.Mark(uint64(len(f.entries) - 1))
			must(t, f.Release(mark))
			f.wantReplay(mark)
		}
		if n := created.Load(); n < 2 || n > 4 {
			t.Errorf("%d files were created, want a few that are used in turn", n)
		}
		must(t, f.Shrink())
		if generations, _ := Generations(f.disk); len(generations) > 2 {
			t.Errorf("files %v are left after Shrink", generations)
		}
		must(t, f.close())
		must(t, Remove(f.disk))
		if f.disk.Used() != 0 {
			t.Errorf("%d bytes are left after Remove", f.disk.Used())
		}
	})
}

func TestCrashKeepsWhatWasDurableAndInventsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, durable, sent := vfs.NewMem(), 0, []string(nil)
		for life := range 60 {
			f := open(t, disk, 6000)
			if n := len(f.entries); n < durable || n > len(sent) || !slices.Equal(f.entries, sent[:n]) {
				t.Fatalf("life %d begins with %d entries, of %d sent and %d durable", life, n, len(sent), durable)
			}
			// The power fails before one of the operations; later ones reach a disk that nobody reads.
			var operations atomic.Int32
			f.disk.Intercept(func(vfs.Op) error {
				if int(operations.Add(1)) == 1+life%9 {
					durable, disk = int(f.reports().durable), f.disk.Crash(uint64(life))
				}
				return nil
			})
			for i := range 15 {
				if f.add(strings.Repeat(fmt.Sprint(life, "/", i, " "), 150), i%3 == 2); i%3 == 2 {
					synctest.Wait()
				}
			}
			must(t, f.close())
			sent = f.entries
		}
	})
}
