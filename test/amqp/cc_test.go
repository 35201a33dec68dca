package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExtCCAndBCCAddRoutingKeys(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	queues := []string{c.boundQueue(x, "to"), c.boundQueue(x, "cc"), c.boundQueue(x, "bcc"), c.boundQueue(x, "to", "cc", "bcc")}
	c.publish(x, "to", amqp.Publishing{Body: []byte("m"), Headers: amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}})
	for _, q := range queues {
		d := c.expectMessages(q, "m")[0]
		equal(t, "routing key", d.RoutingKey, "to")
		equal(t, "headers", d.Headers, amqp.Table{"CC": []any{"cc"}})
	}
}

func TestExtCCMustBeAnArray(t *testing.T) {
	t.Parallel()
	c := connect(t)
	err := c.Publish("", c.queue(nil), false, false, amqp.Publishing{Headers: amqp.Table{"CC": "key"}})
	c.expectChannelError(err, refused(amqp.PreconditionFailed, basicPublish, "CC"))
}
