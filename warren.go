// Package warren runs a Warren broker inside a Go program. It is the same
// broker as the warren command's, and clients reach it over the network with
// any AMQP 0-9-1 library.
package warren

import (
	"cmp"
	"errors"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/vfs"
)

// Options describe a broker.
type Options struct {
	// DataDir is where the broker keeps its data. It is created if need be.
	DataDir string
	// Addr is where it listens for AMQP. The default is a free port on 127.0.0.1.
	Addr string
	// Config holds further settings, as the lines of a rabbitmq.conf. The
	// management API and the metrics are served only if it names a listener
	// for them, as in "management.tcp.port = 0", and on 127.0.0.1 only unless
	// it names another address.
	Config string
	// Logger gets the broker's log. The default discards it.
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	node   *node.Node
	config config.Config
}

// Start returns when the broker is accepting connections.
func Start(o Options) (*Broker, error) {
	if o.DataDir == "" {
		return nil, errors.New("warren: Options.DataDir is empty; name a directory for the broker's data")
	}
	logger := cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	cfg, warnings, err := config.Parse("Options.Config", []byte(o.Config), func(string) string { return "" })
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		logger.Warn(warning)
	}
	cfg.Listeners = []string{cmp.Or(o.Addr, "127.0.0.1:0")}
	disk, err := vfs.Dir(o.DataDir)
	if err != nil {
		return nil, err
	}
	var enabled []string
	for name, web := range map[string]*config.Web{plugins.Management: &cfg.Management.Web, plugins.Prometheus: &cfg.Prometheus.Web} {
		web.Plain.Host, web.Secure.Host = cmp.Or(web.Plain.Host, "127.0.0.1"), cmp.Or(web.Secure.Host, "127.0.0.1")
		if web.Plain.Asked || web.Secure.Asked {
			enabled = append(enabled, name)
		}
	}
	n, err := node.Start(node.Options{Config: cfg, Disk: disk, Logger: logger, DataDir: disk.Path(""), Plugins: enabled})
	if err != nil {
		return nil, err
	}
	return &Broker{n, cfg}, nil
}

// reachable turns a listener's address into one to dial.
func reachable(address netip.AddrPort) string {
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	return address.String()
}

// URL returns the AMQP URL that logs in as the default user.
func (b *Broker) URL() string {
	u := url.URL{Scheme: "amqp", User: b.login(), Host: reachable(socket.AddrPort(b.node.Addrs[0])), Path: "/"}
	if b.config.DefaultVhost == "/" {
		return u.String()
	}
	return u.String() + url.PathEscape(b.config.DefaultVhost)
}

// ManagementURL returns the URL that the management API's /api goes after,
// with the default user's login. It is empty unless that API is served.
func (b *Broker) ManagementURL() string {
	return b.webURL("", b.login(), b.config.Management.PathPrefix)
}

// MetricsURL returns the URL of the Prometheus metrics. It is empty unless they are served.
func (b *Broker) MetricsURL() string { return b.webURL("/prometheus", nil, b.config.Prometheus.Path) }

func (b *Broker) webURL(protocolSuffix string, login *url.Userinfo, path string) string {
	for _, l := range b.node.Listeners() {
		if l.Protocol == "http"+protocolSuffix || l.Protocol == "https"+protocolSuffix {
			u := url.URL{Scheme: strings.TrimSuffix(l.Protocol, protocolSuffix), User: login, Host: reachable(l.Address), Path: path}
			return u.String()
		}
	}
	return ""
}

func (b *Broker) login() *url.Userinfo {
	return url.UserPassword(b.config.DefaultUser, b.config.DefaultPass)
}

// Close disconnects the clients, syncs everything and stops the broker. It may be called again.
func (b *Broker) Close() error { return b.node.Close() }
