// Package warren runs a Warren broker inside a Go program. It is the same
// broker as the warren command's, and clients reach it over the network with
// any AMQP 0-9-1 library.
package warren

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"net/url"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/vfs"
)

// Options describe a broker.
type Options struct {
	// DataDir is where the broker keeps its data. It is created if need be.
	DataDir string
	// Addr is where it listens for AMQP. The default is a free port on 127.0.0.1.
	Addr string
	// Config holds further settings, as the lines of a rabbitmq.conf.
	Config string
	// Logger gets the broker's log. The default discards it.
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	node *node.Node
	url  string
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
	n, err := node.Start(node.Options{Config: cfg, Disk: disk, Logger: logger})
	if err != nil {
		return nil, err
	}
	u := url.URL{Scheme: "amqp", User: url.UserPassword(cfg.DefaultUser, cfg.DefaultPass), Host: reachable(n.Addrs[0])}
	if cfg.DefaultVhost == "/" {
		return &Broker{n, u.String() + "/"}, nil
	}
	return &Broker{n, u.String() + "/" + url.PathEscape(cfg.DefaultVhost)}, nil
}

// reachable turns a listener's address into one to dial.
func reachable(addr net.Addr) string {
	ap := socket.AddrPort(addr)
	if ap.Addr().IsUnspecified() {
		ap = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), ap.Port())
	}
	return ap.String()
}

// URL returns the AMQP URL that logs in as the default user.
func (b *Broker) URL() string { return b.url }

// Close disconnects the clients, syncs everything and stops the broker.
func (b *Broker) Close() error { return b.node.Close() }
