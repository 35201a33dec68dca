package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newManifest returns that of a cluster at its first entry, on a disk of its own.
func newManifest(t fataler, cluster string) *checkpoint.Manifest {
	disk := vfs.NewMem()
	_, err := checkpoint.Create(disk, &message.Pool{}, nil)
	must(t, err)
	manifest, err := checkpoint.ReadManifest(disk)
	must(t, err)
	manifest.Replica = &record.Replica{Index: 1, State: string(toJSON(&state{EntryTerm: 1, Members: membership{Cluster: cluster}}))}
	return manifest
}

type durables chan uint64

func (d durables) Durable(index uint64) { d <- index }
func (durables) Stalled(error)          {}
func (durables) Failed(error)           {}

// storeGame is a store beside the log that it should hold.
type storeGame struct {
	*store
	disk    *vfs.Mem
	synced  durables
	log     []*pb.Entry // from index 2 on
	hard    hardState
	covered uint64 // by the checkpoint
}

func (g *storeGame) open(t *rapid.T) {
	manifest, err := checkpoint.ReadManifest(g.disk)
	must(t, err)
	g.store, err = openStore(g.disk, &manifest.Head, 256<<10, 100<<10, g.synced, nil)
	must(t, err)
}

func (g *storeGame) append(t *rapid.T) {
	from := uint64(len(g.log)) + 2
	if rapid.Bool().Draw(t, "new leader") {
		g.hard.term, g.hard.vote = g.hard.term+1, rapid.Uint64Range(0, 3).Draw(t, "vote")
		from = rapid.Uint64Range(g.hard.commit+1, from).Draw(t, "from")
	}
	g.log = g.log[: from-2 : from-2]
	for i := range rapid.Uint64Range(1, 4).Draw(t, "entries") {
		data := bytes.Repeat(fmt.Appendf(nil, "%d.%d ", g.hard.term, from+i), rapid.SampledFrom([]int{0, 1, 30_000}).Draw(t, "size"))
		g.log = append(g.log, &pb.Entry{Index: new(from + i), Term: new(g.hard.term), Data: data})
	}
	g.hard.commit = rapid.Uint64Range(g.hard.commit, uint64(len(g.log))+1).Draw(t, "commit")
	g.store.hard = g.hard
	for written := g.write(g.log[from-2:]); <-g.synced < written; {
	}
	g.trim(0, g.hard.commit, 100<<10)
}

func (g *storeGame) checkpoint(t *rapid.T) {
	g.covered = rapid.Uint64Range(g.covered, g.hard.commit).Draw(t, "index")
	manifest, err := checkpoint.ReadManifest(g.disk)
	must(t, err)
	manifest.Mark, manifest.Replica = g.markOf(g.covered+1), g.describe(g.covered)
	must(t, manifest.Replace(g.disk))
	wanted, budget := rapid.Uint64Range(g.first, g.last+1).Draw(t, "wanted"), rapid.SampledFrom([]int64{0, 1 << 30}).Draw(t, "budget")
	must(t, g.journal.Release(g.compact(manifest.Mark, wanted, budget)))
	if budget > 0 && g.first > wanted {
		t.Fatalf("the log begins at %d, though a follower wants %d", g.first, wanted)
	}
}

func (g *storeGame) check(t *rapid.T) {
	if g.store.hard != g.hard || g.last != uint64(len(g.log))+1 || g.first > g.covered+1 {
		t.Fatalf("it has %+v and entries %d to %d; want %+v, and from %d at the latest to %d", g.store.hard, g.first, g.last, g.hard, g.covered+1, len(g.log)+1)
	}
	for index := g.first; index <= g.last; {
		entries := g.inMemory(index, g.last+1, 1<<20)
		if entries == nil {
			var err error
			entries, err = g.planRecall(index).run()
			must(t, err)
		}
		for _, e := range entries {
			if want := g.log[index-2]; e.GetIndex() != index || termAt(g.terms, index) != want.GetTerm() || !bytes.Equal(e.GetData(), want.GetData()) {
				t.Fatalf("entry %d is %.20q, want %.20q", index, e.GetData(), want.GetData())
			}
			index++
		}
	}
}

func TestStoreHoldsTheLatestOfEachEntryThroughPowerCuts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &storeGame{disk: vfs.NewMem(), synced: make(durables, 1), hard: hardState{1, 0, 1}, covered: 1}
		must(t, install(g.disk, newManifest(t, "c"), 7, hardState{}))
		g.open(t)
		defer func() { must(t, g.journal.Close()) }()
		t.Repeat(map[string]func(*rapid.T){
			"append": g.append, "checkpoint": g.checkpoint, "": g.check,
			"power cut": func(t *rapid.T) {
				g.disk = g.disk.Crash(rapid.Uint64().Draw(t, "seed"))
				must(t, g.journal.Close())
				g.open(t)
			},
		})
	})
}

func TestInstallIsAtomicWhereverThePowerFails(t *testing.T) {
	disk, name := vfs.NewMem(), segment.FileName(1)
	must(t, vfs.WriteFile(disk, name, strings.NewReader("old")))
	must(t, install(disk, newManifest(t, "old"), 7, hardState{}))
	must(t, vfs.WriteFile(disk, journal.FileName(1), strings.NewReader("old")))
	must(t, stage(disk, stagedName(5, name), strings.NewReader("new"), 3))

	var cuts []*vfs.Mem
	disk.Intercept(func(vfs.Op) error {
		for seed := range uint64(20) {
			cuts = append(cuts, disk.Crash(seed))
		}
		return nil
	})
	must(t, install(disk, newManifest(t, "new"), 7, hardState{}))
	disk.Intercept(nil)
	outcomes := map[string]bool{}
	for _, cut := range append(cuts, disk) {
		must(t, finishInstall(cut))
		manifest, err := checkpoint.ReadManifest(cut)
		must(t, err)
		saved, err := parseState(manifest.Replica)
		messages, segmentErr := vfs.ReadFile(cut, name)
		log, journalErr := vfs.ReadFile(cut, journal.FileName(1))
		must(t, errors.Join(err, segmentErr, journalErr))
		outcomes[fmt.Sprintf("%s %s %s", saved.Members.Cluster, messages, log)] = true
	}
	if len(outcomes) != 2 || !outcomes["old old old"] || !outcomes["new new "] {
		t.Errorf("the manifest, the segment and the journal end up as %v", outcomes)
	}
}
