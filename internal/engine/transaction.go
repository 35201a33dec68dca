package engine

import (
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// Commit carries out a channel's deferred settlements and a batch of its
// publishes, all or none, and returns when that is durable.
func (s *Session) Commit(ch *Channel, b *Batch) error {
	e := s.engine
	defer abortOnPanic()
	// A long one takes several turns, but as an act it is still one entry.
	long := b.Heavy() && s.relay == nil
	if long {
		e.floor.Lock()
	}
	e.beginAt(b.NowMillis)
	e.acting = e.acting || long
	duplicates, err := s.commit(ch, b)
	if e.runQueues(); long {
		e.acting = false
		e.floor.Unlock()
	}
	recorded := duplicates || e.pendingIndex() > e.appended
	e.urgent = e.urgent || recorded
	if index := e.end(); err == nil && recorded {
		return s.await(index)
	}
	return err
}

func (s *Session) commit(ch *Channel, b *Batch) (duplicates bool, err error) {
	if ch.Closed() {
		return false, nil // its failure is on its way to the client
	}
	limited, err := s.checkRoom(b)
	if err != nil {
		return false, err
	}
	if err := ch.Commit(); err != nil {
		return false, err
	}
	s.engine.scheduler.Grant(b.published, b.cost)
	s.charge(b.cost)
	// Between turns others could take the room that has been checked, and consumers would get what is not held.
	gradual := b.Heavy() && !limited && b.allKept()
	for i, weight := 0, 0; i < len(b.operations); i++ {
		op := &b.operations[i]
		s.notePublisher()
		duplicates = s.engine.publishRun(op, b.queues[op.from:op.to], true) || duplicates
		if weight += operationWeight + op.count*(op.to-op.from); weight >= heavyWeight && gradual {
			s.engine.nextTurn()
			weight = 0
		}
	}
	return duplicates, nil
}

// allKept reports whether every copy of every message will be stored, and so held until that is durable.
func (b *Batch) allKept() bool {
	return !slices.ContainsFunc(b.operations, func(op operation) bool {
		return op.gated || slices.ContainsFunc(b.queues[op.from:op.to], func(q *catalog.Queue) bool { return !q.Keeps(op.messages.Message()) })
	})
}

// checkRoom fails if any queue would refuse its part of a batch. It reports whether any has such a limit.
func (s *Session) checkRoom(b *Batch) (limited bool, err error) {
	more := map[*catalog.Queue]queue.Depth{}
	for _, op := range b.operations {
		queues := b.queues[op.from:op.to]
		if !slices.ContainsFunc(queues, (*catalog.Queue).MayRefuse) {
			continue
		}
		for messages := op.messages; messages.Size > 0; {
			m := messages.Next().Message()
			if op.gated {
				route := &s.engine.admission.route
				s.VHost.RouteThrough(route, m, nil, func(x *catalog.Exchange) bool { return !x.IDs.Repeats(m) && !x.HoldsBack(m) })
				queues = route.Queues
			}
			for _, q := range queues {
				if q.Deleted() || !q.MayRefuse() || q.IDs.Repeats(m) {
					continue
				}
				d := queue.Depth{Messages: more[q].Messages + 1, Bytes: more[q].Bytes + int64(m.BodySize())}
				if more[q] = d; q.Refuses(d) {
					q.Counters.Refused++
					return true, wire.Errorf(wire.PreconditionFailed, "%v is full and rejects publishes; the transaction was rolled back", q)
				}
			}
		}
	}
	return len(more) > 0, nil
}
