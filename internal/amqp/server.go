// Package amqp is the AMQP 0-9-1 front end. A connection is one goroutine,
// which parses all that a read brings and submits it as one batch, and a
// writer that runs only while there is something to send. Whatever a client
// does, or fails to do, harms only its own connection.
package amqp

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/wire"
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
}

// Server serves AMQP clients.
type Server struct {
	broker  *broker.Broker
	options Options
	running sync.WaitGroup

	mu          sync.Mutex // guards the fields below; a leaf
	listeners   []net.Listener
	connections map[*connection]struct{}
	closed      bool
	greeting    greeting
}

// NewServer returns a server with no listeners.
func NewServer(b *broker.Broker, o Options) *Server {
	if len(o.Mechanisms) == 0 {
		o.Mechanisms = []string{"PLAIN", "AMQPLAIN"}
	}
	return &Server{broker: b, options: o, connections: map[*connection]struct{}{}}
}

// Serve accepts clients from l in the background, until Close.
func (s *Server) Serve(l net.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, l)
	s.running.Go(func() {
		for {
			conn, err := s.options.Quota.Accept(l)
			if err != nil {
				return
			}
			s.running.Go(func() {
				defer s.options.Quota.Done()
				s.serve(conn)
			})
		}
	})
}

func (s *Server) serve(conn net.Conn) {
	c := newConnection(s, conn)
	s.mu.Lock()
	if s.connections[c] = struct{}{}; s.closed {
		c.Disconnect(shuttingDown())
	}
	s.mu.Unlock()
	c.run()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
}

func shuttingDown() error {
	return wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
}

// Close stops accepting, tells every client that the broker is shutting down,
// and returns when they are gone.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	for _, l := range s.listeners {
		_ = l.Close()
	}
	for c := range s.connections {
		c.Disconnect(shuttingDown())
	}
	s.mu.Unlock()
	s.running.Wait()
}
