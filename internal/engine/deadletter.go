package engine

import (
	"fmt"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// maxOverflowBytes bounds the copies that one turn makes of refused messages,
// which, being in no queue, cannot wait for a later one.
const maxOverflowBytes = 256 << 20

// overflow is a message that a full queue has refused and dead-letters.
type overflow struct {
	queue   *catalog.Queue
	message message.Ref
}

// forwardDeadLetters publishes the turn's dead letters. Each is removed from
// its queue in the same entry, so a crash leaves it in exactly one place.
func (e *Engine) forwardDeadLetters() {
	s := &e.scheduler
	if len(s.DeadLetters) == 0 && len(e.overflow) == 0 {
		return
	}
	for done, spilled := 0, 0; done < len(s.DeadLetters) || spilled < len(e.overflow); {
		if spilled < len(e.overflow) {
			o := e.overflow[spilled]
			spilled++
			o.queue.Counters.Died(record.MaxLength, e.forward(o.queue, o.message.Message(), record.MaxLength, true))
			continue
		}
		e.forwardOne(s.DeadLetters[done])
		done++
	}
	s.DeadLetters, e.overflow = emptied(s.DeadLetters), emptied(e.overflow)
}

// largeLetterBytes is the size from which a dead letter is made outside the lock.
const largeLetterBytes = 1 << 20

func (e *Engine) forwardOne(d queue.DeadLetter) {
	switch q := e.Catalog.QueueByID(d.Queue.ID); {
	case q.Type == queue.DelaysOfExchange:
		e.release(d, q)
	case d.Held():
		d.Hold()
	case d.Message.Size >= largeLetterBytes && !e.closed:
		e.forwardLater(d, q)
	default:
		conclude(d, e.forward(q, d.Message.Message(), d.Reason, q.Options().AtLeastOnce))
	}
}

func (e *Engine) forwardLater(d queue.DeadLetter, from *catalog.Queue) {
	death := e.deathIn(from, d.Reason)
	d.Hold()
	d.Message.Chunk.Retain()
	e.workers.Go(func() {
		defer d.Message.Chunk.Release()
		arena := message.Arena{Pool: e.Pool}
		defer arena.Reset()
		letter, history := death.Apply(&arena, d.Message.Message())
		e.begin()
		defer e.end()
		switch {
		case !d.Resume():
		case from.Host.Exchange(death.Exchange) == nil:
			conclude(d, d.Reason)
		default:
			conclude(d, e.send(from, letter, history, from.Options().AtLeastOnce))
		}
	})
}

// conclude deals with the original, given what forward has returned.
func conclude(d queue.DeadLetter, loss record.Reason) {
	q, o := d.Queue, d.Queue.Options()
	switch overflowed := d.Reason == record.MaxLength; {
	case loss == d.Reason && (!overflowed || o.AtLeastOnce):
		d.Park(fmt.Sprintf("its dead-letter exchange %q does not exist", o.DeadLetterExchange))
	case o.AtLeastOnce && (loss == record.Unroutable || loss == record.Refused):
		d.Park(fmt.Sprintf("no queue takes them from the dead-letter exchange %q", o.DeadLetterExchange))
	default:
		q.Counters.Died(d.Reason, loss)
		d.Remove()
	}
}

// forward publishes a dead letter. If no queue takes it, it returns why:
// the reason itself when the exchange does not exist. Otherwise it returns 0.
func (e *Engine) forward(from *catalog.Queue, m message.Message, reason record.Reason, final bool) (loss record.Reason) {
	if from.Host.Exchange(from.Options().DeadLetterExchange) == nil {
		return reason
	}
	death := e.deathIn(from, reason)
	letter, history := death.Apply(&e.arena, m)
	return e.send(from, letter, history, final)
}

func (e *Engine) deathIn(q *catalog.Queue, reason record.Reason) message.Death {
	o := q.Options()
	return message.Death{
		Queue: q.Name, Reason: reason.String(), TimeMillis: e.scheduler.Now(),
		Exchange: o.DeadLetterExchange, Rekey: o.RekeysDeadLetters, Key: o.DeadLetterKey,
	}
}

func (e *Engine) send(from *catalog.Queue, ref message.Ref, history wire.Value, final bool) (loss record.Reason) {
	if from.Type == queue.Quorum {
		ref.Message().Mark(message.Persistent) // it was stored here whatever its delivery mode, and must stay so
	}
	// Were it delivered before the move is durable, a crash could have it die and be delivered a second time, as new.
	e.admission.terms = terms{hold: from.Keeps(ref.Message()), mayRefuse: true, final: final, history: history}
	v := e.admit(from.Host, ref, nil, false)
	switch {
	case v.copies > 0: // the copies that only some of its queues did not get
		from.Counters.Dropped[record.Refused] += uint64(v.refused)
		from.Counters.Dropped[record.Cycle] += uint64(v.cycles)
		return 0
	case v.refused > 0:
		return record.Refused
	case v.cycles > 0:
		return record.Cycle
	}
	return record.Unroutable
}

// closesCycle reports whether a message would come back to a queue that it
// has died in, with no client's rejection on the way to make that deliberate.
func closesCycle(history wire.Value, target string) bool {
	deaths, _ := history.Array()
	for death := range deaths {
		entry, _ := death.Table()
		reason, _ := entry.Get("reason")
		if string(reason.Data) == record.Rejected.String() {
			return false
		}
		if name, _ := entry.Get("queue"); string(name.Data) == target {
			return true
		}
	}
	return false
}
