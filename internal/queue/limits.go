package queue

import (
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// head remembers when a lane's first message came and when it is due, so that
// it need not stay in memory for that.
type head struct {
	known           bool
	position        uint64
	timeMillis, due int64
}

// noteHead reports false if the message is not in memory.
func (l *lane) noteHead(position uint64, ref message.Ref) bool {
	if ref.Chunk != nil {
		l.head = head{true, position, ref.Message().TimeMillis(), l.queue.dueTime(ref.Message())}
	}
	return ref.Chunk != nil
}

func (l *lane) expires() bool { return l.mayExpire || l.queue.options.MessageTTLMillis != Unlimited }

func (q *Queue) dueTime(m message.Message) int64 {
	ttl := q.options.MessageTTLMillis
	if m.Is(message.Expires) {
		ttl = min(ttl, m.TTLMillis())
	}
	return after(m.TimeMillis(), ttl)
}

// expireHeads reports false if it has to go on later.
func (q *Queue) expireHeads() bool {
	done := true
	for _, l := range q.lanes {
		if l.expires() && !l.expireHeads() {
			done = false
		}
	}
	return done
}

func (l *lane) expireHeads() bool {
	s := l.queue.scheduler
	for {
		position, ok := l.deliverable()
		if !ok {
			return true
		}
		var ref message.Ref
		if !l.head.known || l.head.position != position || l.head.due <= s.now {
			if ref = l.fetch(position); !l.noteHead(position, ref) {
				return false
			}
		}
		if l.head.due > s.now {
			s.wakeBy(&l.queue.timer, l.head.due)
			return true
		}
		if !l.dropReady(position, ref, record.Expired) {
			return false
		}
	}
}

func (q *Queue) limited() bool {
	return q.options.MaxLength != Unlimited || q.options.MaxLengthBytes != Unlimited
}

// over reports whether the ready messages, with some more, would pass a length limit.
func (q *Queue) over(more Depth) bool {
	ready := q.Ready()
	return int64(ready.Messages+more.Messages) > q.options.MaxLength || ready.Bytes+more.Bytes > q.options.MaxLengthBytes
}

// MayRefuse reports whether Refuses can ever be true.
func (q *Queue) MayRefuse() bool { return q.options.Overflow != DropHead && q.limited() }

// Refuses reports whether the queue is too full for some more messages.
func (q *Queue) Refuses(more Depth) bool {
	if !q.MayRefuse() || !q.over(more) {
		return false
	}
	q.dispatch() // earlier messages of the same batch may have takers
	return q.over(more)
}

// trim drops the oldest messages of the lowest priority until the limits hold.
func (q *Queue) trim() {
	if q.options.Overflow != DropHead || !q.limited() {
		return
	}
	for _, l := range slices.Backward(q.lanes) {
		for l.ready.Len() > 0 && q.over(Depth{}) {
			position, ok := l.deliverable()
			if !ok {
				return // consumers get their chance first, once it is released
			}
			if ref := l.fetch(position); ref.Chunk == nil || !l.dropReady(position, ref, record.MaxLength) || !q.expireHeads() {
				return
			}
		}
	}
}

// watchDisuse gives up an auto-delete queue that has lost its last consumer,
// and one that has gone unused for its x-expires.
func (q *Queue) watchDisuse() {
	if !q.abandoned && q.options.ExpiresMillis == Unlimited || q.Consumers() > 0 {
		return
	}
	s := q.scheduler
	if due := after(q.lastUsed, q.options.ExpiresMillis); due > s.now && !q.abandoned {
		s.wakeBy(&q.timer, due)
	} else if q.WindUp() {
		s.Abandoned = append(s.Abandoned, q)
	}
}

// countsReturns reports whether messages carry a delivery count.
func (q *Queue) countsReturns() bool { return q.quorum || q.options.DeliveryLimit != Unlimited }

// requeue puts a delivered message back in its place, unless it has come back too often.
func (l *lane) requeue(it item) {
	q, s := l.queue, l.queue.scheduler
	if q.countsReturns() && !s.Stopping {
		count := max(l.returns[it.position]+1, l.returns[it.position])
		if int64(count) > q.options.DeliveryLimit {
			l.kill(it, record.DeliveryLimit)
			return
		}
		l.setReturns(it.position, count)
		if it.kept {
			s.Returns = append(s.Returns, record.Returns{LaneID: l.id(), Position: it.position, Count: count})
		}
	}
	l.ready.add(it)
	q.activate()
}

func (l *lane) setReturns(position uint64, count uint32) {
	if l.returns == nil {
		l.returns = map[uint64]uint32{}
	}
	l.returns[position] = count
}
