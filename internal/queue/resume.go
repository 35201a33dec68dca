package queue

import (
	"fmt"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// This file reads what relay.go writes: into events, on the follower that a
// client is connected to, and into channels, on a new leader.

// Retell adds the event of a record. A returned message is copied into the arena.
func (o *Outbox) Retell(r *record.Tell, arena *message.Arena) error {
	if int(r.News) >= len(newsKinds) {
		return fmt.Errorf("unknown kind of news %d", r.News)
	}
	switch kind, ch := newsKinds[r.News], &(Channel{Number: r.Channel}); kind {
	case Posted, Blocked:
		o.addBytes(kind, []byte(r.Text))
	case Returned:
		o.addMessage(kind, ch, arena.Copy([]byte(r.Text)))
	case Subscribed, Cancelled:
		o.add(kind, ch).Consumer = &Consumer{Subscription: Subscription{Tag: r.Text}}
	default:
		ch.restoreFailure(r.Failure)
		e := o.add(kind, ch)
		e.Tag, e.Multiple = r.Tag, r.Multiple
	}
	return nil
}

// Redeliver adds the events of a record's messages, all but the first few that
// are done. It returns how many are done then. If that is not all, the queue
// has asked for the next to be read.
func (o *Outbox) Redeliver(q *Queue, r *record.Deliveries, done int) (int, error) {
	l, ch, c := q.laneAt(r.Priority), &Channel{Number: r.Channel}, &Consumer{Subscription: Subscription{Tag: r.Consumer}}
	kind := Deliver
	if r.Get {
		kind = GetOk
	}
	for ; done < len(r.BodySizes); done++ {
		position := r.Position + uint64(done)
		if !l.live.Contains(position) {
			return done, fmt.Errorf("%v has no message at position %d", q, position)
		}
		ref := l.fetch(position)
		if ref.Chunk == nil {
			break
		}
		e := o.addMessage(kind, ch, ref)
		e.Consumer, e.Tag, e.Position = c, r.Tag+uint64(done), position
		e.Redelivered, e.Returns, e.Remaining = r.Redelivered, r.Returns, r.Remaining
	}
	return done, nil
}

// Absorb moves the events of other to the end, and releases it.
func (es *Events) Absorb(other *Events) {
	es.List, es.Posted, es.chunks = append(es.List, other.List...), append(es.Posted, other.Posted...), append(es.chunks, other.chunks...)
	es.Bytes, es.pinned = es.Bytes+other.Bytes, es.pinned+other.pinned
	clear(other.chunks)
	other.chunks = other.chunks[:0]
	other.Release()
}

// Repack copies the messages into one chunk, if they keep far more memory alive than they take.
func (es *Events) Repack(pool *message.Pool) {
	if es.pinned <= pinnedBytes+2*es.Bytes {
		return
	}
	chunk, size := pool.Get(es.Bytes), 0
	for i := range es.List {
		if ref := &es.List[i].Message; ref.Chunk != nil {
			copy(chunk.Bytes[size:], ref.Message())
			ref.Chunk, ref.Offset, size = chunk, uint32(size), size+int(ref.Size)
		}
	}
	for _, c := range es.chunks {
		c.Release()
	}
	clear(es.chunks)
	es.chunks, es.pinned = append(es.chunks[:0], chunk), len(chunk.Bytes)
}

// ReplayDelivered applies a mark of first deliveries.
func (q *Queue) ReplayDelivered(r *record.Delivered) {
	l := q.laneToChange(r.Priority)
	l.delivered = max(l.delivered, r.Position)
}

// Restore gives a new channel the state of an earlier leader's.
func (ch *Channel) Restore(r *record.Channel) {
	ch.paused, ch.prefetch, ch.consumerPrefetch, ch.lastTag = r.Paused, r.Prefetch, r.ConsumerPrefetch, r.LastTag
	ch.restoreFailure(r.Failure)
}

func (ch *Channel) restoreFailure(f *record.Ending) {
	if f != nil {
		ch.closed = true
		ch.failure.Store(&Failure{&wire.Error{Code: f.Code, Text: f.Text}, f.Cause})
	}
}

// RestoreConsumer adds a consumer to a channel. Once it holds its deliveries,
// and in the order of age, it must be given to Resubscribe.
func (ch *Channel) RestoreConsumer(q *Queue, r *record.Consumer) *Consumer {
	c := newConsumer(q, ch, Subscription{Tag: r.Tag, NoAck: r.NoAck, Exclusive: r.Exclusive, Revocable: r.Revocable, Arguments: r.Arguments}, false)
	_ = c.readArguments() // they have been accepted before
	c.Prefetch, c.serial, c.afterTag = r.Prefetch, r.Serial, r.AfterTag
	ch.enrol(c)
	q.scheduler.lastSerial = max(q.scheduler.lastSerial, r.Serial)
	return c
}

// Resubscribe follows RestoreConsumer.
func (c *Consumer) Resubscribe() { c.Queue.seat(c) }

// RestoreDeliveries has a channel hold those of a record's deliveries that are
// unsettled, in the order of their tags. Their queue is nil if it has been deleted.
func (ch *Channel) RestoreDeliveries(q *Queue, r *record.Deliveries, state func(tag uint64) (unsettled, takenBack bool)) {
	if q == nil { // they still take room, and can be settled
		q = &Queue{scheduler: ch.outbox.scheduler, deleted: true}
	}
	c := ch.consumers[r.Consumer]
	if c == nil || r.Tag <= c.afterTag || r.Get { // it has been cancelled, or there never was one
		c = newConsumer(q, ch, Subscription{Tag: r.Consumer}, r.Get)
	}
	for i, size := range r.BodySizes {
		tag, it := r.Tag+uint64(i), item{r.Position + uint64(i), size, true}
		switch unsettled, takenBack := state(tag); {
		case !unsettled:
		case takenBack:
			*ch.unacked.add(tag) = delivery{tag: tag, consumer: c}
		case q.deleted:
			ch.await(c, &lane{queue: q}, it, tag, r.TimeMillis)
		default:
			l := q.laneToChange(r.Priority)
			l.ready.remove(it)
			ch.await(c, l, it, tag, r.TimeMillis)
		}
	}
}
