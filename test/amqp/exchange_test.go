package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Redeclaring shows the type and durability of each one.
func TestCorePredeclaredExchanges(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for name, kind := range map[string]string{
		"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic",
		"amq.headers": "headers", "amq.match": "headers",
	} {
		must(t, c.inspectExchange(name))
		must(t, c.declareExchange(name, exchangeOptions{kind: kind}))
	}
}

func TestCoreExchangeRedeclareKeepsBindings(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	q := c.boundQueue(x, "key")
	must(t, c.declareExchange(x, exchangeOptions{kind: "direct"}))
	c.publish(x, "key", text("routed"))
	c.expectMessages(q, "routed")
}

func TestCoreExchangeEquivalence(t *testing.T) {
	t.Parallel()
	tests := map[string]exchangeOptions{
		"type":        {kind: "topic"},
		"durable":     {kind: "direct", transient: true},
		"auto_delete": {kind: "direct", autoDelete: true},
	}
	for attribute, changed := range tests {
		t.Run(attribute, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x := c.exchange("direct")
			c.expectChannelError(c.declareExchange(x, changed),
				refused(amqp.PreconditionFailed, exchangeDeclare, "inequivalent arg '"+attribute+"'", x))
		})
	}
}

func TestCorePassiveExchangeDeclareIgnoresAttributes(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.ExchangeDeclarePassive(c.exchange("topic"), "no-such-type", false, true, true, false, nil))
}

func TestCoreExchangeRefusals(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		do   func(c *client) error
		want refusal
	}{
		"passive declare of a missing exchange": {
			func(c *client) error { return c.inspectExchange(randomName()) },
			refused(amqp.NotFound, exchangeDeclare, "no exchange"),
		},
		"unknown type": {
			func(c *client) error {
				return c.declareExchange(c.exchangeName(), exchangeOptions{kind: "no-such-type"})
			},
			refused(amqp.PreconditionFailed, exchangeDeclare, "exchange type", "no-such-type"),
		},
		"declare with the reserved prefix": {
			func(c *client) error { return c.declareExchange("amq."+randomName(), exchangeOptions{kind: "direct"}) },
			refused(amqp.AccessRefused, exchangeDeclare, "reserved prefix"),
		},
		"delete with the reserved prefix": {
			func(c *client) error { return c.ExchangeDelete("amq."+randomName(), false, false) },
			refused(amqp.AccessRefused, exchangeDelete, "amq."),
		},
		"declare the default exchange": {
			func(c *client) error { return c.declareExchange("", exchangeOptions{kind: "direct"}) },
			refused(amqp.AccessRefused, exchangeDeclare, "default exchange"),
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			c.expectChannelError(tc.do(c), tc.want)
		})
	}
}

func TestCoreExchangeDeleteIsIdempotent(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	must(t, c.ExchangeDelete(x, false, false))
	c.expectExchangeGone(x)
	must(t, c.ExchangeDelete(x, false, false))
}

func TestCoreExchangeDeleteIfUnused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	q := c.boundQueue(x, "key")
	c.expectChannelError(c.newChannel().ExchangeDelete(x, true, false),
		refused(amqp.PreconditionFailed, exchangeDelete, x, "in use"))
	must(t, c.QueueUnbind(q, "key", x, nil))
	must(t, c.ExchangeDelete(x, true, false))
	c.expectExchangeGone(x)
}

func TestCoreAutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchangeWith(exchangeOptions{kind: "direct", autoDelete: true})
	q := c.boundQueue(x, "a", "b")
	must(t, c.QueueUnbind(q, "a", x, nil))
	must(t, c.inspectExchange(x))
	must(t, c.QueueUnbind(q, "b", x, nil))
	c.expectExchangeGone(x)
}
