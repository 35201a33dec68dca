package queue

import (
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
)

// lane is the messages of one priority, in order. It holds sets of positions
// rather than a struct per message, so a backlog on disk costs it no memory.
type lane struct {
	queue    *Queue
	priority uint8

	next      uint64 // the position of the next message
	delivered uint64 // a ready message below it is a redelivery
	live      group
	ready     group
	aside     []*asideGroup
	transient positions.Set     // the live messages of a stored queue that a restart drops
	returns   map[uint64]uint32 // how often a message came back, if the queue counts that
	repeater  repeater
	holds     fifo.List[hold] // nothing is delivered from the first of these on

	// Live messages below spilled are in runs, and perhaps in the window too.
	// All the others are in the window.
	spilled   uint64
	runs      []segment.Run // replaced, never changed, since checkpoints share it
	window    window
	readAhead readAhead

	expiry
	retries    retries
	head       head
	lastMove   int  // where in Scheduler.Moves this lane's latest may be
	delivering bool // it is in the scheduler's list of that name
}

// item is what the lane needs to know to account for a message.
type item struct {
	position uint64
	bodySize uint32
	kept     bool // it survives a restart, so changes to it are recorded
}

func (l *lane) item(position uint64, m message.Message) item {
	return item{position, uint32(m.BodySize()), l.queue.Keeps(m)}
}

// group is a set of messages and the size of their bodies.
type group struct {
	positions.Set
	bytes, keptBytes int64
}

type asideGroup struct {
	group
	state record.State
}

func (g *group) add(it item) {
	g.Add(it.position)
	g.bytes += int64(it.bodySize)
	if it.kept {
		g.keptBytes += int64(it.bodySize)
	}
}

func (g *group) remove(it item) {
	g.Remove(it.position)
	// After damage the sizes are estimates, which must not go below zero.
	g.bytes = max(g.bytes-int64(it.bodySize), 0)
	if it.kept {
		g.keptBytes = max(g.keptBytes-int64(it.bodySize), 0)
	}
	if g.Len() == 0 {
		g.bytes, g.keptBytes = 0, 0
	}
}

func (g *group) merge(other *group) {
	g.Merge(&other.Set)
	g.bytes += other.bytes
	g.keptBytes += other.keptBytes
}

// subtract tolerates sizes that are off, as they are after damage.
func (g *group) subtract(other *group) {
	g.Subtract(&other.Set)
	g.bytes, g.keptBytes = max(g.bytes-other.bytes, 0), max(g.keptBytes-other.keptBytes, 0)
	if g.Len() == 0 {
		g.bytes, g.keptBytes = 0, 0
	}
}

func (l *lane) id() record.LaneID { return record.LaneID{Queue: l.queue.ID, Priority: l.priority} }

// groupOf returns the messages in a state; of the active ones, those that are ready.
func (l *lane) groupOf(state record.State) *group {
	if state == record.Active {
		return &l.ready
	}
	for _, a := range l.aside {
		if a.state == state {
			return &a.group
		}
	}
	l.aside = append(l.aside, &asideGroup{state: state})
	return &l.aside[len(l.aside)-1].group
}

func (l *lane) push(messages message.Ref, kept bool) {
	l.noteTTLs(messages)
	var added group
	first, chunk := l.next, messages.Chunk
	for ; messages.Size > 0; l.next++ {
		ref := messages.Next()
		l.window.put(l.next, ref)
		added.bytes += int64(ref.Message().BodySize())
	}
	l.queue.scheduler.hold(chunk, int(l.next-first))
	added.Set = positions.Range(first, l.next)
	if kept {
		added.keptBytes = added.bytes
	} else if l.queue.stored {
		l.transient.Merge(&added.Set)
	}
	l.live.merge(&added)
	l.ready.merge(&added)
}

// deliverable returns the first ready position, unless it is held back.
func (l *lane) deliverable() (uint64, bool) {
	if l.ready.Len() == 0 {
		return 0, false
	}
	position := l.ready.Min()
	hold := l.holds.Front()
	return position, hold == nil || position < hold.position
}

// forget ends the life of a message that is in no other group any more.
func (l *lane) forget(it item, from record.State) {
	s := l.queue.scheduler
	l.live.remove(it)
	if ref := l.window.take(it.position); ref.Chunk != nil {
		s.letGo(ref.Chunk)
	}
	if it.position < l.spilled {
		s.ReclaimableBytes += int64(it.bodySize) + message.MinSize
	}
	if len(l.returns) > 0 {
		l.forgetReturns(it.position)
	}
	if it.kept {
		l.recordMove(it, from, record.Gone)
	} else if l.queue.stored {
		l.transient.Remove(it.position)
	}
}

func (l *lane) forgetReturns(position uint64) {
	if delete(l.returns, position); len(l.returns) == 0 {
		l.returns = nil // a map never shrinks
	}
}

// setAside moves a message that is in no other group any more to a parked or leaving state.
func (l *lane) setAside(it item, from, to record.State) {
	l.groupOf(to).add(it)
	if it.kept && from != to {
		l.recordMove(it, from, to)
	}
}

// recordMove extends the lane's latest move where it can, so that a thousand
// acknowledgements in order make one record.
func (l *lane) recordMove(it item, from, to record.State) {
	s := l.queue.scheduler
	if l.lastMove < len(s.Moves) {
		if m := &s.Moves[l.lastMove]; m.Positions.End() == it.position && m.LaneID == l.id() && m.From == from && m.To == to {
			m.Positions.Add(it.position)
			m.BodyBytes += int64(it.bodySize)
			return
		}
	}
	l.appendMove(from, to, positions.Range(it.position, it.position+1), int64(it.bodySize))
}

func (l *lane) appendMove(from, to record.State, set positions.Set, bodyBytes int64) {
	s := l.queue.scheduler
	l.lastMove = len(s.Moves)
	s.Moves = append(s.Moves, record.Move{LaneID: l.id(), From: from, To: to, Positions: set, BodyBytes: bodyBytes})
}

// kept returns the members of g that survive a restart.
func (l *lane) kept(g *group) positions.Set {
	if !l.queue.stored {
		return positions.Set{}
	}
	set := g.Clone()
	set.Subtract(&l.transient)
	return set
}

// discard forgets a whole group without looking at its messages, and empties it.
func (l *lane) discard(g *group, from record.State) {
	if kept := l.kept(g); kept.Len() > 0 {
		l.appendMove(from, record.Gone, kept, g.keptBytes)
	}
	l.forgetAll(g)
	*g = group{}
}

func (l *lane) forgetAll(g *group) {
	if g.Len() == 0 {
		return
	}
	if stored := g.CountIn(0, l.spilled); stored > 0 {
		l.queue.scheduler.ReclaimableBytes += int64(stored) * (g.bytes/int64(g.Len()) + message.MinSize)
	}
	l.evict(g.Min(), g.End(), &g.Set)
	l.live.subtract(g)
	l.transient.Subtract(&g.Set)
	if len(l.returns) < g.Len() {
		for position := range l.returns {
			if g.Contains(position) {
				l.forgetReturns(position)
			}
		}
		return
	}
	for left := g.Clone(); left.Len() > 0; left.Remove(left.Min()) {
		l.forgetReturns(left.Min())
	}
}
