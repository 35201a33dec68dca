package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExtInvalidQueueArguments(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		argument string
		value    any
	}{
		"negative TTL":                        {"x-message-ttl", -1},
		"TTL as a string":                     {"x-message-ttl", "1000"},
		"zero expiry":                         {"x-expires", 0},
		"negative length":                     {"x-max-length", -1},
		"byte limit as a string":              {"x-max-length-bytes", "10"},
		"unknown overflow mode":               {"x-overflow", "drop-tail"},
		"priority above 255":                  {"x-max-priority", 256},
		"dead-letter exchange as a number":    {"x-dead-letter-exchange", 1},
		"dead-letter key without an exchange": {"x-dead-letter-routing-key", "key"},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queueName()
			c.expectChannelError(c.declareQueue(q, queueOptions{args: amqp.Table{tc.argument: tc.value}}),
				refused(amqp.PreconditionFailed, queueDeclare, "invalid", "'"+tc.argument+"'", q))
			c.expectQueueGone(q)
		})
	}
}

func TestExtUnknownQueueType(t *testing.T) {
	t.Parallel()
	c := connect(t)
	c.expectChannelError(c.declareQueue(c.queueName(), queueOptions{args: amqp.Table{"x-queue-type": "no-such-type"}}),
		refused(amqp.PreconditionFailed, queueDeclare, "no-such-type"))
}

func TestExtInequivalentQueueArguments(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		argument      string
		first, second amqp.Table
	}{
		"changed":          {"x-message-ttl", amqp.Table{"x-message-ttl": 1000}, amqp.Table{"x-message-ttl": 2000}},
		"added":            {"x-max-length", nil, amqp.Table{"x-max-length": 5}},
		"other queue type": {"x-queue-type", nil, quorum(nil)},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(tc.first)
			c.expectChannelError(c.declareQueue(q, queueOptions{args: tc.second}),
				refused(amqp.PreconditionFailed, queueDeclare, "inequivalent arg '"+tc.argument+"'", q))
		})
	}
}

func TestExtEquivalentQueueArguments(t *testing.T) {
	t.Parallel()
	tests := map[string]struct{ first, second amqp.Table }{
		"integers of different widths": {amqp.Table{"x-max-length": int8(5)}, amqp.Table{"x-max-length": int64(5)}},
		"legacy storage hints": {
			amqp.Table{"x-queue-mode": "lazy", "x-queue-version": 2},
			amqp.Table{"x-queue-mode": "lazy", "x-queue-version": 2},
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(tc.first)
			c.send(q, "kept")
			must(t, c.declareQueue(q, queueOptions{args: tc.second}))
			c.expectMessages(q, "kept")
		})
	}
}

func TestExtUnusualButValidArguments(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]amqp.Table{
		"false":            {"x-single-active-consumer": false},
		"TTL past 32 bits": {"x-message-ttl": int64(134217728000)},
		"small integers":   {"x-max-length": int8(5), "x-max-priority": int16(3)},
		"mode and version": {"x-queue-mode": "lazy", "x-queue-version": 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(args)
			first, second := c.consume(q), c.consume(q)
			c.send(q, "a", "b")
			equal(t, "deliveries", len(first.take(1))+len(second.take(1)), 2)
		})
	}
}

func TestRedeclareKeepsTheFirstValueOfAnArgumentThatIsNotCompared(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(amqp.Table{"x-consumer-timeout": hour, "x-custom": 1})
	c.named(q, amqp.Table{"x-consumer-timeout": 1, "x-custom": 2})
	equal(t, "timeout", s.stats(q).Options.ConsumerTimeoutMillis, hour)
	equal(t, "timeout after a restart", s.restart().stats(q).Options.ConsumerTimeoutMillis, hour)
}

func TestUnknownArgumentIsLoggedOnceWithTheNearestName(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	args := amqp.Table{"x-mesage-ttl": 1, "x-forged\nlevel=ERROR": 1, "own": 1}
	c.named(c.queue(args), args)
	s.expectLogged(1, "x-mesage-ttl", "x-message-ttl")
	s.expectLogged(2, "unknown")
	s.expectLogged(0, "\nlevel=ERROR")
}

func TestStreamsAreRefused(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	c.expectChannelError(c.declareQueue("q", queueOptions{args: amqp.Table{"x-queue-type": "stream"}}),
		refused(amqp.PreconditionFailed, queueDeclare, "x-queue-type", "no streams"))
	c.expectQueueGone("q")
}
