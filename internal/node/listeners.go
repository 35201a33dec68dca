package node

import (
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/certs"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/socket"
)

// RabbitMQ's names for what a listener speaks.
const (
	protocolAMQP          = "amqp"
	protocolAMQPS         = "amqp/ssl"
	protocolHTTP          = "http"
	protocolHTTPS         = "https"
	protocolMetrics       = "http/prometheus"
	protocolSecureMetrics = "https/prometheus"
	protocolMQTT          = "mqtt"
	protocolMQTTS         = "mqtt/ssl"
	protocolWebMQTT       = "http/web-mqtt"
	protocolSecureWebMQTT = "https/web-mqtt"
)

// port describes a listener to open.
type port struct {
	protocol, address string
	setting           string      // that would choose another address
	tls               *config.TLS // or nil
}

// listeners are a node's open TCP listeners, of every protocol.
type listeners struct {
	tuning     config.Socket
	quota      *socket.Quota
	logger     *slog.Logger
	complaints rate.Sometimes // about clients that have not logged in

	mu   sync.Mutex // guards open; a leaf
	open []*listener
}

func (ls *listeners) init(tuning config.Socket, quota *socket.Quota, logger *slog.Logger) {
	ls.tuning, ls.quota, ls.logger = tuning, quota, logger
	ls.complaints.First, ls.complaints.Interval = 50, time.Second
}

// openAll opens all the ports, or none.
func (ls *listeners) openAll(ports []port) (opened []net.Listener, err error) {
	for _, p := range ports {
		l, err := ls.listen(p)
		if err != nil {
			closeAll(opened)
			return nil, err
		}
		opened = append(opened, l)
	}
	return opened, nil
}

func closeAll(listeners []net.Listener) {
	for _, l := range listeners {
		_ = l.Close()
	}
}

func (ls *listeners) listen(p port) (l *listener, err error) {
	l = &listener{owner: ls, protocol: p.protocol}
	if p.tls != nil {
		if l.certificates, err = certs.Load(*p.tls); err != nil {
			return nil, err
		}
		if expiry := l.certificates.Expiry(); expiry.Before(time.Now()) {
			ls.logger.Warn("the certificate has expired, so clients will refuse it; renew it and send SIGHUP", "file", p.tls.CertFile, "expiry", expiry)
		}
	}
	if l.Listener, err = socket.Listen(p.address, p.setting); err != nil {
		return nil, err
	}
	ls.logger.Info("listening", "protocol", p.protocol, "address", l.Addr().String())
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.open = append(ls.open, l)
	return l, nil
}

func (ls *listeners) all() []*listener {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Clone(ls.open)
}

// Listeners implements admin.Host.
func (n *Node) Listeners() (all []admin.Listener) {
	for _, l := range n.listeners.all() {
		described := admin.Listener{Protocol: l.protocol, Address: socket.AddrPort(l.Addr()), TLS: l.certificates != nil}
		if described.TLS {
			described.CertificateExpiry = l.certificates.Expiry()
		}
		all = append(all, described)
	}
	return all
}

// ReloadCertificates has each TLS listener read its files again. One whose
// files are bad keeps what it had. Open connections are not disturbed.
func (n *Node) ReloadCertificates() error {
	var errs []error
	for _, l := range n.listeners.all() {
		if l.certificates == nil {
			continue
		}
		if err := l.certificates.Reload(); err != nil {
			errs = append(errs, err)
		} else {
			n.options.Logger.Info("reloaded the certificates", "address", l.Addr().String(), "expiry", l.certificates.Expiry())
		}
	}
	return errors.Join(errs...)
}

// listener tunes what it accepts and, if it has certificates, makes a *tls.Conn of it.
type listener struct {
	net.Listener
	owner        *listeners
	protocol     string
	certificates *certs.Server // or nil
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		tune(tcp, l.owner.tuning)
	}
	if l.certificates != nil {
		return l.certificates.Secure(&expecting{Conn: conn, want: speechTLS, listeners: l.owner}), nil
	}
	return conn, nil
}

func (l *listener) Close() error {
	ls := l.owner
	ls.mu.Lock()
	ls.open = slices.DeleteFunc(ls.open, func(other *listener) bool { return other == l })
	ls.mu.Unlock()
	return l.Listener.Close()
}

// tune changes only what differs from Go's defaults. A socket that refuses is
// already closed, which its first read will report.
func tune(conn *net.TCPConn, s config.Socket) {
	if !s.NoDelay {
		_ = conn.SetNoDelay(false)
	}
	if !s.KeepAlive {
		_ = conn.SetKeepAlive(false)
	}
	if s.SendBytes > 0 {
		_ = conn.SetWriteBuffer(s.SendBytes)
	}
	if s.ReceiveBytes > 0 {
		_ = conn.SetReadBuffer(s.ReceiveBytes)
	}
}
