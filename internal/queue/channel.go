package queue

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Channel numbers the deliveries of its consumers and keeps them until they
// are settled.
type Channel struct {
	Number uint16 // the front end's name for it

	outbox          *Outbox
	consumers       map[string]*Consumer
	lastTag         uint64
	unacked         ledger
	deferred        []deferral // settlements that wait for a commit
	deferredThrough uint64     // every delivery up to this tag is among them
	awaited         int        // the ledger's deliveries that have not been taken back

	redelivered, acked uint64

	consumerPrefetch int // for each consumer started from now on
	prefetch         int // shared by all consumers; 0 is no limit
	held             int // deliveries that count against it
	paused           bool
	waiting          waitingList

	timer   timer
	closed  bool
	failure atomic.Pointer[Failure]
}

// Failure is why the broker closed a channel.
type Failure struct {
	Err   error
	Cause wire.MethodID
}

// Outcome is how a consumer settles a delivery.
type Outcome uint8

// The outcomes.
const (
	Ack     Outcome = iota
	Requeue         // the attempt has failed: basic.reject, or a consumer that has gone
	Reject
	Return // as Requeue, but only handed back: basic.nack
)

type deferral struct {
	tag     uint64
	outcome Outcome
}

// NewChannel returns a channel whose events go to o.
func NewChannel(o *Outbox, number uint16) *Channel {
	ch := &Channel{Number: number, outbox: o}
	ch.timer = timer{owner: ch, due: Never}
	return ch
}

// Closed reports whether Close or Fail was called.
func (ch *Channel) Closed() bool { return ch.closed }

// Failure returns what Fail was given, or nil. It needs no lock.
func (ch *Channel) Failure() *Failure { return ch.failure.Load() }

// Consumers returns how many consumers the channel has.
func (ch *Channel) Consumers() int { return len(ch.consumers) }

// SetPrefetch limits unacknowledged deliveries: of all consumers together if
// global, and otherwise of each that starts from now on. 0 is no limit.
func (ch *Channel) SetPrefetch(count int, global bool) {
	if ch.NoteChange(); !global {
		ch.consumerPrefetch = count
		return
	}
	ch.prefetch = count
	ch.waiting.offer()
}

// Pause stops or resumes deliveries.
func (ch *Channel) Pause(paused bool) {
	ch.paused = paused
	ch.NoteChange()
	ch.waiting.offer()
}

// Cancel ends a subscription, if there is one of that tag.
func (ch *Channel) Cancel(tag string) {
	if c := ch.consumers[tag]; c != nil {
		c.cancel(false)
	}
}

// Subscriptions returns the channel's consumers, by tag.
func (ch *Channel) Subscriptions() []*Consumer {
	return slices.SortedFunc(maps.Values(ch.consumers), func(a, b *Consumer) int { return cmp.Compare(a.Tag, b.Tag) })
}

// Revoke cancels a consumer, or fails the channel if its client would not understand that.
func (ch *Channel) Revoke(c *Consumer, why error) {
	if !c.Revocable {
		ch.Fail(why, 0)
	} else if c.element != nil {
		c.cancel(true)
	}
}

// Close cancels the consumers and requeues what they hold.
func (ch *Channel) Close() {
	ch.closed = true
	for _, c := range ch.Subscriptions() {
		c.cancel(false)
	}
	ch.Rollback()
	ch.Recover()
	ch.unacked = ledger{}
	ch.outbox.scheduler.stop(&ch.timer)
	ch.NoteChange()
}

// Fail closes the channel and tells the client why.
func (ch *Channel) Fail(err error, cause wire.MethodID) {
	if !ch.closed {
		ch.failure.Store(&Failure{err, cause})
		ch.Close()
		ch.outbox.add(Failed, ch)
	}
}

// Recover requeues every unacknowledged delivery.
func (ch *Channel) Recover() { _ = ch.Settle(0, true, Requeue, false) } // tag 0 is never unknown

func (ch *Channel) await(c *Consumer, l *lane, it item, tag uint64, timeMillis int64) {
	ch.awaited++
	d := ch.unacked.add()
	d.tag, d.item, d.lane, d.consumer, d.timeMillis, d.deferred = tag, it, l, c, timeMillis, false
	if c.held++; c.held == 1 {
		c.busyMillis = timeMillis
	}
	if !c.get {
		ch.held++
	}
	ch.outbox.scheduler.wakeBy(&ch.timer, c.deadline(timeMillis))
}

// Settle settles the delivery with a tag, or with multiple all up to it, or
// all for tag 0. Deferred, it takes effect at Commit.
func (ch *Channel) Settle(tag uint64, multiple bool, outcome Outcome, deferred bool) error {
	first, last := ch.unacked.head, len(ch.unacked.entries)-1
	if tag != 0 || !multiple {
		if last = ch.unacked.find(tag); last < 0 || ch.unacked.entries[last].deferred {
			return wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", tag)
		}
	}
	if !multiple {
		first = last
	} else if deferred && last >= first {
		// Deferred deliveries stay in the ledger, so each would be passed again by every later one.
		first = max(first, ch.unacked.find(ch.deferredThrough))
		ch.deferredThrough = max(ch.deferredThrough, ch.unacked.lastOpen(last))
	}
	for i := first; i <= last; i++ {
		switch d := &ch.unacked.entries[i]; {
		case d.consumer == nil || d.deferred:
		case deferred:
			d.deferred = true
			ch.deferred = append(ch.deferred, deferral{d.tag, outcome})
		default:
			ch.finish(d, outcome)
		}
	}
	ch.unacked.tidy()
	return nil
}

// Commit carries out the deferred settlements.
func (ch *Channel) Commit() error {
	for _, f := range ch.deferred {
		if ch.unacked.entries[ch.unacked.find(f.tag)].lane == nil {
			return wire.Errorf(wire.PreconditionFailed, "delivery tag %d timed out or was released, and has been requeued; the transaction was rolled back", f.tag)
		}
	}
	for _, f := range ch.deferred {
		ch.finish(&ch.unacked.entries[ch.unacked.find(f.tag)], f.outcome)
	}
	ch.deferred, ch.deferredThrough = nil, 0
	ch.unacked.tidy()
	return nil
}

// Rollback makes the deferred deliveries unacknowledged again.
func (ch *Channel) Rollback() {
	for _, f := range ch.deferred {
		ch.unacked.entries[ch.unacked.find(f.tag)].deferred = false
	}
	ch.deferred, ch.deferredThrough = nil, 0
}

// finish settles a delivery and forgets its tag.
func (ch *Channel) finish(d *delivery, outcome Outcome) {
	ch.settle(d, outcome)
	if ch.unacked.strike(d); ch.outbox.relay != nil {
		ch.noteSettled(settled, d.tag)
	}
}

// settle gives the delivery's room back, and its message its fate.
func (ch *Channel) settle(d *delivery, outcome Outcome) {
	l, c := d.lane, d.consumer
	if l == nil {
		return
	}
	d.lane = nil
	ch.awaited--
	c.held--
	c.settledMillis = ch.outbox.scheduler.now
	if !c.get {
		ch.held--
		c.offer()
		if len(ch.waiting) > 0 && !ch.paused && ch.held < ch.prefetch {
			ch.waiting.offer()
		}
	}
	q := c.Queue
	if q.deleted {
		return
	}
	if c.held == 0 && q.consumers.single == c {
		q.elect()
	}
	switch outcome {
	case Ack:
		q.Counters.Acked++
		ch.acked++
		q.scheduler.SettledBytes += int64(d.bodySize) + settledOverhead
		l.forget(d.item, record.Active)
	case Requeue, Return:
		l.requeue(d.item, outcome)
	case Reject:
		l.kill(d.item, record.Rejected)
	}
}

// settledOverhead stands for a message's slot, address and properties, whose size a delivery does not keep.
const settledOverhead = 64

// deadline returns when a delivery made at a time must be settled.
func (c *Consumer) deadline(timeMillis int64) int64 {
	return after(timeMillis, cmp.Or(c.timeout(), Never))
}

func (c *Consumer) timeout() int64 {
	return cmp.Or(c.timeoutMillis, c.Queue.options.ConsumerTimeoutMillis, c.Queue.scheduler.ConsumerTimeoutMillis)
}

// timeoutCheckMillis is the least time between two searches for overdue deliveries.
const timeoutCheckMillis = 100

// wake takes back the messages of every consumer that has held one too long.
func (ch *Channel) wake() {
	s := ch.outbox.scheduler
	overdue, next := map[*Consumer]error{}, int64(Never)
	for i := range ch.unacked.entries {
		d := &ch.unacked.entries[i]
		c := d.consumer
		if d.lane == nil || overdue[c] != nil {
			continue
		}
		if deadline := c.deadline(d.timeMillis); deadline > s.now {
			next = min(next, max(deadline, s.now+timeoutCheckMillis))
			continue
		}
		c.Queue.notice("consumer %q left a message unacknowledged for %d ms, so its messages were requeued; "+
			"acknowledge sooner, or raise x-consumer-timeout or consumer_timeout", c.Tag, c.timeout())
		overdue[c] = wire.Errorf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. "+
			"Timeout value used: %d ms. This timeout value can be configured, see consumers doc guide to learn more", ch.Number, c.timeout())
	}
	s.wakeBy(&ch.timer, next)
	if len(overdue) > 0 {
		ch.TakeBack(func(c *Consumer) error { return overdue[c] })
	}
}

// TakeBack revokes each consumer that why gives a reason for, if it holds any
// messages, and requeues those and returns their number. Their tags stay
// known, so that a late acknowledgement does no harm.
func (ch *Channel) TakeBack(why func(*Consumer) error) (messages int) {
	var failure error
	for i := range ch.unacked.entries {
		d := &ch.unacked.entries[i]
		if d.lane == nil {
			continue
		}
		if err := why(d.consumer); err != nil {
			if messages++; d.consumer.Revocable {
				ch.Revoke(d.consumer, err)
			} else {
				failure = err
			}
			if ch.settle(d, Requeue); ch.outbox.relay != nil {
				ch.noteSettled(takenBack, d.tag)
			}
		}
	}
	if failure != nil {
		ch.Fail(failure, 0)
	}
	return messages
}
