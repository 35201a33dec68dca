package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExtSingleActiveConsumerHandsOverOnCancel(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(amqp.Table{"x-queue-type": kind, "x-single-active-consumer": true})
			active, waiting := c.consume(q), c.newChannel().consume(q)
			c.send(q, "a", "b")
			must(t, active.expect("a", "b")[1].Ack(true))
			must(t, c.Cancel(active.tag, false))
			c.send(q, "c")
			waiting.expect("c")
		})
	}
}
