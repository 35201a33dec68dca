package queue

import (
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// quorumHighShare is how many high-priority messages a quorum queue delivers
// for each normal one, so that neither kind starves.
const quorumHighShare = 2

// nextLane returns the lane and position to deliver next, or nil.
func (q *Queue) nextLane() (*lane, uint64) {
	if q.streak >= quorumHighShare {
		low := q.lanes[len(q.lanes)-1]
		if position, ok := low.deliverable(); ok {
			return low, position
		}
	}
	for _, l := range q.lanes {
		if position, ok := l.deliverable(); ok {
			return l, position
		}
	}
	return nil, 0
}

// nextMessage returns the message to deliver next, past any that have expired.
// With a lane but no message, it is not at hand yet.
func (q *Queue) nextMessage() (*lane, uint64, message.Ref) {
	for {
		l, position := q.nextLane()
		if l == nil {
			return nil, 0, message.Ref{}
		}
		ref := l.fetch(position)
		// A message that is due just now still reaches a waiting consumer, as a TTL of 0 needs.
		if ref.Chunk == nil || !l.expires() || q.dueTime(ref.Message()) >= q.scheduler.now-q.graceMillis {
			return l, position, ref
		}
		if !l.passOver(position, ref) {
			return l, position, message.Ref{}
		}
	}
}

// dispatch reports false if a consumer has to wait for a message that is not at hand.
func (q *Queue) dispatch() bool {
	if q.options.Retry.enabled() && q.Delayed().Messages >= MaxWaiting {
		return true
	}
	for {
		c := q.consumers.next()
		if c == nil {
			return true
		}
		l, position, ref := q.nextMessage()
		if ref.Chunk == nil {
			return l == nil
		}
		l.deliver(Deliver, position, ref, c)
		c.level.turn = c.after
	}
}

func (l *lane) deliver(kind EventKind, position uint64, ref message.Ref, c *Consumer) *Event {
	q, ch := l.queue, c.Channel
	it := l.item(position, ref.Message())
	l.ready.remove(it)
	if q.twoLevels() {
		if q.streak++; l.priority < quorumHighPriority {
			q.streak = 0
		}
	}

	ch.lastTag++
	e := ch.outbox.addMessage(kind, ch, ref)
	e.Consumer, e.Tag, e.Position, e.priority = c, ch.lastTag, position, l.priority
	if position < l.delivered {
		e.Redelivered, e.Returns = true, l.returns[position]
		q.Counters.Redelivered++
		ch.redelivered++
	} else if l.delivered = position + 1; q.scheduler.Replicated {
		l.noteDelivery()
	}
	*c.deliveries++

	if c.NoAck {
		q.scheduler.SettledBytes += int64(ref.Size) + slotBytes
		l.forget(it, record.Active)
	} else {
		ch.await(c, l, it, ch.lastTag, q.scheduler.now)
	}
	return e
}

// GetResult is the outcome of Get.
type GetResult uint8

// The outcomes of Get.
const (
	Got     GetResult = iota // the message is in the channel's outbox
	Empty                    // there is none
	Pending                  // the queue has to catch up first: ask again after a later turn
)

// Get delivers the next message, outside of any subscription.
func (q *Queue) Get(ch *Channel, noAck bool) GetResult {
	q.Touch()
	if q.Advance(); q.scheduler.Stopping {
		return Empty
	}
	l, position, ref := q.nextMessage()
	switch {
	case l == nil && q.Ready().Messages == 0:
		q.Counters.EmptyGets++
		return Empty
	case ref.Chunk == nil || q.options.Overflow == DropHead && q.over(Depth{}) && !q.postponing():
		return Pending
	}
	e := l.deliver(GetOk, position, ref, newConsumer(q, ch, Subscription{NoAck: noAck}, true))
	e.Remaining = uint32(q.Ready().Messages)
	q.activate() // the new first message may be due
	return Got
}
