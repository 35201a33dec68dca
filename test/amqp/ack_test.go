package amqp_test

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreSettlement(t *testing.T) {
	t.Parallel()
	// A consumer holds a, b, c and d under tags 1 to 4.
	type bodies = []string
	tests := map[string]struct {
		settle     func(c *client) error
		requeued   bodies // back in the queue at once
		afterClose bodies // back once the channel closes
	}{
		"ack":                        {func(c *client) error { return c.Ack(2, false) }, nil, bodies{"a", "c", "d"}},
		"ack multiple":               {func(c *client) error { return c.Ack(3, true) }, nil, bodies{"d"}},
		"ack everything with tag 0":  {func(c *client) error { return c.Ack(0, true) }, nil, nil},
		"reject":                     {func(c *client) error { return c.Reject(2, false) }, nil, bodies{"a", "c", "d"}},
		"reject and requeue":         {func(c *client) error { return c.Reject(2, true) }, bodies{"b"}, bodies{"a", "c", "d"}},
		"nack multiple":              {func(c *client) error { return c.Nack(2, true, false) }, nil, bodies{"c", "d"}},
		"nack multiple and requeue":  {func(c *client) error { return c.Nack(3, true, true) }, bodies{"a", "b", "c"}, bodies{"d"}},
		"nack everything with tag 0": {func(c *client) error { return c.Nack(0, true, true) }, bodies{"a", "b", "c", "d"}, nil},
		"recover":                    {func(c *client) error { return c.Recover(true) }, bodies{"a", "b", "c", "d"}, nil}, //nolint:staticcheck // old programs use it
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queueHolding("a", "b", "c", "d")
			holder := c.newChannel()
			sub := holder.consume(q)
			sub.expect("a", "b", "c", "d")
			must(t, holder.Cancel(sub.tag, false))

			must(t, tc.settle(holder))
			holder.expectOpen()
			for _, d := range c.expectMessages(q, tc.requeued...) {
				equal(t, "redelivered", d.Redelivered, true)
			}
			must(t, holder.Close())
			c.expectMessages(q, tc.afterClose...)
		})
	}
}

func TestCoreUnknownDeliveryTag(t *testing.T) {
	t.Parallel()
	// The channel holds tag 1.
	tests := map[string]struct {
		settle func(c *client) error
		cause  method
		tag    string
	}{
		"ack":                    {func(c *client) error { return c.Ack(9, false) }, basicAck, "9"},
		"nack":                   {func(c *client) error { return c.Nack(9, false, true) }, basicNack, "9"},
		"reject":                 {func(c *client) error { return c.Reject(9, true) }, basicReject, "9"},
		"double ack":             {func(c *client) error { return errors.Join(c.Ack(1, false), c.Ack(1, false)) }, basicAck, "1"},
		"tag of another channel": {func(c *client) error { return c.newChannel().Ack(1, false) }, basicAck, "1"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			c.get(c.queueHolding("m"))
			c.expectChannelError(tc.settle(c), refused(amqp.PreconditionFailed, tc.cause, "unknown delivery tag "+tc.tag))
		})
	}
}

func TestCoreAutoAckDeliveryIsAlreadySettled(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("m")
	d := c.newChannel().consumeWith(q, consumeOptions{autoAck: true}).expect("m")[0]
	c.expectChannelError(d.Ack(false), refused(amqp.PreconditionFailed, basicAck, "unknown delivery tag 1"))
	c.expectEmpty(q)
}

func TestCoreRequeueRestoresTheOriginalOrder(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b", "c", "d")
	a, b, third := c.get(q), c.get(q), c.get(q)
	for _, d := range []amqp.Delivery{b, third, a} {
		must(t, d.Reject(true))
	}
	for _, d := range c.expectMessages(q, "a", "b", "c", "d") {
		equal(t, string(d.Body)+" redelivered", d.Redelivered, string(d.Body) != "d")
	}
}

func TestCoreRedeliveryGetsANewTag(t *testing.T) {
	t.Parallel()
	c := connect(t)
	sub := c.consume(c.queueHolding("m"))
	must(t, sub.expect("m")[0].Nack(false, true))
	again := sub.expect("m")[0]
	equal(t, "delivery tag", again.DeliveryTag, 2)
	equal(t, "redelivered", again.Redelivered, true)
}

func TestCoreLostSocketRequeuesUnacked(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("m")
	w := openWire(t)
	w.consume(q, "tag")
	w.expect(1, basicDeliver)
	heir := c.consume(q)
	must(t, w.socket.Close())
	equal(t, "redelivered", heir.expect("m")[0].Redelivered, true)
}

func TestCoreChannelErrorRequeuesUnacked(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b")
	holder := c.newChannel()
	holder.consume(q).expect("a", "b")
	c.expectChannelError(holder.inspectExchange(randomName()), refused(amqp.NotFound, exchangeDeclare))
	c.expectMessages(q, "a", "b")
}

func TestCoreAckOfEverythingOnAnIdleChannelDoesNothing(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.Ack(0, true))
	c.expectOpen()
}

// Bunny parses the number out of the text.
func TestCoreUnknownDeliveryTagIsNamed(t *testing.T) {
	t.Parallel()
	c := connect(t)
	equal(t, "reply text", c.nextClose(c.Ack(82, false)).text, "PRECONDITION_FAILED - unknown delivery tag 82")
}
