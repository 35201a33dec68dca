package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExtSingleActiveConsumerHandsOverOnCancel(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(amqp.Table{"x-queue-type": kind, "x-single-active-consumer": true})
			active, waiting := c.consume(q), c.newChannel().consume(q)
			c.send(q, "a", "b")
			must(t, active.expect("a", "b")[1].Ack(true))
			must(t, c.Cancel(active.tag, false))
			c.send(q, "c")
			waiting.expect("c")
		})
	}
}

func TestExtSingleActiveConsumerYieldsToAHigherPriorityOnceSettled(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(quorum(amqp.Table{"x-single-active-consumer": true}))
	low := c.consumeWith(q, withPriority(1))
	c.send(q, "a")
	held := low.expect("a")[0]
	high := c.newChannel().consumeWith(q, withPriority(5))
	c.send(q, "b")
	high.expectIdle()
	must(t, held.Ack(false))
	high.expect("b")
}

func TestExtSingleActiveConsumerPassesItsMessagesOnInOrder(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(amqp.Table{"x-single-active-consumer": true})
	first := c.newConnection()
	first.prefetch(2)
	active, standby := first.consume(q), c.consume(q)
	c.send(q, "a", "b", "c")
	active.expect("a", "b")
	must(t, first.conn.Close())
	standby.expect("a", "b", "c")
}

func TestSingleActiveConsumerOfAClassicQueueIsTheHighestThatIsLeft(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(amqp.Table{"x-single-active-consumer": true})
	low, high, middle := c.consumeWith(q, withPriority(-1)), c.consumeWith(q, withPriority(9)), c.consume(q)
	for _, sub := range []*consumer{high, middle, low} {
		c.send(q, "m")
		must(t, sub.expect("m")[0].Ack(false))
		equal(t, "active consumer", s.stats(q).SoleConsumer, sub.tag)
		must(t, c.Cancel(sub.tag, false))
	}
}
