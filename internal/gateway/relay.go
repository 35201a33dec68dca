package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/engine"
)

// Relay is a leader's end of all the gateways, its own too.
type Relay struct {
	gateway *Gateway
	engine  *engine.Engine
	serve   func(*Inlet)
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex // guards the fields below and those of every feed and inlet; a leaf
	peers map[uint64]*remote
}

// remote is one run of a gateway.
type remote struct {
	address string
	inlets  map[uint64]*Inlet
	feed    *feed // or nil
	silent  time.Duration
	alarms  uint64
	present context.Context // ends when it is evicted
	evict   context.CancelFunc
}

// feed is a gateway's link. Only the notes of its latest count.
type feed struct {
	*remote
	gateway uint64
	link    *cluster.Link // nil for the leader's own
	answer  func(note)
}

// origin is an engine.Origin's Client.
type origin struct {
	Node   string          `json:"node"`
	Client json.RawMessage `json:"client"`
}

// Lead starts the relay of an engine that has come to lead. serve is called, on
// a goroutine of its own, for each of its sessions and for each new client.
func (g *Gateway) Lead(e *engine.Engine, sessions []*engine.Session, serve func(*Inlet)) *Relay {
	r := &Relay{gateway: g, engine: e, serve: serve, peers: map[uint64]*remote{}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.mu.Lock()
	for _, s := range sessions {
		from, input := s.Origin()
		var o origin
		_ = json.Unmarshal([]byte(from.Client), &o) // a client that is not described is closed
		in := r.newInlet(r.remoteLocked(from.Gateway, o.Node), from, o.Client)
		in.Session, in.received, in.restored = s, input, true
		r.startLocked(in)
	}
	r.mu.Unlock()
	r.workers.Go(r.watch)
	g.local.Store(r)
	return r
}

// Close returns when every call of serve has. The engine must have been deposed.
func (r *Relay) Close() {
	r.gateway.local.Store(nil)
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.workers.Wait()
}

// Awaits is cluster.Host's. A node that has yet to attach waits to learn of the election.
func (g *Gateway) Awaits(address string) bool {
	r := g.local.Load()
	if r == nil {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.peers {
		if p.address == address && p.feed != nil {
			return len(p.inlets) > 0
		}
	}
	return true
}

func (r *Relay) remoteLocked(gateway uint64, address string) *remote {
	if r.peers[gateway] == nil {
		r.peers[gateway] = &remote{address: address, inlets: map[uint64]*Inlet{}}
	}
	p := r.peers[gateway]
	if p.present == nil || p.present.Err() != nil {
		p.present, p.evict = context.WithCancel(context.Background())
	}
	return p
}

// Presence returns a context that ends when the clients of a node are given up, or nil if that is not in touch.
func (g *Gateway) Presence(address string) context.Context {
	r := g.local.Load()
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.peers {
		if p.address == address && p.feed != nil {
			return p.present
		}
	}
	return nil
}

// Accept serves a link of this package's Purpose until it fails.
func (g *Gateway) Accept(link *cluster.Link) {
	defer link.Close()
	var hello greeting
	_ = link.SetReadDeadline(time.Now().Add(linkTimeout))
	if cluster.Receive(link, &hello) != nil {
		return
	}
	// A follower can learn of the election before the winner is ready.
	ctx, cancel := context.WithTimeout(g.ctx, linkTimeout)
	view, _ := g.Await(ctx)
	cancel()
	r := g.local.Load()
	if r == nil || !view.Self || view.Term != hello.Term {
		return
	}
	defer link.CloseWith(r.ctx)()
	in, out := link.BulkReader(), newSender(link.BulkWriter())
	var sending sync.WaitGroup
	defer sending.Wait()
	defer link.Close()
	defer out.stop()
	sending.Go(out.run)
	f := r.attach(hello.Gateway, link.Hello.Address, link, out.send)
	defer r.detach(f)
	out.send(note{kind: notePing})
	for link.SetReadDeadline(time.Now().Add(linkTimeout)) == nil {
		n, err := readNote(in, g.Pool)
		if err != nil {
			return
		}
		r.handle(f, n)
	}
}

// attach also ends the sessions of the node's earlier runs.
func (r *Relay) attach(gateway uint64, address string, link *cluster.Link, answer func(note)) *feed {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, other := range r.peers {
		if id != gateway && other.address == address {
			r.evictLocked(id, fmt.Errorf("its node %s has restarted", address))
		}
	}
	f := &feed{r.remoteLocked(gateway, address), gateway, link, answer}
	f.drop()
	f.feed, f.silent = f, 0
	for _, in := range f.inlets {
		in.listed = false
	}
	return f
}

// detach stops deliveries to a gateway that may be dead: without acknowledgements they would be lost.
func (r *Relay) detach(f *feed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.feed == f {
		f.drop()
		for _, in := range f.inlets {
			in.reportLocked(true)
		}
	}
}

func (p *remote) drop() {
	if p.feed != nil && p.feed.link != nil {
		_ = p.feed.link.Close()
	}
	p.feed = nil
}

func (r *Relay) evictLocked(gateway uint64, why error) {
	p := r.peers[gateway]
	for _, in := range p.inlets {
		in.hangUpLocked(why)
	}
	p.drop()
	p.evict()
	p.alarms = 0
	if len(p.inlets) == 0 {
		delete(r.peers, gateway)
	}
}

var errHungUp = errors.New("its node has closed the connection")

// handle uses a note up.
func (r *Relay) handle(f *feed, n note) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.feed != f || r.ctx.Err() != nil {
		n.release()
		return
	}
	f.silent = 0
	switch in := f.inlets[n.ticket]; {
	case n.kind == notePing:
		f.alarms = n.number
	case n.kind == noteListed:
		for _, in := range f.inlets {
			if !in.listed {
				in.hangUpLocked(errHungUp)
			}
		}
	case in != nil:
		in.handleLocked(n)
		return
	case n.kind == noteOpen:
		described, _ := json.Marshal(origin{f.address, n.bytes})
		in := r.newInlet(f.remote, engine.Origin{Gateway: f.gateway, Ticket: n.ticket, Client: string(described)}, append([]byte(nil), n.bytes...))
		in.listed = true
		r.startLocked(in)
	}
	n.release() // for a session that has ended, the end is on its way through the log
}

// watch counts ticks, not time, so that a pause of this node's own evicts nobody.
func (r *Relay) watch() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.ctx.Done():
			return
		}
		var memory, disk error
		r.mu.Lock()
		for id, p := range r.peers {
			if p.feed != nil && p.feed.link == nil { // the leader's own
				continue
			}
			if p.silent += pingInterval; p.silent > Patience {
				r.evictLocked(id, fmt.Errorf("its node %s has been silent for %v", p.address, Patience))
			}
			if p.feed == nil {
				continue
			}
			if p.feed.answer(note{kind: notePing}); p.alarms&memoryAlarm != 0 {
				memory = fmt.Errorf("node %s is short of memory", p.address)
			}
			if p.alarms&diskAlarm != 0 {
				disk = fmt.Errorf("node %s is short of disk", p.address)
			}
		}
		r.mu.Unlock()
		r.engine.SetPeerAlarms(memory, disk)
	}
}
