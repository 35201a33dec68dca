package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreBindAndUnbindAreIdempotent(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	q := c.boundQueue(x, "key", "key")
	c.publish(x, "key", text("bound"))
	must(t, c.QueueUnbind(q, "key", x, nil))
	c.publish(x, "key", text("unbound"))
	must(t, c.QueueUnbind(q, "key", x, nil))
	c.expectMessages(q, "bound")
}

func TestCoreArgumentsArePartOfABindingsIdentity(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.exchange("direct"), c.queue(nil)
	first, second := amqp.Table{"n": 1}, amqp.Table{"n": 2}
	c.bind(q, x, "key", first)
	c.bind(q, x, "key", second)
	must(t, c.QueueUnbind(q, "key", x, nil))
	must(t, c.QueueUnbind(q, "key", x, first))
	c.publish(x, "key", text("one left"))
	must(t, c.QueueUnbind(q, "key", x, second))
	c.publish(x, "key", text("none left"))
	c.expectMessages(q, "one left")
}

func TestCoreBindToMissingExchange(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchangeName()
	c.expectChannelError(c.QueueBind(c.queue(nil), "", x, false, nil),
		refused(amqp.NotFound, queueBind, "no exchange '"+x+"'"))
}

func TestCoreDefaultExchangeBindingsAreFixed(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	c.expectChannelError(c.newChannel().QueueBind(q, "key", "", false, nil),
		refused(amqp.AccessRefused, queueBind, "default exchange"))
	c.expectChannelError(c.QueueUnbind(q, q, "", nil),
		refused(amqp.AccessRefused, queueUnbind, "default exchange"))
}

func TestCoreBindingsGoWithTheirExchange(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("topic")
	c.boundQueue(x, "#")
	must(t, c.ExchangeDelete(x, false, false))
	must(t, c.declareExchange(x, exchangeOptions{kind: "topic"}))
	equal(t, "returned", c.isReturned(x, "key"), true)
}

func TestCoreBindingsGoWithTheirQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("fanout")
	q := c.boundQueue(x, "")
	must(t, errorOf(c.QueueDelete(q, false, false, false)))
	must(t, c.declareQueue(q, queueOptions{}))
	equal(t, "returned", c.isReturned(x, ""), true)
}
