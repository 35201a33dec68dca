package node

import (
	"context"
	"net"
	"sync"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/mqtt"
)

// In a cluster MQTT is served by the leader, which has the retained messages, the wills
// and the client identifiers in one place. Each client's node has a link to it for that client.
const forMQTT cluster.Purpose = "mqtt"

// leaderMQTT is the MQTT server of a leader, whose own plugin may be off.
type leaderMQTT struct {
	mu     sync.Mutex // guards the fields below; ranks above the engine's lock
	of     *service   // nil unless it leads
	server *mqtt.Server
}

// start waits for the last leader's clients, if this node has MQTT.
func (l *leaderMQTT) start(s *service) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.of = s; s.member.node.mqttOn.Load() {
		l.openLocked()
	}
}

func (l *leaderMQTT) openLocked() {
	if l.server == nil {
		l.server = mqtt.NewServer(l.of.Broker, l.of.member.node.mqttOptions())
	}
}

// carry returns when the leg has ended.
func (l *leaderMQTT) carry(leg net.Conn) {
	l.mu.Lock()
	if l.of == nil {
		l.mu.Unlock()
		return
	}
	l.openLocked()
	server := l.server
	l.mu.Unlock()
	server.Carry(leg)
}

func (l *leaderMQTT) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := l.of.member.node
	if l.of = nil; l.server != nil {
		// Its engine is deposed, so it can do no harm while its clients take their time.
		n.draining.Go(l.server.Close)
	}
}

// carryMQTT serves a client of the node at an address, for as long as that node is heard from.
func (m *member) carryMQTT(leg net.Conn, address string) {
	defer leg.Close()
	if s := m.leading(m.ctx); s != nil {
		if present := m.gateway.Presence(address); present != nil {
			defer context.AfterFunc(present, func() { _ = leg.Close() })()
			s.mqtt.carry(leg)
		}
	}
}

// dialMQTT is mqtt.Cluster's Dial.
func (m *member) dialMQTT(ctx context.Context) (net.Conn, context.Context, error) {
	if err := m.ready(ctx); err != nil {
		return nil, nil, err
	}
	view, err := m.gateway.Await(ctx)
	if err != nil {
		return nil, nil, err
	}
	reign := m.gateway.Reign(view)
	if view.Self {
		near, far := net.Pipe()
		m.workers.Go(func() { m.carryMQTT(far, view.Leader) })
		return near, reign, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reign, cancel)()
	link, err := m.Dial(ctx, view.Leader, forMQTT)
	if err != nil {
		return nil, nil, err
	}
	return link, reign, nil
}
