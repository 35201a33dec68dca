package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (c *client) link(source, destination, key string) {
	c.t.Helper()
	must(c.t, c.ExchangeBind(destination, key, source, false, nil))
}

func TestExtExchangeBindingRoutesAtEachHop(t *testing.T) {
	t.Parallel()
	c := connect(t)
	source, destination := c.exchange("topic"), c.exchange("direct")
	c.link(source, destination, "a.*")
	q := c.boundQueue(destination, "a.b", "b.b")
	for _, key := range []string{"a.b", "a.c", "b.b"} {
		c.publish(source, key, text(key))
	}
	equal(t, "exchange", c.expectMessages(q, "a.b")[0].Exchange, source)

	must(t, c.ExchangeUnbind(destination, "a.*", source, false, nil))
	equal(t, "returned after unbind", c.isReturned(source, "a.b"), true)
}

func TestExtExchangeCycleDeliversOnce(t *testing.T) {
	t.Parallel()
	c := connect(t)
	a, b := c.exchange("fanout"), c.exchange("fanout")
	c.link(a, b, "")
	c.link(b, a, "")
	c.link(a, a, "")
	qa, qb := c.boundQueue(a, ""), c.boundQueue(b, "")
	c.bind(qb, a, "", nil)
	c.publish(a, "", text("once"))
	c.expectMessages(qa, "once")
	c.expectMessages(qb, "once")
}

func TestExtExchangeBindToMissingExchange(t *testing.T) {
	t.Parallel()
	c := connect(t)
	missing := c.exchangeName()
	c.expectChannelError(c.ExchangeBind(missing, "", c.exchange("fanout"), false, nil),
		refused(amqp.NotFound, exchangeBind, "no exchange '"+missing+"'"))
}

func TestExtInternalExchangeIsReachedOnlyThroughBindings(t *testing.T) {
	t.Parallel()
	c := connect(t)
	front, internal := c.exchange("fanout"), c.exchangeWith(exchangeOptions{kind: "fanout", internal: true})
	c.link(front, internal, "")
	q := c.boundQueue(internal, "")
	c.expectChannelError(c.newChannel().Publish(internal, "", false, false, text("direct")),
		refused(amqp.AccessRefused, basicPublish, "internal exchange", internal))
	c.publish(front, "", text("forwarded"))
	c.expectMessages(q, "forwarded")
}
