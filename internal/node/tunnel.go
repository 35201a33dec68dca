package node

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/warren/warren/internal/certs"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/mqtt"
	"github.com/warren/warren/internal/socket"
)

// In a cluster MQTT is served by the leader, which has the retained messages,
// the wills and the client identifiers in one place. Other nodes tunnel to it.
const (
	forMQTT    cluster.Purpose = "mqtt"
	forWebMQTT cluster.Purpose = "web-mqtt"

	tunnelBufferBytes = 4 << 10
)

// leaderMQTT is the MQTT server of a leader, whose own plugin may be off.
type leaderMQTT struct {
	mu     sync.Mutex // guards the fields below; ranks above the engine's lock
	of     *service   // nil unless it leads
	server *mqtt.Server
	web    *webServer
	handed *handedListener
}

// start publishes the wills of the last leader's clients, if this node has MQTT.
func (l *leaderMQTT) start(s *service) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.of = s; s.member.node.mqttOn.Load() {
		l.openLocked()
	}
}

func (l *leaderMQTT) openLocked() {
	if n := l.of.member.node; l.server == nil {
		l.server, l.handed = mqtt.NewServer(l.of.Broker, n.mqttOptions()), newHandedListener()
		l.web = n.newWebServer(mqtt.NewWeb(l.server, n.options.Config.WebMQTT), l.handed)
		l.web.serve()
	}
}

// serve returns when the connection has ended, or has been handed on.
func (l *leaderMQTT) serve(purpose cluster.Purpose, conn net.Conn) {
	l.mu.Lock()
	if l.of == nil {
		l.mu.Unlock()
		_ = conn.Close()
		return
	}
	l.openLocked()
	server, handed := l.server, l.handed
	l.mu.Unlock()
	if purpose == forWebMQTT {
		handed.hand(conn)
	} else {
		server.ServeConn(conn)
	}
}

func (l *leaderMQTT) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.of.member.node
	if l.of = nil; l.server != nil {
		l.web.stop()
		// Its engine is deposed, so it can do no harm while its clients take their time.
		n.draining.Go(l.server.Close)
	}
}

func (m *member) acceptTunnel(l *cluster.Link) {
	t := &frontend.Tunnel{Conn: l}
	_ = l.SetDeadline(time.Now().Add(headerTimeout))
	s := m.leading(m.ctx)
	if cluster.Receive(l, &t.Whence) != nil || s == nil || l.SetDeadline(time.Time{}) != nil {
		_ = l.Close()
		return
	}
	s.mqtt.serve(l.Hello.Purpose, t)
}

// openTunnels passes the clients of some ports on to the leader. Its stop closes them.
func (m *member) openTunnels(ports []port, purpose cluster.Purpose) (stop func(), err error) {
	listeners := &m.node.listeners
	opened, err := listeners.openAll(ports)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(m.ctx)
	var group frontend.Group
	for _, l := range opened {
		group.Accept(l, listeners.quota, func(conn net.Conn) { m.tunnel(ctx, conn, purpose) })
	}
	return func() {
		cancel()
		group.Close()
	}, nil
}

// tunnel returns when the connection has ended.
func (m *member) tunnel(ctx context.Context, conn net.Conn, purpose cluster.Purpose) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	whence := frontend.Whence{Node: m.gateway.Name, Local: socket.AddrPort(conn.LocalAddr()), Peer: socket.AddrPort(conn.RemoteAddr())}
	opening, cancel := context.WithTimeout(ctx, headerTimeout)
	defer cancel()
	if secure, ok := conn.(*tls.Conn); ok {
		if err := secure.HandshakeContext(opening); err != nil {
			m.node.listeners.complainOfHandshake(conn, err)
			return
		}
		whence.TLS = certs.Summarise(new(secure.ConnectionState()))
	}
	if m.ready(opening) != nil {
		return
	}
	view, err := m.gateway.Await(opening)
	switch s := m.service.Load(); {
	case err != nil:
	case !view.Self:
		m.tunnelTo(ctx, view, purpose, conn, &whence)
	case s != nil && purpose == forMQTT:
		s.mqtt.serve(purpose, conn)
	case s != nil:
		watched := &watchedConn{Conn: conn, closed: make(chan struct{})}
		s.mqtt.serve(purpose, &frontend.Tunnel{Conn: watched, Whence: whence})
		<-watched.closed
	}
}

func (m *member) tunnelTo(ctx context.Context, view cluster.View, purpose cluster.Purpose, conn net.Conn, whence *frontend.Whence) {
	ctx, cancel := m.during(ctx, view)
	defer cancel()
	l, err := m.Dial(ctx, view.Leader, purpose)
	if err != nil {
		return
	}
	defer l.CloseWith(ctx)()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if cluster.Send(l, whence) != nil {
		return
	}
	var copying sync.WaitGroup
	copying.Go(func() { pump(l, conn) })
	pump(conn, l)
	_ = conn.SetReadDeadline(time.Now().Add(frontend.CloseTimeout)) // closing with bytes unread would reset the connection
	copying.Wait()
}

// pump copies until from ends, and passes that on.
func pump(to, from net.Conn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, tunnelBufferBytes))
	if half, ok := to.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		_ = to.Close()
	}
}

type watchedConn struct {
	net.Conn
	once   sync.Once
	closed chan struct{}
}

func (c *watchedConn) Close() error {
	defer c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// handedListener accepts the connections that it is handed.
type handedListener struct {
	conns  chan net.Conn
	once   sync.Once
	closed chan struct{}
}

func newHandedListener() *handedListener {
	return &handedListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *handedListener) hand(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		_ = conn.Close()
	}
}

func (l *handedListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *handedListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *handedListener) Addr() net.Addr { return &net.TCPAddr{} }
