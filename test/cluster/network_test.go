package cluster_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// linkBufferBytes is how much a node may write ahead of its peer. Clients have
// no bound, since a channel must not hold up the others on its connection.
const linkBufferBytes = 128 << 10

// network is TCP in memory, for fake time. Bytes take a while, and wait where there is a partition.
type network struct {
	mu        sync.Mutex // guards everything in the network; a leaf
	random    *rand.Rand
	listeners map[string]*listener
	sockets   map[*socket]bool
	blocked   map[[2]int]bool // from, to
	lastPort  int
}

func newNetwork(random *rand.Rand) *network {
	return &network{random: random, listeners: map[string]*listener{}, sockets: map[*socket]bool{}, blocked: map[[2]int]bool{}}
}

// host is a machine from one boot to the next.
type host struct {
	*network
	node int // or outside
	off  bool
}

const outside = -1

// change applies f, and lets every socket look again.
func (n *network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
	for s := range n.sockets {
		s.changed.Broadcast()
	}
}

func (n *network) block(from, to int) { n.change(func() { n.blocked[[2]int{from, to}] = true }) }

func (n *network) unblockAll() { n.change(func() { clear(n.blocked) }) }

// reset breaks the chosen connections at both ends, and loses what is on its way.
func (n *network) reset(chosen func(near, far *host) bool) {
	n.change(func() {
		for s := range n.sockets {
			if chosen(s.host, s.peer.host) {
				s.broken, s.peer.broken = true, true
			}
		}
	})
}

// switchOff lets nothing more leave or reach the host. What has left may still arrive.
func (h *host) switchOff() {
	h.change(func() {
		h.off = true
		for s := range h.sockets {
			s.broken = s.broken || s.host == h
		}
	})
}

type listener struct {
	*host
	address  *net.TCPAddr
	accepted chan net.Conn
	closed   chan struct{}
	close    func()
}

func (h *host) listen(address *net.TCPAddr) *listener {
	l := &listener{host: h, address: address, accepted: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	h.change(func() { h.listeners[address.String()] = l })
	return l
}

func (l *listener) Addr() net.Addr { return l.address }
func (l *listener) Close() error   { l.close(); return nil }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (h *host) dial(ctx context.Context, address string) (net.Conn, error) {
	for {
		near, l, err := h.connect(address)
		if err != nil {
			return nil, err
		} else if near != nil {
			select {
			case l.accepted <- near.peer:
				return near, nil
			case <-l.closed:
				err = syscall.ECONNREFUSED
			case <-ctx.Done():
				err = ctx.Err()
			}
			near.Close()
			near.peer.Close()
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second): // as TCP repeats its first packet
		}
	}
}

// connect returns no socket and no error if nothing answers.
func (h *host) connect(address string) (*socket, *listener, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.listeners[address]
	switch {
	case h.off || l == nil || l.off && h.node == outside:
		return nil, nil, syscall.ECONNREFUSED
	case l.off || h.blocked[[2]int{h.node, l.node}] || h.blocked[[2]int{l.node, h.node}]:
		return nil, nil, nil
	}
	h.lastPort++
	near := &socket{host: h, address: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1 + h.lastPort%65535}}
	far := &socket{host: l.host, address: l.address, peer: near}
	near.peer, near.changed.L, far.changed.L = far, &h.mu, &h.mu
	h.sockets[near], h.sockets[far] = true, true
	return near, l, nil
}

type packet struct {
	bytes   []byte
	arrival time.Time
}

// socket is one end of a connection.
type socket struct {
	host    *host
	peer    *socket
	address *net.TCPAddr
	changed sync.Cond

	incoming        []packet
	incomingBytes   int
	closed, broken  bool
	readBy, writeBy time.Time
}

// waitLocked waits for a change, or until the first of the times that is set.
func (s *socket) waitLocked(times ...time.Time) {
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) > 0 {
		defer time.AfterFunc(time.Until(slices.MinFunc(times, time.Time.Compare)), func() { s.update(func() {}) }).Stop()
	}
	s.changed.Wait()
}

func (s *socket) update(f func()) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	f()
	s.changed.Broadcast()
}

func (s *socket) errLocked(deadline time.Time) error {
	switch {
	case s.closed:
		return net.ErrClosed
	case s.broken:
		return syscall.ECONNRESET
	case !deadline.IsZero() && !time.Now().Before(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// hearsPeerLocked reports whether the peer's packets get through.
func (s *socket) hearsPeerLocked() bool {
	return !s.host.blocked[[2]int{s.peer.host.node, s.host.node}]
}

func (s *socket) peerClosedLocked() bool {
	return s.peer.closed && !s.peer.broken && s.hearsPeerLocked()
}

func (s *socket) Read(b []byte) (n int, err error) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	for {
		if err := s.errLocked(s.readBy); err != nil || len(b) == 0 {
			return 0, err
		}
		var next time.Time
		for len(s.incoming) > 0 && n < len(b) && s.hearsPeerLocked() {
			p := &s.incoming[0]
			if next = p.arrival; next.After(time.Now()) {
				break
			}
			copied := copy(b[n:], p.bytes)
			if n, p.bytes = n+copied, p.bytes[copied:]; len(p.bytes) == 0 {
				s.incoming = s.incoming[1:]
			}
		}
		if n > 0 {
			s.incomingBytes -= n
			if s.incomingBytes+n >= linkBufferBytes {
				s.peer.changed.Broadcast()
			}
			return n, nil
		} else if len(s.incoming) == 0 && s.peerClosedLocked() {
			return 0, io.EOF
		}
		s.waitLocked(s.readBy, next)
	}
}

func (s *socket) Write(b []byte) (int, error) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	for peer := s.peer; ; s.waitLocked(s.writeBy) {
		switch err := s.errLocked(s.writeBy); {
		case err != nil || len(b) == 0:
			return 0, err
		case s.peerClosedLocked():
			return 0, syscall.EPIPE
		case peer.incomingBytes < linkBufferBytes || s.host.node == outside:
			// Whole milliseconds let packets arrive together, which saves real time.
			arrival := time.Now().Add(between(s.host.random, 0, time.Millisecond)).Truncate(time.Millisecond).Add(time.Millisecond)
			peer.incoming, peer.incomingBytes = append(peer.incoming, packet{slices.Clone(b), arrival}), peer.incomingBytes+len(b)
			if len(peer.incoming) == 1 {
				peer.changed.Broadcast()
			}
			return len(b), nil
		}
	}
}

func (s *socket) Close() error {
	s.update(func() {
		s.closed = true
		delete(s.host.sockets, s)
		s.peer.changed.Broadcast()
	})
	return nil
}

func (s *socket) LocalAddr() net.Addr  { return s.address }
func (s *socket) RemoteAddr() net.Addr { return s.peer.address }

func (s *socket) SetDeadline(t time.Time) error {
	s.update(func() { s.readBy, s.writeBy = t, t })
	return nil
}

func (s *socket) SetReadDeadline(t time.Time) error {
	s.update(func() { s.readBy = t })
	return nil
}

func (s *socket) SetWriteDeadline(t time.Time) error {
	s.update(func() { s.writeBy = t })
	return nil
}
