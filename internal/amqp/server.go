// Package amqp is the AMQP 0-9-1 front end. A connection is one goroutine,
// which parses all that a read brings and submits it as one batch, and a
// writer that runs only while there is something to send. Whatever a client
// does, or fails to do, harms only its own connection.
package amqp

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/gateway"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/socket"
)

// Options configure a server.
type Options struct {
	Logger *slog.Logger
	Quota  *socket.Quota

	ClusterName          func() string
	FrameMax, ChannelMax int
	Heartbeat            time.Duration
	HandshakeTimeout     time.Duration

	// Mechanisms are those of SASL that clients may log in by; PLAIN and AMQPLAIN if there are none.
	Mechanisms       []string
	CertificateLogin config.CertificateLogin
	// Redirect, if set, is offered a client that does not begin with AMQP, and
	// reports whether it has told it where to go.
	Redirect func(conn net.Conn, first []byte) bool
	// Ready, if set, is waited for before a client is greeted.
	Ready func(context.Context) error
}

// Server serves AMQP clients.
type Server struct {
	broker  *broker.Broker   // on a single broker
	gateway *gateway.Gateway // in a cluster
	logIn   func(context.Context, broker.Login) error
	pool    *message.Pool
	options Options
	group   frontend.Group

	mu       sync.Mutex // guards greeting; a leaf
	greeting greeting
}

// NewServer returns a server with no listeners.
func NewServer(b *broker.Broker, o Options) *Server {
	return &Server{broker: b, logIn: b.LogIn, pool: b.Engine.Pool, options: o.withDefaults()}
}

// NewForwardingServer returns a server whose clients are served by a cluster's leader, which logIn must ask.
func NewForwardingServer(g *gateway.Gateway, logIn func(context.Context, broker.Login) error, o Options) *Server {
	return &Server{gateway: g, logIn: logIn, pool: g.Pool, options: o.withDefaults()}
}

func (o Options) withDefaults() Options {
	if len(o.Mechanisms) == 0 {
		o.Mechanisms = []string{"PLAIN", "AMQPLAIN"}
	}
	return o
}

// Serve accepts clients from l in the background, until Close.
func (s *Server) Serve(l net.Listener) { s.group.Accept(l, s.options.Quota, s.serve) }

func (s *Server) serve(conn net.Conn) {
	c := &connection{server: s, frameMax: handshakeFrameMax, channels: map[uint16]*channel{}}
	c.Init(conn, s.pool, s.options.Logger, c)
	s.group.Run(&c.Link, c.run)
}

// Close stops accepting, tells every client that the broker is shutting down,
// and returns when they are gone.
func (s *Server) Close() { s.group.Close() }
