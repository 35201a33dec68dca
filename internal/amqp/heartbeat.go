package amqp

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/wire"
)

// The pulse ticks twice in each heartbeat interval. Two whole intervals
// without a byte mean that the client is gone.
const silentTicksAllowed = 4

// sendTimeout is the least time that a client may take nothing while its
// requests are held back, and its heartbeats therefore go unread.
const sendTimeout = 30 * time.Second

// pulse sends heartbeats and notices their absence.
type pulse struct {
	// waiting says that the connection is waiting for the client. While it is
	// the broker that does not read, silence says nothing about the client.
	waiting atomic.Bool
	// clogged says that it is waiting for the client to read. Then what gets sent is the sign of life.
	clogged atomic.Bool

	mu             sync.Mutex // guards the fields below; ranks above the engine's lock
	timer          *time.Timer
	received, sent uint64 // at the last tick
	silentTicks    int
	stuckTicks     int
}

func (p *pulse) start(c *connection) {
	if c.Who.Heartbeat == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(c.Who.Heartbeat/2, func() { p.tick(c) })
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
		c.Disconnect(frontend.HangUp{Cause: fmt.Errorf("missed heartbeats from the client, timeout: %v", c.Who.Heartbeat)})
		return
	}
	if p.stuckTicks++; sent > p.sent || !p.clogged.Load() || c.forwarded != nil && !c.forwarded.Clogged() {
		p.stuckTicks = 0
	}
	if stuck := time.Duration(p.stuckTicks) * c.Who.Heartbeat / 2; p.stuckTicks >= silentTicksAllowed && stuck >= sendTimeout {
		c.Disconnect(frontend.HangUp{Cause: fmt.Errorf("the client has read nothing for %v", stuck)})
		return
	}
	if sent <= p.sent && !c.Outlet.Clogged() {
		heartbeat := wire.AppendHeartbeat(nil)
		c.Outlet.Post(heartbeat)
		sent += uint64(len(heartbeat))
	}
	p.received, p.sent = received, sent
	p.timer.Reset(c.Who.Heartbeat / 2)
}

func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}
