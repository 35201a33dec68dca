package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/catalog"
)

// confineGuest leaves guest its rights only on names that begin with "own".
func (s *server) confineGuest() {
	s.t.Helper()
	s.define(&catalog.Permission{VHost: "/", User: "guest", Configure: "^own", Write: "^own", Read: "^own"})
}

func TestEveryRequestNeedsItsPermission(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	admin := s.connect(t)
	for _, name := range []string{"own", "other"} {
		admin.named(name, nil)
		must(t, admin.declareExchange(name, exchangeOptions{kind: "topic"}))
	}
	s.confineGuest()
	s.define(&catalog.TopicPermission{VHost: "/", User: "guest", Exchange: "own", Write: "^own", Read: "^own"})
	copied := amqp.Publishing{Headers: amqp.Table{"BCC": []any{"other"}}}
	forwarding := queueOptions{args: amqp.Table{"x-dead-letter-exchange": "other"}}
	for name, tc := range map[string]struct {
		cause method
		do    func(c *client) error
	}{
		"configure access to queue 'new'":        {queueDeclare, func(c *client) error { return c.declareQueue("new", queueOptions{}) }},
		"configure access to queue 'other'":      {queueDelete, func(c *client) error { return errorOf(c.QueueDelete("other", false, false, false)) }},
		"configure access to exchange 'other'":   {exchangeDelete, func(c *client) error { return c.ExchangeDelete("other", false, false) }},
		"write access to exchange 'other'":       {queueDeclare, func(c *client) error { return c.declareQueue("own2", forwarding) }},
		"write access to exchange 'amq.default'": {basicPublish, func(c *client) error { return c.Publish("", "own", false, false, text("m")) }},
		"write access to queue 'other'":          {queueBind, func(c *client) error { return c.QueueBind("other", "own", "own", false, nil) }},
		"write access to topic 'other'":          {basicPublish, func(c *client) error { return c.Publish("own", "own", false, false, copied) }},
		"read access to topic '#'":               {queueBind, func(c *client) error { return c.QueueBind("own", "#", "own", false, nil) }},
		"read access to exchange 'other'":        {exchangeBind, func(c *client) error { return c.ExchangeBind("own", "", "other", false, nil) }},
		"read access to queue 'other'":           {basicConsume, func(c *client) error { return errorOf(c.tryConsume("other", consumeOptions{})) }},
		"read access to queue 'missing'":         {queuePurge, func(c *client) error { return errorOf(c.QueuePurge("missing", false)) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := s.connect(t)
			c.expectChannelError(tc.do(c), refused(amqp.AccessRefused, tc.cause, name))
		})
	}
}

func TestLostPermissionsTakeEffectAtOnce(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	cancels := c.NotifyCancel(make(chan string, 2))
	c.consume(c.named("own", nil))
	other := c.consume(c.named("other", nil))
	publish := func() error { return c.Publish("amq.fanout", "", false, false, text("m")) }
	must(t, publish()) // so that the channel has a route to remember
	c.expectOpen()

	s.confineGuest()
	equal(t, "cancelled consumer", receive(t, "a cancel", cancels), other.tag)
	equal(t, "consumers that may stay", c.queueState("own").Consumers, 1)
	c.expectChannelError(publish(), refused(amqp.AccessRefused, basicPublish, "amq.fanout"))
	must(t, errorOf(s.node.Broker.Undefine((&catalog.User{Name: "guest"}).Key())))
	c.expectConnectionError(nil, refused(amqp.ConnectionForced, noMethod, "user 'guest' is deleted"))
}
