package engine

import (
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
		return e.await(index)
	}
	return err
}

func (s *Session) commit(ch *Channel, b *Batch) (duplicates bool, err error) {
	if ch.Closed() {
		return false, nil // its failure is on its way to the client
	}
	if err := checkRoom(b); err != nil {
		return false, err
	}
	if err := ch.Commit(); err != nil {
		return false, err
	}
	s.engine.scheduler.Grant(b.published)
	s.charge(b.cost)
	for i := range b.operations {
		op := &b.operations[i]
		s.notePublisher()
		duplicates = s.engine.publishRun(op, b.queues[op.from:op.to], true) || duplicates
	}
	return duplicates, nil
}

// checkRoom fails if any queue would refuse its part of a batch.
func checkRoom(b *Batch) error {
	more := map[*catalog.Queue]queue.Depth{}
	for _, op := range b.operations {
		for _, q := range b.queues[op.from:op.to] {
			if q.Deleted() || !q.MayRefuse() {
				continue
			}
			d := more[q]
			for messages := op.messages; messages.Size > 0; d.Messages++ {
				d.Bytes += int64(messages.Next().Message().BodySize())
			}
			if more[q] = d; q.Refuses(d) {
				q.Counters.Refused++
				return wire.Errorf(wire.PreconditionFailed, "%v is full and rejects publishes; the transaction was rolled back", q)
			}
		}
	}
	return nil
}
