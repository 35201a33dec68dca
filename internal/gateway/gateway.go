// Package gateway carries AMQP connections from the node that a client is
// connected to, its gateway, to the leader, and on to the next leader.
//
// The client's frames go to the leader, numbered by their offset. Whatever comes
// of them comes back through the log, with the offset that has been reached. A
// gateway keeps the frames beyond that, and offers them to a new leader only once
// it has seen all that the old one committed. So none is carried out twice or never.
package gateway

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

const (
	// Patience is how long a gateway keeps its clients without a leader, and a leader the sessions of a silent gateway.
	Patience = 5 * time.Second

	pingInterval = 250 * time.Millisecond
	linkTimeout  = 2 * time.Second
	redialPause  = 10 * time.Millisecond
	trimInterval = time.Second
)

// CutOff is the reason that clients are given while their node has no leader.
func CutOff() *wire.Error {
	return &wire.Error{Code: wire.ConnectionForced, Text: "this node has lost touch with the cluster; connect to another"}
}

// Gateway is one node's.
type Gateway struct {
	Name string // of the node
	// Pool is for the buffers of its connections, which outlive any engine.
	Pool *message.Pool

	member  *cluster.Member
	alarms  func() (memory, disk bool)
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	local   atomic.Pointer[Relay] // while this node leads

	mu         sync.Mutex // guards the fields below and every session's; ranks above a Relay's
	id         uint64
	sessions   map[uint64]*Session
	lastTicket uint64
	inputBytes int           // of all the sessions
	route      func(note)    // takes a note to the leader; nil while there is no way
	routeSince time.Time     // or since when there has been none
	changed    chan struct{} // closed when that changes
	term       uint64        // the latest that has had a leader
	reign      context.Context
	endReign   context.CancelFunc
}

// New starts the gateway of a named node. alarms tells what that is short of.
func New(member *cluster.Member, name string, alarms func() (memory, disk bool)) *Gateway {
	g := &Gateway{
		Pool: &message.Pool{}, member: member, Name: name, alarms: alarms,
		sessions: map[uint64]*Session{}, routeSince: time.Now(), changed: make(chan struct{}),
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	g.reign, g.endReign = context.WithCancel(g.ctx)
	g.workers.Go(g.follow)
	g.workers.Go(g.watch)
	return g
}

// Close ends the sessions that are left.
func (g *Gateway) Close() {
	g.stop()
	g.workers.Wait()
	g.abortAll()
}

// Await returns the view once there is a way to its leader. It fails when ctx
// ends, or at once if there has been none for longer than Patience.
func (g *Gateway) Await(ctx context.Context) (cluster.View, error) {
	for {
		view, viewChanged := g.member.View()
		g.mu.Lock()
		routed, changed, left := g.route != nil, g.changed, Patience-time.Since(g.routeSince)
		g.mu.Unlock()
		switch {
		case routed && view.Leader != "":
			return view, nil
		case routed:
			left = Patience
		case left <= 0 && view.Leader != "": // it is about to be back
			left = linkTimeout
		}
		select {
		case <-changed:
			continue
		case <-viewChanged:
			continue
		case <-time.After(left):
		case <-ctx.Done():
		case <-g.ctx.Done():
		}
		return view, CutOff()
	}
}

// Reign returns a context that ends when another than a view's leader is known to lead, or this node is cut off.
// An election alone does not end it, since a leader that is still there would take that for the end of its clients.
func (g *Gateway) Reign(view cluster.View) context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	if view.Term < g.term {
		over, end := context.WithCancel(g.ctx)
		end()
		return over
	}
	if view.Term > g.term {
		g.term = view.Term
		g.renewReignLocked()
	}
	return g.reign
}

func (g *Gateway) renewReignLocked() {
	g.endReign()
	g.reign, g.endReign = context.WithCancel(g.ctx)
}

// follow keeps a way to whoever leads.
func (g *Gateway) follow() {
	for g.ctx.Err() == nil {
		view, changed := g.member.View()
		if view.Gateway != g.id {
			g.abortAll()
			g.id = view.Gateway
		}
		if view.Leader != "" {
			g.Reign(view)
		}
		ctx, cancel := context.WithCancel(g.ctx)
		g.workers.Go(func() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			cancel()
		})
		switch {
		case view.Self:
			g.attachHere()
			<-ctx.Done()
		case view.Leader == "":
			<-ctx.Done()
		default:
			g.attachTo(ctx, view)
		}
		g.setRoute(nil)
		select {
		case <-ctx.Done():
		case <-time.After(redialPause):
		}
		cancel()
	}
}

func (g *Gateway) watch() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for trimmed := time.Now(); g.ctx.Err() == nil; {
		select {
		case <-ticker.C:
		case <-g.ctx.Done():
		}
		ping := note{kind: notePing}
		memory, disk := g.alarms()
		if memory {
			ping.number |= memoryAlarm
		}
		if disk {
			ping.number |= diskAlarm
		}
		g.mu.Lock()
		g.sendLocked(ping)
		cutOff := g.route == nil && time.Since(g.routeSince) > Patience
		if cutOff {
			g.renewReignLocked()
		}
		g.mu.Unlock()
		if cutOff {
			g.abortAll()
		}
		if time.Since(trimmed) >= trimInterval {
			g.Pool.Trim()
			trimmed = time.Now()
		}
	}
}

func (g *Gateway) sendLocked(n note) {
	if g.route == nil {
		n.release()
	} else {
		g.route(n)
	}
}

// setRoute sends a new one all that the leader may lack.
func (g *Gateway) setRoute(route func(note)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if route == nil && g.route == nil {
		return
	}
	close(g.changed)
	if g.route, g.routeSince, g.changed = route, time.Now(), make(chan struct{}); route == nil {
		return
	}
	for _, s := range g.sessions {
		s.repeatLocked()
	}
	route(note{kind: noteListed})
}

func (g *Gateway) attachHere() {
	if r := g.local.Load(); r != nil {
		f := r.attach(g.id, g.member.Status().Self, nil, func(n note) { g.workers.Go(func() { g.refuse(n) }) })
		g.setRoute(func(n note) { r.handle(f, n) })
	}
}

// attachTo returns when the link has failed, or ctx has ended.
func (g *Gateway) attachTo(ctx context.Context, view cluster.View) {
	link, err := g.member.Dial(ctx, view.Leader, Purpose)
	if err != nil {
		return
	}
	defer link.CloseWith(ctx)()
	if cluster.Send(link, &greeting{g.id, view.Term}) != nil {
		return
	}
	out := newSender(link.BulkWriter())
	defer out.stop()
	g.workers.Go(out.run)
	for welcomed := false; link.SetReadDeadline(time.Now().Add(linkTimeout)) == nil; welcomed = true {
		n, err := readNote(link, g.Pool)
		if err != nil {
			return
		}
		if !welcomed {
			g.setRoute(out.send)
		}
		if n.kind == noteRefuse {
			g.refuse(n)
		}
	}
}

func (g *Gateway) refuse(n note) {
	defer n.release()
	var ending record.Ending
	_ = json.Unmarshal(n.bytes, &ending) // without it the client is just hung up on
	g.Tell([]engine.Output{{Ticket: n.ticket, Progress: &record.Progress{Ending: &ending}}})
}

func (g *Gateway) abortAll() {
	reason := CutOff()
	g.mu.Lock()
	var outputs []engine.Output
	for ticket := range g.sessions {
		outputs = append(outputs, engine.Output{Ticket: ticket, Progress: &record.Progress{Ending: &record.Ending{Code: reason.Code, Text: reason.Text}}})
	}
	g.mu.Unlock()
	g.Tell(outputs)
}

// A few connections are written to by whoever has their output, which saves waking their writers.
const inlineConnections = 2

// Tell is cluster.Host's.
func (g *Gateway) Tell(outputs []engine.Output) {
	var buffer [8]*Session
	woken, ended := buffer[:0], []*Session(nil)
	g.mu.Lock()
	for _, o := range outputs {
		switch s := g.sessions[o.Ticket]; {
		case s == nil && o.Events != nil:
			o.Events.Release()
		case s == nil && o.Progress.Ending == nil: // it was given up while it was being opened
			g.sendLocked(note{kind: noteHangUp, ticket: o.Ticket, number: 1})
		case s == nil:
		case o.Events != nil:
			if s.addLocked(o.Events) {
				woken = append(woken, s)
			}
		case o.Progress.Ending != nil:
			s.endLocked(o.Progress.Ending)
			ended = append(ended, s)
		default:
			s.progressLocked(o.Progress)
		}
	}
	g.mu.Unlock()
	for _, s := range woken {
		s.client.Wake(len(woken) <= inlineConnections)
	}
	for _, s := range ended {
		s.client.End(s.ending)
		close(s.ended)
	}
}
