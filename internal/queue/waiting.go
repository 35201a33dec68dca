package queue

import "slices"

// offerGroup is how many waiting consumers are offered room at a time. If
// thousands wait, most would only find it taken again.
const offerGroup = 64

// waitingList is the consumers that wait for room in one channel or outbox, in order.
type waitingList struct {
	consumers []*Consumer
	head      int
	room      interface{ roomForMore() bool }
	listed    bool // in the scheduler
}

func (w *waitingList) len() int { return len(w.consumers) - w.head }

func (w *waitingList) add(c *Consumer) {
	if c.waiting = true; len(w.consumers) == cap(w.consumers) {
		w.consumers, w.head = slices.DeleteFunc(w.consumers, func(c *Consumer) bool { return c == nil || c.element == nil }), 0
		w.consumers = slices.Grow(w.consumers, len(w.consumers)) // so that the next search is as far off as this one was long
	}
	w.consumers = append(w.consumers, c)
}

// offer is for when there may be room. Beyond the first group, the scheduler goes on while some is left.
func (w *waitingList) offer(s *Scheduler) {
	group := w.consumers[w.head:min(w.head+offerGroup, len(w.consumers))]
	// The first one's queue has just had its turn, and comes last so that it cannot starve the others.
	for _, served := range [...]bool{false, true} {
		for _, c := range group {
			if (c.Queue == group[0].Queue) == served {
				c.waiting = false
				c.offer()
			}
		}
	}
	clear(group)
	if w.head += len(group); w.len() == 0 {
		w.consumers, w.head = w.consumers[:0], 0
	} else if !w.listed {
		w.listed = true
		s.offering.Push(w)
	}
}

// offerMore reports whether there was a list to look at.
func (s *Scheduler) offerMore() bool {
	w, ok := s.offering.Pop()
	if ok {
		if w.listed = false; w.room.roomForMore() {
			w.offer(s)
		}
	}
	return ok
}

func (ch *Channel) roomForMore() bool {
	return !ch.paused && (ch.prefetch == 0 || ch.held < ch.prefetch)
}

// busyOutboxEvents is enough for one write. Collecting them will offer the room again.
const busyOutboxEvents = 256

func (o *Outbox) roomForMore() bool {
	return !o.full() && (o.relay != nil || o.events == nil || len(o.events.List) < busyOutboxEvents)
}
