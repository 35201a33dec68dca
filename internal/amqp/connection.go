package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/gateway"
	"github.com/warren/warren/internal/wire"
)

// errClientClosed ends a connection in good order.
var errClientClosed = errors.New("closed by the client")

// connection is one client. Its goroutine owns all of it but the writer and the pulse.
type connection struct {
	frontend.Link
	server *Server
	pulse  pulse

	capabilities capabilities
	frameMax     int
	channels     map[uint16]*channel
	recent       *channel // spares most lookups
	admitted     bool     // this read's publishes need not ask again
	scratch      []byte

	// In a cluster it is one of two halves.
	forwarded *gateway.Session
	hungUp    atomic.Bool // the forwarded session has been told that there is no more input
	relayed   *relayed
}

func (c *connection) run() {
	err := c.converse()
	if cause := context.Cause(c.Context); cause != nil && !errors.Is(err, errClientClosed) {
		err = cause
	}
	c.Cancel(err)
	c.pulse.stop()
	c.finish(err)
}

func (c *connection) converse() (err error) {
	defer c.Survive(&err)
	if err := c.handshake(); errors.Is(err, os.ErrDeadlineExceeded) {
		return frontend.HangUp{Cause: fmt.Errorf("the handshake took more than %v", c.server.options.HandshakeTimeout)}
	} else if err != nil {
		return err
	}
	c.Log(slog.LevelDebug, "connection opened", nil)
	if c.pulse.start(c); c.forwarded != nil {
		return c.forward()
	}
	for {
		err := c.handleBuffered()
		if c.Client.Submit(); err != nil {
			return err
		}
		c.admitted = false
		c.awaitWriter()
		if err := c.fill(); err != nil {
			return err
		}
	}
}

// fill waits for the client.
func (c *connection) fill() error {
	c.pulse.waiting.Store(true)
	defer c.pulse.waiting.Store(false)
	return c.Socket.Fill()
}

// awaitWriter holds back a client that asks for more than it reads.
func (c *connection) awaitWriter() {
	switch {
	case !c.Client.Clogged():
	case c.relayed != nil:
		c.relayed.awaitClient()
	default:
		c.pulse.clogged.Store(true)
		c.AwaitWriter(c.Client.Clogged)
		c.pulse.clogged.Store(false)
	}
}

func (c *connection) nextFrame() (wire.Frame, error) {
	for {
		f, n, err := wire.ParseFrame(c.Socket.Buffered(), c.frameMax)
		if n > 0 || err != nil {
			c.Socket.Consume(n)
			return f, err
		}
		if err := c.Socket.Fill(); err != nil {
			return f, err
		}
	}
}

// blamed is an error with the method that caused it.
type blamed struct {
	error
	cause wire.MethodID
}

func (b blamed) Unwrap() error { return b.error }

func blame(err error, cause wire.MethodID) error { return blamed{err, cause} }

// refusalOf returns what to tell the client about an error, or nil if there is nobody to tell.
func refusalOf(err error) *wire.Error {
	if errors.Is(err, engine.ErrStopped) {
		err = frontend.ShuttingDown()
	}
	refusal, _ := errors.AsType[*wire.Error](err)
	return refusal
}

// finish ends the connection for a reason, telling the client if it can.
func (c *connection) finish(reason error) {
	refusal := refusalOf(reason)
	if c.Client != nil {
		if refusal != nil && refusal.Code == wire.ConnectionForced {
			_ = c.Client.Sync() // so that it has every confirm that it is owed
		}
		c.closeClient()
	}
	var last wire.Method
	switch _, silent := errors.AsType[frontend.HangUp](reason); {
	case errors.Is(reason, errClientClosed):
		c.Log(slog.LevelDebug, "connection closed", nil)
		last = &wire.ConnectionCloseOk{}
	case refusal != nil && refusal.Code == wire.ConnectionForced:
		c.Log(slog.LevelDebug, "connection closed", reason)
		last = &wire.ConnectionClose{ReplyCode: refusal.Code, ReplyText: refusal.Error()}
	case refusal != nil:
		c.Log(slog.LevelWarn, "closing a connection", reason)
		b, _ := errors.AsType[blamed](reason)
		last = &wire.ConnectionClose{ReplyCode: refusal.Code, ReplyText: refusal.Error(), Cause: b.cause}
	case silent || c.Who != nil:
		c.Log(slog.LevelWarn, "connection lost", reason)
	}

	if last == nil {
		_ = c.Socket.Close()
	} else {
		_ = c.Socket.SetDeadline(time.Now().Add(frontend.CloseTimeout))
		c.post(0, last)
	}
	if refusal != nil {
		c.awaitCloseOk()
	}
	c.Flush()
}

func (c *connection) closeClient() {
	c.Client.Close()
	for _, ch := range c.channels {
		ch.Abandon()
	}
}

// awaitCloseOk reads on, since closing a socket with unread bytes would reset
// it, and the client might never see why.
func (c *connection) awaitCloseOk() {
	defer c.Survive(new(error)) // what panicked once may well do so again
	for {
		f, err := c.nextFrame()
		if refusalOf(err) != nil { // the frames make no sense any more
			c.Socket.Release()
			err = c.Socket.Fill()
		}
		if err != nil {
			return
		}
		if f.Type != wire.FrameMethod || f.Channel != 0 {
			continue
		}
		switch wire.PeekMethod(f.Payload) {
		case wire.IDConnectionClose:
			c.post(0, &wire.ConnectionCloseOk{})
			return
		case wire.IDConnectionCloseOk:
			return
		}
	}
}

// post sends a method after all that is already on its way.
func (c *connection) post(channel uint16, m wire.Method) {
	c.scratch = wire.AppendMethod(c.scratch[:0], channel, m)
	if c.Outlet != nil {
		c.Outlet.Post(c.scratch)
		return
	}
	// Only a close is sent this way, so the connection is ending already.
	defer c.Survive(new(error))
	_, _ = c.Socket.Write(c.scratch)
}
