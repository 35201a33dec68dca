package node

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/amqp"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/gateway"
	"github.com/warren/warren/internal/socket"
)

// member is a node as part of a cluster. Its listeners last, and pass clients on to
// whoever leads, while its engines come and go. It implements cluster.Host and admin.Cluster.
type member struct {
	*cluster.Member
	node    *Node
	gateway *gateway.Gateway
	service atomic.Pointer[service] // nil between two engines

	transport *http.Transport // to the other nodes
	inbound   *handedListener // from them
	server    *webServer

	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
	imported chan struct{} // closed when this node's definitions are in
	failed   chan struct{}
	fail     func(error)
	err      error // set before failed is closed
}

func (n *Node) joinCluster(engineOptions engine.Options, definitions [][]byte) (err error) {
	o, cfg := &n.options, &n.options.Config
	m := &member{node: n, inbound: newHandedListener(), imported: make(chan struct{}), failed: make(chan struct{})}
	seams := o.Cluster
	if seams.Listener == nil {
		if seams.Listener, err = socket.Listen(cfg.Cluster.Listen, "cluster.address"); err != nil {
			return err
		}
	}
	m.Member, err = cluster.New(cluster.Options{
		Address: cfg.Cluster.Address, Name: cfg.NodeName, Peers: cfg.Cluster.Peers, Secret: cfg.Cluster.Secret,
		Disk: o.Disk, Engine: engineOptions, Seams: seams,
	}, m)
	if err != nil {
		return errors.Join(err, seams.Listener.Close())
	}
	o.Logger.Info("listening", "protocol", "clustering", "address", seams.Listener.Addr().String())
	var once sync.Once
	m.fail = func(err error) { once.Do(func() { m.err = err; close(m.failed) }) }
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.gateway = gateway.New(m.Member, cfg.NodeName, m.alarms)
	m.startHTTP()
	n.member, n.Cluster = m, m.Member

	options := n.amqpOptions(m.clusterName)
	options.Ready = m.ready
	n.amqp = amqp.NewForwardingServer(m.gateway, m.logIn, options)
	m.Start()
	m.workers.Go(func() { m.importDefinitions(definitions) })
	m.workers.Go(func() {
		select {
		case <-m.Failed():
			m.fail(nil) // Close returns the cause
		case <-m.ctx.Done():
		}
	})
	return nil
}

// ready returns when clients can be served.
func (m *member) ready(ctx context.Context) error {
	if _, err := m.gateway.Await(ctx); err != nil {
		return err
	}
	select {
	case <-m.imported:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *member) clusterName() string {
	if s := m.service.Load(); s != nil {
		return s.Admin.ClusterName()
	}
	return m.node.options.Config.ClusterName
}

func (m *member) alarms() (memory, disk bool) {
	if s := m.service.Load(); s != nil {
		status := s.Broker.Engine.Status()
		return status.MemoryAlarm, status.DiskAlarm
	}
	return false, false
}

// close follows that of the clients.
func (m *member) close() error {
	m.stop()
	m.gateway.Close()
	m.server.stop()
	err := m.Close()
	m.workers.Wait()
	m.transport.CloseIdleConnections()
	m.node.draining.Wait()
	return errors.Join(m.err, err)
}

// Tell implements cluster.Host.
func (m *member) Tell(outputs []engine.Output) { m.gateway.Tell(outputs) }

// Awaits implements cluster.Host.
func (m *member) Awaits(address string) bool { return m.gateway.Awaits(address) }

// Accept implements cluster.Host.
func (m *member) Accept(l *cluster.Link) {
	switch l.Hello.Purpose {
	case gateway.Purpose:
		m.workers.Go(func() { _ = m.Rename(m.ctx, l.Hello.Address, l.Hello.Name) }) // or the next link will
		m.gateway.Accept(l)
	case forHTTP:
		m.inbound.hand(l)
	case forMQTT:
		m.carryMQTT(l, l.Hello.Address)
	default:
		_ = l.Close()
	}
}

// Serve implements cluster.Host.
func (m *member) Serve(e *engine.Engine) cluster.Service {
	s := &service{stack: m.node.newStack(e, m), member: m}
	m.service.Store(s)
	return s
}

// service is the stack on one of a member's engines.
type service struct {
	*stack
	member *member
	relay  *gateway.Relay // once it leads
	mqtt   leaderMQTT
}

// Lead implements cluster.Service.
func (s *service) Lead(sessions []*engine.Session) {
	m := s.member
	o := &m.node.options
	s.relay = m.gateway.Lead(s.Broker.Engine, sessions, func(in *gateway.Inlet) { amqp.Carry(s.Broker, o.Logger, in) })
	s.mqtt.start(s)
	m.workers.Go(func() {
		if _, err := m.gateway.Await(m.ctx); err == nil {
			_ = m.Rename(m.ctx, o.Config.Cluster.Address, o.Config.NodeName) // or its next term will
		}
	})
}

// Close implements cluster.Service.
func (s *service) Close() {
	s.member.service.Store(nil)
	if s.relay != nil {
		s.relay.Close()
		s.mqtt.close()
	}
	s.Admin.Close()
}

// leading returns the service if this node leads, and otherwise nil.
func (m *member) leading(ctx context.Context) *service {
	if view, err := m.gateway.Await(ctx); err != nil || !view.Self {
		return nil
	}
	return m.service.Load()
}
