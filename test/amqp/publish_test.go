package amqp_test

import (
	"bytes"
	"crypto/rand"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCorePublishToMissingExchange(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchangeName()
	c.expectChannelError(c.Publish(x, "", false, false, text("m")),
		refused(amqp.NotFound, basicPublish, "no exchange '"+x+"'"))
}

func TestCoreImmediateIsNotImplemented(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.expectConnectionError(c.Publish("", c.queue(nil), false, true, text("m")),
		refused(amqp.NotImplemented, basicPublish, "immediate"))
}

func TestCoreUnroutableMandatoryMessageIsReturned(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	returns := c.NotifyReturn(make(chan amqp.Return, 1))
	msg := amqp.Publishing{MessageId: "id", Headers: amqp.Table{"a": "1"}, Body: []byte("lost")}
	must(t, c.Publish(x, "nowhere", true, false, msg))
	equal(t, "return", receive(t, "a return", returns), amqp.Return{
		ReplyCode: amqp.NoRoute, ReplyText: "NO_ROUTE", Exchange: x, RoutingKey: "nowhere",
		MessageId: msg.MessageId, Headers: msg.Headers, Body: msg.Body,
	})
	c.expectOpen()
}

func TestCoreOtherMessagesAreNotReturned(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	returns := c.NotifyReturn(make(chan amqp.Return, 2))
	must(t, c.Publish("", randomName(), false, false, text("unroutable")))
	must(t, c.Publish("", q, true, false, text("mandatory")))
	c.expectMessages(q, "mandatory")
	receiveNothing(t, "return", returns)
}

func TestCoreLargeBody(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	body := make([]byte, 3<<20+1)
	rand.Read(body)
	c.publish("", q, amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent})
	equal(t, "body is intact", bytes.Equal(c.get(q).Body, body), true)
}

func TestCorePublishOrderIsKeptAcrossDeliveryModes(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	sub := c.newConnection().consumeWith(q, consumeOptions{autoAck: true})
	modes := []uint8{amqp.Persistent, amqp.Transient}
	var want []string
	for i := range 500 {
		want = append(want, strconv.Itoa(i))
		must(t, c.Publish("", q, false, false, amqp.Publishing{Body: []byte(want[i]), DeliveryMode: modes[i%2]}))
	}
	sub.expect(want...)
}
