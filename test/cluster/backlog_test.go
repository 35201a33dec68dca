package cluster_test

import (
	"testing"
	"time"

	"github.com/warren/warren/internal/wire"
)

const keptQueue = "kept"

func numbered(i int) []byte { return (&letter{id: i, bytes: 1 << 10}).body() }

// store publishes the messages with these numbers, and waits for their confirms.
func store(t testing.TB, ch *channel, from, to int) {
	t.Helper()
	confirms := ch.confirms()
	call[*wire.QueueDeclareOk](ch, &wire.QueueDeclare{Queue: keptQueue, Durable: true})
	for i := from; i < to; i++ {
		confirms.expect(func() {})
		ch.publish(&wire.BasicPublish{RoutingKey: keptQueue}, persistent(), numbered(i), nil)
		confirms.await(100)
	}
	confirms.await(0)
	must(t, ch.err)
}

// wantStored requires just so many messages, in order. It leaves them there.
func wantStored(t testing.TB, ch *channel, count int) {
	t.Helper()
	consumeStored(t, ch, count)()
}

// consumeStored is wantStored, but reads nothing until the result is called.
func consumeStored(t testing.TB, ch *channel, count int) (read func()) {
	t.Helper()
	got := 0
	if q := ch.inspect(keptQueue); q != nil && int(q.MessageCount) != count {
		t.Fatalf("there are %d messages, want %d", q.MessageCount, count)
	}
	ch.onDelivery = func(_ *wire.BasicDeliver, body []byte) {
		if string(body) != string(numbered(got)) {
			ch.fail("message %d is %.16x", got, body)
		}
		got++
	}
	call[*wire.BasicConsumeOk](ch, &wire.BasicConsume{Queue: keptQueue})
	return func() {
		t.Helper()
		ch.until("the messages", func() bool { return got == count })
		ch.close()
		must(t, ch.err)
	}
}

// The backlog is larger than what a node holds for a client, so each leader has to know how far that has read.
func TestAClientThatDoesNotReadOutlastsLeaders(t *testing.T) {
	t.Parallel()
	inSimulator(t, *firstSeed, 3, func(t *testing.T, s *simulator) {
		const count = 8000
		s.startAll()
		leader, err := awaitWhole(s, upTo(3))
		must(t, err)
		other := s.channel(1)
		store(t, other, 0, count)
		read := consumeStored(t, s.channel(0), count)
		time.Sleep(beat)
		waiting := other.inspect(keptQueue).MessageCount
		for range 3 {
			must(t, s.transfer(leader, (leader+1)%3))
			leader = (leader + 1) % 3
			time.Sleep(long)
			if now := other.inspect(keptQueue).MessageCount; now == 0 || now != waiting {
				t.Errorf("%d messages wait, and %d did under the first leader", now, waiting)
			}
		}
		read()
	})
}
