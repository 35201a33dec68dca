package amqp

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wire"
)

// The pulse ticks twice in each heartbeat interval. Two whole intervals
// without a byte mean that the client is gone.
const silentTicksAllowed = 4

// pulse sends heartbeats and notices their absence.
type pulse struct {
	// waiting says that the connection is waiting for the client. While it is
	// the broker that does not read, silence says nothing about the client.
	waiting atomic.Bool

	mu             sync.Mutex // guards the fields below; ranks above the engine's lock
	timer          *time.Timer
	received, sent uint64 // at the last tick
	silentTicks    int
}

func (p *pulse) start(c *connection) {
	if c.client.Heartbeat == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(c.client.Heartbeat/2, func() { p.tick(c) })
}

func (p *pulse) tick(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	received, sent := c.Traffic()
	if p.silentTicks++; received != p.received || !p.waiting.Load() {
		p.silentTicks = 0
	}
	if p.silentTicks >= silentTicksAllowed {
		c.Disconnect(hangUp{fmt.Errorf("missed heartbeats from the client, timeout: %v", c.client.Heartbeat)})
		return
	}
	if sent <= p.sent && !c.client.Clogged() {
		heartbeat := wire.AppendHeartbeat(nil)
		c.client.Post(heartbeat)
		sent += uint64(len(heartbeat))
	}
	p.received, p.sent = received, sent
	p.timer.Reset(c.client.Heartbeat / 2)
}

func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}
