package socket

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

// Listen opens a TCP listener. Its error names the setting that would choose another address.
func Listen(address, setting string) (net.Listener, error) {
	// A literal address means just its own family, so that "0.0.0.0" and "::" can stand side by side.
	network := "tcp"
	if literal, err := netip.ParseAddrPort(address); err == nil && literal.Addr().Is4() {
		network = "tcp4"
	}
	l, err := net.Listen(network, address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the port is in use; stop what is using it (another broker?), or choose another with %s", address, setting)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another address with %s", address, err, setting)
	}
	return l, nil
}

// Quota bounds the connections of all listeners together, so that clients
// cannot take the descriptors that storage needs.
type Quota struct {
	Max    int64
	Logger *slog.Logger

	open     atomic.Int64
	warnings rate.Sometimes
}

// NewQuota returns a quota of at most limit connections, unless that is 0, and
// at most as many as the process has descriptors for.
func NewQuota(limit int, logger *slog.Logger) *Quota {
	const reserved = 64
	available := max(DescriptorLimit()-reserved, 1)
	if limit > 0 {
		available = min(available, int64(limit))
	}
	return &Quota{Max: available, Logger: logger, warnings: rate.Sometimes{Interval: 10 * time.Second}}
}

// Open returns how many connections there are.
func (q *Quota) Open() int64 { return q.open.Load() }

// Accept returns the next connection within the quota; call Done when it ends.
// It rides out a shortage of descriptors, and fails only for a closed listener.
func (q *Quota) Accept(l net.Listener) (net.Conn, error) {
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil, err
		case err != nil:
			q.warn("cannot accept connections for now", "error", err)
			time.Sleep(50 * time.Millisecond)
		case q.open.Add(1) > q.Max:
			q.Done()
			_ = conn.Close()
			q.warn("refusing connections: the limit is reached; raise connection_max or the limit on open files", "limit", q.Max)
		default:
			return conn, nil
		}
	}
}

// Done gives a connection's place back.
func (q *Quota) Done() { q.open.Add(-1) }

func (q *Quota) warn(text string, attributes ...any) {
	q.warnings.Do(func() { q.Logger.Warn(text, attributes...) })
}
