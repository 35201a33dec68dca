package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExtOverflow(t *testing.T) {
	t.Parallel()
	// Each case publishes these, which are 2, 3, 4 and 5 octets long.
	published := []string{"aa", "bbb", "cccc", "ddddd"}
	type bodies = []string
	tests := map[string]struct {
		args               amqp.Table
		kept, nacked, dead bodies
	}{
		"length, drop-head by default": {
			args: amqp.Table{"x-max-length": 2},
			kept: published[2:], dead: published[:2],
		},
		"length, reject-publish": {
			args: amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"},
			kept: published[:2], nacked: published[2:],
		},
		"length, reject-publish-dlx": {
			args: amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish-dlx"},
			kept: published[:2], nacked: published[2:], dead: published[2:],
		},
		"bytes, drop-head": {
			args: amqp.Table{"x-max-length-bytes": 9, "x-overflow": "drop-head"},
			kept: published[2:], dead: published[:2],
		},
		"bytes, reject-publish": {
			args: amqp.Table{"x-max-length-bytes": 9, "x-overflow": "reject-publish"},
			kept: published[:3], nacked: published[3:],
		},
		"bytes, reject-publish-dlx": {
			args: amqp.Table{"x-max-length-bytes": 8, "x-overflow": "reject-publish-dlx"},
			kept: published[:2], nacked: published[2:], dead: published[2:],
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q, dead := c.deadLetteringQueue(tc.args)
			var nacked bodies
			for _, body := range published {
				// Only bodies count towards a limit in bytes, so the property must make no difference.
				if !c.tryPublish("", q, amqp.Publishing{Body: []byte(body), MessageId: randomName()}) {
					nacked = append(nacked, body)
				}
			}
			equal(t, "nacked", nacked, tc.nacked)
			c.expectMessages(q, tc.kept...)
			for _, d := range c.expectMessages(dead, tc.dead...) {
				equal(t, "reason", d.Headers["x-first-death-reason"], "maxlen")
			}
		})
	}
}

func TestExtMaxLengthDoesNotCountUnacked(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	c.send(q, "held")
	equal(t, "acked while full", c.tryPublish("", q, text("refused")), false)
	c.get(q)
	c.send(q, "accepted")
	c.expectMessages(q, "accepted")
}
