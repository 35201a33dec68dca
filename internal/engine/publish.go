package engine

import (
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
)

// attachBytes is the size from which messages go to the log by reference, so
// that they are not copied under the lock.
const attachBytes = 2 << 10

// Submit carries out a batch in one turn. Its answers come as events.
func (s *Session) Submit(b *Batch) {
	e := s.engine
	e.beginAt(b.NowMillis)
	defer e.end()
	e.scheduler.Grant(b.published)
	for i := range b.operations {
		switch op := &b.operations[i]; {
		case op.channel.Closed():
		case op.exchange == nil:
			op.settle()
		default:
			s.notePublisher()
			e.publishRun(op, b.queues[op.from:op.to])
		}
	}
}

func (op *operation) settle() {
	ch := op.channel
	for i := range uint64(op.count) {
		if err := ch.Settle(op.tag+i, op.multiple, op.outcome, ch.transactional); err != nil {
			ch.Fail(err, op.cause)
			return
		}
	}
}

func (e *Engine) publishRun(op *operation, queues []*catalog.Queue) {
	ch := op.channel
	for _, q := range queues {
		if q.MayRefuse() {
			for messages := op.messages; messages.Size > 0; {
				e.publishToLimited(op, messages.Next(), queues)
			}
			return
		}
	}
	copies, stored := e.enqueue(op.messages, queues, false)
	e.account(op, op.messages, op.count, copies)
	e.confirm(ch, op.count, true, stored)
}

// publishToLimited publishes one message to queues that may be full. Those with
// room get it even if others refuse, and any refusal makes it a nack.
func (e *Engine) publishToLimited(op *operation, ref message.Ref, queues []*catalog.Queue) {
	takers, refused := e.forwarder.takers[:0], 0
	for _, q := range queues {
		if e.refuses(q, ref) {
			refused++
		} else {
			takers = append(takers, q)
		}
	}
	copies, stored := e.enqueue(ref, takers, false)
	e.forwarder.takers = emptied(takers)
	e.account(op, ref, 1, copies+refused)
	e.confirm(op.channel, 1, refused == 0, stored)
}

// refuses reports whether a queue is too full for a message, which it then dead-letters if it is set to.
func (e *Engine) refuses(q *catalog.Queue, ref message.Ref) bool {
	if q.Deleted() || !q.Refuses(queue.Depth{Messages: 1, Bytes: int64(ref.Message().BodySize())}) {
		return false
	}
	q.Counters.Refused++
	if o := q.Options(); o.Overflow == queue.RejectPublishDLX && o.DeadLetters {
		e.forwarder.overflow = append(e.forwarder.overflow, overflow{q, ref})
	}
	return true
}

// enqueue appends like messages to queues, and records that for those that
// keep them. It returns how many queues took them: one deleted since they were
// routed does not. With hold, what is recorded is not delivered until it is durable.
func (e *Engine) enqueue(messages message.Ref, queues []*catalog.Queue, hold bool) (copies int, stored bool) {
	p := &e.publish
	p.Targets, p.Size = p.Targets[:0], int(messages.Size)
	for _, q := range queues {
		if q.Deleted() {
			continue
		}
		copies++
		if target := q.Push(messages); q.Keeps(messages.Message()) {
			if p.Targets = append(p.Targets, target); hold {
				e.hold(q, target)
			}
		}
	}
	if len(p.Targets) == 0 {
		return copies, false
	}
	e.write(p)
	if messages.Size < attachBytes {
		e.entry.Data = append(e.entry.Data, messages.Message()...)
	} else {
		messages.Chunk.Retain()
		e.entry.Attach(messages.Message(), messages.Chunk)
	}
	return copies, true
}

// account counts published messages, and returns those that reached no queue if asked to.
func (e *Engine) account(op *operation, messages message.Ref, count, copies int) {
	n := uint64(count)
	e.totals.Published += n
	op.channel.published += n
	op.exchange.In += n
	op.exchange.Out += n * uint64(copies)
	switch {
	case copies > 0:
		e.totals.Routed += n * uint64(copies)
	case op.mandatory:
		e.totals.Returned += n
		for messages.Size > 0 {
			op.channel.Return(messages.Next())
		}
	default:
		e.totals.Unroutable += n
	}
}
