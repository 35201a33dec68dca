package amqp

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/gateway"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// relayed is the leader's half of a connection: it carries out each piece of
// input as one act, and implements broker.Frontend.
type relayed struct {
	*connection
	inlet   *gateway.Inlet
	session *engine.Session

	end        atomic.Uint64 // the offset after the input in hand
	rehearsing bool          // that is no input, but frames that an earlier leader had not finished with
	acting     bool
	request    int                    // the size of the frame of the last one
	before     func() record.Progress // kept, so that an act does not allocate it
	unfinished []*channel             // and some that no longer are
}

// errAllUnknown is for a transaction that has settled all deliveries, since a new leader cannot tell which those were.
var errAllUnknown = wire.Errorf(wire.PreconditionFailed, "the cluster's leader has changed during a transaction that settles delivery tag 0; it was rolled back")

// Carry serves a gateway's client on the leader's broker, until its session ends.
func Carry(b *broker.Broker, logger *slog.Logger, in *gateway.Inlet) {
	c := &connection{channels: map[uint16]*channel{}}
	r := &relayed{connection: c, inlet: in}
	c.InitRelayed(in.Context, in.Cancel, logger)
	c.relayed, r.before = r, func() record.Progress { return r.progress(r.request) }
	if err := r.open(b); err != nil {
		if !errors.Is(err, engine.ErrStopped) { // the gateway will ask the next leader
			in.Refuse(endingOf(blame(err, wire.IDConnectionOpen)))
		}
		return
	}
	ending := endingOf(r.converse())
	if !r.acting {
		r.enter()
	}
	c.closeClient()
	c.Socket.Release()
	r.session.Leave(record.Progress{Ending: ending})
}

func (r *relayed) open(b *broker.Broker) error {
	info, err := broker.DecodeConnection(r.inlet.Description)
	r.frameMax, r.capabilities = info.FrameMax, readCapabilities(info.Properties)
	if r.session = r.inlet.Session; r.session != nil {
		r.resume(b, info)
		if err != nil {
			r.Cancel(err)
		}
		return nil
	}
	if err != nil {
		return err
	}
	client, err := b.Connect(info, r)
	if err != nil {
		return err
	}
	r.Attach(client)
	r.session = client.Relay(r.inlet.Origin)
	r.inlet.Opened(r.session)
	r.post(0, &wire.ConnectionOpenOk{})
	r.leave(0)
	return nil
}

func (r *relayed) resume(b *broker.Broker, info broker.Connection) {
	_, input := r.session.Origin()
	r.end.Store(input)
	client, channels := b.Resume(info, r, r.session)
	r.Attach(client)
	for _, ch := range channels {
		r.channels[ch.Number] = &channel{Channel: ch.Channel, number: ch.Number, lastQueue: ch.LastQueue, expect: wire.FrameMethod}
	}
}

func (r *relayed) converse() (err error) {
	defer r.Survive(&err)
	for {
		input, err := r.inlet.Next()
		if err != nil {
			return err
		}
		if r.rehearsing = input.Unfinished; !r.rehearsing {
			r.end.Add(uint64(len(input.Frames)))
		}
		r.Socket.Lend(input.Chunk, input.Frames)
		r.enter()
		r.admitted = false
		if err := r.handleBuffered(); err != nil {
			return err
		}
		r.leave(0)
		r.Socket.Release()
	}
}

func (r *relayed) enter() {
	r.session.Enter(r.before)
	r.acting = true
}

// offset returns that of the next frame.
func (r *relayed) offset() uint64 { return r.end.Load() - uint64(len(r.Socket.Buffered())) }

// leave ends the act with all the frames that have been read carried out, but for the last few bytes of them.
func (r *relayed) leave(undone int) {
	r.Client.Submit()
	r.acting = false
	r.session.Leave(r.progress(undone))
}

func (r *relayed) progress(undone int) record.Progress {
	p := record.Progress{Input: r.offset() - uint64(undone)}
	r.unfinished = slices.DeleteFunc(r.unfinished, func(ch *channel) bool {
		ch.listed = ch.unfinished() && !ch.Failed() && r.channels[ch.number] == ch
		return !ch.listed
	})
	for _, ch := range r.unfinished {
		p.Unfinished = append(p.Unfinished, record.Unfinished{Channel: ch.number, Since: ch.since})
	}
	return p
}

func (ch *channel) unfinished() bool { return ch.expect != wire.FrameMethod || ch.uncommitted }

// note is given each publish and settlement before it is carried out, since that may not finish it.
func (r *relayed) note(ch *channel, payload []byte) {
	if !ch.unfinished() {
		if ch.since = 0; !r.rehearsing {
			ch.since = r.offset() - uint64(len(payload)+wire.FrameOverhead)
		}
	}
	if ch.uncommitted = ch.Transactional(); !ch.listed {
		ch.listed, r.unfinished = true, append(r.unfinished, ch)
	}
}

// admit is broker.Client.Admit for the publish that has just been read.
func (r *relayed) admit(payload []byte) bool {
	if r.rehearsing || !r.session.MustWait() {
		return true
	}
	r.leave(len(payload) + wire.FrameOverhead)
	defer r.enter()
	return r.Client.Admit(r.Context.Done())
}

// awaitClient holds back a client that asks for more than it reads.
func (r *relayed) awaitClient() {
	r.leave(0)
	defer r.enter()
	for r.Client.Clogged() && r.Context.Err() == nil {
		select {
		case <-r.inlet.Moved:
		case <-r.Context.Done():
		}
	}
}

// Wake has nothing to do, since the events go through the log.
func (r *relayed) Wake(bool) {}

func (r *relayed) Disconnect(reason error) { r.Cancel(reason) }

func (r *relayed) Traffic() (received, sent uint64) { return r.end.Load(), r.inlet.Told() }
