package amqp_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func prioritized(body string, priority uint8) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), Priority: priority}
}

func TestExtMessagePriority(t *testing.T) {
	t.Parallel()
	// Each case publishes a, b, c and d with the given priorities. Zero leaves the property out.
	tests := map[string]struct {
		args       amqp.Table
		priorities [4]uint8
		order      string
	}{
		"highest first, then oldest": {amqp.Table{"x-max-priority": 5}, [4]uint8{0, 3, 5, 3}, "c b d a"},
		"ignored by a plain queue":   {nil, [4]uint8{1, 9, 0, 5}, "a b c d"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(tc.args)
			published := map[string]uint8{}
			for i, body := range []string{"a", "b", "c", "d"} {
				published[body] = tc.priorities[i]
				c.publish("", q, prioritized(body, tc.priorities[i]))
			}
			for _, d := range c.expectMessages(q, strings.Fields(tc.order)...) {
				equal(t, "priority property", d.Priority, published[string(d.Body)])
			}
		})
	}
}

func withPriority(priority any) consumeOptions {
	return consumeOptions{args: amqp.Table{"x-priority": priority}}
}

func TestExtHigherPriorityConsumerIsServedUntilFull(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	low := c.newChannel().consume(q)
	c.prefetch(2)
	high := c.consumeWith(q, withPriority(5))
	c.send(q, "a", "b", "c")
	high.expect("a", "b")
	low.expect("c")
}

func TestExtConsumerPriorityMustBeAnInteger(t *testing.T) {
	t.Parallel()
	c := connect(t)
	_, err := c.tryConsume(c.queue(nil), withPriority("high"))
	c.expectChannelError(err, refused(amqp.PreconditionFailed, basicConsume, "invalid arg 'x-priority'"))
}
