package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func directWithAlternate(alternate any) exchangeOptions {
	return exchangeOptions{kind: "direct", args: amqp.Table{"alternate-exchange": alternate}}
}

func TestExtAlternateExchangeTakesUnroutableMessages(t *testing.T) {
	t.Parallel()
	c := connect(t)
	alternate := c.exchange("fanout")
	x := c.exchangeWith(directWithAlternate(alternate))
	primary, fallback := c.boundQueue(x, "known"), c.boundQueue(alternate, "")
	c.publish(x, "known", text("routed"))
	equal(t, "returned", c.isReturned(x, "unknown"), false)
	c.expectMessages(primary, "routed")
	d := c.expectMessages(fallback, "mandatory")[0]
	equal(t, "exchange", d.Exchange, x)
	equal(t, "routing key", d.RoutingKey, "unknown")
}

func TestExtAlternateExchangeMayBeDeclaredLater(t *testing.T) {
	t.Parallel()
	c := connect(t)
	alternate := c.exchangeName()
	x := c.exchangeWith(directWithAlternate(alternate))
	equal(t, "returned while it is missing", c.isReturned(x, "key"), true)
	must(t, c.declareExchange(alternate, exchangeOptions{kind: "fanout"}))
	c.boundQueue(alternate, "")
	equal(t, "returned once it exists", c.isReturned(x, "key"), false)
}

// A matching binding counts as a route even when it leads to no queue.
func TestExtAlternateExchangeIsSkippedForADeadEndBinding(t *testing.T) {
	t.Parallel()
	c := connect(t)
	alternate := c.exchange("fanout")
	fallback := c.boundQueue(alternate, "")
	x := c.exchangeWith(directWithAlternate(alternate))
	c.link(x, c.exchange("fanout"), "key")
	equal(t, "returned", c.isReturned(x, "key"), true)
	c.expectEmpty(fallback)
}

func TestExtAlternateExchangeEquivalence(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchangeWith(directWithAlternate(randomName()))
	c.expectChannelError(c.declareExchange(x, exchangeOptions{kind: "direct"}),
		refused(amqp.PreconditionFailed, exchangeDeclare, "inequivalent arg 'alternate-exchange'"))
}

func TestExtAlternateExchangeMustBeAString(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.expectChannelError(c.declareExchange(c.exchangeName(), directWithAlternate(1)),
		refused(amqp.PreconditionFailed, exchangeDeclare, "alternate-exchange"))
}
