package amqp_test

import (
	"maps"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// quorum returns args plus what makes a queue a quorum queue.
func quorum(args amqp.Table) amqp.Table {
	all := amqp.Table{"x-queue-type": "quorum"}
	maps.Copy(all, args)
	return all
}

func TestExtClassicIsTheDefaultQueueType(t *testing.T) {
	t.Parallel()
	c := connect(t)
	classic := amqp.Table{"x-queue-type": "classic"}
	must(t, c.declareQueue(c.queue(nil), queueOptions{args: classic}))
	must(t, c.declareQueue(c.queue(classic), queueOptions{}))
}

func TestExtInvalidQuorumArguments(t *testing.T) {
	t.Parallel()
	tests := map[string]any{
		"x-quorum-initial-group-size": 0,
		"x-dead-letter-strategy":      "exactly-twice",
	}
	for argument, value := range tests {
		t.Run(argument, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			c.expectChannelError(c.declareQueue(c.queueName(), queueOptions{args: quorum(amqp.Table{argument: value})}),
				refused(amqp.PreconditionFailed, queueDeclare, "invalid arg '"+argument+"'"))
		})
	}
}

func TestExtQuorumQueueDeliversInOrderWithinPrefetch(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(quorum(amqp.Table{"x-quorum-initial-group-size": 1}))
	c.send(q, "a", "b", "c", "d")
	c.prefetch(2)
	sub := c.consume(q)
	held := sub.expect("a", "b")
	sub.expectIdle()
	must(t, held[1].Ack(true))
	sub.expect("c", "d")
}

func TestExtQuorumDeliveryCount(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(quorum(nil))
	c.send(q, "m")
	for i, want := range []any{nil, int64(1), int64(2)} {
		d := c.get(q)
		equal(t, "x-delivery-count", d.Headers["x-delivery-count"], want)
		equal(t, "redelivered", d.Redelivered, i > 0)
		must(t, d.Reject(true))
	}
}

func TestExtQuorumDeliveryLimit(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		args       amqp.Table
		deliveries int
	}{
		"two":               {amqp.Table{"x-delivery-limit": 2}, 3},
		"twenty by default": {nil, 21},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q, dead := c.deadLetteringQueue(quorum(tc.args))
			c.send(q, "poison")
			sub := c.consume(q)
			for range tc.deliveries {
				must(t, sub.expect("poison")[0].Reject(true))
			}
			equal(t, "x-death", deaths(t, c.get(dead)), []amqp.Table{death(q, "delivery_limit", 1, "", q)})
			sub.expectIdle()
		})
	}
}

func TestExtQuorumQueueDeadLetters(t *testing.T) {
	t.Parallel()
	tests := map[string]amqp.Table{
		"expired": {"x-message-ttl": 10},
		"maxlen":  {"x-max-length": 1},
	}
	for reason, args := range tests {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q, dead := c.deadLetteringQueue(quorum(args))
			c.send(q, "oldest", "newest")
			d := c.consume(dead).expect("oldest")[0]
			equal(t, "x-death", deaths(t, d), []amqp.Table{death(q, reason, 1, "", q)})
		})
	}
}

func TestExtMessageLeavesAtTheRequeueThatPassesItsLimit(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, dead := c.deadLetteringQueue(quorum(amqp.Table{"x-delivery-limit": 1}))
	c.send(q, "m")
	requeueOne(c, q)
	requeueOne(c, q)
	c.expectMessages(dead, "m") // though nobody has asked the queue for it again
}

func TestDefaultDeliveryLimits(t *testing.T) {
	t.Parallel()
	const tries = 30
	for name, tc := range map[string]struct {
		setting    string
		args       amqp.Table
		deliveries int
	}{
		"classic":           {"", nil, tries},
		"quorum":            {"", quorum(nil), 21},
		"quorum by default": {"default_queue_type = quorum", nil, 21},
		"quorum, unlimited": {"", quorum(amqp.Table{"x-delivery-limit": -1}), tries},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startServer(t, tc.setting).connect(t)
			q, deliveries := c.queue(tc.args), 0
			for c.send(q, "m"); deliveries < tries && c.queueState(q).Messages > 0; deliveries++ {
				requeueOne(c, q)
			}
			equal(t, "deliveries", deliveries, tc.deliveries)
		})
	}
}
