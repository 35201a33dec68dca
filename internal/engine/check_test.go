package engine_test

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

const (
	storedSegment = "segment-000000000001"
	storedJournal = "journal-000000000001"
	// storedPadding makes a block hold two messages.
	storedPadding = 30_000
)

// storedCrashed returns the files of a killed broker. Its queue jobs has
// messages 0 to 5 in three blocks of a segment, and 6 to 8 in the journal.
func storedCrashed(t *testing.T) (files map[string][]byte, bodies []string) {
	disk := vfs.NewMem()
	b := storedOpen(t, disk)
	defer b.stop()
	bodies = slices.Concat(storedBodies(0, 6, storedPadding), storedBodies(6, 3, 0))
	b.declareJobs()
	b.publish("jobs", bodies[:6]...)
	storedMust(t, b.engine.Checkpoint())
	for _, body := range bodies[6:] {
		b.publish("jobs", body)
	}
	time.Sleep(time.Second)
	return storedFiles(t, disk), bodies
}

func storedFlip(file []byte, text string) { file[bytes.Index(file, []byte(text))] ^= 1 }

type storedDamage struct {
	do       func(files map[string][]byte)
	finding  string
	lost     []int // of jobs
	counted  bool  // the report can tell whose they were
	setAside string
}

func storedDamages() map[string]storedDamage {
	wholeSegment := []int{0, 1, 2, 3, 4, 5}
	return map[string]storedDamage{
		"block": {func(f map[string][]byte) { storedFlip(f[storedSegment], "<3>") }, "the block at byte", []int{2, 3}, true, storedSegment},
		"index copy": {
			func(f map[string][]byte) { f[storedSegment][len(f[storedSegment])-1] ^= 1 }, "one copy of an index", nil, false, storedSegment,
		},
		"truncated segment": {func(f map[string][]byte) { f[storedSegment] = f[storedSegment][:70_000] }, "cut off", wholeSegment, true, storedSegment},
		"missing segment":   {func(f map[string][]byte) { delete(f, storedSegment) }, "the file is missing", wholeSegment, true, ""},
		"manifest copy":     {func(f map[string][]byte) { storedFlip(f[checkpoint.ManifestName], "jobs") }, "two copies", nil, false, ""},
		"journal's middle":  {func(f map[string][]byte) { storedFlip(f[storedJournal], "<7>") }, "journal entries", []int{7}, false, storedJournal},
		"journal's end":     {func(f map[string][]byte) { storedFlip(f[storedJournal], "<8>") }, "journal entries", []int{8}, false, storedJournal},
		"missing journal":   {func(f map[string][]byte) { delete(f, storedJournal) }, storedJournal + " is missing", []int{6, 7, 8}, false, ""},
	}
}

func (d storedDamage) apply(t *testing.T) (disk *vfs.Mem, survivors []string) {
	files, bodies := storedCrashed(t)
	d.do(files)
	for i, body := range bodies {
		if !slices.Contains(d.lost, i) {
			survivors = append(survivors, body)
		}
	}
	return storedDisk(t, files), survivors
}

func storedEachDamage(t *testing.T, test func(*testing.T, storedDamage)) {
	for name, d := range storedDamages() {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, d) }) })
	}
}

// storedCheck checks a directory, and that doing so changes nothing.
func storedCheck(t *testing.T, disk *vfs.Mem) engine.Report {
	t.Helper()
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind != vfs.OpOpen && op.Kind != vfs.OpRead {
			t.Errorf("a check does a %v of %s", op.Kind, op.Name)
		}
		return nil
	})
	defer disk.Intercept(nil)
	var missing int64
	report, err := engine.Check(disk, engine.CheckOptions{Progress: func(done, total int64) { missing = total - done }})
	if storedMust(t, err); missing != 0 {
		t.Errorf("the progress stops %d bytes short", missing)
	}
	return report
}

func storedWantSound(t *testing.T, disk *vfs.Mem) engine.Report {
	t.Helper()
	report := storedCheck(t, disk)
	if len(report.Findings) > 0 || len(report.Losses) > 0 {
		t.Errorf("a sound directory gets %+v", report)
	}
	return report
}

func TestCheckSaysWhatIsLostAndRepairKeepsTheRest(t *testing.T) {
	storedEachDamage(t, func(t *testing.T, d storedDamage) {
		disk, survivors := d.apply(t)
		before := storedFiles(t, disk)
		var losses []engine.Loss
		if d.counted {
			losses = []engine.Loss{{VHost: "/", Queue: "jobs", Messages: len(d.lost)}}
		}
		checked := storedCheck(t, disk)
		repaired, err := engine.Check(disk, engine.CheckOptions{Repair: true})
		storedMust(t, err)
		for _, r := range []engine.Report{checked, repaired} {
			if len(r.Findings) != 1 || !strings.Contains(r.Findings[0], d.finding) || !slices.Equal(r.Losses, losses) || r.Queues != 1 || r.Messages != len(survivors) {
				t.Errorf("the report is %+v", r)
			}
		}
		aside := checkpoint.SetAside(d.setAside)
		if d.setAside != "" && (!slices.Equal(repaired.SetAside, []string{aside}) || !bytes.Equal(storedFiles(t, disk)[aside], before[d.setAside])) {
			t.Errorf("set aside %q, want a true copy of %s", repaired.SetAside, d.setAside)
		}
		disk = disk.Crash(1)
		storedWantSound(t, disk)
		storedOpen(t, disk).wantMessages("jobs", survivors...)
	})
}

func TestDamageIsNeverServedAndNeverSilent(t *testing.T) {
	storedEachDamage(t, func(t *testing.T, d storedDamage) {
		disk, survivors := d.apply(t)
		if len(d.lost) > 0 && !d.counted {
			if _, err := engine.Open(disk, engine.Options{}); err == nil || !strings.Contains(err.Error(), "warren check --repair") {
				t.Errorf("with a damaged journal, Open gives %v", err)
			}
			return
		}
		b := storedOpen(t, disk)
		b.wantMessages("jobs", survivors...)
		storedMust(t, b.engine.Checkpoint())
		if counted := b.stats("jobs").Counters.Dropped[record.Damaged]; int(counted) != len(d.lost) || !b.log.has(d.finding) {
			t.Errorf("%d are counted as lost, and the log is %s", counted, b.log.text)
		}
		b.stop()
		if d.setAside != "" && storedFiles(t, disk)[checkpoint.SetAside(d.setAside)] == nil {
			t.Errorf("%s is not set aside", d.setAside)
		}
		storedWantSound(t, disk)
	})
}

func TestCheckRefusesWhatItCannotJudge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, _ := storedCrashed(t)
		inUse := storedDisk(t, files)
		storedOpen(t, inUse)
		clear(files[checkpoint.ManifestName])
		for cause, disk := range map[string]*vfs.Mem{"in use": inUse, "not a Warren data directory": vfs.NewMem(), "from a backup": storedDisk(t, files)} {
			if _, err := engine.Check(disk, engine.CheckOptions{Repair: true}); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %q", err, cause)
			}
		}
	})
}

func TestRepairGivesUpWhenItCannotCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, survivors := storedDamages()["block"].apply(t)
		const patience = 100
		var attempts atomic.Int32
		disk.Intercept(func(op vfs.Op) error {
			// The second segment takes the journal's messages, and later ones the sound blocks.
			if op.Kind == vfs.OpCreate && op.Name > "segment-000000000002" && attempts.Add(1) < patience {
				return syscall.ENOSPC
			}
			return nil
		})
		if _, err := engine.Check(disk, engine.CheckOptions{Repair: true}); err == nil {
			t.Errorf("no error after %d attempts", attempts.Load())
		}
		disk.Intercept(nil)
		storedOpen(t, disk).wantMessages("jobs", survivors...)
	})
}

// The sizes of lost messages can only be guessed, and a wrong guess must not reach the disk as a negative total.
func TestStoredSizesSurviveTheLossOfSmallMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, large := vfs.NewMem(), strings.Repeat("x", 100_000)
		b := storedOpen(t, disk)
		b.declareJobs()
		b.publish("jobs", append(storedBodies(0, 100, 0), large, "last")...)
		b.stop()
		files := storedFiles(t, disk)
		storedFlip(files[storedSegment], "<5>")

		disk = storedDisk(t, files)
		b = storedOpen(t, disk)
		if d, _ := b.get("jobs", true); d.body != large {
			t.Errorf("got %.20q", d.body)
		}
		if s := b.stats("jobs"); s.Ready.Bytes < 0 || s.Unacknowledged.Bytes < 0 {
			t.Errorf("the queue has %+v ready and %+v held", s.Ready, s.Unacknowledged)
		}
		b.stop()
		storedOpen(t, disk).wantMessages("jobs", "last")
	})
}
