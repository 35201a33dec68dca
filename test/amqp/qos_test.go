package amqp_test

import "testing"

func TestCorePrefetchLimitsUnackedDeliveries(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b", "c", "d", "e")
	c.prefetch(2)
	sub := c.consume(q)
	held := sub.expect("a", "b")
	sub.expectIdle()
	must(t, held[1].Ack(false))
	sub.expect("c")
	must(t, held[0].Reject(false))
	sub.expect("d")
	sub.expectIdle()
}

func TestCorePrefetchIsPerConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b", "c")
	c.prefetch(1)
	c.consume(q).expect("a")
	c.consume(q).expect("b")
	c.expectMessages(q, "c")
}

func TestCorePrefetchAppliesOnlyToLaterConsumers(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.prefetch(1)
	earlier := c.consume(c.queueHolding("a", "b"))
	earlier.expect("a")
	c.prefetch(0)
	c.consume(c.queueHolding("a", "b")).expect("a", "b")
	earlier.expectIdle()
}

func TestCorePrefetchDoesNotLimitAutoAckConsumers(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.prefetch(1)
	c.consumeWith(c.queueHolding("a", "b", "c"), consumeOptions{autoAck: true}).expect("a", "b", "c")
}

func TestCoreFullConsumerIsSkipped(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a")
	slow := c.newChannel()
	slow.prefetch(1)
	slow.consume(q).expect("a")
	fast := c.consume(q)
	c.send(q, "b", "c", "d")
	fast.expect("b", "c", "d")
}

func TestCoreGlobalPrefetchIsSharedByTheChannel(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.Qos(2, 0, true))
	held := c.consume(c.queueHolding("a", "b")).expect("a", "b")
	second := c.consume(c.queueHolding("c", "d"))
	second.expectIdle()
	c.newChannel().consume(c.queueHolding("other channel")).expect("other channel")
	must(t, held[0].Ack(false))
	second.expect("c")
	second.expectIdle()
}

// Celery does this to hold tasks that are not due yet.
func TestCoreGlobalPrefetchChangesUnderALiveConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.Qos(1, 0, true))
	sub := c.consume(c.queueHolding("a", "b", "c", "d"))
	sub.expect("a")
	must(t, c.Qos(3, 0, true))
	sub.expect("b", "c")
	must(t, c.Qos(1, 0, true))
	must(t, c.Ack(2, true))
	sub.expectIdle()
	must(t, c.Ack(3, false))
	sub.expect("d")
}

func TestLoweredGlobalPrefetchLeavesTheEngineIdle(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	must(t, c.Qos(2, 0, true))
	sub := c.consume(c.queueHolding("a", "b", "c"))
	sub.expect("a", "b")
	must(t, c.Qos(1, 0, true))
	before := s.engine.Status().Turns
	sub.expectIdle()
	equal(t, "turns of the engine", s.engine.Status().Turns, before)
}

func TestChannelFlowPausesDeliveries(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	must(t, c.Flow(false))
	sub := c.consume(c.queueHolding("m"))
	sub.expectIdle()
	must(t, c.Flow(true))
	sub.expect("m")
}
