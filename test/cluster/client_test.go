package cluster_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/wire"
)

// The ends of a connection that need not be the broker's fault. Any other error is.
var (
	errLost   = errors.New("lost its connection")
	errHungUp = errors.New("hung up")
)

// clock orders events that fake time would give the same instant.
type clock struct{ atomic.Int64 }

func (c *clock) tick() int64 { return c.Add(1) }

// event is a method from the broker, with its content if it has any.
type event struct {
	method     wire.Method
	properties wire.Properties
	body       []byte
}

// connection is an AMQP client that hides nothing. A library would swallow a
// second confirm, and would stop fake time by waiting for a mutex.
type connection struct {
	socket   net.Conn
	frameMax int
	clock    *clock
	control  *channel
	ended    chan struct{}

	mu       sync.Mutex // guards the fields below; a leaf
	channels map[uint16]*channel
	err      error
}

// handshake logs in as guest. It closes the socket if that fails.
func handshake(socket net.Conn, frameMax int, clock *clock) (*connection, error) {
	c := &connection{socket: socket, frameMax: frameMax, clock: clock, ended: make(chan struct{}), channels: map[uint16]*channel{}}
	c.control = c.attach(0)
	go func() { _ = c.end(c.read()) }()
	c.control.write([]byte(wire.ProtocolHeader))
	await[*wire.ConnectionStart](c.control)
	var capabilities wire.Table
	for _, name := range []string{"consumer_cancel_notify", "authentication_failure_close"} {
		capabilities = capabilities.With(name, wire.BoolValue(true))
	}
	call[*wire.ConnectionTune](c.control, &wire.ConnectionStartOk{
		ClientProperties: wire.AppendField(nil, "capabilities", wire.TableValue(capabilities)),
		Mechanism:        "PLAIN", Response: "\x00guest\x00guest", Locale: "en_US",
	})
	c.control.send(&wire.ConnectionTuneOk{ChannelMax: 100, FrameMax: uint32(frameMax)})
	call[*wire.ConnectionOpenOk](c.control, &wire.ConnectionOpen{VirtualHost: "/"})
	if c.control.err != nil {
		return nil, c.end(c.control.err)
	}
	return c, nil
}

// end closes the socket, and returns the first reason that it was given.
func (c *connection) end(reason error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = reason
		close(c.ended)
		c.socket.Close()
	}
	return c.err
}

// close says goodbye, and returns errHungUp if the connection was sound until then.
func (c *connection) close() error {
	c.control.send(&wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
	await[*wire.ConnectionCloseOk](c.control)
	return c.end(c.control.err)
}

func (c *connection) attach(number uint16) *channel {
	ch := &channel{conn: c, number: number, inbox: make(chan event, 256), witness: new(witness)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.channels[number] = ch
	return ch
}

func (c *connection) open(number uint16) *channel {
	ch := c.attach(number)
	call[*wire.ChannelOpenOk](ch, &wire.ChannelOpen{})
	return ch
}

func (c *connection) read() error {
	r := bufio.NewReader(c.socket)
	for {
		number, e, err := c.readEvent(r)
		if err != nil {
			return err
		}
		switch m := e.method.(type) {
		case *wire.ConnectionCloseOk:
			return errHungUp
		case *wire.ConnectionClose:
			c.control.send(&wire.ConnectionCloseOk{})
			if m.ReplyCode == wire.ConnectionForced {
				return fmt.Errorf("%w: %s", errLost, m.ReplyText)
			}
			return fmt.Errorf("was closed with %s", m.ReplyText)
		}
		c.mu.Lock()
		ch := c.channels[number]
		c.mu.Unlock()
		if ch == nil {
			return fmt.Errorf("got %v on channel %d, which it never opened", e.method.ID(), number)
		}
		select {
		case ch.inbox <- e:
		case <-c.ended:
			return errHungUp
		}
	}
}

func (c *connection) readEvent(r io.Reader) (number uint16, e event, err error) {
	first, err := c.readFrame(r, wire.FrameMethod)
	if err != nil {
		return 0, e, err
	}
	if e.method, err = wire.ParseMethod(first.Payload); err != nil {
		return 0, e, err
	}
	if id := e.method.ID(); id != wire.IDBasicDeliver && id != wire.IDBasicGetOk && id != wire.IDBasicReturn {
		return first.Channel, e, nil
	}
	f, err := c.readFrame(r, wire.FrameHeader)
	if err != nil {
		return 0, e, err
	}
	size, properties, err := wire.ParseContentHeader(f.Payload)
	for e.properties = properties; err == nil && uint64(len(e.body)) < size; {
		f, err = c.readFrame(r, wire.FrameBody)
		e.body = append(e.body, f.Payload...)
	}
	return first.Channel, e, err
}

func (c *connection) readFrame(r io.Reader, kind uint8) (wire.Frame, error) {
	const start = wire.FrameOverhead - 1
	b := make([]byte, start)
	if _, err := io.ReadFull(r, b); err != nil {
		return wire.Frame{}, fmt.Errorf("%w: %w", errLost, err)
	}
	size := int(binary.BigEndian.Uint32(b[3:]))
	if b[0] != kind || size+wire.FrameOverhead > c.frameMax {
		return wire.Frame{}, fmt.Errorf("got a frame that starts % x, want one of type %d within %d bytes", b, kind, c.frameMax)
	}
	b = append(b, make([]byte, size+1)...)
	if _, err := io.ReadFull(r, b[start:]); err != nil {
		return wire.Frame{}, fmt.Errorf("%w: %w", errLost, err)
	}
	f, _, err := wire.ParseFrame(b, c.frameMax)
	return f, err
}
