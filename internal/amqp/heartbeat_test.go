package amqp_test

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/wire"
)

func (b *pipeBroker) wantClientsAfter(t *testing.T, wait time.Duration, want int) {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	if got := len(b.Broker.Clients()); got != want {
		t.Fatalf("%d clients after %v more, want %d", got, wait, want)
	}
}

func TestSilenceEndsAConnectionAfterTwoIntervals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t)
		conn := b.open(t, 60, nil, wire.IDChannelOpenOk)
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		b.wantClientsAfter(t, 119*time.Second, 1)
		b.wantClientsAfter(t, 32*time.Second, 0)
	})
}

func TestSilenceIsFineWithoutHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t)
		b.open(t, 0, nil, wire.IDChannelOpenOk)
		b.wantClientsAfter(t, 24*time.Hour, 1)
	})
}

func TestHandshakeMayTakeTenSecondsInAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, start := startBroker(t).dial(), time.Now()
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		for _, octet := range login(0) {
			if _, err := conn.Write([]byte{octet}); err != nil {
				break
			}
			time.Sleep(300 * time.Millisecond)
		}
		if took := time.Since(start); took < 10*time.Second || took > 11*time.Second {
			t.Fatalf("a client that trickles its handshake lasted %v", took)
		}
	})
}

// clog returns a connection that has asked for two large messages, so that the
// broker reads nothing more from it until it has taken the first.
func (b *pipeBroker) clog(t *testing.T, bodyBytes int) net.Conn {
	t.Helper()
	return b.open(t, 1, slices.Concat(
		methods(1, &wire.QueueDeclare{Queue: "q", NoWait: true}),
		bytes.Repeat(publish("", "q", noProperties, make([]byte, bodyBytes)), 2),
		methods(1, &wire.BasicGet{Queue: "q"}, &wire.BasicGet{Queue: "q"}),
	), wire.IDBasicGetOk)
}

func TestHeldBackClientThatTakesNothingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t)
		b.clog(t, 2<<20)
		b.wantClientsAfter(t, 29*time.Second, 1)
		b.wantClientsAfter(t, 5*time.Second, 0)
	})
}

func TestHeldBackClientOnASlowLinkIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t)
		conn := b.clog(t, 3<<20)
		for range 50 {
			if _, err := io.CopyN(io.Discard, conn, 50<<10); err != nil {
				t.Fatal(err)
			}
			b.wantClientsAfter(t, time.Second, 1)
		}
	})
}
