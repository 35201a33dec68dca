package engine

import (
	"fmt"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// forwarder is the scratch space for publishes that the engine makes itself.
type forwarder struct {
	arena    message.Arena
	route    catalog.Route
	takers   []*catalog.Queue
	overflow []overflow
}

// overflow is a message that a full queue has refused and dead-letters.
type overflow struct {
	queue   *catalog.Queue
	message message.Ref
}

// forwardDeadLetters publishes the turn's dead letters. Each is removed from
// its queue in the same entry, so a crash leaves it in exactly one place.
func (e *Engine) forwardDeadLetters() {
	s, f := &e.scheduler, &e.forwarder
	if len(s.DeadLetters) == 0 && len(f.overflow) == 0 {
		return
	}
	for done, spilled := 0, 0; done < len(s.DeadLetters) || spilled < len(f.overflow); {
		if spilled < len(f.overflow) {
			o := f.overflow[spilled]
			spilled++
			o.queue.Counters.Died(record.MaxLength, e.forward(o.queue, o.message.Message(), record.MaxLength))
			continue
		}
		e.forwardOne(s.DeadLetters[done])
		done++
	}
	s.DeadLetters, f.overflow = emptied(s.DeadLetters), emptied(f.overflow)
	f.arena.Reset()
}

func (e *Engine) forwardOne(d queue.DeadLetter) {
	q := e.Catalog.QueueByID(d.Queue.ID)
	o := q.Options()
	loss := e.forward(q, d.Message.Message(), d.Reason)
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
func (e *Engine) forward(from *catalog.Queue, m message.Message, reason record.Reason) (loss record.Reason) {
	f, o := &e.forwarder, from.Options()
	letter := message.Death{
		Queue: from.Name, Reason: reason.String(), TimeMillis: e.scheduler.Now(),
		Exchange: o.DeadLetterExchange, Rekey: o.RekeysDeadLetters, Key: o.DeadLetterKey,
	}
	ref, history := letter.Apply(&f.arena, m)
	if from.Type == queue.Quorum {
		ref.Message().Mark(message.Persistent) // it was stored here whatever its delivery mode, and must stay so
	}
	if from.Host.Route(&f.route, ref.Message()); f.route.Exchange == nil {
		return reason
	}
	loss = record.Unroutable
	takers := slices.DeleteFunc(f.route.Queues, func(q *catalog.Queue) bool {
		switch {
		case closesCycle(history, q.Name):
			loss = record.Cycle
		case e.refuses(q, ref):
			loss = record.Refused
		default:
			return false
		}
		return true
	})
	if len(takers) == 0 {
		return loss
	}
	if loss != record.Unroutable {
		from.Counters.Dropped[loss]++ // a copy that one of several queues did not get
	}
	if len(takers) > 1 {
		ref.Message().Mark(message.Shared)
	}
	// Were it delivered before the move is durable, a crash could have it die and be delivered a second time, as new.
	e.enqueue(ref, takers, from.Keeps(m))
	return 0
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
