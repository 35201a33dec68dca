package amqp_test

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreDeliveryFields(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("topic")
	sub := c.consume(c.boundQueue(x, "a.*"))
	c.publish(x, "a.b", text("m"))
	d := sub.expect("m")[0]
	equal(t, "consumer tag", d.ConsumerTag, sub.tag)
	equal(t, "delivery tag", d.DeliveryTag, 1)
	equal(t, "redelivered", d.Redelivered, false)
	equal(t, "exchange", d.Exchange, x)
	equal(t, "routing key", d.RoutingKey, "a.b")
}

func TestCoreGet(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("a", "b")
	for i, d := range c.expectMessages(q, "a", "b") {
		equal(t, "delivery tag", d.DeliveryTag, uint64(i+1))
		equal(t, "messages left", d.MessageCount, uint32(1-i))
		equal(t, "exchange", d.Exchange, "")
		equal(t, "routing key", d.RoutingKey, q)
	}
}

func TestCoreGeneratedConsumerTagPrecedesDeliveries(t *testing.T) {
	t.Parallel()
	q := connect(t).queueHolding("waiting")
	w := openWire(t)
	tag := w.consume(q, "")
	equal(t, tag+" starts with amq.ctag-", strings.HasPrefix(tag, "amq.ctag-"), true)
	equal(t, "tag of the delivery", w.expect(1, basicDeliver).shortString(), tag)
}

func TestCoreDuplicateConsumerTag(t *testing.T) {
	t.Parallel()
	c := connect(t)
	sub := c.consume(c.queue(nil))
	_, err := c.tryConsume(c.queue(nil), consumeOptions{tag: sub.tag})
	c.expectConnectionError(err, refused(amqp.NotAllowed, basicConsume, "reuse consumer tag", sub.tag))
}

func TestCoreCancelStopsDeliveriesButKeepsUnacked(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueHolding("held")
	sub := c.consume(q)
	held := sub.expect("held")[0]
	must(t, c.Cancel(sub.tag, false))
	c.send(q, "later")
	c.expectMessages(q, "later")
	must(t, held.Ack(false))
	c.expectOpen()
}

func TestCoreCancelOfUnknownTag(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.call(1, basicCancel, "unknown", noFlags)
	equal(t, "tag", w.expect(1, basicCancelOk).shortString(), "unknown")
}

func TestCoreExclusiveConsumerConflicts(t *testing.T) {
	t.Parallel()
	tests := map[string]struct{ first, second consumeOptions }{
		"joining an exclusive consumer": {first: consumeOptions{exclusive: true}},
		"exclusive on a queue in use":   {second: consumeOptions{exclusive: true}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(nil)
			first := c.consumeWith(q, tc.first)
			_, err := c.newChannel().tryConsume(q, tc.second)
			c.expectChannelError(err, refused(amqp.AccessRefused, basicConsume, q, "exclusive use"))

			must(t, c.Cancel(first.tag, false))
			c.send(q, "m")
			c.consumeWith(q, tc.second).expect("m")
		})
	}
}

func TestCoreRoundRobin(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	subs := []*consumer{c.consume(q), c.consume(q), c.newConnection().consume(q)}
	c.send(q, "1", "2", "3", "4", "5", "6")
	var shares []string
	for _, sub := range subs {
		shares = append(shares, strings.Join(bodiesOf(sub.take(2)), "+"))
	}
	slices.Sort(shares)
	equal(t, "shares", shares, []string{"1+4", "2+5", "3+6"})
}

func TestCoreQueueDeleteCancelsConsumers(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	w := openWire(t)
	w.consume(q, "tag")
	must(t, errorOf(c.QueueDelete(q, false, false, false)))
	cancel := w.expect(1, basicCancel)
	equal(t, "tag", cancel.shortString(), "tag")
	equal(t, "no-wait", cancel.octet(), flags(true))
	w.expectOpen(1)
}
