package amqp_test

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func expiring(body, milliseconds string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), Expiration: milliseconds}
}

// letPass returns when the broker's own clock has moved on by that many milliseconds.
func (c *client) letPass(milliseconds int) {
	c.t.Helper()
	timer, rung := c.deadLetteringQueue(amqp.Table{"x-message-ttl": milliseconds})
	c.send(timer, "ring")
	c.consume(rung).expect("ring")
}

func TestExtMessageExpiresAfterTheShorterTTL(t *testing.T) {
	t.Parallel()
	const ttl = 300 * time.Millisecond
	tests := map[string]struct {
		args       amqp.Table
		expiration string
	}{
		"queue":              {amqp.Table{"x-message-ttl": 300}, ""},
		"message":            {nil, "300"},
		"queue is shorter":   {amqp.Table{"x-message-ttl": 300}, "600000"},
		"message is shorter": {amqp.Table{"x-message-ttl": 600000}, "300"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(tc.args)
			start := time.Now()
			c.publish("", q, expiring("m", tc.expiration))
			c.expectReady(q, 0)
			// The margin allows for a broker that counts in coarse ticks.
			if lived := time.Since(start); lived < ttl*9/10 {
				t.Fatalf("the message expired within %v, want %v", lived, ttl)
			}
			c.expectEmpty(q)
		})
	}
}

func TestExtExpiredMessageIsNeverDelivered(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(nil)
	c.publish("", q, expiring("first", "600000"))
	c.publish("", q, expiring("stale", "10"))
	c.send(q, "last")
	c.letPass(20)
	c.consume(q).expect("first", "last")
}

func TestExtZeroTTLReachesOnlyAWaitingConsumer(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		args       amqp.Table
		expiration string
	}{
		"queue":   {amqp.Table{"x-message-ttl": 0}, ""},
		"message": {nil, "0"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(tc.args)
			c.publish("", q, expiring("nobody waits", tc.expiration))
			c.expectReady(q, 0)
			sub := c.consume(q)
			c.publish("", q, expiring("somebody waits", tc.expiration))
			sub.expect("somebody waits")
		})
	}
}

func TestExtInvalidExpiration(t *testing.T) {
	t.Parallel()
	tests := map[string]string{
		"not a number": "soon",
		"negative":     "-1",
	}
	for name, expiration := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			c.expectChannelError(c.Publish("", c.queue(nil), false, false, expiring("m", expiration)),
				refused(amqp.PreconditionFailed, basicPublish, "invalid expiration", expiration))
		})
	}
}

// expectQueueToExpire watches by publishing, because even a passive declare counts as use.
func (f *fixtures) expectQueueToExpire(queue string) {
	f.t.Helper()
	eventually(f.t, queue+" has expired", func() bool {
		time.Sleep(quietPeriod)
		return f.isReturned("", queue)
	}, true)
}

func TestExtUnusedQueueExpires(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(amqp.Table{"x-expires": 100})
	c.expectQueueToExpire(q)
	c.expectQueueGone(q)
}

func TestExtQueueWithAConsumerDoesNotExpire(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(amqp.Table{"x-expires": 2000})
	sub := c.consume(q)
	c.letPass(2500)
	c.send(q, "m")
	sub.expect("m")
	must(t, c.Cancel(sub.tag, false))
	c.expectQueueToExpire(q)
}

func TestExtExpiryResumesBehindAHeadWithoutTTL(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, dead := c.deadLetteringQueue(nil)
	c.send(q, "head")
	c.publish("", q, expiring("behind", "200"))
	must(t, c.get(q).Ack(false))
	c.consume(dead).expect("behind")
}

func TestTheLongestTTLsDoNotOverflow(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	const longest = int64(1<<63 - 1)
	q := c.queue(amqp.Table{"x-message-ttl": longest, "x-expires": longest, "x-consumer-timeout": longest})
	c.publish("", q, expiring("m", "9223372036854775807"))
	c.letPass(5)
	d := c.get(q)
	c.letPass(5)
	must(t, d.Ack(false))
	c.expectEmpty(q)
}
