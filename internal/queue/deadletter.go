package queue

import (
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// DeadLetter is a message on its way to its queue's dead-letter exchange. The
// engine must call one of its methods in the same turn, so that the publish
// and the removal are one entry of the log. Message is valid until then.
type DeadLetter struct {
	Queue   *Queue
	Message message.Ref
	Reason  record.Reason

	lane *lane
	item item
	from record.State
}

// Remove takes the message off its queue.
func (d DeadLetter) Remove() { d.lane.forget(d.item, d.from) }

// Park keeps the message on its queue, out of the consumers' way.
func (d DeadLetter) Park(why string) { d.lane.park(d.item, d.from, d.Reason, why) }

// Held reports that an earlier dead letter of its queue is being made, so this one must be given to Hold.
func (d DeadLetter) Held() bool { return d.Queue.copying }

// Hold keeps the message on its queue, as one that is leaving, and holds up all of the queue's dead letters until Resume.
func (d DeadLetter) Hold() {
	d.Queue.copying = true
	d.lane.setAside(d.item, d.from, record.Leaving(d.Reason))
}

// Resume ends a Hold, in a later turn. It reports whether the message is still there to be removed or parked.
func (d *DeadLetter) Resume() bool {
	q := d.Queue
	q.copying, d.from = false, record.Leaving(d.Reason)
	if q.activate(); q.deleted || q.scheduler.Stopping || !d.lane.groupOf(d.from).Contains(d.item.position) {
		return false
	}
	q.Capture()
	d.lane.groupOf(d.from).remove(d.item)
	return true
}

func (l *lane) park(it item, from record.State, reason record.Reason, why string) {
	if l.groupOf(record.Parked(reason)).Len() == 0 {
		flags := "--status parked"
		if l.queue.Type == DelaysOfExchange {
			flags += " --exchange"
		}
		l.queue.notice("parking messages that died (%v), because %s; they stay stored, and `warren queue browse|replay|delete %s` reaches them", reason, why, flags)
	}
	l.setAside(it, from, record.Parked(reason))
}

// afford takes the cost of dropping a message from the turn's budget, or has the queue go on later.
func (q *Queue) afford(ref message.Ref) bool {
	s, cost := q.scheduler, 1
	if q.options.DeadLetters {
		cost = deadLetterCost + int(ref.Size)/bytesPerCost
	}
	switch {
	case q.postponing():
		if s.postponed == nil {
			s.postponed = map[*Queue]struct{}{}
		}
		s.postponed[q] = struct{}{}
	case s.budget <= 0:
		s.wakeBy(&q.timer, s.now)
	default:
		s.budget -= cost
		return true
	}
	return false
}

// postponing reports that the queue's dead letters have to wait for memory.
func (q *Queue) postponing() bool {
	return q.scheduler.congested && q.options.DeadLetters && !q.windingUp
}

// passOver gets an expired message out of the consumers' way, also while it cannot be dead-lettered.
func (l *lane) passOver(position uint64, ref message.Ref) bool {
	q := l.queue
	if l.dropReady(position, ref, record.Expired) {
		return true
	}
	if s := q.scheduler; !q.postponing() || s.budget <= 0 {
		s.wakeBy(&q.timer, s.now)
		return false
	}
	q.scheduler.budget--
	it := l.item(position, ref.Message())
	l.ready.remove(it)
	l.setAside(it, record.Active, record.Leaving(record.Expired))
	return true
}

// dropReady removes a ready message that is in memory, if the turn can afford it.
func (l *lane) dropReady(position uint64, ref message.Ref, reason record.Reason) bool {
	q := l.queue
	if !q.afford(ref) {
		return false
	}
	it := l.item(position, ref.Message())
	l.ready.remove(it)
	if q.options.DeadLetters {
		l.sendOff(it, ref, record.Active, reason)
	} else {
		l.dispose(it, record.Active, reason)
	}
	return true
}

// kill removes a delivered message, whose body may be on disk.
func (l *lane) kill(it item, reason record.Reason) {
	q := l.queue
	if !q.options.DeadLetters {
		l.dispose(it, record.Active, reason)
		return
	}
	if ref := l.window.get(it.position); ref.Chunk != nil && !l.sendingOff() && q.afford(ref) {
		l.sendOff(it, ref, record.Active, reason)
		return
	}
	l.setAside(it, record.Active, record.Leaving(reason))
	q.activate()
}

func (l *lane) sendingOff() bool {
	return slices.ContainsFunc(l.aside, func(a *asideGroup) bool { return a.state.IsLeaving() && a.Len() > 0 })
}

// WindUp reports whether the queue can be deleted, which it cannot while
// rejected messages have yet to be dead-lettered. It has those go ahead even
// under congestion, since deleting may be what relieves that.
func (q *Queue) WindUp() bool {
	waiting := slices.ContainsFunc(q.lanes, (*lane).sendingOff)
	if waiting && !q.windingUp {
		q.activate()
	}
	q.windingUp = waiting
	return !waiting
}

// dispose deals with a dead message where there is no dead-letter exchange.
func (l *lane) dispose(it item, from record.State, reason record.Reason) {
	if reason == record.DeliveryLimit {
		l.park(it, from, reason, "the queue has no dead-letter exchange")
		return
	}
	l.queue.Counters.Dropped[reason]++
	l.forget(it, from)
}

func (l *lane) sendOff(it item, ref message.Ref, from record.State, reason record.Reason) {
	s := l.queue.scheduler
	s.DeadLetters = append(s.DeadLetters, DeadLetter{l.queue, ref, reason, l, it, from})
}

// sendOffLeaving dead-letters the messages that waited for their bodies or their turn.
func (q *Queue) sendOffLeaving() {
	for _, l := range q.lanes {
		for _, a := range l.aside {
			for a.state.IsLeaving() && a.Len() > 0 && !q.copying {
				position := a.Min()
				ref := l.fetch(position)
				if ref.Chunk == nil || !q.afford(ref) {
					return
				}
				it := l.item(position, ref.Message())
				a.remove(it)
				if q.options.DeadLetters {
					l.sendOff(it, ref, a.state, a.state.Reason())
				} else { // a policy has taken the exchange away since
					l.dispose(it, a.state, a.state.Reason())
				}
			}
		}
	}
}
