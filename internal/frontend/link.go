// Package frontend is what the protocols' connections have in common: the loop
// that accepts them, the link to one client, and its writer. A link is one
// goroutine, and a second only while there is something to send.
package frontend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/wire"
)

// CloseTimeout is how long a client has to take the last bytes and hang up.
const CloseTimeout = 2 * time.Second

// HangUp is a failure that is worth a line in the log, but that the client is not told.
type HangUp struct{ Cause error }

func (h HangUp) Error() string { return h.Cause.Error() }

// Outlet is where a client's events come from: its broker.Client, or its session at a cluster's gateway.
type Outlet interface {
	Collect() *queue.Events
	Post(bytes []byte)
	Clogged() bool
}

// Link is the connection to one client, and implements broker.Frontend.
type Link struct {
	Socket *socket.Conn
	// These are nil until the client has logged in, and Client stays so if it is forwarded.
	Client *broker.Client
	Who    *broker.Connection
	Outlet Outlet
	// Context ends, with the reason as its cause, when the connection is to end.
	Context context.Context
	Cancel  context.CancelCauseFunc

	logger *slog.Logger
	writer Writer
}

// Init readies a link whose events the encoder turns into bytes.
func (l *Link) Init(conn net.Conn, pool *message.Pool, logger *slog.Logger, encoder Encoder) {
	l.Socket, l.logger = socket.NewConn(conn, pool), logger
	l.Context, l.Cancel = context.WithCancelCause(context.Background())
	l.writer.init(l, pool, encoder)
}

// InitRelayed readies a link with no writer, whose client is connected to another.
func (l *Link) InitRelayed(ctx context.Context, cancel context.CancelCauseFunc, logger *slog.Logger) {
	l.Socket, l.Context, l.Cancel, l.logger = socket.NewConn(nil, nil), ctx, cancel, logger
}

// Attach gives the link its client.
func (l *Link) Attach(c *broker.Client) { l.Client, l.Who, l.Outlet = c, &c.Connection, c }

// Forward gives the link a client that the leader serves.
func (l *Link) Forward(who *broker.Connection, outlet Outlet) { l.Who, l.Outlet = who, outlet }

// Wake implements broker.Frontend.
func (l *Link) Wake(inline bool) { l.writer.wake(inline) }

// Traffic implements broker.Frontend.
func (l *Link) Traffic() (received, sent uint64) {
	return l.Socket.Received.Load(), l.Socket.Sent.Load()
}

// Disconnect implements broker.Frontend. It interrupts whatever the link's goroutine is waiting for.
func (l *Link) Disconnect(reason error) {
	if l.Context.Err() == nil {
		l.Cancel(reason)
		_ = l.Socket.SetWriteDeadline(time.Now().Add(CloseTimeout))
		_ = l.Socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// SetDeadline does not undo a Disconnect.
func (l *Link) SetDeadline(t time.Time) error {
	if err := l.Socket.SetDeadline(t); err != nil {
		return err
	}
	return context.Cause(l.Context)
}

// Describe makes the TLS handshake, if there is to be one, and returns what is known of a client before it speaks.
func (l *Link) Describe() (broker.Connection, error) {
	info := broker.Connection{Local: socket.AddrPort(l.Socket.LocalAddr()), Peer: socket.AddrPort(l.Socket.RemoteAddr()), ConnectedAt: time.Now()}
	info.Name = info.Peer.String() + " -> " + info.Local.String()
	conn, ok := l.Socket.Conn.(*tls.Conn)
	if !ok {
		return info, nil
	}
	switch err := conn.Handshake(); {
	case errors.Is(err, io.EOF): // a probe of the port
		return info, err
	case err != nil:
		return info, HangUp{fmt.Errorf("the TLS handshake failed: %w", err)}
	}
	info.TLS = new(conn.ConnectionState())
	return info, nil
}

// AwaitWriter returns when the writer has nothing to do, or the condition no longer holds.
func (l *Link) AwaitWriter(condition func() bool) { l.writer.await(condition) }

// Flush returns when the writer has nothing to do.
func (l *Link) Flush() { l.writer.await(func() bool { return true }) }

// Survive turns a panic into the end of this connection only. It must be deferred.
func (l *Link) Survive(err *error) {
	if cause := recover(); cause != nil {
		l.logger.Error("a bug in Warren has closed a connection; please report it", "panic", cause, "stack", string(debug.Stack()))
		*err = wire.Errorf(wire.InternalError, "a bug in the broker; see its log")
	}
}

// Log writes a line that says who the client is.
func (l *Link) Log(level slog.Level, text string, cause error, more ...slog.Attr) {
	if !l.logger.Enabled(l.Context, level) {
		return
	}
	var attributes []slog.Attr
	if l.Who == nil {
		attributes = append(attributes, slog.String("peer", l.Socket.RemoteAddr().String()))
	} else {
		attributes = append(attributes, slog.String("peer", l.Who.Peer.String()), slog.String("user", l.Who.User), slog.String("vhost", l.Who.VHost))
		if id := l.Who.ClientID; id != "" {
			attributes = append(attributes, slog.String("client_id", id))
		}
	}
	if attributes = append(attributes, more...); cause != nil {
		attributes = append(attributes, slog.String("cause", cause.Error()))
	}
	l.logger.LogAttrs(l.Context, level, text, attributes...)
}
