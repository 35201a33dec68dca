package mqtt

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/socket"
)

// Web serves MQTT over WebSocket, to the same sessions as its server.
type Web struct {
	server  *Server
	options config.WebMQTT
	group   frontend.Group // a part of the server's
}

// NewWeb returns the handler of a server's WebSocket port.
func NewWeb(s *Server, o config.WebMQTT) *Web { return &Web{server: s, options: o} }

// Close disconnects its clients, and returns when they are gone.
func (w *Web) Close() { w.group.Close() }

func (w *Web) ServeHTTP(response http.ResponseWriter, r *http.Request) {
	if strings.TrimSuffix(r.URL.Path, "/") != w.options.Path {
		http.Error(response, "MQTT over WebSocket is at "+w.options.Path+"/", http.StatusNotFound)
		return
	}
	// 3.1 named the subprotocol after itself. Any page may connect, but see loginAddress.
	upgrade := &upgrade{ResponseWriter: response}
	ws, err := websocket.Accept(upgrade, r, &websocket.AcceptOptions{Subprotocols: []string{"mqtt", "mqttv3.1"}, InsecureSkipVerify: true})
	if err != nil {
		return // it has answered
	}
	conn := &webConn{Conn: upgrade.conn, stream: websocket.NetConn(context.Background(), ws, websocket.MessageBinary), tls: r.TLS}
	if ws.Subprotocol() == "" {
		_ = conn.SetDeadline(time.Now().Add(frontend.CloseTimeout))
		_ = ws.Close(websocket.StatusProtocolError, "ask for the subprotocol mqtt")
		return
	}
	c := w.server.newConnection(conn, w.loginAddress(r, conn))
	c.web, c.foreign = conn, !w.trusts(r.Header.Get("Origin"))
	w.group.Run(&c.Link, func() { w.server.group.Run(&c.Link, c.run) })
}

// loginAddress returns where a login counts as coming from. A browser connects
// from its user's machine for any page, and a proxy for anyone, so neither is loopback.
func (w *Web) loginAddress(r *http.Request, conn net.Conn) netip.Addr {
	peer := socket.AddrPort(conn.RemoteAddr()).Addr()
	proxied := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-Ip"}, func(name string) bool { return r.Header.Get(name) != "" })
	if peer.IsLoopback() && (proxied || !w.trusts(r.Header.Get("Origin"))) {
		return netip.IPv4Unspecified()
	}
	return peer
}

// trusts reports whether a request is from no page, or from one that is listed or on the client's own machine.
func (w *Web) trusts(origin string) bool {
	if origin == "" || slices.Contains(w.options.AllowedOrigins, "*") || slices.Contains(w.options.AllowedOrigins, strings.ToLower(origin)) {
		return true
	}
	u, err := url.Parse(origin)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || address.IsLoopback()
}

// upgrade learns which connection a WebSocket is on.
type upgrade struct {
	http.ResponseWriter
	conn net.Conn
}

func (u *upgrade) Hijack() (conn net.Conn, buffers *bufio.ReadWriter, err error) {
	u.conn, buffers, err = http.NewResponseController(u.ResponseWriter).Hijack()
	return u.conn, buffers, err
}

// webConn is a WebSocket as a stream. Its addresses and deadlines are those of
// the connection beneath: the library's deadlines would close it before a DISCONNECT could be sent.
type webConn struct {
	net.Conn
	stream  net.Conn
	tls     *tls.ConnectionState
	closing sync.Once
}

func (c *webConn) Read(b []byte) (int, error)  { return c.stream.Read(b) }
func (c *webConn) Write(b []byte) (int, error) { return c.stream.Write(b) }

func (c *webConn) Close() (err error) {
	c.closing.Do(func() {
		_ = c.SetDeadline(time.Now().Add(frontend.CloseTimeout))
		err = c.stream.Close()
	})
	return err
}
