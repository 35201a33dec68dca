package mqtt

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/socket"
)

const (
	// drainTimeout is how long a leg that is to be given up has for its last output.
	drainTimeout = 50 * time.Millisecond
	redialPause  = 20 * time.Millisecond
)

var (
	errLegLost = errors.New("the way to the cluster's leader is lost")
	// errEnded is for a connection that the leader has ended, and logged.
	errEnded = errors.New("ended by the leader")
	errTorn  = frontend.HangUp{Cause: errors.New("the cluster's leader has changed in the middle of a large message to the client")}
)

// forwarder is a connection's half at the client's node. The connection's goroutine keeps a leg to whoever
// leads, and never waits for the client. One more reads from the client (upstream.go), and one from each leg (downstream.go).
type forwarder struct {
	*connection
	greeting greeting
	password []byte // within that
	workers  sync.WaitGroup
	sending  chan struct{} // holds a value while someone writes to the leg
	answered chan struct{} // gets one when requests have been
	holding  atomic.Bool   // the client's packets wait for that

	// These belong to the reader of the oldest leg that has output left.
	broken  bool // the client cannot be sent any more
	stall   *time.Timer
	telling atomic.Pointer[time.Time] // since when a write has waited

	mu         sync.Mutex // guards the fields below and every leg's; a leaf
	leg        *leg       // or nil
	unsent     net.Buffers
	requests   requests
	counted    int // of its bytes, in the server's total
	deliveries deliveries
}

// leg is the way to one leader.
type leg struct {
	*socket.Conn
	fail context.CancelFunc
	read chan struct{} // closed when nothing more will be
	told chan struct{} // and when the client has been sent that, and all from earlier legs

	terms *terms // once the leader has welcomed the client
	err   error
	downstream
}

// forward serves a client whose CONNECT has been read, until it is gone.
func (c *connection) forward(info *broker.Connection, connect, password []byte) (err error) {
	f := &forwarder{
		connection: c, password: password, sending: make(chan struct{}, 1), answered: make(chan struct{}, 1), requests: requests{version: c.version},
		greeting: greeting{Ticket: rand.Uint64(), Connection: info.Encode(), From: c.from, Foreign: c.foreign, Connect: connect}, //nolint:gosec // it is no secret
	}
	c.Forward(info, nil)
	if err := c.SetDeadline(time.Time{}); err != nil {
		return err
	}
	defer func() { f.finish(err) }()
	told := make(chan struct{})
	close(told)
	for limit := time.Now().Add(c.server.options.HandshakeTimeout); time.Now().Before(limit) && c.Context.Err() == nil; time.Sleep(redialPause) {
		l, lost, err := f.dial(limit)
		if err != nil && c.refusalOf(err) != nil {
			return err
		} else if err != nil {
			continue
		}
		f.follow(l, lost, told)
		if told = l.told; !errors.Is(l.err, errLegLost) {
			return l.err
		}
		if l.terms != nil {
			limit = time.Now().Add(engine.ReturnTime)
		}
	}
	return packet.Errorf(packet.ShuttingDown, "this node cannot reach the cluster's leader; connect to another")
}

func (f *forwarder) finish(reason error) {
	f.Disconnect(reason)
	f.workers.Wait()
	f.server.unanswered.Add(-int64(f.counted))
	if t := f.greeting.Terms; t != nil {
		f.Who.User, f.Who.VHost = t.User, t.VHost
	}
	if f.broken { // a last packet would be taken for a part of another
		f.version = 0
	}
}

// dial returns a leg, and a channel that is closed when another is needed.
func (f *forwarder) dial(limit time.Time) (*leg, <-chan struct{}, error) {
	ctx, cancel := context.WithDeadline(f.Context, limit)
	defer cancel()
	conn, reign, err := f.server.cluster.Dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	l := &leg{Conn: socket.NewConn(conn, f.server.pool), read: make(chan struct{}), told: make(chan struct{})}
	reign, l.fail = context.WithCancel(reign)
	return l, reign.Done(), nil
}

// follow returns when a leg has been given up, and its fields no longer change.
func (f *forwarder) follow(l *leg, lost, earlier <-chan struct{}) {
	defer l.fail()
	defer l.Close()
	f.attach(l)
	f.workers.Go(func() { f.relay(l, earlier) })
	grace := drainTimeout
	select {
	case <-l.read:
	case <-lost:
	case <-f.Context.Done(): // the leader gets the client's last words, and may answer them
		grace = frontend.CloseTimeout
	}
	select {
	case <-l.read:
	case <-time.After(grace):
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.leg, f.unsent = nil, nil; l.torn() {
		l.err = errTorn
	}
	l.err = cmp.Or(l.err, errLegLost)
}

// attach sends a new leg all that its leader may lack.
func (f *forwarder) attach(l *leg) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deliveries.repeat(&f.greeting)
	repeated := f.requests.repeat(&f.greeting)
	f.leg, f.unsent = l, net.Buffers{append(jsonAside(asideGreeting, &f.greeting), repeated...)}
	f.workers.Go(f.flush)
}

func (f *forwarder) sendLocked(b []byte) {
	if f.leg != nil && len(b) > 0 {
		f.unsent = append(f.unsent, b)
	}
}

// flush may wait for as long as the leader does not read.
func (f *forwarder) flush() {
	f.sending <- struct{}{}
	defer func() { <-f.sending }()
	f.mu.Lock()
	l, unsent := f.leg, f.unsent
	f.unsent = nil
	if f.mu.Unlock(); len(unsent) > 0 && l.WriteBuffers(&unsent) != nil {
		l.fail()
	}
}

func (f *forwarder) recountLocked() {
	f.server.unanswered.Add(int64(f.requests.bytes - f.counted))
	f.counted = f.requests.bytes
}
