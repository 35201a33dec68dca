package amqp_test

import (
	"maps"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/vfs"
)

// identified returns a persistent message whose body and id are as given.
func identified(id any, body string) amqp.Publishing {
	return persistent(amqp.Publishing{Headers: amqp.Table{"x-deduplication-header": id}, Body: []byte(body)})
}

func deduplicating(args amqp.Table) amqp.Table {
	all := amqp.Table{"x-message-deduplication": true}
	maps.Copy(all, args)
	return all
}

func TestDuplicateIsConfirmedCountedAndDropped(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		s := startServer(t)
		c := s.connect(t)
		q := c.queue(deduplicating(amqp.Table{"x-queue-type": kind}))
		c.publish("", q, identified("a", "first"))
		c.publish("", q, identified("a", "retry"))
		c.publish("", q, identified(int8(7), "number"))
		c.publish("", q, identified(int64(7), "the same number"))
		c.publish("", q, identified("7", "text"))
		c.send(q, "no id", "no id")
		equal(t, "duplicates", s.stats(q).Counters.Duplicates, 2)
		c.expectMessages(q, "first", "number", "text", "no id", "no id")
	}
}

func TestWithoutAWindowAnIDLastsWhileItsMessageIsInTheQueue(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q := c.queue(deduplicating(nil))
	c.publish("", q, identified("a", "first"))
	held := c.get(q)
	c.publish("", q, identified("a", "while it is unacknowledged"))
	must(t, held.Ack(false))
	c.expectEmpty(q)
	c.publish("", q, identified("a", "afterwards"))
	c.expectMessages(q, "afterwards")
}

func TestWindowOutlastsConsumersAndCrashes(t *testing.T) {
	t.Parallel()
	o := configured(t, nil)
	o.Sizes = tinySizes
	s := startServerOn(t, vfs.NewMem(), o)
	c := s.connect(t)
	q := c.named("q", deduplicating(amqp.Table{"x-cache-size": 2, "x-deduplication-key": "message_id"}))
	publish := func(ids ...string) {
		for _, id := range ids {
			c.publish("", q, persistent(amqp.Publishing{MessageId: id, Body: []byte(id)}))
		}
	}
	publish("a", "b", "c")
	c.expectMessages(q, "a", "b", "c")
	c.sync()
	s = s.cutPower(1).restart()
	c = s.connect(t)
	publish("b", "c", "a")
	c.expectMessages(q, "a")
}

func TestIDLapsesAfterItsTTL(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q := c.queue(deduplicating(amqp.Table{"x-cache-ttl": 50}))
	eventually(t, "copies", func() int {
		c.publish("", q, identified("a", "m"))
		return c.queueState(q).Messages
	}, 2)
}

// Were the id kept and the message not, the publisher's retry would be dropped and nothing delivered.
func TestIDOfALostOrRefusedMessageIsNotRemembered(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.named("q", deduplicating(amqp.Table{"x-cache-size": 10, "x-max-length": 1, "x-overflow": "reject-publish"}))
	transient := identified("a", "transient")
	transient.DeliveryMode = amqp.Transient
	c.publish("", q, transient)
	equal(t, "acked while full", c.tryPublish("", q, identified("b", "refused")), false)
	c = s.restart().connect(t)
	for _, id := range []string{"a", "b"} {
		c.publish("", q, identified(id, id))
		c.expectMessages(q, id)
	}
}

func TestExchangeDeduplicatesWhereverItIsOnTheRoute(t *testing.T) {
	t.Parallel()
	for kind, args := range map[string]amqp.Table{
		"topic":                   deduplicating(amqp.Table{"x-cache-size": 100}),
		"x-message-deduplication": {"x-cache-ttl": 600_000},
	} {
		s := startServer(t)
		c := s.connect(t)
		must(t, c.declareExchange("x", exchangeOptions{kind: kind, args: args}))
		c.publish("x", "key", identified("a", "unroutable, so it does not count"))
		c.link("amq.fanout", "x", "")
		c.bind(c.named("behind", nil), "x", "#", nil)
		c.bind(c.named("beside", nil), "amq.fanout", "", nil)
		c.publish("x", "key", identified("a", "first"))
		c = s.cutPower(2).connect(t)
		c.publish("amq.fanout", "key", identified("a", "retry"))
		c.expectMessages("behind", "first")
		c.expectMessages("beside", "retry")
	}
}

func TestDeduplicatingExchangeNeedsAWindow(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	c.expectChannelError(c.declareExchange("x", exchangeOptions{kind: "direct", args: deduplicating(nil)}),
		refused(amqp.PreconditionFailed, exchangeDeclare, "x-cache-ttl"))
}

func TestDeadLetterThatComesBackIsNoDuplicate(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q := c.named("q", deduplicating(deadLetterTo("q", amqp.Table{"x-cache-size": 10})))
	c.publish("", q, identified("a", "m"))
	must(t, c.get(q).Reject(false))
	equal(t, "body", string(c.get(q).Body), "m")
}
