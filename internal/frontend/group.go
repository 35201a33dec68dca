package frontend

import (
	"net"
	"sync"

	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/wire"
)

// Group is the listeners and links of one server. The zero value is empty.
type Group struct {
	running sync.WaitGroup

	mu        sync.Mutex // guards the fields below; a leaf
	listeners []net.Listener
	links     map[*Link]struct{}
	closed    bool
}

// Accept calls serve, on a goroutine of its own, for each connection within the quota, until Close.
func (g *Group) Accept(l net.Listener, quota *socket.Quota, serve func(net.Conn)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listeners = append(g.listeners, l)
	g.running.Go(func() {
		for {
			conn, err := quota.Accept(l)
			if err != nil {
				return
			}
			g.running.Go(func() {
				defer quota.Done()
				serve(conn)
			})
		}
	})
}

// Run calls converse with the link as a member, and then closes the link.
func (g *Group) Run(l *Link, converse func()) {
	defer l.Socket.Close()
	defer l.Socket.Release()
	if !g.join(l) {
		return
	}
	defer g.running.Done()
	converse()
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.links, l)
}

func (g *Group) join(l *Link) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	if g.links == nil {
		g.links = map[*Link]struct{}{}
	}
	g.links[l] = struct{}{}
	g.running.Add(1)
	return true
}

// ShuttingDown is the reason that Close gives.
func ShuttingDown() error {
	return wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
}

// Closed reports whether Close has begun.
func (g *Group) Closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closed
}

// Close stops accepting, disconnects every client, and returns when they are gone.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	for _, l := range g.listeners {
		_ = l.Close()
	}
	for l := range g.links {
		l.Disconnect(ShuttingDown())
	}
	g.mu.Unlock()
	g.running.Wait()
}
