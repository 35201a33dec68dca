// Package socket is the network plumbing that the protocol front ends share.
// A connection holds a buffer only while it has bytes in it, so an idle one
// costs next to nothing and a busy one reads in large batches.
package socket

import (
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
)

const (
	minReadBytes = 4 << 10
	maxReadBytes = 256 << 10
	// A longer write goes in parts, so that Sent shows a slow client's progress.
	maxWriteBytes = 1 << 20
	// Reads must stay small this many times in a row before the buffer shrinks.
	patience = 32
)

// Conn is a connection with a pooled read buffer. One goroutine may read and one write.
type Conn struct {
	net.Conn
	// Received and Sent count bytes.
	Received, Sent atomic.Uint64
	// Meter is the reader's. One that always finds bytes never waits, so it has to yield.
	Meter pace.Meter

	direct direct // unset for TLS and for connections in memory

	pool       *message.Pool
	chunk      *message.Chunk
	start, end int
	size       int // of the next buffer
	smallReads int
}

// NewConn wraps a connection.
func NewConn(conn net.Conn, pool *message.Pool) *Conn {
	c := &Conn{Conn: conn, pool: pool, size: minReadBytes}
	c.direct.attach(c)
	return c
}

// Buffered returns the bytes read and not yet consumed. They are valid until the next Fill.
func (c *Conn) Buffered() []byte {
	if c.chunk == nil {
		return nil
	}
	return c.chunk.Bytes[c.start:c.end]
}

// Lend makes the buffer some bytes of a chunk, whose reference it takes over. They are
// for a Conn with no connection, which is never filled, and must release each before the next.
func (c *Conn) Lend(chunk *message.Chunk, bytes []byte) {
	c.chunk, c.start = chunk, cap(chunk.Bytes)-cap(bytes)
	c.end = c.start + len(bytes)
}

// Consume drops the first n buffered bytes.
func (c *Conn) Consume(n int) { c.start += n }

// Fill waits for more bytes. The buffer grows only when it is full of them.
func (c *Conn) Fill() error {
	if c.chunk != nil && c.end == len(c.chunk.Bytes) {
		c.Meter.Spend(c.end)
	}
	n, err := c.direct.read(c)
	if n == 0 {
		return err
	}
	c.end += n
	c.Received.Add(uint64(n))
	switch {
	case c.end == len(c.chunk.Bytes):
		c.size, c.smallReads = min(4*c.size, maxReadBytes), 0
	case n > c.size/8:
		c.smallReads = 0
	case c.smallReads == patience:
		c.size, c.smallReads = max(c.size/4, minReadBytes), 0
	default:
		c.smallReads++
	}
	return nil
}

// room returns the space to read into.
func (c *Conn) room() []byte {
	rest := c.Buffered()
	size := max(c.size, 2*len(rest))
	if old := c.chunk; old == nil || len(old.Bytes) < size || len(old.Bytes) > 4*size {
		if c.chunk = c.pool.Get(size); old != nil {
			defer old.Release()
		}
	} else if c.start == 0 {
		return c.chunk.Bytes[c.end:]
	}
	c.start, c.end = 0, copy(c.chunk.Bytes, rest)
	return c.chunk.Bytes[c.end:]
}

// idle gives an empty buffer back.
func (c *Conn) idle() {
	if c.Meter.Rest(); c.start == c.end {
		c.Release()
	}
}

// Release gives the buffer back, with whatever is in it.
func (c *Conn) Release() {
	if c.chunk != nil {
		c.chunk.Release()
		c.chunk, c.start, c.end = nil, 0, 0
	}
}

// Write writes all of b.
func (c *Conn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	c.Sent.Add(uint64(n))
	return n, err
}

// WriteBuffers writes all the pieces, in one system call where it can. It uses the list up.
func (c *Conn) WriteBuffers(pieces *net.Buffers) error {
	for rest := *pieces; len(rest) > 0; {
		count := 0
		for size := 0; count < len(rest) && size < maxWriteBytes; count++ {
			size += len(rest[count])
		}
		*pieces, rest = rest[:count], rest[count:]
		n, err := pieces.WriteTo(c.Conn)
		if c.Sent.Add(uint64(n)); err != nil {
			return err
		}
	}
	return nil
}

// Gathers reports whether WriteBuffers can take many pieces in one system call.
func (c *Conn) Gathers() bool {
	_, ok := c.Conn.(*net.TCPConn)
	return ok
}

// TryWrite writes as much of b as it can without waiting, which may be nothing.
func (c *Conn) TryWrite(b []byte) int {
	n := c.direct.tryWrite(b)
	c.Sent.Add(uint64(n))
	return n
}

// AddrPort converts a TCP address. Any other is a peer on this machine, and counts as loopback.
func AddrPort(addr net.Addr) netip.AddrPort {
	if tcp, ok := addr.(*net.TCPAddr); ok {
		ap := tcp.AddrPort()
		return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
	}
	return netip.AddrPortFrom(netip.IPv6Loopback(), 0)
}
