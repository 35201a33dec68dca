package cluster

import (
	"context"
	"sync"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A link that carries Raft's messages one way carries a byte the other way now
// and then. Without that, TCP could take minutes to notice a partition, or its end.
const (
	pulseInterval = 250 * time.Millisecond
	pulseTimeout  = 2 * time.Second
	redialPause   = 50 * time.Millisecond
	lazyDelay     = 2 * time.Millisecond
)

// peer is another node, as a group sends to it.
type peer struct {
	// Entries have a link of their own, so that heartbeats and votes do not wait behind them.
	entries, control *lane
	address          string
	heard            time.Time
	stop             context.CancelFunc
}

// lane sends messages in order, and drops them while it has no link.
type lane struct {
	due chan struct{}

	mu      sync.Mutex // guards the fields below; a leaf
	pending []*pb.Message
	lazy    bool // the last of them waits for the timer
	timer   *time.Timer
}

func (g *group) peerLocked(id uint64) *peer {
	p := g.peers[id]
	if n, known := g.store.membership().withID(id); p == nil && (known || g.strangers[id] != "") {
		address := n.Address
		if !known {
			address = g.strangers[id]
		}
		ctx, stop := context.WithCancel(g.ctx)
		start := func() *lane {
			l := &lane{due: make(chan struct{}, 1)}
			l.timer = time.AfterFunc(lazyDelay, func() { nudge(l.due) })
			l.timer.Stop()
			g.workers.Go(func() { g.runLane(ctx, l, id, address) })
			return l
		}
		p = &peer{entries: start(), control: start(), address: address, stop: stop}
		g.peers[id] = p
	}
	return p
}

func (g *group) sendLocked(m *pb.Message) {
	p := g.peerLocked(m.GetTo())
	if p == nil {
		return
	}
	if m.GetType() != pb.MsgApp {
		p.control.send(m, false)
		return
	}
	// News of a commit is urgent only for a node that has clients to tell. For another, the next entries will bring it.
	p.entries.send(m, len(m.GetEntries()) == 0 && m.GetIndex() == g.store.last && !g.member.host.Awaits(p.address))
}

func (l *lane) send(m *pb.Message, lazy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lazy { // the new one says all that it does
		l.pending = l.pending[:len(l.pending)-1]
		l.timer.Stop()
	}
	if l.pending, l.lazy = append(l.pending, m), lazy; lazy {
		l.timer.Reset(lazyDelay)
	} else {
		nudge(l.due)
	}
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// take swaps the pending messages for an empty list.
func (l *lane) take(spare []*pb.Message) []*pb.Message {
	clear(spare)
	l.mu.Lock()
	defer l.mu.Unlock()
	spare, l.pending, l.lazy = l.pending, spare[:0], false
	return spare
}

func (g *group) runLane(ctx context.Context, l *lane, id uint64, address string) {
	for {
		select {
		case <-l.due:
		case <-ctx.Done():
			return
		}
		if link, err := g.member.Dial(ctx, address, forRaft); err == nil {
			g.feed(ctx, link, l)
		}
		l.take(nil)
		g.do(func() { g.raft.ReportUnreachable(id) })
		sleep(ctx, redialPause)
	}
}

// feed returns when the link has failed.
func (g *group) feed(ctx context.Context, link *Link, l *lane) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer link.CloseWith(ctx)()
	w := link.BulkWriter()
	g.workers.Go(func() {
		defer cancel()
		for pulse := make([]byte, 16); link.SetReadDeadline(time.Now().Add(pulseTimeout)) == nil; {
			if _, err := link.Read(pulse); err != nil {
				return
			}
		}
	})
	var batch []*pb.Message
	var scratch []byte
	for {
		batch = l.take(batch)
		for _, m := range batch {
			var err error
			if scratch, err = writeMessage(w, m, scratch); err != nil {
				return
			}
		}
		if w.Flush() != nil {
			return
		}
		select {
		case <-l.due:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Member) receiveMessages(l *Link) {
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	r := l.BulkReader()
	m.workers.Go(func() {
		for sleep(ctx, pulseInterval) {
			if _, err := l.Write([]byte{0}); err != nil {
				return
			}
		}
	})
	deliver := func(message *pb.Message) {
		if g := m.group.Load(); g != nil {
			g.receive(message, l.Hello.Address)
		}
	}
	for {
		message, err := readMessage(r)
		switch {
		case err != nil:
			return
		case m.options.Interfere != nil:
			m.options.Interfere(message, deliver)
		default:
			deliver(message)
		}
	}
}
