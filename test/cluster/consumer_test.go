package cluster_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/internal/wire"
)

// subscription checks delivery tags and prefetch, and enters deliveries in the ledger.
type subscription struct {
	*actor
	queue   string
	lastTag uint64
	held    []*delivery

	passedOver      int // probes in a row that found messages waiting although it had room
	passedOverSince time.Time
}

func (a *actor) subscribe(queue string, prefetch int) *subscription {
	s := &subscription{actor: a, queue: queue}
	a.onDelivery = func(m *wire.BasicDeliver, body []byte) {
		if s.lastTag++; m.DeliveryTag != s.lastTag || m.ConsumerTag != a.name || len(s.held) == prefetch {
			a.fail("got %+v, want tag %d; it holds %d with a prefetch of %d", *m, s.lastTag, len(s.held), prefetch)
		}
		d := &delivery{queue: queue, consumer: a.name, channel: a.witness, tag: m.DeliveryTag, redelivered: m.Redelivered}
		if s.passedOver = 0; a.receive(d, body) {
			s.held = append(s.held, d)
		}
	}
	call[*wire.BasicQosOk](a.channel, &wire.BasicQos{PrefetchCount: uint16(prefetch)})
	call[*wire.BasicConsumeOk](a.channel, &wire.BasicConsume{Queue: queue, ConsumerTag: a.name})
	return s
}

// probe learns that what was sent has been carried out, and that the broker has not forgotten the consumer.
func (s *subscription) probe() (ready uint32) {
	q := s.inspect(s.queue)
	switch {
	case q == nil:
		return 0
	case q.ConsumerCount == 0:
		s.fail("is no longer a consumer of %s", s.queue)
	case q.MessageCount == 0 || len(s.held) > 0:
		s.passedOver = 0
	case s.passedOver == 0:
		s.passedOver, s.passedOverSince = 1, time.Now()
	default:
		if s.passedOver++; s.passedOver > 10 && time.Since(s.passedOverSince) > 3*time.Second {
			s.fail("gets none of the %d messages in %s", q.MessageCount, s.queue)
		}
	}
	return q.MessageCount
}

// ackFirst acknowledges the oldest deliveries at once.
func (s *subscription) ackFirst(count int) {
	s.settle(acked, s.held[:count]...)
	s.send(&wire.BasicAck{DeliveryTag: s.held[count-1].tag, Multiple: true})
	s.held = s.held[count:]
}

func (s *subscription) settleAny() {
	i := s.random.IntN(len(s.held))
	d, o := s.held[i], acked
	var m wire.Method = &wire.BasicAck{DeliveryTag: d.tag}
	switch chance := s.random.IntN(12); {
	case chance < 4:
		s.ackFirst(i + 1)
		return
	case chance == 4:
		o, m = requeued, &wire.BasicNack{DeliveryTag: d.tag, Requeue: true}
	case chance == 5:
		o, m = requeued, &wire.BasicReject{DeliveryTag: d.tag, Requeue: true}
	case chance == 6 && s.queue == sharedQueue:
		o, m = rejected, &wire.BasicReject{DeliveryTag: d.tag}
	}
	s.settle(o, d)
	s.send(m)
	s.held = slices.Delete(s.held, i, i+1)
}

// consumerOf settles in every way, out of order, and tends to hold a few deliveries.
func consumerOf(queue string) role {
	return role{"consumer of " + queue, func(a *actor) {
		for s := a.subscribe(queue, pick(a.random, 3, 20, 100)); a.busy(); a.pause() {
			for keep := a.random.IntN(3); len(s.held) > keep; {
				s.settleAny()
			}
			s.probe()
		}
	}}
}

// lodge sends numbers to itself through an exclusive or auto-delete queue, which must last exactly as long as it does.
func (a *actor) lodge() {
	queue, exclusive, noAck := fmt.Sprint("temporary-", a.clock.tick()), a.random.IntN(2) == 0, a.random.IntN(2) == 0
	if exclusive {
		a.expectGone(queue)
	}
	published, received := 0, 0
	a.onDelivery = func(m *wire.BasicDeliver, body []byte) {
		if received++; string(body) != strconv.Itoa(received) || m.DeliveryTag != uint64(received) {
			a.fail("got %q as %+v from %s, want number %d", body, *m, queue, received)
		} else if !noAck {
			a.send(&wire.BasicAck{DeliveryTag: m.DeliveryTag})
		}
	}
	call[*wire.QueueDeclareOk](a.channel, &wire.QueueDeclare{Queue: queue, Exclusive: exclusive, AutoDelete: !exclusive})
	if call[*wire.BasicConsumeOk](a.channel, &wire.BasicConsume{Queue: queue, NoAck: noAck}) != nil && !exclusive {
		a.expectGone(queue)
	}
	for ; a.busy(); a.pause() {
		for range 1 + a.random.IntN(2) {
			published++
			a.publish(&wire.BasicPublish{RoutingKey: queue, Mandatory: true}, nil, []byte(strconv.Itoa(published)), nil)
		}
		a.inspect(queue)
		a.until("its own messages", func() bool { return received == published })
	}
}
