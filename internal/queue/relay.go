package queue

import (
	"errors"

	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// In a cluster an outbox is relayed: its events become records of the log, and
// reach the client through whichever node it is connected to. Changes to its
// channels join them, as events that no front end acts on.

// RelayWindowBytes bounds what a client has been told and has yet to collect.
const RelayWindowBytes = 2 << 20

type relay struct {
	session         uint64
	told, collected uint64 // Events.Bytes, summed
	replyBytes      int    // about how much of the difference is not deliveries
	absent          bool   // its node may be gone, so nothing is delivered
}

// Relay has the events of a session go to the log from now on. An earlier leader may have told it some.
func (o *Outbox) Relay(session, told uint64) { o.relay = &relay{session: session, told: told} }

// Session returns what Relay was given.
func (o *Outbox) Session() uint64 { return o.relay.session }

// Told returns how much a relayed outbox has sent to the log.
func (o *Outbox) Told() uint64 { return o.relay.told }

// Collected says how much of Told the client has taken, and whether its node is out of touch.
func (o *Outbox) Collected(total uint64, absent bool) {
	r := o.relay
	total = min(max(total, r.collected), r.told)
	r.replyBytes, r.collected, r.absent = max(r.replyBytes-int(total-r.collected), 0), total, absent
	o.clogged.Store(r.replyBytes > RelayWindowBytes)
	o.waiting.offer(o.scheduler)
}

// note adds an event that takes no room, since no client has to collect it.
func (o *Outbox) note(kind EventKind, ch *Channel) *Event {
	e := o.add(kind, ch)
	o.grow(kind, -eventBytes)
	return e
}

// NoteChange has the channel's state recorded, if it is relayed.
func (ch *Channel) NoteChange() {
	if ch.outbox.relay != nil {
		ch.outbox.note(channelChanged, ch)
	}
}

func (c *Consumer) noteChange() {
	if o := c.Channel.outbox; o.relay != nil {
		o.note(consumerChanged, c.Channel).Consumer = c
	}
}

// noteSettled needs a relayed outbox. The event's Position is the tag after its last.
func (ch *Channel) noteSettled(kind EventKind, tag uint64) {
	if es := ch.outbox.events; es != nil {
		if last := &es.List[len(es.List)-1]; last.Kind == kind && last.Channel == ch && last.Position == tag {
			last.Position++
			return
		}
	}
	e := ch.outbox.note(kind, ch)
	e.Tag, e.Position = tag, tag+1
}

// Record takes a relayed outbox's events and has write record them. describe
// adds to a channel's record what only the engine knows. The caller must
// release the events, whose Bytes are 0 if none is for the client.
func (o *Outbox) Record(describe func(*Channel, *record.Channel), write func(record.OfSession)) *Events {
	events := o.events
	o.events = nil
	posted := events.Posted
	for list := events.List; len(list) > 0; {
		e, count := &list[0], 1
		on := record.On{In: record.In{Session: o.relay.session}}
		if e.Channel != nil {
			on.Channel = e.Channel.Number
		}
		switch e.Kind {
		case Deliver, GetOk:
			r := deliveriesRecord(on, list, o.scheduler.now)
			count = len(r.BodySizes)
			write(r)
		case channelChanged:
			r := e.Channel.record(on)
			describe(e.Channel, r)
			write(r)
		case consumerChanged:
			write(e.Consumer.record(on))
		case settled, takenBack:
			write(&record.Settled{On: on, Tags: positions.Range(e.Tag, e.Position), TakenBack: e.Kind == takenBack})
		default:
			write(tellRecord(on, e, &posted))
		}
		list = list[count:]
	}
	r := o.relay
	r.told, r.replyBytes = r.told+uint64(events.Bytes), r.replyBytes+events.replyBytes
	o.clogged.Store(r.replyBytes > RelayWindowBytes)
	return events
}

// deliveriesRecord covers the first of some events, and those that continue it.
func deliveriesRecord(on record.On, list []Event, now int64) *record.Deliveries {
	first, count := &list[0], 1
	for ; count < len(list) && first.Kind == Deliver; count++ {
		if e := &list[count]; e.Kind != Deliver || e.Consumer != first.Consumer || e.priority != first.priority ||
			e.Position != first.Position+uint64(count) || e.Redelivered != first.Redelivered || e.Returns != first.Returns {
			break
		}
	}
	c := first.Consumer
	r := &record.Deliveries{
		On: on, Target: record.Target{LaneID: record.LaneID{Queue: c.Queue.ID, Priority: first.priority}, Position: first.Position},
		Tag: first.Tag, Consumer: c.Tag, Get: c.get, NoAck: c.NoAck, Redelivered: first.Redelivered,
		Returns: first.Returns, Remaining: first.Remaining, TimeMillis: now, BodySizes: make([]uint32, count),
	}
	for i := range count {
		r.BodySizes[i] = uint32(list[i].Message.Message().BodySize())
	}
	return r
}

// newsKinds pairs each kind of news with its event.
var newsKinds = [...]EventKind{
	record.NewsBytes: Posted, record.NewsConfirmed: Confirmed, record.NewsRefused: Refused, record.NewsReturned: Returned,
	record.NewsSubscribed: Subscribed, record.NewsCancelled: Cancelled, record.NewsFailed: Failed,
	record.NewsBlocked: Blocked, record.NewsUnblocked: Unblocked,
}

func tellRecord(on record.On, e *Event, posted *[]byte) *record.Tell {
	r := &record.Tell{On: on, Tag: e.Tag, Multiple: e.Multiple}
	for newsKinds[r.News] != e.Kind {
		r.News++
	}
	switch e.Kind {
	case Posted, Blocked:
		r.Text, *posted = string((*posted)[:e.Tag]), (*posted)[e.Tag:]
	case Returned:
		r.Text = string(e.Message.Message())
	case Subscribed, Cancelled:
		r.Text = e.Consumer.Tag
	case Failed:
		r.Failure = e.Channel.Failure().record()
	}
	return r
}

func (f *Failure) record() *record.Ending {
	if f == nil {
		return nil
	}
	refusal, ok := errors.AsType[*wire.Error](f.Err)
	if !ok {
		refusal = &wire.Error{Code: wire.InternalError, Text: f.Err.Error()}
	}
	return &record.Ending{Code: refusal.Code, Text: refusal.Text, Cause: f.Cause}
}

func (ch *Channel) record(on record.On) *record.Channel {
	return &record.Channel{
		On: on, Paused: ch.paused, Prefetch: ch.prefetch, ConsumerPrefetch: ch.consumerPrefetch,
		LastTag: ch.lastTag, Failure: ch.Failure().record(),
	}
}

func (c *Consumer) record(on record.On) *record.Consumer {
	if c.element == nil {
		return &record.Consumer{On: on, Tag: c.Tag}
	}
	return &record.Consumer{
		On: on, Tag: c.Tag, Queue: c.Queue.ID, Serial: c.serial, AfterTag: c.afterTag,
		NoAck: c.NoAck, Exclusive: c.Exclusive, Revocable: c.Revocable, Prefetch: c.Prefetch, Arguments: c.Arguments,
	}
}

// noteDelivery has the lane's mark of first deliveries recorded at the end of the turn.
func (l *lane) noteDelivery() {
	if s := l.queue.scheduler; !l.delivering {
		l.delivering, s.delivering = true, append(s.delivering, l)
	}
}

// RecordDelivered has write record how far the lanes of a replicated engine have
// been delivered, so that a new leader flags exactly the redeliveries.
func (s *Scheduler) RecordDelivered(write func(record.Record)) {
	for _, l := range s.delivering {
		l.delivering = false
		write(&record.Delivered{Target: record.Target{LaneID: l.id(), Position: l.delivered}})
	}
	clear(s.delivering)
	s.delivering = s.delivering[:0]
}
