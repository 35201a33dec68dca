package amqp_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/record"
)

func (s *server) expectParked(queue string, n int) {
	s.t.Helper()
	eventually(s.t, "parked messages in "+queue, func() int { return s.stats(queue).Parked.Messages }, n)
}

func rejectOne(c *client, queue string)  { must(c.t, c.get(queue).Reject(false)) }
func requeueOne(c *client, queue string) { must(c.t, c.get(queue).Reject(true)) }
func justWait(*client, string)           {}

func TestMessagesThatNobodyAskedToDestroyAreParked(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		args amqp.Table
		kill func(c *client, q string)
	}{
		"past the delivery limit":          {amqp.Table{"x-delivery-limit": 0}, requeueOne},
		"past a quorum queue's limit":      {quorum(amqp.Table{"x-delivery-limit": 0}), requeueOne},
		"past the limit, missing exchange": {amqp.Table{"x-delivery-limit": 0, "x-dead-letter-exchange": "missing"}, requeueOne},
		"rejected to a missing exchange":   {amqp.Table{"x-dead-letter-exchange": "missing"}, rejectOne},
		"expired to a missing exchange":    {amqp.Table{"x-dead-letter-exchange": "missing", "x-message-ttl": 1}, justWait},
		"at least once and unroutable":     {deadLetterTo("nowhere", amqp.Table{"x-dead-letter-strategy": "at-least-once"}), rejectOne},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t)
			c := s.connect(t)
			purged, deleted := c.queue(tc.args), c.queue(tc.args)
			for _, q := range []string{purged, purged, purged, deleted} {
				c.store(q, "m")
				tc.kill(c, q)
			}
			s.expectParked(purged, 3)
			s.expectParked(deleted, 1)
			s.expectLogged(1, "parking", purged)
			equal(t, "drops", s.stats(purged).Counters.Dropped, [record.Reasons]uint64{})
			c.sync()

			s = s.cutPower(1).restart()
			c = s.connect(t)
			s.expectParked(purged, 3)
			equal(t, "parked bytes", s.stats(purged).Parked.Bytes, 3)
			c.expectMessages(purged)
			must(t, errorOf(c.QueuePurge(purged, false)))
			s.expectParked(purged, 0)
			must(t, errorOf(c.QueueDelete(deleted, false, false, false)))
			c.named(deleted, tc.args)

			s = s.cutPower(2)
			s.expectParked(purged, 0)
			s.expectParked(deleted, 0)
		})
	}
}

func TestParkedMessagesTakeNoRoomInALimitedQueue(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(amqp.Table{"x-delivery-limit": 0, "x-max-length": 1, "x-overflow": "reject-publish"})
	c.send(q, "poison")
	requeueOne(c, q)
	s.expectParked(q, 1)
	c.send(q, "sound")
	c.expectMessages(q, "sound")
}

func TestEveryOtherDropIsCountedByReason(t *testing.T) {
	t.Parallel()
	tests := map[record.Reason]struct {
		args amqp.Table
		kill func(c *client, q string)
	}{
		record.Rejected:   {nil, rejectOne},
		record.Expired:    {amqp.Table{"x-message-ttl": 1}, justWait},
		record.MaxLength:  {amqp.Table{"x-max-length": 0}, justWait},
		record.Cycle:      {deadLetterTo("q", amqp.Table{"x-message-ttl": 1}), justWait},
		record.Unroutable: {deadLetterTo("nowhere", nil), rejectOne},
		record.Refused:    {deadLetterTo("full", nil), rejectOne},
	}
	for reason, tc := range tests {
		t.Run(reason.String(), func(t *testing.T) {
			t.Parallel()
			s := startServer(t)
			c := s.connect(t)
			c.named("full", amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
			c.send(c.named("q", tc.args), "m")
			tc.kill(c, "q")
			var want [record.Reasons]uint64
			want[reason] = 1
			eventually(t, "drops", func() [record.Reasons]uint64 { return s.stats("q").Counters.Dropped }, want)
			s.expectParked("q", 0)
		})
	}
}

func TestUnroutablePublishesAreCounted(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	c.send("nowhere", "a", "b")
	equal(t, "returned", c.isReturned("", "nowhere"), true)
	status := s.engine.Status()
	equal(t, "dropped and returned", []uint64{status.Unroutable, status.Returned}, []uint64{2, 1})
}
