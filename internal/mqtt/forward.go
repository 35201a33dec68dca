package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/socket"
)

const (
	// A client may have this much unanswered. Once all together have sharedWindowBytes, each may have only one read's worth.
	windowBytes       = 1 << 20
	sharedWindowBytes = 32 << 20

	// resumeTimeout is how long a connection may go without a leader that has welcomed it.
	resumeTimeout = 30 * time.Second
	// drainTimeout is how long a leader that has been replaced has for its last output.
	drainTimeout = 50 * time.Millisecond
	redialPause  = 20 * time.Millisecond
	// partBytes is how much a client has to read within its send timeout.
	partBytes = 64 << 10
)

var (
	errLegLost = errors.New("the way to the cluster's leader is lost")
	// errEnded is for a connection that the leader has ended, and logged.
	errEnded = errors.New("ended by the leader")
)

// forwarder is a connection's half at the client's node. The connection's
// goroutine reads from one leg to a leader after another, and a second from the client.
type forwarder struct {
	*connection
	greeting greeting
	password []byte // within that
	broken   bool   // a write to the client has failed
	workers  sync.WaitGroup
	sending  chan struct{} // holds a value while someone writes to the leg
	answered chan struct{} // gets one when requests have been

	mu         sync.Mutex // guards the fields below; a leaf
	leg        net.Conn   // or nil
	unsent     net.Buffers
	requests   requests
	counted    int // of its bytes, in the server's total
	deliveries deliveries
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
	defer func() {
		c.Disconnect(err)
		f.workers.Wait()
		c.server.unanswered.Add(-int64(f.counted))
	}()
	for limit := time.Now().Add(c.server.options.HandshakeTimeout); ; time.Sleep(redialPause) {
		welcomed, err := f.followLeader(limit)
		if !errors.Is(err, errLegLost) || c.Context.Err() != nil {
			return err
		}
		if welcomed {
			limit = time.Now().Add(resumeTimeout)
		} else if time.Now().After(limit) {
			return packet.Errorf(packet.ShuttingDown, "this node cannot reach the cluster's leader; connect to another")
		}
	}
}

// followLeader passes on what one leader says, until that fails or ends the connection.
func (f *forwarder) followLeader(limit time.Time) (welcomed bool, err error) {
	ctx, cancel := context.WithDeadline(f.Context, limit)
	defer cancel()
	conn, reign, err := f.server.cluster.Dial(ctx)
	if err != nil && f.refusalOf(err) == nil {
		return false, errLegLost
	} else if err != nil {
		return false, err
	}
	leg := socket.NewConn(conn, f.server.pool)
	defer leg.Release()
	defer leg.Close()
	defer context.AfterFunc(reign, func() { _ = leg.SetDeadline(time.Now().Add(drainTimeout)) })()
	defer context.AfterFunc(f.Context, func() { _ = leg.SetDeadline(time.Now().Add(frontend.CloseTimeout)) })()
	f.setLeg(conn)
	defer f.setLeg(nil)
	var from downstream
	for err == nil && leg.Fill() == nil {
		var news []byte
		var size int
		news, size, err = f.sift(&from, leg.Buffered())
		f.tell(news)
		leg.Consume(size)
	}
	return from.terms != nil, cmp.Or(err, errLegLost)
}

// setLeg sends a new one all that its leader may lack.
func (f *forwarder) setLeg(leg net.Conn) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.leg, f.unsent = leg, nil; leg != nil {
		f.greeting.Held = f.deliveries.doubt()
		repeated := f.requests.repeat(&f.greeting)
		f.unsent = net.Buffers{append(jsonAside(asideGreeting, &f.greeting), repeated...)}
		f.workers.Go(f.flush)
	}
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
	leg, unsent := f.leg, f.unsent
	f.unsent = nil
	if f.mu.Unlock(); len(unsent) > 0 {
		_, _ = unsent.WriteTo(leg) // its reader will fail too
	}
}

// downstream is the state of what one leader sends.
type downstream struct {
	terms   *terms // once it has welcomed the client
	place   uint64
	answers []byte // that are given for the client
}

// sift takes the whole packets at the start of b, and moves those that the client is to have to the front.
func (f *forwarder) sift(from *downstream, b []byte) (news []byte, size int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	news = b[:0]
	for err == nil {
		h, body, n, _ := packet.Split(b[size:], len(b)+packet.MaxLength)
		if n == 0 {
			break
		}
		var wanted bool
		if wanted, err = f.siftLocked(from, h, body); wanted && len(news) == size {
			news = b[:size+n]
		} else if wanted {
			news = append(news, b[size:size+n]...)
		}
		size += n
	}
	if len(from.answers) > 0 {
		f.sendLocked(from.answers)
		from.answers = nil
		f.workers.Go(f.flush)
	}
	f.recountLocked()
	select {
	case f.answered <- struct{}{}:
	default:
	}
	return news, size, err
}

func (f *forwarder) siftLocked(from *downstream, h packet.Header, body []byte) (news bool, err error) {
	var answer packet.Ack
	switch t := h.Type(); {
	case t == packet.TypePublish && h.QoS() > 0:
		news, answer, err = f.deliveries.publish(new(packet.Glance(h, body)), from.place)
		from.place = 0
	case t == packet.TypePubrel:
		news, answer = f.deliveries.release(binary.BigEndian.Uint16(body))
	case t == packet.TypeConnack:
		if news = true; from.terms != nil { // or it is a refusal
			f.beginLocked(from.terms)
		}
	case h == asideWelcome:
		err = json.Unmarshal(body, &from.terms)
	case h == asideCommitted:
		f.requests.commit(binary.BigEndian.Uint64(body))
	case h == asideSubscribed:
		f.requests.subscribed()
	case h == asidePlace:
		from.place = binary.BigEndian.Uint64(body)
	case h == asideEnd:
		err = errEnded
	default:
		news = f.requests.answer(t)
	}
	if answer.ID != 0 {
		from.answers = answer.Append(from.answers, f.version)
	}
	return news, err
}

// beginLocked starts to read from the client. Until then a new leader just gets its CONNECT again.
func (f *forwarder) beginLocked(t *terms) {
	f.greeting.Terms, f.deliveries.window, f.accepted = t, t.Window, true
	clear(f.password)
	f.workers.Go(f.listen)
}

func (f *forwarder) recountLocked() {
	f.server.unanswered.Add(int64(f.requests.bytes - f.counted))
	f.counted = f.requests.bytes
}

// tell drops what follows a failure, so that the leader still gets the client's last words.
func (f *forwarder) tell(news []byte) {
	for len(news) > 0 && !f.broken {
		// While a write waits, not even the end of the connection is heard from the leader.
		part := news[:min(len(news), partBytes)]
		if _ = f.Socket.SetWriteDeadline(time.Now().Add(max(sendTimeout, 2*f.keepAlive))); f.Context.Err() != nil {
			_ = f.Socket.SetWriteDeadline(time.Now().Add(frontend.CloseTimeout))
		}
		if _, err := f.Socket.Write(part); err != nil {
			f.broken = true
			f.Disconnect(err)
		}
		news = news[len(part):]
	}
}

// listen passes on what the client sends, and then that it has ended.
func (f *forwarder) listen() {
	last := f.passPackets()
	f.mu.Lock()
	last = appendAside(last, asideEnd, nil)
	f.requests.keep(&f.requests.closing, last)
	f.sendLocked(last)
	f.mu.Unlock()
	f.flush()
}

// passPackets returns the start of a packet that cannot be read, for the leader to refuse.
func (f *forwarder) passPackets() (bad []byte) {
	for limit := f.server.options.MaxPacketBytes; ; {
		b, size := f.Socket.Buffered(), 0
		_, _, n, err := packet.Split(b, limit)
		for ; n > 0; _, _, n, err = packet.Split(b[size:], limit) {
			size += n
		}
		f.pass(bytes.Clone(b[:size]), len(b) > 0)
		if f.Socket.Consume(size); err != nil {
			return bytes.Clone(b[size:min(len(b), size+packet.MaxHeaderBytes)])
		}
		if limit := f.server.cluster.MemoryBytes; len(b)-size > largePacketBytes && limit > 0 && f.server.pool.InUse() > limit {
			f.Disconnect(packet.Errorf(packet.QuotaExceeded, "messages that are still arriving have reached the memory limit of %d MB; publish this one again later", limit>>20))
		}
		if !f.awaitRoom() || f.Socket.Fill() != nil {
			return nil
		}
	}
}

// pass keeps whole packets, and sends them on but for answers that the leader is not ready for.
func (f *forwarder) pass(b []byte, alive bool) {
	f.mu.Lock()
	from := 0
	for at := 0; at < len(b); {
		h, body, n, _ := packet.Split(b[at:], len(b))
		switch t := h.Type(); t {
		case packet.TypePuback, packet.TypePubrec, packet.TypePubcomp:
			if ack, err := packet.ParseAck(t, body, f.version); err != nil {
				f.requests.add(b[at : at+n])
			} else if !f.deliveries.acknowledge(ack) {
				f.sendLocked(b[from:at])
				from = at + n
			}
		case packet.Reserved:
			b[at] = 0 // which is no aside
			fallthrough
		default:
			f.requests.add(b[at : at+n])
		}
		at += n
	}
	if f.sendLocked(b[from:]); alive && len(f.unsent) == 0 {
		f.sendLocked(appendAside(nil, asideNudge, nil))
	}
	f.recountLocked()
	f.mu.Unlock()
	f.flush()
}

// awaitRoom reports false if the connection has ended first.
func (f *forwarder) awaitRoom() bool {
	for f.Context.Err() == nil {
		f.mu.Lock()
		own := f.counted
		if f.mu.Unlock(); own == 0 || own < windowBytes && f.server.unanswered.Load() < sharedWindowBytes {
			return true
		}
		select {
		case <-f.answered:
		case <-f.Context.Done():
		}
	}
	return false
}
