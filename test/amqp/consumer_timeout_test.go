package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestConsumerTimeoutCancelsOnlyThatConsumer(t *testing.T) {
	t.Parallel()
	brief, long := amqp.Table{"x-consumer-timeout": 50}, amqp.Table{"x-consumer-timeout": hour}
	tests := map[string]struct {
		setting         string
		queue, consumer amqp.Table
	}{
		"setting":           {"consumer_timeout = 50", nil, nil},
		"queue argument":    {"", brief, nil},
		"consumer argument": {"", long, brief},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, tc.setting)
			c := s.connect(t)
			cancels := c.NotifyCancel(make(chan string, 2))
			q, other := c.queue(tc.queue), c.queue(long)
			neighbour := c.consume(other)
			c.send(other, "held")
			held := neighbour.expect("held")[0]
			c.send(q, "m")
			slow := c.consumeWith(q, consumeOptions{args: tc.consumer})
			equal(t, "cancelled consumer", receive(t, "a cancel", cancels), slow.tag)
			s.expectLogged(1, slow.tag, "unacknowledged", "consumer_timeout")

			must(t, c.Ack(held.DeliveryTag+1, false)) // too late to count, but harmless
			equal(t, "redelivered", c.expectMessages(q, "m")[0].Redelivered, true)
			c.send(other, "next")
			neighbour.expect("next")
			equal(t, "the neighbour's messages", s.stats(other).Unacknowledged.Messages, 2)
		})
	}
}

func TestConsumerTimeoutClosesTheChannelOfAClientWithoutCancel(t *testing.T) {
	t.Parallel()
	s := startServer(t, "consumer_timeout = 50")
	c := s.connect(t)
	q := c.queueHolding("m")
	w := s.dialWire(t).handshake(table{}, defaultTuning)
	w.consume(q, "slow")
	w.expect(1, basicDeliver)
	w.expectContent()
	w.expectChannelError(1, refused(amqp.PreconditionFailed, noMethod, "timed out", "50 ms"))
	c.expectMessages(q, "m")
}

func TestConsumerTimeoutClosesTheChannelOfAGet(t *testing.T) {
	t.Parallel()
	c := startServer(t, "consumer_timeout = 50").connect(t)
	q := c.queueHolding("m")
	c.newChannel().get(q)
	c.expectChannelError(nil, refused(amqp.PreconditionFailed, noMethod, "timed out"))
	c.expectMessages(q, "m")
}

func TestCommitOfATimedOutDeliveryDoesNothing(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q, results, tx := c.queue(amqp.Table{"x-consumer-timeout": 50}), c.queue(nil), c.newTxChannel()
	cancels := tx.NotifyCancel(make(chan string, 1))
	c.send(q, "job")
	tx.consume(q)
	receive(t, "a cancel", cancels)
	must(t, tx.Ack(1, false))
	must(t, tx.Publish("", results, false, false, text("done")))
	tx.expectChannelError(tx.TxCommit(), refused(amqp.PreconditionFailed, txCommit, "timed out", "rolled back"))
	c.expectMessages(q, "job")
	c.expectEmpty(results)
}
