package engine

import (
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/dedup"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// admission is one message's way into its queues when something may stop it:
// a length limit, deduplication, a delay or a cycle. Plain publishes skip all this.
type admission struct {
	terms
	verdict
	ref message.Ref

	takers   []*catalog.Queue
	delayers []*catalog.Exchange
	passed   []sighting // the deduplicating exchanges that have let it through
	taken    []sighting // likewise the queues
	gate     func(*catalog.Exchange) bool
	route    catalog.Route

	// During a run of publishes: its ids, and which of them is this message's.
	ahead            []dedup.ID
	aheadByMessageID bool
	current          int
}

// terms are what differs between a publish, a commit, a dead letter and a release.
type terms struct {
	hold        bool // it is not delivered until it is durable
	mayRefuse   bool // a commit has checked beforehand
	deduplicate bool // a dead letter that comes back is no duplicate
	// A queue that refuses it does not dead-letter it: because it is parked then, or
	// because it has been refused before and a few full queues could multiply it without end.
	final   bool
	history wire.Value // of a dead letter, to cut cycles
	// after is the exchange that has delayed it, from which its route goes on.
	after *catalog.Exchange
}

// verdict counts the places that took a message, and those that did not.
type verdict struct {
	copies, refused, duplicates, cycles int
	stored                              bool
}

type sighting struct {
	ids *queue.IDs
	id  dedup.ID
	at  int // for a queue, its index in takers
}

// admit puts a message into those of some queues that take it, on the terms in
// e.admission. With no route given, it works that out itself, past the exchanges that deduplicate or delay.
func (e *Engine) admit(v *catalog.VHost, ref message.Ref, queues []*catalog.Queue, routed bool) *verdict {
	a := &e.admission
	a.verdict, a.ref = verdict{}, ref
	a.takers, a.delayers, a.passed, a.taken = a.takers[:0], a.delayers[:0], a.passed[:0], a.taken[:0]
	if !routed {
		v.RouteThrough(&a.route, ref.Message(), a.after, a.gate)
		queues = a.route.Queues
	}
	for _, q := range queues {
		e.consider(q)
	}
	if !routed && len(a.takers) > 1 {
		ref.Message().Mark(message.Shared)
	}
	a.copies, a.stored = e.enqueue(ref, a.takers, a.hold || len(a.passed)+len(a.taken) > 0)
	for _, s := range a.taken {
		s.ids.Remember(s.id, e.targets[s.at], a.takers[s.at].Keeps(ref.Message()))
	}
	for _, x := range a.delayers {
		e.delay(x)
	}
	// An id counts only once its message is in. A retry of one that was refused, or had no route, is no duplicate.
	if a.copies > 0 && a.refused == 0 {
		for _, s := range a.passed {
			s.ids.Remember(s.id, record.Target{}, a.stored)
		}
	}
	return &a.verdict
}

// lookAhead works out the ids of a run of publishes for the first place that
// will ask, so that its table can be fetched for all of them at once.
func (a *admission) lookAhead(op *operation, queues []*catalog.Queue) {
	rule, ids := &op.exchange.Deduplication, op.exchange.IDs
	for i := 0; i < len(queues) && !rule.Enabled; i++ {
		rule, ids = &queues[i].Options().Deduplication, queues[i].IDs
	}
	if !rule.Enabled || ids == nil {
		return
	}
	for messages := op.messages; messages.Size > 0; {
		a.ahead = append(a.ahead, rule.Identify(messages.Next().Message()))
	}
	a.aheadByMessageID = rule.ByMessageID
	ids.Warm(a.ahead)
}

func (a *admission) identify(rule *queue.Deduplication) dedup.ID {
	if a.current < len(a.ahead) && rule.ByMessageID == a.aheadByMessageID {
		return a.ahead[a.current]
	}
	return rule.Identify(a.ref.Message())
}

// passes is the gate that routing asks at each exchange which deduplicates or delays.
func (e *Engine) passes(x *catalog.Exchange) bool {
	a, m := &e.admission, e.admission.ref.Message()
	if a.deduplicate && x.Deduplication.Enabled {
		if id := a.identify(&x.Deduplication); id != (dedup.ID{}) {
			if x.IDs == nil {
				e.createCompanion(queue.IDsOfExchange, x.VHost, x.Name, x.Durable)
			}
			if x.IDs.Seen(id) {
				x.Duplicates++
				a.duplicates++
				return false
			}
			a.passed = append(a.passed, sighting{ids: x.IDs, id: id})
		}
	}
	if x.HoldsBack(m) {
		a.delayers = append(a.delayers, x)
		return false
	}
	return true
}

func (e *Engine) consider(q *catalog.Queue) {
	a, rule := &e.admission, &q.Options().Deduplication
	if q.Deleted() {
		return
	}
	var s sighting
	if rule.Enabled && (a.deduplicate || !rule.Windowed()) {
		if id := a.identify(rule); id != (dedup.ID{}) {
			if q.IDs == nil {
				e.createCompanion(queue.IDsOfQueue, q.VHost, q.Name, q.Stored())
			}
			s = sighting{q.IDs, id, len(a.takers)}
		}
	}
	switch {
	case s.ids != nil && a.deduplicate && s.ids.Seen(s.id):
		q.Counters.Duplicates++
		a.duplicates++
	case a.history.Kind != 0 && closesCycle(a.history, q.Name):
		a.cycles++
	case a.mayRefuse && e.refuses(q, a.ref):
		a.refused++
	default:
		if a.takers = append(a.takers, q); s.ids != nil {
			a.taken = append(a.taken, s)
		}
	}
}

// refuses reports whether a queue is too full for a message, which it then dead-letters if it is set to.
func (e *Engine) refuses(q *catalog.Queue, ref message.Ref) bool {
	if !q.Refuses(queue.Depth{Messages: 1, Bytes: int64(ref.Message().BodySize())}) {
		return false
	}
	q.Counters.Refused++
	if o := q.Options(); o.Overflow == queue.RejectPublishDLX && o.DeadLetters && !e.admission.final {
		if e.overflowBytes > maxOverflowBytes {
			q.Counters.Dropped[record.MaxLength]++
			return true
		}
		e.overflow, e.overflowBytes = append(e.overflow, overflow{q, ref}), e.overflowBytes+int64(ref.Size)
	}
	return true
}

// createCompanion does not go through change, which would start on the dead
// letters in the middle of this message.
func (e *Engine) createCompanion(kind, vhost, owner string, stored bool) {
	e.lastQueue++
	e.apply(&record.Queue{ID: e.lastQueue, VHost: vhost, Name: owner, Type: kind, Durable: stored}, stored)
}

func (e *Engine) delay(x *catalog.Exchange) {
	a, m := &e.admission, e.admission.ref.Message()
	if x.Delays == nil {
		e.createCompanion(queue.DelaysOfExchange, x.VHost, x.Name, x.Durable)
	}
	_, stored := e.enqueue(e.arena.Postpone(m, m.DelayMillis()), []*catalog.Queue{x.Delays}, false)
	a.copies, a.stored = a.copies+1, a.stored || stored
}

// release routes a delayed message that has fallen due. If every queue for it
// is full it is parked, since its publisher has long had the confirm.
func (e *Engine) release(d queue.DeadLetter, from *catalog.Queue) {
	x := from.Host.Exchange(from.Name)
	ref := e.arena.Resume(d.Message.Message(), e.scheduler.Now())
	e.admission.terms = terms{hold: from.Stored(), mayRefuse: true, deduplicate: true, final: true, after: x}
	v := e.admit(from.Host, ref, nil, false)
	switch x.Out += uint64(v.copies); {
	case v.copies == 0 && v.refused > 0:
		d.Reason = record.MaxLength
		d.Park("the queues that this delaying exchange routes to are full")
		return
	case v.copies+v.duplicates == 0:
		e.totals.Unroutable++
		x.NoteUnrouted(ref.Message(), 1, 0)
	}
	d.Remove()
}
