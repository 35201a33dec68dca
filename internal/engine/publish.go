package engine

import (
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
)

// Submit carries out a batch in one turn. Its answers come as events.
func (s *Session) Submit(b *Batch) {
	e := s.engine
	e.beginAt(b.NowMillis)
	defer e.end()
	e.awaitCapture(b)
	e.scheduler.Grant(b.published, b.cost)
	s.charge(b.cost)
	for i := range b.operations {
		switch op := &b.operations[i]; {
		case op.channel.Closed():
		case op.note != nil:
			s.keepNote(op)
		case op.exchange == nil:
			e.settle(op)
		default:
			s.notePublisher()
			e.publishRun(op, b.queues[op.from:op.to], false)
		}
	}
}

// awaitCapture keeps a batch for many queues from doing a checkpoint's work for them all in one turn.
func (e *Engine) awaitCapture(b *Batch) {
	const fewQueues = 16
	for e.capturing && len(b.queues) > fewQueues {
		e.progressed.Wait()
		e.scheduler.Begin(nowMillis())
	}
}

func (e *Engine) settle(op *operation) {
	var err error
	ch := op.channel
	for i := uint64(0); i < uint64(op.count) && err == nil; i++ {
		if op.multiple && !ch.transactional && ch.HoldsMany() {
			err = ch.SettleGradually(op.tag, op.outcome, e.nextTurn)
		} else {
			err = ch.Settle(op.tag+i, op.multiple, op.outcome, ch.transactional)
		}
	}
	if err != nil {
		ch.Fail(err, op.cause)
	}
}

func (s *Session) keepNote(op *operation) {
	e := s.engine
	exists, stored := s.checkVHost() == nil, true
	if id := op.note.Queue; id != 0 {
		q := e.Catalog.QueueByID(id)
		exists, stored = q != nil, q != nil && q.Logged()
	}
	switch op.when {
	case IfAccepted:
		exists = exists && !op.channel.refused
	case IfNacked:
		exists, s.nacked = exists && s.nacked, false
	}
	if exists {
		e.apply(op.note, stored)
	}
	e.confirm(op.channel, 1, true, exists && stored)
}

// publishRun reports whether any of the messages was a duplicate.
func (e *Engine) publishRun(op *operation, queues []*catalog.Queue, committing bool) (duplicates bool) {
	ch := op.channel
	if !op.gated && !slices.ContainsFunc(queues, (*catalog.Queue).Selective) {
		copies, stored := e.enqueue(op.messages, queues, committing)
		e.account(op, op.messages, op.count, &verdict{copies: copies})
		e.confirm(ch, op.count, true, stored)
		return false
	}
	// Those with room get a message even if others refuse, and any refusal makes it a nack.
	a := &e.admission
	a.terms = terms{hold: committing, mayRefuse: !committing, deduplicate: true}
	a.lookAhead(op, queues)
	for messages := op.messages; messages.Size > 0; a.current++ {
		ref := messages.Next()
		v := e.admit(ch.session.VHost, ref, queues, !op.gated)
		e.account(op, ref, 1, v)
		// A duplicate's confirm stands for its original, which may not be durable yet.
		e.confirm(ch, 1, v.refused == 0, v.stored || v.duplicates > 0)
		duplicates = duplicates || v.duplicates > 0
	}
	a.ahead, a.current = a.ahead[:0], 0
	return duplicates
}

// account counts published messages, and returns those that reached no queue if asked to.
func (e *Engine) account(op *operation, messages message.Ref, count int, v *verdict) {
	n := uint64(count)
	op.channel.refused = v.refused > 0
	e.totals.Published += n
	op.channel.published += n
	op.exchange.In += n
	op.exchange.Out += n * uint64(v.copies)
	switch {
	case v.copies+v.refused+v.duplicates > 0:
		e.totals.Routed += n * uint64(v.copies)
	case op.mandatory:
		e.totals.Returned += n
		for messages.Size > 0 {
			op.channel.Return(messages.Next())
		}
	default:
		e.totals.Unroutable += n
		op.exchange.NoteUnrouted(message.First(messages.Message()), n, op.channel.session.id)
	}
}
