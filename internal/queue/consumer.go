package queue

import (
	"container/list"
	"slices"

	"github.com/warren/warren/internal/wire"
)

// Subscription describes a consumer.
type Subscription struct {
	Tag              string
	NoAck, Exclusive bool
	Arguments        wire.Table
	// Announce puts a Subscribed event before the first delivery.
	Announce bool
	// Revocable says that the client understands a cancel from the broker.
	Revocable bool
}

// Consumer is a subscription of a channel to a queue. Its exported fields
// never change. A basic.get borrows one to stand for the delivery it makes.
type Consumer struct {
	Subscription
	Queue    *Queue
	Channel  *Channel
	Prefetch int // 0 is no limit

	afterTag                  uint64 // its channel's last delivery before it
	serial                    uint64
	priority                  int64
	timeoutMillis             int64 // 0 leaves it to the queue
	get                       bool
	deliveries                *uint64 // the queue's counter for this kind of consumer
	held                      int     // unacknowledged deliveries
	settledMillis, busyMillis int64

	element       *list.Element // nil once cancelled
	level         *level
	before, after *Consumer // in its level's ring; nil while it is out of it
	waiting       bool      // it is in the waiting list of its channel or outbox
}

func newConsumer(q *Queue, ch *Channel, s Subscription, get bool) *Consumer {
	c := &Consumer{Subscription: s, Queue: q, Channel: ch, Prefetch: ch.consumerPrefetch, get: get}
	index := func(b bool) int {
		if b {
			return 1
		}
		return 0
	}
	c.deliveries = &q.Counters.Delivered[index(get)][index(s.NoAck)]
	return c
}

// consumers are those of one queue. The ones that may be able to take a
// message form a ring for each priority; one found full leaves its ring until
// it has room, so a delivery costs the same with ten thousand as with one.
type consumers struct {
	all       list.List // of *Consumer, oldest first
	levels    []*level  // by falling priority
	exclusive bool
	single    *Consumer // the active one, with x-single-active-consumer
}

type level struct {
	priority int64
	members  int
	turn     *Consumer // whose turn it is; nil if the ring is empty
}

func (cs *consumers) first() *Consumer { return cs.all.Front().Value.(*Consumer) }

// next returns the consumer whose turn it is among those with room, or nil.
func (cs *consumers) next() *Consumer {
	for _, l := range cs.levels {
		for c := l.turn; c != nil; c = l.turn {
			if c.hasRoom() {
				return c
			}
			c.leaveRing()
		}
	}
	return nil
}

// hasRoom also arranges for a consumer without room to be offered again.
func (c *Consumer) hasRoom() bool {
	ch := c.Channel
	switch {
	case c.Prefetch > 0 && c.held >= c.Prefetch:
	case ch.paused || !c.NoAck && ch.prefetch > 0 && ch.held >= ch.prefetch:
		ch.waiting.add(c)
	case ch.outbox.full():
		ch.outbox.waiting.add(c)
	default:
		return true
	}
	return false
}

// offer puts a consumer that may have room at the end of its ring.
func (c *Consumer) offer() {
	if c.after != nil || c.waiting || !c.Active() {
		return
	}
	if turn := c.level.turn; turn == nil {
		c.level.turn, c.before, c.after = c, c, c
	} else {
		c.before, c.after = turn.before, turn
		c.before.after, turn.before = c, c
	}
	c.Queue.activate()
}

func (c *Consumer) leaveRing() {
	switch {
	case c.after == nil:
		return
	case c.after == c:
		c.level.turn = nil
	case c.level.turn == c:
		c.level.turn = c.after
	}
	c.before.after, c.after.before = c.after, c.before
	c.before, c.after = nil, nil
}

// Active reports whether the consumer is subscribed and not on standby.
func (c *Consumer) Active() bool {
	cs := &c.Queue.consumers
	return c.element != nil && (!c.Queue.options.SingleActiveConsumer || cs.single == c && c.level == cs.levels[0])
}

// Consumers returns how many consumers the queue has.
func (q *Queue) Consumers() int { return q.consumers.all.Len() }

// Subscribe adds a consumer.
func (q *Queue) Subscribe(ch *Channel, s Subscription) error {
	cs := &q.consumers
	if ch.consumers[s.Tag] != nil {
		return wire.Errorf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", s.Tag)
	}
	if cs.exclusive || s.Exclusive && (cs.all.Len() > 0 || q.options.SingleActiveConsumer) {
		return wire.Errorf(wire.AccessRefused, "%v in exclusive use", q)
	}
	c := newConsumer(q, ch, s, false)
	if err := c.readArguments(); err != nil {
		return err
	}
	q.scheduler.lastSerial++
	c.serial, c.afterTag = q.scheduler.lastSerial, ch.lastTag
	ch.enrol(c)
	if c.noteChange(); s.Announce {
		ch.outbox.add(Subscribed, ch).Consumer = c
	}
	q.seat(c)
	return nil
}

func (ch *Channel) enrol(c *Consumer) {
	if ch.consumers == nil {
		ch.consumers = map[string]*Consumer{}
	}
	ch.consumers[c.Tag] = c
}

// seat makes a consumer the queue's youngest.
func (q *Queue) seat(c *Consumer) {
	cs, at := &q.consumers, 0
	for at < len(cs.levels) && cs.levels[at].priority > c.priority {
		at++
	}
	if at == len(cs.levels) || cs.levels[at].priority != c.priority {
		cs.levels = slices.Insert(cs.levels, at, &level{priority: c.priority})
	}
	c.level, c.element, cs.exclusive = cs.levels[at], cs.all.PushBack(c), c.Exclusive
	c.level.members++
	q.elect()
	c.offer()
}

func (c *Consumer) readArguments() error {
	if value, ok := c.Arguments.Get("x-priority"); ok {
		if c.priority, ok = value.Int(); !ok {
			return invalidArgument("x-priority", c.Queue.String(), notAnInteger(value))
		}
	}
	if value, ok := c.Arguments.Get(consumerTimeoutArgument); ok {
		var o Options
		if err := argumentNamed(consumerTimeoutArgument).set(&o, value); err != nil {
			return invalidArgument(consumerTimeoutArgument, c.Queue.String(), err)
		}
		c.timeoutMillis = o.ConsumerTimeoutMillis
	}
	return nil
}

// elect picks the single active consumer: the oldest of the highest priority.
// One that is outranked gets nothing more, and hands over when it has settled
// all that it holds, so that order is kept.
func (q *Queue) elect() {
	cs := &q.consumers
	if !q.options.SingleActiveConsumer || cs.all.Len() == 0 {
		return
	}
	if c := cs.single; c != nil {
		if c.Active() {
			c.offer()
			return
		}
		if c.leaveRing(); c.held > 0 {
			return
		}
	}
	for e := cs.all.Front(); ; e = e.Next() {
		if c := e.Value.(*Consumer); c.level == cs.levels[0] {
			cs.single = c
			c.offer()
			return
		}
	}
}

// reviewConsumers holds the consumers to changed options.
func (q *Queue) reviewConsumers() {
	cs := &q.consumers
	if !q.options.SingleActiveConsumer {
		cs.single = nil
	}
	q.elect()
	for e := cs.all.Front(); e != nil; e = e.Next() {
		c := e.Value.(*Consumer)
		c.leaveRing()
		c.offer()
		q.scheduler.wakeBy(&c.Channel.timer, q.scheduler.now)
	}
}

// cancel ends the subscription. What the consumer holds stays with its channel.
func (c *Consumer) cancel(notify bool) {
	q, cs := c.Queue, &c.Queue.consumers
	c.leaveRing()
	cs.all.Remove(c.element)
	c.element, cs.exclusive = nil, false
	if c.level.members--; c.level.members == 0 {
		cs.levels = slices.DeleteFunc(cs.levels, func(l *level) bool { return l == c.level })
	}
	if cs.single == c {
		cs.single = nil
	}
	delete(c.Channel.consumers, c.Tag)
	if c.noteChange(); notify && c.Revocable {
		c.Channel.outbox.add(Cancelled, c.Channel).Consumer = c
	}
	if q.deleted || q.scheduler.Stopping {
		return
	}
	q.elect()
	q.Touch()
	q.activate()
	q.abandoned = q.AutoDelete && cs.all.Len() == 0
}
