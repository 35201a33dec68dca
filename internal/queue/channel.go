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
	ch.timer, ch.waiting.room = timer{owner: ch, due: Never}, ch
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
	ch.waiting.offer(ch.outbox.scheduler)
}

// Pause stops or resumes deliveries.
func (ch *Channel) Pause(paused bool) {
	ch.paused = paused
	ch.NoteChange()
	ch.waiting.offer(ch.outbox.scheduler)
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
	d := ch.unacked.add(tag)
	d.item, d.lane, d.consumer, d.timeMillis, d.deferred = it, l, c, timeMillis, false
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
	s, d, err := ch.find(tag, multiple)
	switch {
	case err != nil:
	case multiple:
		ch.settleUpTo(cmp.Or(tag, ch.lastTag), outcome, deferred)
	default:
		ch.decide(s, d, outcome, deferred)
		ch.unacked.tidy(s)
	}
	return err
}

func (ch *Channel) find(tag uint64, multiple bool) (s *sheet, d *delivery, err error) {
	if s, d = ch.unacked.find(tag); (d == nil || d.deferred) && (tag != 0 || !multiple) {
		err = wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", tag)
	}
	return s, d, err
}

func (ch *Channel) settleUpTo(last uint64, outcome Outcome, deferred bool) {
	var first uint64
	if deferred { // those stay in the ledger, so each would be passed again by every later one
		first, ch.deferredThrough = ch.deferredThrough, max(ch.deferredThrough, last)
	}
	for s, d := range ch.unacked.between(first, last) {
		if !d.deferred {
			ch.decide(s, d, outcome, deferred)
		}
	}
}

// HoldsMany reports whether settling everything would make too long a turn.
func (ch *Channel) HoldsMany() bool { return len(ch.unacked.sheets) > 3 && len(ch.deferred) == 0 }

// SettleGradually is Settle with multiple, and calls between to end one turn and begin another.
// Meanwhile the channel gets nothing, or new messages would overtake those that are yet to be requeued.
func (ch *Channel) SettleGradually(tag uint64, outcome Outcome, between func()) error {
	if _, _, err := ch.find(tag, true); err != nil {
		return err
	}
	last, paused := cmp.Or(tag, ch.lastTag), ch.paused
	ch.Pause(true)
	for ch.HoldsMany() && ch.unacked.sheets[1].first <= last {
		ch.settleUpTo(ch.unacked.sheets[1].first-1, outcome, false)
		between()
	}
	ch.settleUpTo(last, outcome, false)
	ch.Pause(paused)
	return nil
}

func (ch *Channel) decide(s *sheet, d *delivery, outcome Outcome, deferred bool) {
	if deferred {
		d.deferred = true
		ch.deferred = append(ch.deferred, deferral{d.tag, outcome})
		return
	}
	ch.settle(d, outcome)
	if s.strike(d); ch.outbox.relay != nil {
		ch.noteSettled(settled, d.tag)
	}
}

// Commit carries out the deferred settlements.
func (ch *Channel) Commit() error {
	for _, f := range ch.deferred {
		if _, d := ch.unacked.find(f.tag); d.lane == nil {
			return wire.Errorf(wire.PreconditionFailed, "delivery tag %d timed out or was released, and has been requeued; the transaction was rolled back", f.tag)
		}
	}
	for _, f := range ch.deferred {
		s, d := ch.unacked.find(f.tag)
		ch.decide(s, d, f.outcome, false)
		ch.unacked.tidy(s)
	}
	ch.deferred, ch.deferredThrough = nil, 0
	return nil
}

// Rollback makes the deferred deliveries unacknowledged again.
func (ch *Channel) Rollback() {
	for _, f := range ch.deferred {
		_, d := ch.unacked.find(f.tag)
		d.deferred = false
	}
	ch.deferred, ch.deferredThrough = nil, 0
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
		if ch.waiting.len() > 0 && ch.roomForMore() {
			ch.waiting.offer(ch.outbox.scheduler)
		}
	}
	q := c.Queue
	if q.deleted {
		return
	}
	if q.Capture(); c.held == 0 && q.consumers.single == c {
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
	for _, d := range ch.unacked.between(0, ch.lastTag) {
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
	for _, d := range ch.unacked.between(0, ch.lastTag) {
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
