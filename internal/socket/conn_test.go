package socket

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/message"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := Listen("127.0.0.1:0", "a setting")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func dial(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// overBothKinds runs a test over TCP, which has its own system calls, and over a connection that has none.
func overBothKinds(t *testing.T, test func(t *testing.T, c *Conn, peer net.Conn)) {
	t.Run("tcp", func(t *testing.T) {
		l := listen(t)
		peer := dial(t, l)
		conn, err := l.Accept()
		check(t, err)
		defer conn.Close()
		test(t, NewConn(conn, &message.Pool{}), peer)
	})
	t.Run("pipe", func(t *testing.T) {
		conn, peer := net.Pipe()
		defer conn.Close()
		test(t, NewConn(conn, &message.Pool{}), peer)
	})
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}

func TestBytesComeWholeHoweverTheyAreWrittenAndConsumed(t *testing.T) {
	sent := randomBytes(8 << 20)
	anySize := func(r *rand.Rand, most int) int { return min(1+r.IntN(1<<r.IntN(21)), most) }
	overBothKinds(t, func(t *testing.T, c *Conn, peer net.Conn) {
		go func() {
			defer peer.Close()
			r := rand.New(rand.NewPCG(1, 1))
			for rest, err := sent, error(nil); len(rest) > 0 && err == nil; {
				var n int
				n, err = peer.Write(rest[:anySize(r, len(rest))])
				rest = rest[n:]
			}
		}()
		r := rand.New(rand.NewPCG(2, 2))
		for rest := sent; len(rest) > 0; {
			n := anySize(r, len(rest))
			for len(c.Buffered()) < n {
				check(t, c.Fill())
			}
			if !bytes.Equal(c.Buffered()[:n], rest[:n]) {
				t.Fatalf("the %d bytes at %d differ", n, len(sent)-len(rest))
			}
			c.Consume(n)
			rest = rest[n:]
		}
		if err := c.Fill(); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: got %v", err)
		}
		if c.Release(); c.pool.InUse() != 0 || c.Received.Load() != uint64(len(sent)) {
			t.Errorf("%d bytes are in use, and %d were counted", c.pool.InUse(), c.Received.Load())
		}
	})
}

func TestWritesKeepTheirOrderAndAreCounted(t *testing.T) {
	sent := randomBytes(3*maxWriteBytes + 100)
	overBothKinds(t, func(t *testing.T, c *Conn, peer net.Conn) {
		first := c.TryWrite(sent[:50])
		received := make(chan []byte)
		go func() {
			b, _ := io.ReadAll(peer)
			received <- b
		}()
		_, err := c.Write(sent[first:100])
		check(t, err)
		pieces := net.Buffers(slices.Collect(slices.Chunk(sent[100:], 70_000)))
		check(t, errors.Join(c.WriteBuffers(&pieces), c.Close()))
		if got := <-received; !bytes.Equal(got, sent) || c.Sent.Load() != uint64(len(sent)) {
			t.Errorf("of %d bytes, %d came and %d were counted", len(sent), len(got), c.Sent.Load())
		}
	})
}

func TestTryWriteNeverWaits(t *testing.T) {
	overBothKinds(t, func(t *testing.T, c *Conn, _ net.Conn) {
		for piece := make([]byte, 1<<20); c.TryWrite(piece) > 0; {
			if c.Sent.Load() > 1<<30 {
				t.Fatal("a peer that does not read has taken a gigabyte")
			}
		}
	})
}

func TestMappedAddressesAreUnmapped(t *testing.T) {
	got := AddrPort(&net.TCPAddr{IP: net.ParseIP("::ffff:192.0.2.1"), Port: 5})
	if want := netip.MustParseAddrPort("192.0.2.1:5"); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestListenNamesTheSettingThatChoosesAnotherAddress(t *testing.T) {
	for _, address := range []string{listen(t).Addr().String(), "127.0.0.1:99999"} {
		if _, err := Listen(address, "the.setting"); err == nil || !strings.Contains(err.Error(), "the.setting") || !strings.Contains(err.Error(), address) {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestQuotaSpansListenersAndGivesPlacesBack(t *testing.T) {
	q := NewQuota(1, slog.New(slog.DiscardHandler))
	first, second := listen(t), listen(t)
	dial(t, first)
	conn, err := q.Accept(first)
	check(t, err)
	defer conn.Close()

	accepted := make(chan error)
	go func() {
		conn, err := q.Accept(second)
		if err == nil {
			conn.Close()
		}
		accepted <- err
	}()
	if _, err := dial(t, second).Read(make([]byte, 1)); err == nil {
		t.Error("a connection past the quota was sent something")
	}
	q.Done()
	dial(t, second)
	check(t, <-accepted)

	check(t, second.Close())
	if _, err := q.Accept(second); !errors.Is(err, net.ErrClosed) || q.Open() != 1 {
		t.Errorf("on a closed listener: got %v with %d open", err, q.Open())
	}
}

func TestQuotaLeavesDescriptorsForStorage(t *testing.T) {
	if q := NewQuota(0, nil); q.Max >= DescriptorLimit() {
		t.Errorf("%d connections may take %d descriptors", q.Max, DescriptorLimit())
	}
}
