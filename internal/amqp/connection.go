package amqp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/wire"
)

// closeTimeout is how long a client has to take the last frames and answer a close.
const closeTimeout = 2 * time.Second

// errClientClosed ends a connection in good order.
var errClientClosed = errors.New("closed by the client")

// connection is one client. Its goroutine owns all of it but the writer and the pulse.
type connection struct {
	server *Server
	socket *socket.Conn
	writer writer
	pulse  pulse
	// ctx ends, with the reason as its cause, when someone else ends the connection.
	ctx    context.Context
	cancel context.CancelCauseFunc

	client       *broker.Client // nil until the handshake is done
	capabilities capabilities
	frameMax     int
	channels     map[uint16]*channel
	recent       *channel // spares most lookups
	admitted     bool     // this read's publishes need not ask again
	scratch      []byte
}

func newConnection(s *Server, conn net.Conn) *connection {
	c := &connection{
		server: s, socket: socket.NewConn(conn, s.broker.Engine.Pool),
		frameMax: handshakeFrameMax, channels: map[uint16]*channel{},
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.writer.init(c)
	return c
}

// Wake implements broker.Frontend.
func (c *connection) Wake(inline bool) { c.writer.wake(inline) }

// Traffic implements broker.Frontend.
func (c *connection) Traffic() (received, sent uint64) {
	return c.socket.Received.Load(), c.socket.Sent.Load()
}

// Disconnect implements broker.Frontend. It interrupts whatever the connection's goroutine is waiting for.
func (c *connection) Disconnect(reason error) {
	if c.ctx.Err() == nil {
		c.cancel(reason)
		_ = c.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// setDeadline does not undo a Disconnect.
func (c *connection) setDeadline(t time.Time) error {
	if err := c.socket.SetDeadline(t); err != nil {
		return err
	}
	return context.Cause(c.ctx)
}

func (c *connection) run() {
	err := c.converse()
	if cause := context.Cause(c.ctx); cause != nil && !errors.Is(err, errClientClosed) {
		err = cause
	}
	c.cancel(err)
	c.pulse.stop()
	c.finish(err)
	c.socket.Release()
	_ = c.socket.Close()
}

func (c *connection) converse() (err error) {
	defer c.survive(&err)
	if err := c.handshake(); errors.Is(err, os.ErrDeadlineExceeded) {
		return hangUp{fmt.Errorf("the handshake took more than %v", c.server.options.HandshakeTimeout)}
	} else if err != nil {
		return err
	}
	c.log(slog.LevelDebug, "connection opened", nil)
	c.pulse.start(c)
	for {
		err := c.handleBuffered()
		if c.client.Submit(); err != nil {
			return err
		}
		c.admitted = false
		c.awaitWriter()
		c.pulse.waiting.Store(true)
		err = c.socket.Fill()
		if c.pulse.waiting.Store(false); err != nil {
			return err
		}
	}
}

// survive turns a panic into the end of this connection only.
func (c *connection) survive(err *error) {
	if cause := recover(); cause != nil {
		c.server.options.Logger.Error("a bug in Warren has closed a connection; please report it", "panic", cause, "stack", string(debug.Stack()))
		*err = wire.Errorf(wire.InternalError, "a bug in the broker; see its log")
	}
}

// awaitWriter holds back a client that asks for more than it reads.
func (c *connection) awaitWriter() {
	if c.client.Clogged() {
		c.pulse.clogged.Store(true)
		c.writer.await(c.client.Clogged)
		c.pulse.clogged.Store(false)
	}
}

func (c *connection) nextFrame() (wire.Frame, error) {
	for {
		f, n, err := wire.ParseFrame(c.socket.Buffered(), c.frameMax)
		if n > 0 || err != nil {
			c.socket.Consume(n)
			return f, err
		}
		if err := c.socket.Fill(); err != nil {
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
		err = shuttingDown()
	}
	refusal, _ := errors.AsType[*wire.Error](err)
	return refusal
}

// finish ends the connection for a reason, telling the client if it can.
func (c *connection) finish(reason error) {
	refusal := refusalOf(reason)
	if c.client != nil {
		if refusal != nil && refusal.Code == wire.ConnectionForced {
			_ = c.client.Sync() // so that it has every confirm that it is owed
		}
		c.client.Close()
		for _, ch := range c.channels {
			ch.Abandon()
		}
	}
	var last wire.Method
	switch _, silent := errors.AsType[hangUp](reason); {
	case errors.Is(reason, errClientClosed):
		c.log(slog.LevelDebug, "connection closed", nil)
		last = &wire.ConnectionCloseOk{}
	case refusal != nil && refusal.Code == wire.ConnectionForced:
		c.log(slog.LevelDebug, "connection closed", reason)
		last = &wire.ConnectionClose{ReplyCode: refusal.Code, ReplyText: refusal.Error()}
	case refusal != nil:
		c.log(slog.LevelWarn, "closing a connection", reason)
		b, _ := errors.AsType[blamed](reason)
		last = &wire.ConnectionClose{ReplyCode: refusal.Code, ReplyText: refusal.Error(), Cause: b.cause}
	case silent || c.client != nil:
		c.log(slog.LevelWarn, "connection lost", reason)
	}

	if last == nil {
		_ = c.socket.Close()
	} else {
		_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
		c.post(0, last)
	}
	if refusal != nil {
		c.awaitCloseOk()
	}
	c.writer.await(func() bool { return true })
}

// awaitCloseOk reads on, since closing a socket with unread bytes would reset
// it, and the client might never see why.
func (c *connection) awaitCloseOk() {
	defer c.survive(new(error)) // what panicked once may well do so again
	for {
		f, err := c.nextFrame()
		if refusalOf(err) != nil { // the frames make no sense any more
			c.socket.Release()
			err = c.socket.Fill()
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
	if c.client != nil {
		c.client.Post(c.scratch)
		return
	}
	// Only a close is sent this way, so the connection is ending already.
	defer c.survive(new(error))
	_, _ = c.socket.Write(c.scratch)
}

func (c *connection) log(level slog.Level, text string, cause error, more ...slog.Attr) {
	logger := c.server.options.Logger
	if !logger.Enabled(c.ctx, level) {
		return
	}
	attributes := []slog.Attr{slog.String("peer", c.socket.RemoteAddr().String())}
	if c.client != nil {
		attributes = append(attributes, slog.String("user", c.client.User), slog.String("vhost", c.client.VHost))
	}
	if attributes = append(attributes, more...); cause != nil {
		attributes = append(attributes, slog.String("cause", cause.Error()))
	}
	logger.LogAttrs(c.ctx, level, text, attributes...)
}
