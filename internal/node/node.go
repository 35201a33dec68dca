// Package node assembles a running broker from its settings: the engine on its
// data directory, and the listeners in front of it.
package node

import (
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/warren/warren/internal/amqp"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/vfs"
)

// Options describe a node.
type Options struct {
	Config config.Config
	Disk   vfs.FS
	Logger *slog.Logger
	// OwnsProcess lets the node judge memory by the whole process's, and have
	// the runtime give it back. A node inside another program does neither.
	OwnsProcess bool
	// Sizes are for tests.
	Sizes engine.Sizes
}

// Node is a running broker.
type Node struct {
	Broker *broker.Broker
	// Addrs are where it listens for AMQP.
	Addrs []net.Addr

	amqp  *amqp.Server
	close func() error
}

// Start recovers the data directory and begins to serve.
func Start(o Options) (*Node, error) {
	cfg := &o.Config
	memory := newMemory(cfg, o.OwnsProcess)
	e, err := engine.Open(o.Disk, engine.Options{
		Logger: o.Logger, FirstSettings: func() ([]catalog.Setting, error) { return firstSettings(cfg), nil },
		DefaultQueueType: cfg.DefaultQueueType, ConsumerTimeout: cfg.ConsumerTimeout,
		DiskFreeBytes: cfg.DiskFreeLimit.Of(memory.total), MemoryBytes: memory.limit,
		MemoryUsage: memory.usage, ReleaseMemory: memory.release, Sizes: o.Sizes,
	})
	if err != nil {
		return nil, err
	}
	n := &Node{Broker: broker.New(e, broker.Options{
		Logger: o.Logger, LoopbackUsers: cfg.LoopbackUsers,
		MaxMessageBytes: cfg.MaxMessageSize, ConsumerMaxPerChannel: cfg.ConsumerMaxPerChannel, MemoryBytes: memory.limit,
	})}
	n.amqp = amqp.NewServer(n.Broker, amqp.Options{
		Logger: o.Logger, Quota: socket.NewQuota(cfg.ConnectionMax, o.Logger),
		ClusterName: func() string { return cfg.ClusterName },
		FrameMax:    cfg.FrameMax, ChannelMax: cfg.ChannelMax, Heartbeat: cfg.Heartbeat, HandshakeTimeout: cfg.HandshakeTimeout,
	})
	n.close = sync.OnceValue(func() error {
		e.Quiesce()
		n.amqp.Close()
		return e.Close()
	})
	for _, address := range cfg.Listeners {
		l, err := socket.Listen(address, "listeners.tcp.default or RABBITMQ_NODE_PORT")
		if err != nil {
			return nil, errors.Join(err, n.Close())
		}
		n.Serve(l)
	}
	return n, nil
}

// Serve serves AMQP on one more listener, which the node will close.
func (n *Node) Serve(l net.Listener) {
	n.Addrs = append(n.Addrs, l.Addr())
	n.amqp.Serve(l)
}

// Close tells the clients, syncs everything and stops. It may be called again.
func (n *Node) Close() error { return n.close() }

// firstSettings are the vhost and the administrator that a new broker has.
func firstSettings(cfg *config.Config) []catalog.Setting {
	algorithm := broker.PBKDF2
	if cfg.DefaultPass == config.Default().DefaultPass {
		algorithm = broker.SHA256 // everyone knows this one, so a slow hash would only slow the start
	}
	return []catalog.Setting{
		&catalog.VHostSettings{Name: cfg.DefaultVhost, Description: "Default virtual host"},
		&catalog.User{
			Name: cfg.DefaultUser, Tags: []string{"administrator"},
			PasswordHash: broker.HashPassword(algorithm, cfg.DefaultPass), HashingAlgorithm: algorithm,
		},
		&catalog.Permission{VHost: cfg.DefaultVhost, User: cfg.DefaultUser, Configure: ".*", Write: ".*", Read: ".*"},
	}
}
