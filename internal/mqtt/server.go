// Package mqtt is the MQTT front end. A session is a queue bound to a topic
// exchange, and what else must survive a crash is kept in notes, which reach the
// log together with the messages that they are about. Nothing is acknowledged
// before it is durable, and whatever a client does harms only its own connection.
package mqtt

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/socket"
)

// Options configure a server.
type Options struct {
	config.MQTT
	Logger   *slog.Logger
	Quota    *socket.Quota
	Counters *Counters

	HandshakeTimeout time.Duration
	CertificateLogin config.CertificateLogin
	// Redirect, if set, is offered a client that does not begin with a
	// CONNECT, and reports whether it has told it where to go.
	Redirect func(conn net.Conn, first []byte) bool
}

// Cluster is what a node needs to forward its clients to the leader.
type Cluster struct {
	Node string // its name
	// Dial connects to the leader's Carry, and returns a context that ends when another leads.
	// It is tried again after any error but a *wire.Error, which the client is told.
	Dial func(context.Context) (conn net.Conn, reign context.Context, err error)
	Pool *message.Pool
	// MemoryBytes limits the packets that are still arriving.
	MemoryBytes int64
}

// Server serves MQTT clients, with either a broker or a cluster.
type Server struct {
	broker   *broker.Broker
	cluster  *Cluster
	pool     *message.Pool
	options  Options
	group    frontend.Group
	refusals rate.Sometimes // that leave their connection open, and so could flood the log

	absentees  absentees
	unanswered atomic.Int64 // the bytes of all forwarders' requests
	gathered   atomic.Int64 // and of the large packets that they hold until those are whole

	mu    sync.Mutex // guards homes; ranks above the catalog's lock
	homes map[*catalog.VHost]*home
}

// home is what the clients of one vhost share.
type home struct {
	*catalog.VHost
	retained retained
	wills    wills
	// sharing is held while a shared subscription gains or loses a member; it ranks above the engine's lock.
	sharing sync.Mutex

	mu      sync.Mutex // guards holders; a leaf
	holders map[string]*connection
}

// NewServer returns a server with no listeners. It publishes, or schedules,
// the wills of the clients that were connected when the last one stopped.
func NewServer(b *broker.Broker, o Options) *Server {
	s := &Server{broker: b, pool: b.Engine.Pool, options: o, homes: map[*catalog.VHost]*home{}, refusals: rate.Sometimes{First: 50, Interval: time.Second}}
	o.Counters.inUse.Store(true)
	s.absentees.recall(s)
	return s
}

// NewForwardingServer returns one whose clients are served by a cluster's leader.
func NewForwardingServer(c Cluster, o Options) *Server {
	o.Counters.inUse.Store(true)
	return &Server{cluster: &c, pool: c.Pool, options: o}
}

func (s *Server) homeOf(v *catalog.VHost) *home {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.homes[v]
	if h == nil {
		maps.DeleteFunc(s.homes, func(old *catalog.VHost, h *home) bool {
			deleted := s.broker.Catalog.VHost(old.Name) != old
			if deleted {
				h.wills.stop()
			}
			return deleted
		})
		h = &home{VHost: v, holders: map[string]*connection{}}
		h.retained.load(v.Notes(), s.options.MaxRetainedBytes)
		h.wills.server, h.wills.home = s, h
		s.homes[v] = h
	}
	return h
}

// Serve accepts clients from l in the background, until Close.
func (s *Server) Serve(l net.Listener) { s.group.Accept(l, s.options.Quota, s.ServeConn) }

// ServeConn serves one client, until it is gone.
func (s *Server) ServeConn(conn net.Conn) {
	c := s.newConnection(conn, socket.AddrPort(conn.RemoteAddr()).Addr())
	s.group.Run(&c.Link, c.run)
}

func (s *Server) newConnection(conn net.Conn, from netip.Addr) *connection {
	c := &connection{server: s, from: from}
	c.Init(conn, s.pool, s.options.Logger, c)
	return c
}

// Close stops accepting, tells every client that the broker is shutting down,
// and returns when they are gone. Their wills are left for the next server.
func (s *Server) Close() {
	s.group.Close()
	s.absentees.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.homes {
		h.wills.stop()
	}
}
