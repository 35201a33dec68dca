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
	e.beginAt(b.NowMillis)
	duplicates, err := s.commit(ch, b)
	e.runQueues()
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
	if err := s.checkRoom(b); err != nil {
		return false, err
	}
	if err := ch.Commit(); err != nil {
		return false, err
	}
	s.engine.scheduler.Grant(b.published, b.cost)
	s.charge(b.cost)
	for i := range b.operations {
		op := &b.operations[i]
		s.notePublisher()
		duplicates = s.engine.publishRun(op, b.queues[op.from:op.to], true) || duplicates
	}
	return duplicates, nil
}

// checkRoom fails if any queue would refuse its part of a batch.
func (s *Session) checkRoom(b *Batch) error {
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
					return wire.Errorf(wire.PreconditionFailed, "%v is full and rejects publishes; the transaction was rolled back", q)
				}
			}
		}
	}
	return nil
}
