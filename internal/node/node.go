// Package node assembles a running broker from its settings: the engine on its
// data directory, and the listeners in front of it. No client is served until the
// data is recovered and the definitions are in, and a start that fails leaves
// nothing running.
package node

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/amqp"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/control"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/vfs"
)

// Options describe a node.
type Options struct {
	Config config.Config
	Disk   vfs.FS
	Logger *slog.Logger
	// Log, if it is where Logger comes from, lets operators change the level.
	Log *Log

	// DataDir is Disk's path, if the node is to have a control socket there.
	DataDir string
	// PluginsFile lists the enabled plugins, and remembers changes. Without
	// one, Plugins are enabled.
	PluginsFile string
	Plugins     []string

	// OwnsProcess lets the node judge memory by the whole process's, and have
	// the runtime give it back. A node inside another program does neither.
	OwnsProcess bool
	// These are for tests.
	Sizes   engine.Sizes
	Cluster cluster.Seams
}

// Node is a running broker.
type Node struct {
	stack // of a single broker
	// Cluster is nil for a single broker.
	Cluster *cluster.Member
	// Addrs are where it listens for AMQP, those with TLS last.
	Addrs []net.Addr

	options      Options
	member       *member // or nil
	startedAt    time.Time
	memory       memory
	listeners    listeners
	amqp         *amqp.Server
	services     services
	mqttCounters mqtt.Counters
	mqttOn       atomic.Bool    // it has been started on this member
	control      *webServer     // or nil
	draining     sync.WaitGroup // web servers that are finishing their requests

	stopAsked chan struct{}
	askToStop func()
	close     func() error
}

// Start recovers the data directory and begins to serve. A node of a cluster
// does not wait for its peers, but has its clients wait.
func Start(o Options) (*Node, error) {
	o.Logger, o.Log = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), cmp.Or(o.Log, new(Log))
	n := &Node{options: o, startedAt: time.Now(), stopAsked: make(chan struct{})}
	n.askToStop, n.close = sync.OnceFunc(func() { close(n.stopAsked) }), sync.OnceValue(n.stop)
	cfg := &n.options.Config
	// These are read first, so that a wrong path leaves a new data directory unused.
	definitions, err := readDefinitions(cfg.Definitions)
	if err != nil {
		return nil, err
	}
	n.memory = newMemory(cfg, o.OwnsProcess)
	n.listeners.init(cfg.Socket, socket.NewQuota(cfg.ConnectionMax, o.Logger), o.Logger)
	engineOptions := engine.Options{
		Logger: o.Logger, FirstSettings: func() ([]catalog.Setting, error) { return firstSettings(cfg), nil },
		DefaultQueueType: cfg.DefaultQueueType, ConsumerTimeout: cfg.ConsumerTimeout,
		DiskFreeBytes: cfg.DiskFreeLimit.Of(n.memory.total), MemoryBytes: n.memory.limit,
		MemoryUsage: n.memory.usage, ReleaseMemory: n.memory.release, Sizes: o.Sizes,
	}
	if cfg.Cluster.Address != "" {
		err = n.joinCluster(engineOptions, definitions)
	} else {
		err = n.standAlone(engineOptions, definitions)
	}
	if err != nil {
		return nil, err
	}
	if err := n.listen(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) standAlone(o engine.Options, definitions [][]byte) error {
	e, err := engine.Open(n.options.Disk, o)
	if err != nil {
		return err
	}
	n.stack = *n.newStack(e, nil)
	n.amqp = amqp.NewServer(n.Broker, n.amqpOptions(n.Admin.ClusterName))
	if err := n.importDefinitions(definitions, n.Admin.ImportDefinitions); err != nil {
		return errors.Join(err, n.Close())
	}
	n.warnIfNoUser()
	return nil
}

func (n *Node) amqpOptions(clusterName func() string) amqp.Options {
	cfg := &n.options.Config
	return amqp.Options{
		Logger: n.options.Logger, Quota: n.listeners.quota, ClusterName: clusterName,
		FrameMax: cfg.FrameMax, ChannelMax: cfg.ChannelMax, Heartbeat: cfg.Heartbeat, HandshakeTimeout: cfg.HandshakeTimeout,
		Mechanisms: cfg.Mechanisms, CertificateLogin: cfg.CertificateLogin, Redirect: n.listeners.redirect,
	}
}

func (n *Node) operatorAPI() http.Handler {
	if n.member != nil {
		return n.member.forwarder(operatorDoor, "")
	}
	return n.operator()
}

// listen opens AMQP last, and answers the command line only after that, because
// scripts take either as the sign that everything is up.
func (n *Node) listen() error {
	o := &n.options
	if o.DataDir != "" {
		if l, err := control.Listen(o.DataDir); err != nil {
			o.Logger.Warn("the command line can reach this broker only by URL", "cause", err)
		} else {
			n.control = n.newWebServer(n.operatorAPI(), l)
			n.control.ReadTimeout, n.control.WriteTimeout = 0, 0 // a backup takes as long as it takes
			defer n.control.serve()
		}
	}
	if err := n.startPlugins(); err != nil {
		return err
	}
	var ports []port
	for _, address := range o.Config.Listeners {
		ports = append(ports, port{protocol: protocolAMQP, address: address, setting: "listeners.tcp.default or RABBITMQ_NODE_PORT"})
	}
	for _, address := range o.Config.TLSListeners {
		ports = append(ports, port{protocol: protocolAMQPS, address: address, setting: "listeners.ssl.default", tls: &o.Config.TLS})
	}
	opened, err := n.listeners.openAll(ports)
	for _, l := range opened {
		n.Serve(l)
	}
	return err
}

// Serve serves AMQP on one more listener, which the node will close.
func (n *Node) Serve(l net.Listener) {
	n.Addrs = append(n.Addrs, l.Addr())
	n.amqp.Serve(l)
}

// StopAsked is closed when an operator has asked the node to stop. Its owner should then call Close.
func (n *Node) StopAsked() <-chan struct{} { return n.stopAsked }

// Failed is closed when the node can no longer keep its promises. Its owner should then call Close, which returns the cause.
func (n *Node) Failed() <-chan struct{} {
	if n.member != nil {
		return n.member.failed
	}
	return n.Broker.Engine.Failed()
}

// Close tells the clients, syncs everything and stops. It may be called again.
func (n *Node) Close() error { return n.close() }

func (n *Node) stop() error {
	if n.member != nil {
		n.member.Resign()
	} else {
		n.Broker.Engine.Quiesce()
	}
	n.stopPlugins()
	if n.control != nil {
		n.control.stop()
	}
	if n.amqp.Close(); n.member != nil {
		return n.member.close()
	}
	n.draining.Wait()
	n.Admin.Close()
	return n.Broker.Engine.Close()
}
