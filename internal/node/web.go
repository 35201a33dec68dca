package node

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/warren/warren/internal/config"
)

const (
	headerTimeout = 10 * time.Second
	// drainTimeout is how long requests have to finish once their server stops.
	drainTimeout = time.Second
)

func (n *Node) startManagement() (stop func(), err error) {
	cfg := &n.options.Config.Management
	ports := webPorts(&cfg.Web, protocolHTTP, protocolHTTPS)
	if n.member != nil {
		return n.startWeb(ports, n.member.forwarder(managementDoor, cfg.PathPrefix))
	}
	return n.startWeb(ports, n.management())
}

func (n *Node) startPrometheus() (stop func(), err error) {
	ports := webPorts(&n.options.Config.Prometheus.Web, protocolMetrics, protocolSecureMetrics)
	if n.member != nil {
		return n.startWeb(ports, http.HandlerFunc(n.member.serveMetrics))
	}
	return n.startWeb(ports, n.metrics())
}

func webPorts(web *config.Web, plain, secure string) (ports []port) {
	if web.Plain.On {
		ports = append(ports, port{protocol: plain, address: web.Plain.Address(), setting: web.Key + ".tcp.port"})
	}
	if web.Secure.On {
		ports = append(ports, port{protocol: secure, address: web.Secure.Address(), setting: web.Key + ".ssl.port", tls: &web.TLS})
	}
	return ports
}

func (n *Node) startWeb(ports []port, handler http.Handler) (stop func(), err error) {
	opened, err := n.listeners.openAll(ports)
	if err != nil {
		return nil, err
	}
	for i, l := range opened {
		opened[i] = webListener{l, &n.listeners}
	}
	s := n.newWebServer(handler, opened...)
	s.serve()
	return s.stop, nil
}

// webServer is an HTTP server with its listeners.
type webServer struct {
	http.Server
	listeners []net.Listener
	draining  *sync.WaitGroup
}

func (n *Node) newWebServer(handler http.Handler, listeners ...net.Listener) *webServer {
	return &webServer{listeners: listeners, draining: &n.draining, Server: http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(n.options.Logger.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: 2 * time.Minute, WriteTimeout: 5 * time.Minute, IdleTimeout: 90 * time.Second,
	}}
}

func (s *webServer) serve() {
	for _, l := range s.listeners {
		s.draining.Go(func() { _ = s.Serve(l) }) // it ends when the listener is closed
	}
}

// stop frees the ports at once, but does not wait for requests: one of them may be its caller.
func (s *webServer) stop() {
	closeAll(s.listeners)
	s.draining.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		_ = s.Shutdown(ctx)
		_ = s.Close()
	})
}

// webListener keeps HTTP clients within the quota, and redirects those that are not.
type webListener struct {
	net.Listener
	listeners *listeners
}

func (l webListener) Accept() (net.Conn, error) {
	quota := l.listeners.quota
	conn, err := quota.Accept(l.Listener)
	if err != nil {
		return nil, err
	}
	counted := &webConn{expecting{Conn: conn, want: speechHTTP, listeners: l.listeners}, sync.OnceFunc(quota.Done)}
	if secure, ok := conn.(*tls.Conn); ok {
		return secureWebConn{counted, secure}, nil
	}
	return counted, nil
}

type webConn struct {
	expecting
	done func()
}

func (c *webConn) Close() error {
	defer c.done()
	return c.Conn.Close()
}

type secureWebConn struct {
	*webConn
	tls *tls.Conn
}

// ConnectionState makes the handshake, since net/http asks for the state before
// it reads. If the handshake fails, so does that read.
func (c secureWebConn) ConnectionState() tls.ConnectionState {
	_ = c.SetDeadline(time.Now().Add(headerTimeout))
	c.listeners.complainOfHandshake(c, c.tls.Handshake())
	return c.tls.ConnectionState()
}

func (ls *listeners) complainOfHandshake(conn net.Conn, err error) {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		ls.complain("the TLS handshake failed", conn, err.Error())
	}
}
