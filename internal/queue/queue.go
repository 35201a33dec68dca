// Package queue holds the rules of a queue: order, dispatch, settlement, limits
// and expiry. It does no I/O, reads no clock and takes no lock; the engine's
// lock guards all of it. What needs more (a record, a read, a route for a dead
// letter) is left in the Scheduler for the engine.
//
// A message is live from its publish until it is gone. A live message is
// ready, unacknowledged, or set aside (parked, waiting for a retry, or
// leaving as a dead letter).
// Whether its bytes are in memory never changes what happens to it, only when.
package queue

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Queue is one queue. What it was declared as never changes, and needs no lock.
type Queue struct {
	*record.Queue
	Counters Counters

	edited    atomic.Pointer[record.Queue]
	scheduler *Scheduler
	options   Options
	stored    bool // it survives a restart
	quorum    bool
	keepsAll  bool // whatever their delivery mode

	lanes       []*lane // by falling priority
	streak      int     // deliveries in a row from a quorum queue's high lane
	consumers   consumers
	lastUsed    int64
	graceMillis int64 // see Release
	timer       timer
	epoch       uint64 // the scheduler's when it was last captured

	active    bool // it is in the scheduler's list
	loading   bool // a Load is out
	copying   bool // a dead letter is being made outside the lock
	abandoned bool // it is auto-delete, and its last consumer has gone
	windingUp bool
	deleted   bool
}

// Counters count what has happened to a queue since the broker started.
type Counters struct {
	Published, Refused, Duplicates uint64
	EmptyGets                      uint64
	// Delivered is indexed by whether it was a basic.get, then by whether it needed no ack.
	Delivered             [2][2]uint64
	Redelivered, Acked    uint64
	DeadLettered, Dropped [record.Reasons]uint64
}

// Add adds other's counts.
func (c *Counters) Add(other *Counters) {
	c.Published += other.Published
	c.Refused += other.Refused
	c.Duplicates += other.Duplicates
	c.EmptyGets += other.EmptyGets
	c.Redelivered += other.Redelivered
	c.Acked += other.Acked
	for i := range 4 {
		c.Delivered[i/2][i%2] += other.Delivered[i/2][i%2]
	}
	for reason := range record.Reasons {
		c.DeadLettered[reason] += other.DeadLettered[reason]
		c.Dropped[reason] += other.Dropped[reason]
	}
}

// Died counts a message that died for a reason: as dead-lettered, or, if a
// loss is given, as dropped for that.
func (c *Counters) Died(reason, loss record.Reason) {
	if loss == 0 {
		c.DeadLettered[reason]++
	} else {
		c.Dropped[loss]++
	}
}

// New returns an empty queue.
func New(s *Scheduler, definition *record.Queue, options Options) *Queue {
	q := &Queue{
		Queue: definition, scheduler: s, lastUsed: s.now, epoch: s.epoch,
		stored: definition.Stored() || s.Replicated, quorum: definition.Type == Quorum,
	}
	q.keepsAll = q.quorum || s.Replicated || definition.Type == DelaysOfExchange
	q.edited.Store(definition)
	q.timer = timer{owner: q, due: Never}
	q.Configure(options)
	return q
}

// String names the queue the way error texts do.
func (q *Queue) String() string { return Describe(q.VHost, q.Name) }

// Describe names a queue the way error texts do.
func Describe(vhost, name string) string { return fmt.Sprintf("queue '%s' in vhost '%s'", name, vhost) }

// Definition returns the queue with the arguments that it has now. It needs no lock.
func (q *Queue) Definition() *record.Queue { return q.edited.Load() }

// Arguments returns those of Definition.
func (q *Queue) Arguments() wire.Table { return q.Definition().Arguments }

// Edit replaces the arguments. Configure must follow.
func (q *Queue) Edit(arguments wire.Table) {
	edited := *q.Queue
	edited.Arguments = arguments
	q.edited.Store(&edited)
}

// Options returns the options in force. Do not change them.
func (q *Queue) Options() *Options { return &q.options }

// Configure changes the options. They apply to the messages already there.
func (q *Queue) Configure(options Options) {
	before := q.options
	q.options, q.streak = options, 0
	if options.ExpiresMillis != before.ExpiresMillis {
		q.Touch() // a new limit counts from now
	}
	if options.SingleActiveConsumer != before.SingleActiveConsumer || options.ConsumerTimeoutMillis != before.ConsumerTimeoutMillis {
		q.reviewConsumers()
	}
	for _, l := range q.lanes {
		l.head.known = false
	}
	q.activate()
}

// Deleted reports whether Delete was called.
func (q *Queue) Deleted() bool { return q.deleted }

// Logged reports whether changes to the queue are recorded.
func (q *Queue) Logged() bool { return q.stored }

// Keeps reports whether a message in this queue survives a restart.
func (q *Queue) Keeps(m message.Message) bool {
	return q.stored && (q.keepsAll || m.Is(message.Persistent))
}

func (q *Queue) activate() {
	if !q.active {
		q.active = true
		q.scheduler.active.Push(q)
	}
}

func (q *Queue) wake() { q.activate() }

// Touch notes that a client has used the queue, which puts off its expiry.
func (q *Queue) Touch() { q.Spare(0) }

// Spare is a Touch that lies some time ahead.
func (q *Queue) Spare(millis int64) { q.lastUsed = q.scheduler.now + millis }

// laneAt returns the lane of a priority, which it creates on first use.
func (q *Queue) laneAt(priority uint8) *lane {
	at := 0
	for ; at < len(q.lanes) && q.lanes[at].priority >= priority; at++ {
		if q.lanes[at].priority == priority {
			return q.lanes[at]
		}
	}
	q.lanes = slices.Insert(q.lanes, at, &lane{queue: q, priority: priority, window: window{free: &q.scheduler.pages}})
	return q.lanes[at]
}

func (q *Queue) laneToChange(priority uint8) *lane {
	q.Capture()
	return q.laneAt(priority)
}

// quorumHighPriority is where the higher of a quorum queue's two levels begins.
const quorumHighPriority = 5

func (q *Queue) twoLevels() bool { return q.quorum && q.options.MaxPriority == 0 }

func (q *Queue) laneFor(m message.Message) *lane {
	if q.twoLevels() && m.Priority() >= quorumHighPriority {
		return q.laneAt(quorumHighPriority)
	}
	return q.laneAt(min(m.Priority(), q.options.MaxPriority))
}

// Push appends messages that lie back to back and agree in their traits.
// It returns where the first went. The queue retains their chunk.
func (q *Queue) Push(messages message.Ref) record.Target {
	q.Capture()
	l := q.laneFor(messages.Message())
	first := l.next
	l.push(messages, q.Keeps(messages.Message()))
	q.Counters.Published += l.next - first
	q.activate()
	return record.Target{LaneID: l.id(), Position: first}
}

// Hold keeps the messages from t on from consumers, until the log's entry of
// that index is durable. It reports false if the lane already waits for that
// entry; otherwise a Release must follow.
func (q *Queue) Hold(t record.Target, index uint64) bool {
	holds := &q.laneAt(t.Priority).holds
	if last := holds.Back(); last != nil && last.index == index {
		return false
	}
	holds.Push(hold{t.Position, index})
	return true
}

type hold struct{ position, index uint64 }

// Release ends the oldest Hold of t's lane. Consumers that are waiting get what
// had not expired when it was made: the disk must not use up a short time to live.
func (q *Queue) Release(t record.Target, heldMillis int64) {
	if q.deleted {
		return
	}
	l := q.laneToChange(t.Priority)
	l.holds.Pop()
	for _, span := range l.heldSpans {
		l.deadlines.push(span)
	}
	l.heldSpans = nil
	if s := q.scheduler; l.expires() && !s.Stopping {
		q.graceMillis = max(s.now-heldMillis, 0)
		q.dispatch()
		q.graceMillis = 0
	}
	q.activate()
}

// Depth is a number of messages and the size of their bodies.
type Depth struct {
	Messages int
	Bytes    int64
}

func (d *Depth) add(g *group) {
	d.Messages += g.Len()
	d.Bytes += g.bytes
}

// Ready returns what waits for a consumer.
func (q *Queue) Ready() (d Depth) {
	for _, l := range q.lanes {
		d.add(&l.ready)
	}
	return d
}

// Parked returns what died with nowhere to go.
func (q *Queue) Parked() Depth { return q.setAside(record.State.IsParked) }

// Delayed returns what has been requeued and waits out its back-off.
func (q *Queue) Delayed() Depth {
	return q.setAside(func(s record.State) bool { return s == record.Waiting })
}

func (q *Queue) setAside(wanted func(record.State) bool) (d Depth) {
	for _, l := range q.lanes {
		for _, a := range l.aside {
			if wanted(a.state) {
				d.add(&a.group)
			}
		}
	}
	return d
}

// Unacknowledged returns what consumers hold.
func (q *Queue) Unacknowledged() Depth {
	var live, others Depth
	for _, l := range q.lanes {
		live.add(&l.live)
		others.add(&l.ready)
		for _, a := range l.aside {
			others.add(&a.group)
		}
	}
	return Depth{live.Messages - others.Messages, live.Bytes - others.Bytes}
}

// Purge removes the ready, delayed and parked messages, and returns how many were ready.
func (q *Queue) Purge() int {
	q.Capture()
	ready := q.Ready().Messages
	for _, l := range q.lanes {
		l.discard(&l.ready, record.Active)
		l.retries = retries{}
		for _, a := range l.aside {
			if !a.state.IsLeaving() {
				l.discard(&a.group, a.state)
			}
		}
	}
	return ready
}

// Delete cancels the consumers and lets go of every message. Deliveries that
// are still unacknowledged can be settled, to no effect.
func (q *Queue) Delete() {
	q.Capture()
	q.deleted = true
	for q.consumers.all.Len() > 0 {
		q.consumers.first().cancel(true)
	}
	for _, l := range q.lanes {
		l.evict(0, l.next, nil)
		for _, run := range l.runs {
			q.scheduler.ReclaimableBytes += int64(run.Bytes)
		}
	}
	q.lanes = nil
	q.scheduler.stop(&q.timer)
}

// Advance does what the queue's state calls for: it delivers, expires and
// trims, as far as the messages concerned are in memory, and asks for the rest.
func (q *Queue) Advance() {
	if q.deleted || q.scheduler.Stopping {
		return
	}
	q.Capture()
	q.sendOffLeaving()
	q.endWaits()
	// A step that has to wait holds up the later ones, which might otherwise
	// drop a message that it would have made room for.
	if q.dispatch() && q.expire() {
		q.trim()
	}
	q.watchDisuse()
}

func (q *Queue) notice(format string, args ...any) {
	q.scheduler.Notices = append(q.scheduler.Notices, Notice{q, fmt.Sprintf(format, args...)})
}
