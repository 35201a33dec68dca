package vfs

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const seeds = 2000

// sectors makes one whole sector of each letter.
func sectors(letters string) string {
	var text strings.Builder
	for _, letter := range letters {
		text.WriteString(strings.Repeat(string(letter), sectorBytes))
	}
	return text.String()
}

// durableFile returns a disk whose file "a" is wholly synced.
func durableFile(t testing.TB, text string) (*Mem, File) {
	disk := NewMem()
	f := create(t, disk, "a", text)
	must(t, f.Sync())
	must(t, disk.SyncDir())
	return disk, f
}

// wantOutcomes checks that crashes leave each of the wanted directories and no
// other. A whole sector is shown as its letter, and zeros as "0".
func wantOutcomes(t *testing.T, disk *Mem, want ...string) {
	t.Helper()
	brief := strings.NewReplacer(sectors("A"), "A", sectors("B"), "B", sectors("C"), "C", sectors("\x00"), "0", "\x00", "0")
	seen := map[string]bool{}
	for seed := range uint64(seeds) {
		seen[describe(t, disk.Crash(seed))] = true
	}
	var got []string
	for outcome := range maps.Keys(seen) {
		got = append(got, brief.Replace(outcome))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("crashes leave %q, want %q", got, want)
	}
}

func TestCrashKeepsWhatWasSynced(t *testing.T) {
	disk, _ := durableFile(t, "one")
	wantOutcomes(t, disk, "a=one")
}

func TestSectorsSurviveInAnyVersion(t *testing.T) {
	disk, f := durableFile(t, sectors("AA"))
	write(t, f, 0, sectors("BB"))
	write(t, f, 0, sectors("C"))
	wantOutcomes(t, disk, "a=AA", "a=AB", "a=BA", "a=BB", "a=CA", "a=CB")
	wantFiles(t, disk, "a="+sectors("CB"))
}

func TestGrownFileHasAnyLength(t *testing.T) {
	disk, f := durableFile(t, "x")
	write(t, f, 1, "yz")
	wantOutcomes(t, disk, "a=x", "a=xy", "a=xyz", "a=x0", "a=x00")
}

func TestLostTailDoesNotComeBack(t *testing.T) {
	disk, f := durableFile(t, "x")
	write(t, f, 1, "yz")
	for seed := range uint64(seeds) {
		crashed := disk.Crash(seed)
		before := read(t, crashed, "a")
		f, err := crashed.Open("a")
		must(t, err)
		write(t, f, 4, "!")
		if got, want := read(t, crashed, "a"), (before + "\x00\x00\x00")[:4]+"!"; got != want {
			t.Fatalf("seed %d: %q grew into %q", seed, before, got)
		}
	}
}

func TestTruncationMayBeLost(t *testing.T) {
	disk, _ := durableFile(t, "old")
	f := create(t, disk, "a", "n")
	wantOutcomes(t, disk, "a=old", "a=", "a=0", "a=n")
	must(t, f.Sync())
	wantOutcomes(t, disk, "a=n")
}

func TestNamesAndContentsAreSyncedSeparately(t *testing.T) {
	disk := NewMem()
	must(t, create(t, disk, "a", "x").Sync())
	wantOutcomes(t, disk, "", "a=x")

	disk = NewMem()
	create(t, disk, "a", "x")
	must(t, disk.SyncDir())
	wantOutcomes(t, disk, "a=", "a=0", "a=x")
}

func TestRenameIsAtomic(t *testing.T) {
	disk, _ := durableFile(t, "old")
	must(t, create(t, disk, "b", "new").Sync())
	must(t, disk.Rename("b", "a"))
	wantOutcomes(t, disk, "a=old", "a=old b=new", "a=new")
	must(t, disk.SyncDir())
	wantOutcomes(t, disk, "a=new")
}

func TestUnrelatedNamesChangeInAnyOrder(t *testing.T) {
	disk, _ := durableFile(t, "old")
	must(t, create(t, disk, "b", "new").Sync())
	must(t, disk.Remove("a"))
	wantOutcomes(t, disk, "a=old", "a=old b=new", "b=new", "")
}

func TestReusedNameChangesInOrder(t *testing.T) {
	disk, _ := durableFile(t, "old")
	must(t, disk.Rename("a", "b"))
	must(t, create(t, disk, "a", "new").Sync())
	wantOutcomes(t, disk, "a=old", "b=old", "a=new b=old")
}

func TestSyncCoversOnlyWhatCameBeforeIt(t *testing.T) {
	disk, f := durableFile(t, "1")
	write(t, f, 0, "2")
	disk.Intercept(func(Op) error {
		disk.Intercept(nil)
		write(t, f, 0, "3")
		return nil
	})
	must(t, f.Sync())
	wantOutcomes(t, disk, "a=2", "a=3")

	disk.Intercept(func(Op) error {
		disk.Intercept(nil)
		return disk.Remove("a")
	})
	must(t, disk.SyncDir())
	wantOutcomes(t, disk, "a=2", "a=3", "")
}

func TestFailedSyncIsNotRepairedByAnother(t *testing.T) {
	disk, f := durableFile(t, sectors("AA"))
	write(t, f, 0, sectors("B"))
	disk.Intercept(failing(OpSync, syscall.EIO))
	wantError(t, f.Sync(), syscall.EIO)
	disk.Intercept(nil)
	write(t, f, sectorBytes, sectors("B"))
	must(t, f.Sync())
	wantFiles(t, disk, "a="+sectors("BB"))
	wantOutcomes(t, disk, "a=AB", "a=BB")
	wantOutcomes(t, disk.Kill(), "a=AB", "a=BB")

	write(t, f, 0, sectors("C"))
	must(t, f.Sync())
	wantOutcomes(t, disk, "a=CB")
}

func TestSkippedSyncCanBeMadeUpFor(t *testing.T) {
	disk, f := durableFile(t, "1")
	write(t, f, 0, "2")
	disk.Intercept(failing(OpSync, ErrSkip))
	must(t, f.Sync())
	wantOutcomes(t, disk, "a=1", "a=2")
	disk.Intercept(nil)
	must(t, f.Sync())
	wantOutcomes(t, disk, "a=2")
}

func TestKillLosesNothingYet(t *testing.T) {
	disk, f := durableFile(t, "1")
	_, err := disk.Lock()
	must(t, err)
	write(t, f, 0, "2")
	must(t, disk.Rename("a", "b"))
	killed := disk.Kill()
	write(t, f, 0, "3") // the old process does not reach the new disk

	_, err = killed.Lock()
	must(t, err)
	wantFiles(t, killed, "b=2")
	wantOutcomes(t, killed, "a=1", "a=2", "b=1", "b=2")
	f, err = killed.Open("b")
	must(t, err)
	must(t, f.Sync())
	wantOutcomes(t, killed, "a=2", "b=2")
	wantOutcomes(t, disk, "a=1", "a=2", "a=3", "b=1", "b=2", "b=3")
}

func TestCrashIsRepeatableAndReachesTheExtremes(t *testing.T) {
	build := func() *Mem {
		disk := NewMem()
		for name := range strings.SplitSeq("abcdefgh", "") {
			create(t, disk, name, strings.Repeat(name, 20*sectorBytes))
		}
		return disk
	}
	one, other := build(), build()
	seen := map[string]bool{}
	for seed := range uint64(100) {
		outcome := describe(t, one.Crash(seed))
		if outcome != describe(t, other.Crash(seed)) {
			t.Fatalf("seed %d has two outcomes", seed)
		}
		seen[outcome] = true
	}
	if all, none := seen[describe(t, one)], seen[""]; !all || !none {
		t.Errorf("everything survived: %v; nothing survived: %v", all, none)
	}
}

func BenchmarkCrash(b *testing.B) {
	disk, f := durableFile(b, strings.Repeat("x", 32<<20))
	for i := range int64(100) {
		write(b, f, i*100_000, "unsynced")
	}
	for seed := uint64(0); b.Loop(); seed++ {
		disk.Crash(seed)
	}
}

func BenchmarkSmallSyncedWrite(b *testing.B) {
	_, f := durableFile(b, strings.Repeat("x", 32<<20))
	data := make([]byte, 100)
	for offset := int64(0); b.Loop(); offset = (offset + 100) % (32 << 20) {
		if _, err := f.WriteAt(data, offset); err != nil || f.Sync() != nil {
			b.Fatal("the disk failed")
		}
	}
}
