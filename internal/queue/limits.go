package queue

import (
	"slices"

	"github.com/warren/warren/internal/record"
)

func (q *Queue) limited() bool {
	return q.options.MaxLength != Unlimited || q.options.MaxLengthBytes != Unlimited
}

// over reports whether the ready messages, with some more, would pass a length limit.
func (q *Queue) over(more Depth) bool {
	ready := q.Ready()
	return int64(ready.Messages+more.Messages) > q.options.MaxLength || ready.Bytes+more.Bytes > q.options.MaxLengthBytes
}

// Selective reports whether the queue may turn a message away, as too many or as a duplicate.
func (q *Queue) Selective() bool { return q.MayRefuse() || q.options.Deduplication.Enabled }

// MayRefuse reports whether Refuses can ever be true.
func (q *Queue) MayRefuse() bool { return q.options.Overflow != DropHead && q.limited() }

// Refuses reports whether the queue is too full for some more messages.
func (q *Queue) Refuses(more Depth) bool { return q.MayRefuse() && q.Full(more) }

// Full reports whether some more messages would cost the queue any, by a refusal or a drop.
func (q *Queue) Full(more Depth) bool {
	if q.limited() && q.over(more) {
		q.Capture()
		q.dispatch() // earlier messages of the same batch may have takers
	}
	return q.limited() && q.over(more)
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
			if ref := l.fetch(position); ref.Chunk == nil || !l.dropReady(position, ref, record.MaxLength) || !q.expire() {
				return
			}
		}
	}
}

// Abandon has the queue deleted as soon as it has passed on what was rejected from it.
func (q *Queue) Abandon() {
	q.abandoned = true
	q.activate()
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
