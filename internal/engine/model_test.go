package engine_test

import (
	"cmp"
	"math"
	"slices"
)

// modelQueue is the rules of a queue, written as plainly as they can be: a
// struct for each message, and a list that is searched.
type modelQueue struct {
	name                      string
	durable, quorum           bool
	ttl, maxLength, maxBytes  int64 // math.MaxInt64 for none
	deliveryLimit             int64
	rejects                   bool
	maxPriority               uint8
	deadLetters, missingRoute bool
	retryMillis               int64 // doubles each time
	deduplicates              bool
	cacheTTL, cacheSize       int64

	ready           []*modelMessage
	held            []*modelMessage
	parked, waiting []*modelMessage
	ids             []modelID
	dead            []modelDeath
	streak          int
	room            int // the consumer's; negative without one
	autoAck         bool
	sent            []modelDelivery
}

type modelMessage struct {
	letter
	due      int64
	seen     bool
	returns  int64
	retryAt  int64
	consumed bool // it went to the consumer, not to a get
}

type modelID struct {
	id   string
	time int64
	of   *modelMessage
}

type modelDelivery struct {
	id          int
	redelivered bool
	returns     int64
}

type modelDeath struct {
	id     int
	reason string
	kept   bool
}

const none = math.MaxInt64

func (q *modelQueue) keeps(m *modelMessage) bool { return q.durable && (m.persistent || q.quorum) }

func (q *modelQueue) level(m *modelMessage) uint8 {
	if q.quorum && q.maxPriority == 0 {
		return min(m.priority/5, 1)
	}
	return min(m.priority, q.maxPriority)
}

func (q *modelQueue) order(a, b *modelMessage) int {
	return cmp.Or(cmp.Compare(q.level(b), q.level(a)), cmp.Compare(a.id, b.id))
}

// heads returns the oldest ready message of each level, highest first.
func (q *modelQueue) heads() (heads []*modelMessage) {
	slices.SortFunc(q.ready, q.order)
	for i, m := range q.ready {
		if i == 0 || q.level(m) != q.level(q.ready[i-1]) {
			heads = append(heads, m)
		}
	}
	return heads
}

func bytesOf(messages []*modelMessage) (n int64) {
	for _, m := range messages {
		n += int64(8 + m.size)
	}
	return n
}

func (q *modelQueue) over(more ...*modelMessage) bool {
	all := slices.Concat(q.ready, more)
	return int64(len(all)) > q.maxLength || bytesOf(all) > q.maxBytes
}

func without(messages []*modelMessage, m *modelMessage) []*modelMessage {
	return slices.DeleteFunc(messages, func(other *modelMessage) bool { return other == m })
}

func (q *modelQueue) seen(id string, now int64) bool {
	return slices.ContainsFunc(q.ids, func(known modelID) bool {
		if q.cacheTTL == none && q.cacheSize == none {
			return known.id == id && slices.Contains(slices.Concat(q.ready, q.held, q.waiting, q.parked), known.of)
		}
		return known.id == id && now-known.time <= q.cacheTTL
	})
}

// publish reports whether the queue took the message.
func (q *modelQueue) publish(l letter, now int64) bool {
	m := &modelMessage{letter: l, due: none}
	ttl := q.ttl
	if l.ttl >= 0 {
		ttl = min(ttl, l.ttl)
	}
	if ttl != none {
		m.due = now + ttl
	}
	id, identified := l.headers.Get("x-deduplication-header")
	if identified = identified && q.deduplicates; identified && q.seen(string(id.Data), now) {
		return true
	}
	if q.rejects && q.over(m) {
		return false
	}
	if identified {
		q.ids = append(q.ids, modelID{string(id.Data), now, m})
		q.ids = q.ids[int64(len(q.ids))-min(int64(len(q.ids)), q.cacheSize):]
	}
	q.ready = append(q.ready, m)
	q.advance(now)
	return true
}

func (q *modelQueue) kill(m *modelMessage, reason string) {
	q.ready = without(q.ready, m)
	switch {
	case q.deadLetters && !q.missingRoute:
		q.dead = append(q.dead, modelDeath{m.id, reason, m.persistent || q.quorum})
	case reason == "delivery_limit" || q.deadLetters && reason != "maxlen":
		q.parked = append(q.parked, m)
	}
}

// take delivers the next message that has not expired, or returns false.
func (q *modelQueue) take(now int64, autoAck, consumed bool) bool {
	for len(q.ready) > 0 {
		heads := q.heads()
		m := heads[0]
		if q.streak >= 2 {
			m = heads[len(heads)-1]
		}
		if m.due < now {
			q.kill(m, "expired")
			continue
		}
		if q.quorum && q.maxPriority == 0 {
			q.streak = (q.streak + 1) * int(q.level(m))
		}
		q.sent = append(q.sent, modelDelivery{m.id, m.seen, m.returns})
		q.ready, m.seen, m.consumed = without(q.ready, m), true, consumed
		if !autoAck {
			q.held = append(q.held, m)
		}
		return true
	}
	return false
}

func (q *modelQueue) advance(now int64) {
	for _, m := range slices.Clone(q.waiting) {
		if m.retryAt <= now {
			q.waiting, q.ready = without(q.waiting, m), append(q.ready, m)
		}
	}
	for q.room > 0 && q.take(now, q.autoAck, true) {
		if !q.autoAck {
			q.room--
		}
	}
	for {
		heads := q.heads()
		at := slices.IndexFunc(q.ready, func(m *modelMessage) bool { return m.due <= now })
		switch {
		case at >= 0:
			q.kill(q.ready[at], "expired")
		case !q.rejects && q.over():
			q.kill(heads[len(heads)-1], "maxlen")
		default:
			return
		}
	}
}

func (q *modelQueue) release(m *modelMessage) {
	if q.held = without(q.held, m); m.consumed && q.room >= 0 {
		q.room++
	}
}

func (q *modelQueue) requeue(m *modelMessage, now int64) {
	if q.release(m); q.quorum || q.deliveryLimit != none || q.retryMillis > 0 {
		m.returns++
	}
	switch {
	case m.returns > q.deliveryLimit:
		q.kill(m, "delivery_limit")
	case q.retryMillis > 0:
		m.retryAt, q.waiting = now+1+q.retryMillis<<(m.returns-1), append(q.waiting, m)
	default:
		q.ready = append(q.ready, m)
	}
}

func (q *modelQueue) restart(crashed bool) {
	lost := func(m *modelMessage) bool { return !q.keeps(m) }
	q.ready = slices.DeleteFunc(slices.Concat(q.ready, q.held), lost)
	q.waiting, q.parked = slices.DeleteFunc(q.waiting, lost), slices.DeleteFunc(q.parked, lost)
	q.ids = slices.DeleteFunc(q.ids, func(id modelID) bool { return lost(id.of) })
	for _, m := range q.ready {
		m.seen = m.seen || crashed
	}
	q.dead = slices.DeleteFunc(q.dead, func(d modelDeath) bool { return !d.kept })
	q.held, q.room, q.streak = nil, -1, 0
}
