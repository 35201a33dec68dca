package amqp_test

import (
	"fmt"
	"maps"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Acks may be batched with the multiple flag, but each publish must be confirmed exactly once.
func TestCoreConfirmsCoverEveryPublish(t *testing.T) {
	t.Parallel()
	const total = 100
	c := connect(t)
	q := c.queue(nil)
	w := openWire(t)
	w.call(1, confirmSelect, noFlags)
	w.expect(1, confirmSelectOk)
	targets := []string{q, randomName()}
	pending := map[uint64]bool{}
	for i := range uint64(total) {
		w.publish(targets[i%2], "m")
		pending[i+1] = true
	}
	for len(pending) > 0 {
		ack := w.expect(1, basicAck)
		tag, multiple := ack.longLong(), ack.octet() == flags(true)
		equal(t, fmt.Sprintf("tag %d awaits a confirm", tag), pending[tag], true)
		maps.DeleteFunc(pending, func(n uint64, _ bool) bool { return n == tag || multiple && n < tag })
	}
	equal(t, "messages in the queue", c.queueState(q).Messages, total/2)
	w.expectOpen(1)
}

func TestCoreConfirmSequenceStartsAtSelect(t *testing.T) {
	t.Parallel()
	q := connect(t).queue(nil)
	w := openWire(t)
	w.publish(q, "before")
	w.call(1, confirmSelect, flags(true)) // no-wait
	w.publish(q, "after")
	equal(t, "tag", w.expect(1, basicAck).longLong(), 1)
	w.expectOpen(1)
}

func TestCoreReturnPrecedesConfirm(t *testing.T) {
	t.Parallel()
	w := openWire(t)
	w.call(1, confirmSelect, noFlags)
	w.expect(1, confirmSelectOk)
	mandatory := methodFrame(1, basicPublish, reserved, "", randomName(), flags(true))
	w.send(mandatory, headerFrame(1, 1, noProperties), bodyFrame(1, "m"))
	equal(t, "reply code", w.expect(1, basicReturn).short(), amqp.NoRoute)
	equal(t, "body", w.expectContent().body, "m")
	equal(t, "tag", w.expect(1, basicAck).longLong(), 1)
}
