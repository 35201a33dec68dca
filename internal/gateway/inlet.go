package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// Inlet is a client's connection, at the leader.
type Inlet struct {
	Origin      engine.Origin
	Description []byte // as given to Session.Open
	// Session is that of an earlier leader's client. For a new one it is nil until Opened.
	Session *engine.Session
	// Context ends when the connection is to end without waiting for anything.
	Context context.Context
	Cancel  context.CancelCauseFunc
	// Moved gets a value when there is input, or the client has collected output.
	Moved chan struct{}

	relay     *Relay
	remote    *remote
	reporting sync.Mutex // keeps reports in order; ranks above the engine's lock

	// The relay's lock guards these.
	inbox     fifo.List[Input]
	received  uint64
	collected uint64
	reports   int  // under way
	absent    bool // its gateway's link has failed
	restored  bool // and its gateway has yet to resume it
	listed    bool
	hungUp    bool
}

// Input is whole frames. Whoever gets it owns a reference to the chunk that they lie in.
type Input struct {
	Chunk  *message.Chunk
	Frames []byte
	// Unfinished marks frames that an earlier leader had read, and that are not part of the input again.
	Unfinished bool
}

func (r *Relay) newInlet(p *remote, from engine.Origin, description []byte) *Inlet {
	in := &Inlet{Origin: from, Description: description, Moved: make(chan struct{}, 1), relay: r, remote: p}
	in.Context, in.Cancel = context.WithCancelCause(r.ctx)
	return in
}

func (r *Relay) startLocked(in *Inlet) {
	in.remote.inlets[in.Origin.Ticket] = in
	r.workers.Go(func() {
		r.serve(in)
		in.Cancel(nil)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(in.remote.inlets, in.Origin.Ticket)
		for input, ok := in.inbox.Pop(); ok; input, ok = in.inbox.Pop() {
			input.Chunk.Release()
		}
	})
}

// Opened gives a new client's inlet its session.
func (in *Inlet) Opened(s *engine.Session) {
	in.relay.mu.Lock()
	defer in.relay.mu.Unlock()
	in.Session = s
}

// Told returns about how many bytes the client has been sent. Any goroutine may call it.
func (in *Inlet) Told() uint64 {
	in.relay.mu.Lock()
	s := in.Session
	in.relay.mu.Unlock()
	if s == nil {
		return 0
	}
	return s.Told()
}

// Refuse tells the gateway why a new client has no session.
func (in *Inlet) Refuse(ending *record.Ending) {
	text, _ := json.Marshal(ending) // no field can fail
	in.relay.mu.Lock()
	defer in.relay.mu.Unlock()
	if f := in.remote.feed; f != nil { // or it will ask again
		f.answer(note{kind: noteRefuse, ticket: in.Origin.Ticket, piece: piece{bytes: text}})
	}
}

// Next waits for input. After the last it returns io.EOF, or the cause of the Context.
func (in *Inlet) Next() (Input, error) {
	for r := in.relay; r.ctx.Err() == nil; {
		cause := context.Cause(in.Context)
		r.mu.Lock()
		input, ok := in.inbox.Pop()
		hungUp, reporting := in.hungUp, in.reports > 0
		if r.mu.Unlock(); reporting { // so that its consumers have room for what it publishes
			in.report()
		}
		switch {
		case ok && (cause == nil || hungUp):
			return input, nil
		case ok:
			input.Chunk.Release()
			return Input{}, cause
		case cause != nil:
			return Input{}, cause
		case hungUp:
			return Input{}, io.EOF
		}
		select {
		case <-in.Moved:
		case <-in.Context.Done():
		}
	}
	return Input{}, engine.ErrStopped
}

func (in *Inlet) nudge() {
	select {
	case in.Moved <- struct{}{}:
	default:
	}
}

// hangUpLocked with a cause ends any wait, but what can be done of the input still is.
func (in *Inlet) hangUpLocked(cause error) {
	if in.hungUp = true; cause != nil {
		in.Cancel(cause)
	}
	in.nudge()
}

func (in *Inlet) handleLocked(n note) {
	in.listed = true
	switch end := n.number + uint64(len(n.bytes)); {
	case n.kind == noteHangUp && n.number == 0:
		in.hangUpLocked(nil)
	case n.kind == noteHangUp:
		in.hangUpLocked(errHungUp)
	case n.kind == noteCredit || n.kind == noteOpen:
		in.collected = max(in.collected, n.number)
		in.reportLocked(false)
	case in.hungUp:
	case n.kind == noteResume && in.restored && n.number != in.received, n.kind == noteInput && n.number > in.received:
		in.hangUpLocked(fmt.Errorf("its node has sent input for offset %d, where %d was due", n.number, in.received))
	case n.kind == noteResume && in.restored:
		if in.restored = false; n.chunk != nil {
			in.pushLocked(Input{n.chunk, n.bytes, true})
			return
		}
	case n.kind == noteInput && end > in.received: // the rest has come over an earlier link
		in.pushLocked(Input{n.chunk, n.bytes[in.received-n.number:], false})
		in.received = end
		return
	}
	n.release()
}

// reportLocked has the engine told how far the client is, which must not hold up the link.
func (in *Inlet) reportLocked(absent bool) {
	if in.absent = absent; in.Session != nil && in.relay.ctx.Err() == nil {
		in.reports++
		in.relay.workers.Go(func() {
			in.report()
			in.relay.mu.Lock()
			defer in.relay.mu.Unlock()
			in.reports--
			in.nudge()
		})
	}
}

func (in *Inlet) report() {
	in.reporting.Lock()
	defer in.reporting.Unlock()
	in.relay.mu.Lock()
	s, collected, absent := in.Session, in.collected, in.absent
	in.relay.mu.Unlock()
	s.Collected(collected, absent)
}

func (in *Inlet) pushLocked(input Input) {
	in.inbox.Push(input)
	in.nudge()
}
