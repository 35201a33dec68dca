package amqp_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreQueueDeclareReportsReadyMessagesAndConsumers(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b", "c")
	c.prefetch(1)
	c.consume(q).expect("a")
	got, err := c.QueueDeclare(q, true, false, false, false, nil)
	must(t, err)
	equal(t, "declare-ok", got, amqp.Queue{Name: q, Messages: 2, Consumers: 1})
}

func TestCoreTransientQueueOutlivesItsConnection(t *testing.T) {
	t.Parallel()
	c := connect(t)
	declarer := c.newConnection()
	q := declarer.queueWith(queueOptions{transient: true})
	must(t, declarer.conn.Close())
	c.send(q, "kept")
	c.expectMessages(q, "kept")
}

func TestCoreQueueEquivalence(t *testing.T) {
	t.Parallel()
	tests := map[string]queueOptions{
		"durable":     {transient: true},
		"auto_delete": {autoDelete: true},
	}
	for attribute, changed := range tests {
		t.Run(attribute, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(nil)
			c.expectChannelError(c.declareQueue(q, changed),
				refused(amqp.PreconditionFailed, queueDeclare, "inequivalent arg '"+attribute+"'", q))
		})
	}
}

func TestCoreMissingQueue(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		cause method
		do    func(c *client, q string) error
	}{
		"passive declare": {queueDeclare, func(c *client, q string) error { return errorOf(c.inspectQueue(q)) }},
		"bind":            {queueBind, func(c *client, q string) error { return c.QueueBind(q, "", "amq.direct", false, nil) }},
		"consume":         {basicConsume, func(c *client, q string) error { return errorOf(c.tryConsume(q, consumeOptions{})) }},
		"purge":           {queuePurge, func(c *client, q string) error { return errorOf(c.QueuePurge(q, false)) }},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queueName()
			c.expectChannelError(tc.do(c, q), refused(amqp.NotFound, tc.cause, "no queue '"+q+"'"))
		})
	}
}

func TestCoreQueueNamesAreOpaque(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.adoptQueue((randomName() + " ../ü/#*:" + strings.Repeat("n", 255))[:255])
	must(t, c.declareQueue(q, queueOptions{}))
	c.send(q, "m")
	c.expectMessages(q, "m")
}

func TestCoreQueueReservedPrefix(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.expectChannelError(c.declareQueue("amq."+randomName(), queueOptions{}),
		refused(amqp.AccessRefused, queueDeclare, "reserved prefix"))
}

func (c *client) serverNamedQueue() string {
	c.t.Helper()
	q, err := c.QueueDeclare("", false, false, true, false, nil)
	must(c.t, err)
	return q.Name
}

func TestCoreServerNamedQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	first, second := c.serverNamedQueue(), c.serverNamedQueue()
	if !strings.HasPrefix(first, "amq.gen-") || first == second {
		t.Fatalf("got names %q and %q, want distinct names that start with amq.gen-", first, second)
	}
	c.send(first, "m")
	c.expectMessages(first, "m")
}

func TestCoreExclusiveQueueIsLockedToOtherConnections(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		cause method
		do    func(c *client, q string) error
	}{
		"declare":         {queueDeclare, func(c *client, q string) error { return c.declareQueue(q, queueOptions{exclusive: true}) }},
		"passive declare": {queueDeclare, func(c *client, q string) error { return errorOf(c.inspectQueue(q)) }},
		"consume":         {basicConsume, func(c *client, q string) error { return errorOf(c.tryConsume(q, consumeOptions{})) }},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.newConnection().queueWith(queueOptions{exclusive: true})
			c.expectChannelError(tc.do(c, q), refused(amqp.ResourceLocked, tc.cause, "exclusive access", q))
		})
	}
}

func TestCoreExclusiveQueueBelongsToTheConnection(t *testing.T) {
	t.Parallel()
	c := connect(t)
	declarer := c.newChannel()
	q := declarer.queueWith(queueOptions{exclusive: true})
	must(t, declarer.Close())
	c.send(q, "from another connection")
	c.expectMessages(q, "from another connection")
	must(t, c.conn.Close())
	c.expectQueueGone(q)
}

func TestCoreExclusiveQueueGoesWithALostSocket(t *testing.T) {
	t.Parallel()
	c := connect(t)
	w := openWire(t)
	w.call(1, queueDeclare, reserved, "", flags(false, false, true), table{})
	q := w.expect(1, queueDeclareOk).shortString()
	equal(t, "returned while the owner lives", c.isReturned("", q), false)
	must(t, w.socket.Close())
	c.expectQueueGone(q)
}

func TestCoreAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(queueOptions{autoDelete: true})
	other := c.newChannel()
	other.consume(q)
	must(t, c.Cancel(c.consume(q).tag, false))
	equal(t, "consumers", c.queueState(q).Consumers, 1)
	must(t, other.Close())
	c.expectQueueGone(q)
}

func TestCoreQueueDeleteCountsMessagesAndIsIdempotent(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b")
	for _, want := range []int{2, 0} {
		deleted, err := c.QueueDelete(q, false, false, false)
		must(t, err)
		equal(t, "deleted messages", deleted, want)
		c.expectQueueGone(q)
	}
}

func TestCoreQueueDeleteIfEmpty(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("m")
	_, err := c.newChannel().QueueDelete(q, false, true, false)
	c.expectChannelError(err, refused(amqp.PreconditionFailed, queueDelete, q, "not empty"))
	c.expectMessages(q, "m")
	must(t, errorOf(c.QueueDelete(q, false, true, false)))
	c.expectQueueGone(q)
}

func TestCoreQueueDeleteIfUnused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	sub := c.consume(q)
	_, err := c.newChannel().QueueDelete(q, true, false, false)
	c.expectChannelError(err, refused(amqp.PreconditionFailed, queueDelete, q, "in use"))
	must(t, c.Cancel(sub.tag, false))
	must(t, errorOf(c.QueueDelete(q, true, false, false)))
	c.expectQueueGone(q)
}

func TestCoreQueuePurgeSparesUnackedMessages(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("held", "b", "c")
	held := c.get(q)
	purged, err := c.QueuePurge(q, false)
	must(t, err)
	equal(t, "purged messages", purged, 2)
	must(t, held.Reject(true))
	c.expectMessages(q, "held")
}

func TestCoreEmptyQueueNameMeansLastDeclared(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.queueHolding("earlier")
	q := c.queueHolding("a", "b")
	equal(t, "body", string(c.get("").Body), "a")
	purged, err := c.QueuePurge("", false)
	must(t, err)
	equal(t, "purged messages", purged, 1)
	must(t, errorOf(c.QueueDelete("", false, false, false)))
	c.expectQueueGone(q)
}

func TestCoreLastDeclaredQueueIsPerChannel(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.queue(nil)
	_, err := c.newChannel().QueuePurge("", false)
	c.expectChannelError(err, refused(amqp.NotFound, queuePurge, "no previously declared queue"))
}

func TestCoreLongestNamesAndKeys(t *testing.T) {
	t.Parallel()
	c := connect(t)
	longest := func() string { return (randomName() + "@" + strings.Repeat("x", 255))[:255] }
	q, x, key, tag := c.adoptQueue(longest()), longest(), longest(), longest()
	c.exchanges = append(c.exchanges, x)
	must(t, c.declareExchange(x, exchangeOptions{kind: "topic"}))
	c.bind(c.named(q, nil), x, key, nil)
	c.publish(x, key, persistent(text("m")))
	d := c.consumeWith(q, consumeOptions{tag: tag}).expect("m")[0]
	equal(t, "names", []string{d.Exchange, d.RoutingKey, d.ConsumerTag}, []string{x, key, tag})
	// The reply text cannot hold such a name whole.
	c.expectChannelError(errorOf(c.inspectQueue(longest())), refused(amqp.NotFound, queueDeclare, "no queue"))
}

func TestExtWaitingConsumerWakesAfterAPurge(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]amqp.Table{"plain": nil, "priorities": {"x-max-priority": 5}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(args)
			c.send(q, "purged")
			must(t, errorOf(c.QueuePurge(q, false)))
			sub := c.consume(q)
			for _, priority := range []uint8{0, 5, 2} {
				c.publish("", q, prioritized("m", priority))
				sub.expect("m")
				must(t, errorOf(c.QueuePurge(q, false)))
			}
		})
	}
}
