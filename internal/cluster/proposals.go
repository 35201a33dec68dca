package cluster

import (
	"slices"
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/record"
)

// While one batch is uncommitted, entries gather for the next: that is the cluster's
// group commit. Only eagerBytes of them do not wait for it, nor for somebody to need them.
const eagerBytes = 256 << 10

// proposals is the log of one engine. Once that leads, nothing else is proposed in
// its term and no entry is left out, so it can tell each the index that Raft will give it.
type proposals struct {
	group *group

	mu      sync.Mutex // guards the fields below; a leaf
	last    uint64
	pending []*pb.Entry
	bytes   int
	urgent  bool
}

// Append implements engine.Log.
func (p *proposals) Append(e *journal.Entry, urgent bool) uint64 {
	return p.add(&pb.Entry{Data: e.Flatten()}, urgent)
}

func (p *proposals) add(e *pb.Entry, urgent bool) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending, p.bytes, p.last = append(p.pending, e), p.bytes+len(e.GetData()), p.last+1
	if urgent && !p.urgent || p.bytes >= eagerBytes {
		nudge(p.group.due)
	}
	p.urgent = p.urgent || urgent
	return p.last
}

// Hurry implements engine.Log.
func (p *proposals) Hurry(uint64) {
	p.hurry()
	nudge(p.group.due)
}

func (p *proposals) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.urgent = len(p.pending) > 0
}

// proposeLocked leaves the entries pending if Raft refuses them, as it does during a handover.
func (g *group) proposeLocked() {
	g.noteLeaderLocked()
	p := g.proposals
	if p == nil {
		return
	}
	p.mu.Lock()
	entries, bytes, last := p.pending, p.bytes, p.last
	due := p.urgent && g.proposed <= g.committed || bytes >= eagerBytes
	p.mu.Unlock()
	if !due || g.raft.Step(&pb.Message{Type: pb.MsgProp.Enum(), From: new(g.store.id), Entries: slices.Clip(entries)}) != nil {
		return
	}
	g.proposed = last
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending, p.bytes = append([]*pb.Entry(nil), p.pending[len(entries):]...), p.bytes-bytes
	p.urgent = p.urgent && len(p.pending) > 0
}

// Mark implements engine.Log.
func (p *proposals) Mark(index uint64) journal.Mark {
	p.group.mu.Lock()
	defer p.group.mu.Unlock()
	return p.group.store.markOf(index + 1)
}

// Replica implements engine.Replication.
func (p *proposals) Replica(index uint64) *record.Replica {
	p.group.mu.Lock()
	defer p.group.mu.Unlock()
	return p.group.store.describe(index)
}

// Release implements engine.Log. What a follower lacks is kept, while that takes a fair share of the disk.
func (p *proposals) Release(mark journal.Mark) error {
	g := p.group
	budget := g.member.options.RetainBytes
	if free, err := g.store.disk.Free(); err == nil {
		budget = min(budget, free/4)
	}
	g.mu.Lock()
	mark = g.store.compact(mark, g.wantedLocked(), budget)
	g.mu.Unlock()
	return g.store.journal.Release(mark)
}

// Shrink implements engine.Log.
func (p *proposals) Shrink() error { return p.group.store.journal.Shrink() }

// SyncTimes implements engine.Log.
func (p *proposals) SyncTimes() journal.SyncTimes { return p.group.store.journal.SyncTimes() }
