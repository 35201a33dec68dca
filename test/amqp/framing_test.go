package amqp_test

import (
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreFramingErrors(t *testing.T) {
	t.Parallel()
	publish := publishFrame(1, randomName())
	get := methodFrame(1, basicGet, reserved, randomName(), noFlags)
	tests := map[string]struct {
		sent []byte
		want refusal
	}{
		"wrong frame end": {
			encode(uint8(frameHeartbeat), uint16(0), uint32(0), uint8(frameEnd+1)),
			refused(amqp.FrameError, noMethod),
		},
		"unknown frame type": {
			concat(frame{kind: 42, channel: 1}),
			refused(amqp.FrameError, noMethod),
		},
		"frame above frame_max": {
			concat(publish, headerFrame(1, 9000, noProperties), bodyFrame(1, strings.Repeat("x", 9000))),
			refused(amqp.FrameError, noMethod),
		},
		"body without a publish": {
			concat(bodyFrame(1, "stray")),
			refused(amqp.UnexpectedFrame, noMethod),
		},
		"method in place of a content header": {
			concat(publish, get),
			refused(amqp.UnexpectedFrame, basicPublish),
		},
		"heartbeat on channel 1": {
			concat(heartbeatFrame(1)),
			refused(amqp.UnexpectedFrame, noMethod),
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := openWire(t)
			w.write(tc.sent)
			w.expectConnectionError(tc.want)
		})
	}
}

func TestCoreFramesSplitAcrossWrites(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	w := openWire(t)
	for _, octet := range concat(publishFrame(1, q), headerFrame(1, 4, noProperties), bodyFrame(1, "slow")) {
		w.write([]byte{octet})
		time.Sleep(time.Millisecond)
	}
	c.expectMessages(q, "slow")
}

func TestCoreContentInterleavedAcrossChannels(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q1, q2 := c.queue(nil), c.queue(nil)
	w := openWire(t)
	w.openChannel(2)
	w.send(
		publishFrame(1, q1), publishFrame(2, q2),
		headerFrame(2, 6, noProperties), headerFrame(1, 5, noProperties),
		bodyFrame(1, "fi"), bodyFrame(2, "sec"),
		bodyFrame(2, "ond"), bodyFrame(1, "rst"),
	)
	c.expectMessages(q1, "first")
	c.expectMessages(q2, "second")
}

// The message is published in frames larger than its reader negotiated.
func TestCoreBodyIsSplitToTheReadersFrameMax(t *testing.T) {
	t.Parallel()
	c := connect(t)
	body := strings.Repeat("0123456789", 5000)
	q := c.queueHolding(body)
	w := openWire(t)
	w.get(1, q)
	w.expect(1, basicGetOk)
	got := w.expectContent()
	equal(t, "body is intact", got.body == body, true)
	if got.largestFrame > int(defaultTuning.frameMax) {
		t.Fatalf("got a frame of %d octets, want at most %d", got.largestFrame, defaultTuning.frameMax)
	}
}

func TestCoreEmptyBodyHasNoBodyFrame(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	w := openWire(t)
	w.send(publishFrame(1, q), headerFrame(1, 0, noProperties))
	c.expectReady(q, 1)
	w.get(1, q)
	w.expect(1, basicGetOk)
	equal(t, "content", w.expectContent(), content{properties: noProperties})
	w.expectOpen(1)
}
