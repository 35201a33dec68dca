package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/internal/wire"
)

// These jobs do something awkward with many messages, or with large ones.

// filled returns a new queue that holds n messages.
func (j *job) filled(n, size int) string {
	name := j.top.queue(nil)
	j.fill(n, persistent(size).To("", name))
	return name
}

// holding returns a connection that holds n unacknowledged messages.
func (j *job) holding(n int) client {
	c := j.dial()
	c.consumeAs(j.filled(n, 100), 0)
	for range n {
		c.receive()
	}
	return c
}

func deadLettersTo(queue string) wire.Table {
	return wire.Table{}.With("x-dead-letter-exchange", wire.TextValue("")).With("x-dead-letter-routing-key", wire.TextValue(queue))
}

func randomAcks(j *job, n int) func() int {
	c := j.holding(n)
	for _, i := range rand.Perm(n) {
		c.Ack(1, uint64(i+1))
	}
	return func() int { check(c.Sync()); return n }
}

func requeueStorm(j *job, n int) func() int {
	c := j.holding(n)
	return func() int {
		c.Send(1, &wire.BasicNack{Multiple: true, Requeue: true})
		for range 2 * n {
			c.Send(1, &wire.BasicNack{DeliveryTag: c.receive().Tag, Requeue: true})
		}
		return 2 * n
	}
}

// fillingTime is more than it takes to publish so many small messages.
func fillingTime(n int) time.Duration {
	return 500*time.Millisecond + time.Duration(n)*2500*time.Nanosecond
}

// massExpiry gives each message the time to live that makes all of them expire at once.
func massExpiry(j *job, n int) func() int {
	name, message, due := j.top.queue(nil), persistent(100), time.Now().Add(fillingTime(n))
	message.Properties = message.Properties.With(wire.Expiration, []byte(placeholder))
	vary(&message, func(field, _ []byte, _ load.Stamp) {
		_ = fmt.Appendf(field[:0], "%08d", max(0, time.Until(due).Milliseconds()))
	})
	if j.fill(n, message.To("", name)); j.top.ready(name) != n {
		fail("publishing took so long that messages expired meanwhile")
	}
	time.Sleep(time.Until(due))
	return func() int {
		poll("all have expired", func() bool { return j.top.ready(name) == 0 })
		return n
	}
}

// massDeadLettering has messages expire as fast as they came.
func massDeadLettering(j *job, n int) func() int {
	dead, c := j.top.queue(nil), j.dial()
	name := j.top.queue(deadLettersTo(dead).With("x-message-ttl", wire.Int64Value(fillingTime(n).Milliseconds())))
	j.fill(n, persistent(100).To("", name))
	check(c.Consume(dead, 0))
	c.receive()
	return func() int {
		for range n - 1 {
			c.receive()
		}
		return n
	}
}

func gets(j *job, n int) func() int {
	c, name := j.dial(), j.filled(n, 256)
	return func() int {
		for range n {
			c.call(&wire.BasicGet{Queue: name, NoAck: true})
		}
		return n
	}
}

func transaction(j *job, n int) func() int {
	const commits = 4
	c, message := j.dial(), persistent(256).To("", j.top.queue(nil))
	c.call(&wire.TxSelect{})
	return func() int {
		for range commits {
			for i := range n {
				if c.Publish(message, load.Stamp{}); i%500 == 0 {
					check(c.Flush())
				}
			}
			c.call(&wire.TxCommit{})
		}
		return commits * n
	}
}

// hugeBodies rejects each body once, and so has it dead-lettered.
func hugeBodies(j *job, megabytes int) func() int {
	const count = 5
	dead, c := j.top.queue(nil), j.dial()
	name := j.top.queue(deadLettersTo(dead))
	message := persistent(megabytes<<20).To("", name)
	c.consumeAs(name, 0)
	c.consumeAs(dead, 1)
	return func() int {
		for range count {
			j.fill(1, message)
			c.Send(1, &wire.BasicNack{DeliveryTag: c.receive().Tag})
			c.take(1)
		}
		return count * megabytes
	}
}
