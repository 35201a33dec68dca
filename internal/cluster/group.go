package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/vfs"
)

// A follower stands for election after 0.6 to 1.2 s of silence.
const (
	tickInterval   = 50 * time.Millisecond
	heartbeatTicks = 2
	electionTicks  = 12

	messageBytes  = 1 << 20
	inflightBytes = 16 << 20 // to one follower
)

// group is this node's part in Raft, from one checkpoint that it has started on
// until it stops or has to start on another. Whoever has something for Raft takes
// the lock, steps it, and hands on what comes of that, which never has to wait.
type group struct {
	member  *Member
	ctx     context.Context
	halt    context.CancelCauseFunc
	workers sync.WaitGroup
	moved   chan struct{} // for the engine's goroutine: something is committed, or the leader has changed
	due     chan struct{} // there is something to propose

	mu        sync.Mutex // guards the fields below; ranks below the engine's floor, and is never held with its lock
	raft      *raft.RawNode
	store     *store
	peers     map[uint64]*peer
	strangers map[uint64]string // the addresses of nodes whose membership is not committed here yet
	unsynced  fifo.List[unsynced]

	term, leader       uint64
	ledAt              time.Time     // when there last was a leader
	changed            chan struct{} // closed when the leader or the members next change
	committed          uint64        // and synced here
	applied            uint64
	current            uint64         // what the leader had committed when this node came back; 0 until it has said
	proposals          *proposals     // of the engine, while it leads
	proposed           uint64         // its last entry that Raft has
	engine             *engine.Engine // or nil
	stuck              bool           // the engine has applied nothing for long, though there is more
	leftovers, tidying bool           // of a snapshot may be staged, and are being deleted
	fetching           bool           // a snapshot
	staged             *checkpoint.Manifest
}

// unsynced is what Raft wants said once the journal is durable up to an index.
type unsynced struct {
	index     uint64
	responses []*pb.Message
}

// The causes for which a group halts and the node goes on.
var (
	errSnapshot = errors.New("a snapshot replaces this node's data")
	errRemoved  = errors.New("this node has been removed from the cluster")
)

func (m *Member) openGroup(head *checkpoint.Head, salvage func(error)) (g *group, err error) {
	g = &group{
		member: m, moved: make(chan struct{}, 1), due: make(chan struct{}, 1), changed: make(chan struct{}),
		peers: map[uint64]*peer{}, strangers: map[uint64]string{}, ledAt: time.Now(), leftovers: true,
	}
	g.mu.Lock() // the journal may report at once
	defer g.mu.Unlock()
	g.ctx, g.halt = context.WithCancelCause(m.ctx)
	o := &m.options
	if g.store, err = openStore(o.Disk, head, cmp.Or(o.Engine.Sizes.JournalFile, 16<<20), o.TailBytes, observer{g}, salvage); err != nil {
		g.halt(err)
		return nil, err
	}
	g.committed = g.store.hard.commit
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID: g.store.id, Storage: storage{g.store, g}, Applied: g.committed, ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
		AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, DisableProposalForwarding: true,
		MaxSizePerMsg: messageBytes, MaxInflightMsgs: 4096, MaxInflightBytes: inflightBytes, MaxCommittedSizePerReady: inflightBytes,
		Logger: newRaftLogger(m.logger),
	})
	if err != nil {
		panic(err) // the configuration is constant
	}
	return g, nil
}

// run returns why the group has halted.
func (g *group) run() error {
	g.do(func() {
		if voters := g.store.membership().confState().GetVoters(); len(voters) == 1 && voters[0] == g.store.id {
			_ = g.raft.Campaign()
		}
	})
	g.workers.Go(g.keepTime)
	g.workers.Go(g.keepHouse)
	g.halt(g.runEngines())
	g.mu.Lock()
	g.mu.Unlock() //nolint:staticcheck // after this nobody steps Raft, and so nobody starts a worker
	g.workers.Wait()
	if err := g.store.journal.Close(); err != nil {
		return err
	}
	return context.Cause(g.ctx)
}

func (g *group) keepTime() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-g.due:
			g.do(func() {})
		case <-ticker.C:
			g.do(func() {
				if g.raft.Tick(); g.proposals != nil {
					g.proposals.hurry()
				}
			})
		case <-g.ctx.Done():
			return
		}
	}
}

// do runs a step under the lock, unless the group has halted, and then all that follows from it.
func (g *group) do(step func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return
	}
	step()
	for g.proposeLocked(); g.ctx.Err() == nil && g.raft.HasReady(); g.proposeLocked() {
		ready := g.raft.Ready()
		if len(ready.ReadStates) > 0 && g.current == 0 {
			g.current = ready.ReadStates[0].Index
			nudge(g.moved)
		}
		for _, m := range ready.Messages {
			switch {
			case g.ctx.Err() != nil:
			case m.GetTo() == raft.LocalAppendThread:
				g.persistLocked(m)
			case m.GetTo() == raft.LocalApplyThread:
				g.commitLocked(m)
			default:
				g.sendLocked(m)
			}
		}
	}
}

func (g *group) receive(m *pb.Message, address string) {
	g.do(func() {
		if m.GetTo() != g.store.id { // it is for an earlier copy of this node's data
			return
		}
		if _, known := g.store.membership().withID(m.GetFrom()); !known {
			g.strangers[m.GetFrom()] = address
		}
		g.peerLocked(m.GetFrom()).heard = time.Now()
		switch kind := m.GetType(); {
		case kind == pb.MsgHeartbeat && m.GetCommit() > g.store.last:
			g.halt(fmt.Errorf("%w: its log ends at entry %d, but it has vouched for entry %d", engine.ErrDamaged, g.store.last, m.GetCommit()))
		case kind == pb.MsgSnap && m.GetSnapshot().GetMetadata().GetIndex() > g.committed && m.GetTerm() >= g.term:
			g.fetchLocked(m, address)
		case kind == pb.MsgTimeoutNow && g.member.resigned.Load():
		default:
			_ = g.raft.Step(m) // it refuses only what it has no use for
		}
	})
}

func (g *group) persistLocked(m *pb.Message) {
	s := g.store
	mustSync := len(m.GetEntries()) > 0
	if m.Term != nil {
		mustSync = mustSync || m.GetTerm() != s.hard.term || m.GetVote() != s.hard.vote
		s.hard = hardState{m.GetTerm(), m.GetVote(), m.GetCommit()}
	}
	switch last := g.unsynced.Back(); {
	case m.GetSnapshot() != nil:
		g.halt(errSnapshot)
	case mustSync:
		g.unsynced.Push(unsynced{s.write(m.GetEntries()), m.GetResponses()})
	case last != nil:
		last.responses = append(last.responses, m.GetResponses()...)
	default:
		g.respondLocked(m.GetResponses())
	}
}

func (g *group) respondLocked(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == g.store.id {
			_ = g.raft.Step(m)
		} else {
			g.sendLocked(m)
		}
	}
}

// commitLocked applies changes of membership. The engine applies the rest at its own pace.
func (g *group) commitLocked(m *pb.Message) {
	g.noteLeaderLocked()
	for _, e := range m.GetEntries() {
		if g.committed = e.GetIndex(); e.GetType() != pb.EntryConfChange {
			continue
		}
		if c, err := g.store.changeMembers(e); err != nil {
			g.halt(err)
		} else if c != nil {
			g.raft.ApplyConfChange(c)
			g.noteMembersLocked(c)
			g.store.write(nil) // or a restart would forget that it is committed, and ask for the wrong votes
		}
	}
	g.respondLocked(m.GetResponses())
	nudge(g.moved)
}

func (g *group) noteMembersLocked(c *pb.ConfChange) {
	if id := c.GetNodeId(); c.GetType() == pb.ConfChangeRemoveNode && id == g.store.id {
		g.halt(errRemoved)
	} else if p := g.peers[id]; c.GetType() == pb.ConfChangeRemoveNode && p != nil {
		p.stop()
		delete(g.peers, id)
	}
	g.announceLocked()
}

func (g *group) noteLeaderLocked() {
	status := g.raft.BasicStatus()
	if status.GetTerm() == g.term && status.Lead == g.leader {
		return
	}
	if g.leader != raft.None {
		g.ledAt = time.Now()
	}
	g.term, g.leader, g.proposals, g.proposed = status.GetTerm(), status.Lead, nil, 0
	g.announceLocked()
	g.askHowFarLocked()
}

// askHowFarLocked lets a node that has been away tell when it has caught up.
func (g *group) askHowFarLocked() {
	if g.current == 0 && g.leader != raft.None && !g.fetching {
		g.raft.ReadIndex([]byte{1})
	}
}

func (g *group) announceLocked() {
	close(g.changed)
	g.changed = make(chan struct{})
	nudge(g.moved)
}

func (g *group) leadsLocked() bool { return g.leader == g.store.id }

// observer is the group as its journal sees it.
type observer struct{ *group }

func (g observer) Durable(index uint64) {
	g.do(func() {
		for u := g.unsynced.Front(); u != nil && u.index <= index; u = g.unsynced.Front() {
			g.respondLocked(u.responses)
			g.unsynced.Pop()
		}
	})
}

func (g observer) Stalled(cause error) {
	g.mu.Lock()
	e := g.engine
	g.mu.Unlock()
	if e != nil {
		e.Stalled(cause)
	}
}

func (g observer) Failed(err error) { g.halt(err) }

// storage is the store as Raft sees it.
type storage struct {
	*store
	group *group
}

// Entries implements raft.Storage. For a follower that lags it reads the journal
// under the group's lock, a few megabytes at a time. What is not committed is always in memory.
func (s storage) Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error) {
	if lo < s.first {
		return nil, raft.ErrCompacted
	}
	limit := int64(min(maxSize, maxMessageBytes))
	if entries := s.inMemory(lo, hi, limit); entries != nil {
		return entries, nil
	}
	recalled, err := s.planRecall(lo).run()
	if err != nil {
		if !vfs.IsExhausted(err) { // which passes, and the follower has no use for the snapshot that it is offered meanwhile
			s.group.halt(err)
		}
		return nil, raft.ErrCompacted // Raft panics at any other error
	}
	s.recalled = [2][]*pb.Entry{recalled, s.recalled[0]}
	return s.inMemory(lo, hi, limit), nil
}
