package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExtUserIDMustBeTheAuthenticatedUser(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, stranger := c.queue(nil), randomName()
	err := c.newChannel().Publish("", q, false, false, amqp.Publishing{Body: []byte("wrong"), UserId: stranger})
	c.expectChannelError(err, refused(amqp.PreconditionFailed, basicPublish, "user_id", stranger, broker.Username))
	c.publish("", q, amqp.Publishing{Body: []byte("right"), UserId: broker.Username})
	equal(t, "user id", c.expectMessages(q, "right")[0].UserId, broker.Username)
}
