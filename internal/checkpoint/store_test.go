package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store and some queues that all get the same messages. A
// message's time is its position.
type fixture struct {
	*Store
	t         testing.TB
	disk      *vfs.Mem
	scheduler queue.Scheduler
	queues    []*queue.Queue
	published uint64
}

func newFixture(t testing.TB, queues int) *fixture {
	f := &fixture{t: t, disk: vfs.NewMem()}
	var err error
	f.Store, err = Create(f.disk, &message.Pool{}, nil)
	must(t, err)
	for id := range queues {
		f.addQueue(uint64(id))
	}
	return f
}

func (f *fixture) addQueue(id uint64) *queue.Queue {
	r := &record.Queue{ID: id, Durable: true}
	q := queue.New(&f.scheduler, r, queue.Resolve(r, nil))
	f.queues = append(f.queues, q)
	return q
}

func (f *fixture) publish(count, bodyBytes int, flags message.Flags) {
	arena := message.Arena{Pool: f.pool}
	defer arena.Reset()
	for range count {
		e := message.Envelope{Flags: flags, TimeMillis: int64(f.published), Address: []byte{0, 0}, Properties: wire.NoProperties()}
		ref := arena.Encode(&e, make([]byte, bodyBytes))
		for _, q := range f.queues {
			q.Push(ref)
		}
		f.published++
	}
}

func (f *fixture) settle(first, end uint64, bodyBytes int64) {
	for _, q := range f.queues {
		q.ReplayMove(&record.Move{To: record.Gone, Positions: positions.Range(first, end), BodyBytes: int64(end-first) * bodyBytes})
	}
}

func (f *fixture) freeze() *State {
	state := &State{}
	for _, q := range f.queues {
		state.Lanes = q.Snapshot(state.Lanes)
	}
	return state
}

func (f *fixture) checkpoint(slackBytes int64) *State {
	state := f.freeze()
	Prune(state)
	must(f.t, f.Spill(state))
	_, err := f.Compact(state, slackBytes)
	must(f.t, errors.Join(err, f.Commit(state)))
	for _, l := range state.Lanes {
		l.Commit()
	}
	must(f.t, f.Sweep())
	return state
}

// recovered returns the positions that each queue has on a disk.
func recovered(t testing.TB, disk *vfs.Mem) (lanes [][]uint64) {
	t.Helper()
	f := &fixture{}
	s, err := Load(disk, &message.Pool{}, func(r record.Record) error {
		f.addQueue(r.(*record.Lane).Queue).Restore(r.(*record.Lane))
		return nil
	})
	must(t, err)
	must(t, s.RemoveStrays())
	for _, l := range f.freeze().Lanes {
		var found []uint64
		for _, run := range l.Runs {
			must(t, s.ReadRun(l, run, func(position uint64, m message.Message, _ int64) {
				if found = append(found, position); uint64(m.TimeMillis()) != position {
					t.Errorf("position %d holds message %d", position, m.TimeMillis())
				}
			}, func(d *segment.Damage) { t.Error(d) }))
		}
		if l.Live.Len() > 0 {
			lanes = append(lanes, found)
		}
	}
	return lanes
}

func (f *fixture) wantStored(first, end uint64) {
	f.t.Helper()
	var want []uint64
	for p := first; p < end; p++ {
		want = append(want, p)
	}
	lanes := recovered(f.t, f.disk.Crash(1))
	if len(lanes) != len(f.queues) || slices.ContainsFunc(lanes, func(l []uint64) bool { return !slices.Equal(l, want) }) {
		f.t.Errorf("stored %v, want %d to %d in each of %d", lanes, first, end, len(f.queues))
	}
}

func (f *fixture) wantFiles(want ...string) {
	f.t.Helper()
	if names, _ := f.disk.List(); !slices.Equal(names, want) {
		f.t.Errorf("the files are %q, want %q", names, want)
	}
}

func TestSparseFileIsRewrittenAndStillShared(t *testing.T) {
	f := newFixture(t, 5)
	f.publish(1000, 1000, message.Persistent|message.Shared)
	f.checkpoint(0)
	if used := f.disk.Used(); used > 1_100_000 {
		t.Errorf("1 MB in five queues takes %d bytes", used)
	}
	f.settle(0, 950, 1000)
	f.checkpoint(2 << 20)
	f.wantFiles(ManifestName, segment.FileName(1)) // the waste is within the slack
	f.checkpoint(0)
	if used := f.disk.Used(); used > 55_000 {
		t.Errorf("50 KB in five queues take %d bytes", used)
	}
	f.checkpoint(0)
	f.wantFiles(ManifestName, segment.FileName(2)) // a dense file is left alone
	f.wantStored(950, 1000)
	f.settle(950, 1000, 1000)
	f.checkpoint(1 << 30)
	f.wantFiles(ManifestName)
}

func TestShortRunsAreMerged(t *testing.T) {
	f := newFixture(t, 3)
	for i := range 400 {
		f.publish(1, 500, message.Persistent)
		if runs := len(f.checkpoint(1 << 30).Lanes[0].Runs); runs > 3*runsPerMerge {
			t.Fatalf("%d runs after %d checkpoints", runs, i+1)
		}
	}
	f.wantStored(0, 400)
}

func TestTransientMessagesAreNeitherSyncedNorRecovered(t *testing.T) {
	f := newFixture(t, 1)
	f.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && op.Name != draftName {
			t.Errorf("%s is synced", op.Name)
		}
		return nil
	})
	f.publish(10, 10, 0)
	f.checkpoint(0)
	f.wantFiles(ManifestName, segment.FileName(1))
	if f.disk = f.disk.Kill(); recovered(t, f.disk) != nil {
		t.Error("transient messages came back")
	}
	f.wantFiles(ManifestName)
}

func TestPowerCutAtAnyStepLeavesAWholeCheckpoint(t *testing.T) {
	f := newFixture(t, 1)
	f.publish(10, 1000, message.Persistent)
	f.checkpoint(0)
	f.settle(0, 9, 1000)
	f.publish(2, 1000, message.Persistent)
	seen := map[string]bool{}
	f.disk.Intercept(func(vfs.Op) error {
		for seed := range uint64(30) {
			seen[fmt.Sprint(recovered(t, f.disk.Crash(seed)))] = true
		}
		return nil
	})
	f.checkpoint(0)
	if len(seen) != 2 || !seen["[[0 1 2 3 4 5 6 7 8 9]]"] || !seen["[[9 10 11]]"] {
		t.Errorf("recovered %v", seen)
	}
}

func TestFailedCommitSaysWhetherTheOldManifestStands(t *testing.T) {
	for _, kind := range []vfs.OpKind{vfs.OpCreate, vfs.OpWrite, vfs.OpSync, vfs.OpRename, vfs.OpSyncDir} {
		f := newFixture(t, 0)
		f.disk.Intercept(func(op vfs.Op) error { return map[vfs.OpKind]error{kind: syscall.EIO}[op.Kind] })
		if err := f.Commit(&State{}); !errors.Is(err, syscall.EIO) || errors.Is(err, ErrUncertain) != (kind == vfs.OpSyncDir) {
			t.Errorf("a failed %v gives %v", kind, err)
		}
		f.wantFiles(ManifestName)
	}
}

func loadFile(t testing.TB, name string, contents []byte) (*Store, error) {
	disk := vfs.NewMem()
	must(t, vfs.WriteFile(disk, name, bytes.NewReader(contents)))
	return Load(disk, &message.Pool{}, func(record.Record) error { return nil })
}

func sampleManifest(t testing.TB) (*fixture, []byte) {
	f := newFixture(t, 1)
	f.publish(3, 10, message.Persistent)
	f.checkpoint(0)
	file, err := vfs.ReadFile(f.disk, ManifestName)
	must(t, err)
	return f, file
}

func TestEitherCopyOfTheManifestIsEnough(t *testing.T) {
	f, file := sampleManifest(t)
	half := len(file) / 2
	for at := range file {
		damaged := bytes.Clone(file)
		damaged[at] ^= 2
		if s, err := loadFile(t, ManifestName, damaged); err != nil || !s.BadCopy || s.Last != f.Last {
			t.Fatalf("byte %d flipped: %v", at, err)
		}
		damaged[(at+half)%len(file)] ^= 2
		if _, err := loadFile(t, ManifestName, damaged); !errors.Is(err, ErrDamagedManifest) {
			t.Fatalf("byte %d flipped in both: %v", at, err)
		}
		if s, err := loadFile(t, ManifestName, file[:at]); at < half && !errors.Is(err, ErrDamagedManifest) || at >= half && (err != nil || !s.BadCopy) {
			t.Fatalf("cut to %d bytes: %v", at, err)
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	image := startImage(nil, FormatVersion)
	binary.LittleEndian.PutUint32(image[len(magic):], clusterFormat+1)
	if _, err := loadFile(t, ManifestName, bytes.Repeat(finishImage(image), 2)); err == nil || !strings.Contains(err.Error(), "newer Warren") {
		t.Errorf("got %v", err)
	}
}

func TestDirectoryThatLostItsManifestIsNotNew(t *testing.T) {
	for name, isNew := range map[string]bool{draftName: true, "notes.txt": true, segment.FileName(1): false, journal.FileName(1): false} {
		if _, err := loadFile(t, name, nil); err == nil || errors.Is(err, fs.ErrNotExist) != isNew {
			t.Errorf("with only %s: %v", name, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	_, file := sampleManifest(f)
	f.Add(file)
	f.Add(file[imageHeaderBytes : len(file)/2-imageSumBytes])
	f.Fuzz(func(t *testing.T, b []byte) {
		_, _ = loadFile(t, ManifestName, b) // anything but a panic will do
		s, err := loadFile(t, ManifestName, bytes.Repeat(finishImage(append(startImage(nil, FormatVersion), b...)), 2))
		if errors.Is(err, ErrDamagedManifest) || err == nil && s.BadCopy {
			t.Fatalf("valid checksums pass for damage: %v", err)
		}
	})
}
