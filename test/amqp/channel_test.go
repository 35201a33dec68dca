package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func closeRequest(channel uint16, kind method) frame {
	return methodFrame(channel, kind, uint16(200), "done", noMethod.class, noMethod.id)
}

// failChannel makes the broker send channel.close, and leaves it unanswered.
func (w *wire) failChannel(channel uint16) {
	w.t.Helper()
	w.get(channel, randomName())
	w.expectChannelError(channel, refused(amqp.NotFound, basicGet))
}

func TestCoreConnectionCloseHandshake(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.send(closeRequest(0, connectionClose))
	w.expect(0, connectionCloseOk)
}

func TestCoreBrokerHangsUpAfterCloseOk(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.call(1, channelOpen, "")
	w.expectConnectionError(refused(amqp.ChannelError, channelOpen, "channel.open"))
	w.call(0, connectionCloseOk)
	w.expectHangUp()
}

func TestCoreChannelNumberIsReusable(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.send(closeRequest(1, channelClose))
	w.expect(1, channelCloseOk)
	w.openChannel(1)
	w.expectOpen(1)
}

func TestCoreChannelErrorSparesOtherChannels(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.openChannel(defaultTuning.channelMax)
	w.failChannel(1)
	w.expectOpen(defaultTuning.channelMax)
}

func TestCoreFailedChannelDiscardsFramesUntilCloseOk(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	w := openWire(t)
	w.failChannel(1)
	w.publish(q, "discarded")
	w.get(1, q)
	w.call(1, channelCloseOk)
	w.openChannel(1)
	w.publish(q, "kept")
	c.expectMessages(q, "kept")
}

func TestCoreMethodOnUnopenedChannel(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.get(2, randomName())
	w.expectConnectionError(refused(amqp.ChannelError, basicGet, "channel.open"))
}

func TestCoreNegotiatedChannelMax(t *testing.T) {
	t.Parallel()
	limits := defaultTuning
	limits.channelMax = 2
	w := openWireWith(t, clientProperties, limits)
	w.openChannel(2)
	w.call(3, channelOpen, "")
	w.expectConnectionError(refused(amqp.NotAllowed, noMethod, "channel_max"))
}

func TestCoreChannelFlowOn(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.call(1, channelFlow, flags(true))
	equal(t, "active", w.expect(1, channelFlowOk).octet(), flags(true))
}

func TestCorePipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueName()
	w := openWire(t)
	w.send(
		methodFrame(2, channelOpen, ""),
		methodFrame(2, queueDeclare, reserved, q, flags(false, true), table{}),
		methodFrame(2, basicGet, reserved, q, noFlags),
		methodFrame(2, basicQos, uint32(0), uint16(1), noFlags),
		closeRequest(2, channelClose),
	)
	for _, reply := range []method{channelOpenOk, queueDeclareOk, basicGetEmpty, basicQosOk, channelCloseOk} {
		w.expect(2, reply)
	}
}

func TestCorePublishesBeforeCloseAreKept(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	publisher := c.newConnection()
	for range 100 {
		must(t, publisher.Publish("", q, false, false, text("m")))
	}
	must(t, publisher.conn.Close())
	c.expectReady(q, 100)
}

func TestCoreNoWaitMethodsHaveNoReply(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.exchangeName(), c.queueName()
	const passive, durable, noWait = false, true, true
	w := openWire(t)
	w.call(1, exchangeDeclare, reserved, x, "fanout", flags(passive, durable, false, false, noWait), table{})
	w.call(1, queueDeclare, reserved, q, flags(passive, durable, false, false, noWait), table{})
	w.call(1, queueBind, reserved, q, x, "", flags(noWait), table{})
	w.call(1, basicConsume, reserved, q, "tag", flags(false, false, false, noWait), table{})
	w.call(1, basicCancel, "tag", flags(noWait))
	w.expectOpen(1)
	c.publish(x, "", text("routed"))
	c.expectMessages(q, "routed")

	w.call(1, queuePurge, reserved, q, flags(noWait))
	w.call(1, queueDelete, reserved, q, flags(false, false, noWait))
	w.call(1, exchangeDelete, reserved, x, flags(false, noWait))
	w.expectOpen(1)
	c.expectQueueGone(q)
	c.expectExchangeGone(x)
}
