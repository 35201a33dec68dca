package amqp_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/catalog"
)

const directReplyTo = "amq.rabbitmq.reply-to"

// request sends a message that asks for a direct reply, and returns the address its receiver sees.
func (c *client) request() string {
	c.t.Helper()
	q := c.queue(nil)
	must(c.t, c.Publish("", q, false, false, amqp.Publishing{ReplyTo: directReplyTo}))
	return c.newChannel().get(q).ReplyTo
}

func TestExtDirectReplyTo(t *testing.T) {
	t.Parallel()
	c := connect(t)
	other := c.newChannel()
	replies := c.consumeWith(directReplyTo, consumeOptions{autoAck: true})
	otherReplies := other.consumeWith(directReplyTo, consumeOptions{autoAck: true})
	address, otherAddress := c.request(), other.request()
	equal(t, address+" has the reply prefix", strings.HasPrefix(address, directReplyTo+"."), true)

	c.publish("", otherAddress, text("theirs"))
	c.publish("", address, amqp.Publishing{Body: []byte("ours"), CorrelationId: "42"})
	otherReplies.expect("theirs")
	d := replies.expect("ours")[0]
	equal(t, "correlation id", d.CorrelationId, "42")
	equal(t, "routing key", d.RoutingKey, address)
}

func TestExtDirectReplyToRefusals(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		do   func(c *client) error
		want refusal
	}{
		"consumer that acknowledges": {
			func(c *client) error { return errorOf(c.tryConsume(directReplyTo, consumeOptions{})) },
			refused(amqp.PreconditionFailed, basicConsume, "reply consumer", "acknowledge"),
		},
		"request without a consumer on its channel": {
			func(c *client) error {
				c.newChannel().consumeWith(directReplyTo, consumeOptions{autoAck: true})
				return c.Publish("", c.queue(nil), false, false, amqp.Publishing{ReplyTo: directReplyTo})
			},
			refused(amqp.PreconditionFailed, basicPublish, "reply consumer", "does not exist"),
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

// Spring does this to find out whether the broker has the feature.
func TestExtDirectReplyToMayBeDeclaredPassively(t *testing.T) {
	t.Parallel()
	equal(t, "declare-ok", connect(t).queueState(directReplyTo), amqp.Queue{Name: directReplyTo, Consumers: 1})
}

func TestReplyAddressLastsAsLongAsItsConsumer(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	for range 2 {
		replies := c.consumeWith(directReplyTo, consumeOptions{autoAck: true})
		address := c.request()
		equal(t, "consumers", c.newConnection().queueState(address).Consumers, 1)
		equal(t, "returned while it lasts", c.isReturned("", address), false)
		must(t, c.Cancel(replies.tag, false))
		equal(t, "returned afterwards", c.isReturned("", address), true)
		c.expectQueueGone(address)
	}
}

func TestReplyConsumerNeedsNoReadPermission(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	replies := c.consumeWith(directReplyTo, consumeOptions{autoAck: true})
	address := c.request()
	s.define(&catalog.Permission{VHost: "/", User: "guest", Write: ".*", Read: "^$", Configure: "^$"})
	c.send(address, "reply")
	replies.expect("reply")
}

func TestReplyConsumerDoesNotCountAsAQueue(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.define(&catalog.VHostSettings{Name: "/", Limits: catalog.Limits{catalog.MaxQueues: 1}})
	c := s.connect(t)
	replies := c.consumeWith(directReplyTo, consumeOptions{autoAck: true})
	c.send(c.request(), "reply")
	replies.expect("reply")
	c.newChannel().consumeWith(directReplyTo, consumeOptions{autoAck: true})
}
