package gateway

import (
	"context"
	"slices"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

const (
	// A client may have this much input that is not committed yet. Once all
	// together have sharedWindowBytes, each may have only one read's worth.
	windowBytes       = 4 << 20
	sharedWindowBytes = 32 << 20

	creditBytes = queue.RelayWindowBytes / 4
)

// Client is the front end's side of a session. Any goroutine may call it.
type Client interface {
	// Wake says that Collect has something, as queue.Outbox describes.
	Wake(inline bool)
	// End says that the session is over. Its last events can still be collected.
	End(*record.Ending)
}

// Session is a client's connection, at its gateway. Requests come from one
// goroutine, and any may collect or post.
type Session struct {
	gateway *Gateway
	client  Client
	moved   chan struct{} // it has been opened, or has retired input
	ended   chan struct{}

	// The gateway's lock guards these.
	ticket      uint64
	description []byte // until it is open
	input       []piece
	retired     uint64 // the offset of that
	sent        uint64 // and of its end
	unfinished  unfinished
	hangUp      *note
	ending      *record.Ending

	events                    *queue.Events
	told, collected, credited uint64
}

// NewSession returns one for Open.
func (g *Gateway) NewSession(c Client) *Session {
	return &Session{gateway: g, client: c, moved: make(chan struct{}, 1), ended: make(chan struct{})}
}

// Open has the leader let in the client of a description. It returns when that
// has been committed; or else when ctx ends, and then the session is given up.
func (s *Session) Open(ctx context.Context, description []byte) error {
	g := s.gateway
	g.mu.Lock()
	g.lastTicket++
	s.ticket, s.description, g.sessions[g.lastTicket] = g.lastTicket, description, s
	s.repeatLocked()
	g.mu.Unlock()
	select {
	case <-s.moved:
		return nil
	case <-ctx.Done():
		s.GiveUp()
		return context.Cause(ctx)
	}
}

// repeatLocked sends all that a leader may lack.
func (s *Session) repeatLocked() {
	g := s.gateway
	if s.description != nil {
		g.sendLocked(note{kind: noteOpen, ticket: s.ticket, piece: piece{bytes: s.description}})
		return
	}
	g.sendLocked(note{kind: noteResume, ticket: s.ticket, number: s.retired, piece: s.unfinished.join(g.Pool)})
	s.creditLocked()
	offset := s.retired
	for _, p := range s.input {
		g.sendLocked(note{noteInput, s.ticket, offset, p.retained()})
		offset += uint64(len(p.bytes))
	}
	if s.hangUp != nil {
		g.sendLocked(*s.hangUp)
	}
}

// Send forwards a copy of whole frames. It then waits while too many are not committed yet, until ctx ends.
func (s *Session) Send(ctx context.Context, frames []byte) error {
	g := s.gateway
	p := copyOf(g.Pool, frames)
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.ending != nil {
		p.release()
		return nil
	}
	g.sendLocked(note{noteInput, s.ticket, s.sent, p.retained()})
	s.input, s.sent, g.inputBytes = append(s.input, p), s.sent+uint64(len(frames)), g.inputBytes+len(p.chunk.Bytes)
	for len(s.input) > 0 && (s.sent-s.retired >= windowBytes || len(s.input) >= windowBytes>>10 || g.inputBytes >= sharedWindowBytes) {
		g.mu.Unlock()
		select {
		case <-s.moved:
		case <-ctx.Done():
		}
		if g.mu.Lock(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// HangUp says that there is no more input, and returns a channel that is closed
// when the session has ended. In a hurry, input that would have to wait is dropped.
func (s *Session) HangUp(hurry bool) <-chan struct{} {
	g := s.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.hangUp = (&note{kind: noteHangUp, ticket: s.ticket}); hurry {
		s.hangUp.number = 1
	}
	if s.ending == nil {
		g.sendLocked(*s.hangUp)
	}
	return s.ended
}

// GiveUp forgets the session without waiting for its end. The leader learns of that with the next link, or the next output.
func (s *Session) GiveUp() {
	g := s.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.ending == nil {
		s.endLocked(&record.Ending{})
	}
}

func (s *Session) endLocked(ending *record.Ending) {
	s.ending = ending
	delete(s.gateway.sessions, s.ticket)
	s.retireLocked(s.sent, nil)
	s.unfinished.keepOnly(nil, 0)
}

func (s *Session) progressLocked(p *record.Progress) {
	if s.told = p.Output; s.description == nil && p.Input == s.retired {
		return
	}
	s.description = nil
	s.retireLocked(p.Input, p.Unfinished)
	select {
	case s.moved <- struct{}{}:
	default:
	}
}

// retireLocked drops the input before an offset, but for what some channels have not finished with.
func (s *Session) retireLocked(offset uint64, channels []record.Unfinished) {
	s.unfinished.keepOnly(channels, s.retired)
	done := 0
	for s.retired < offset {
		p := &s.input[done]
		frames := p.bytes[:min(uint64(len(p.bytes)), offset-s.retired)]
		s.unfinished.sift(s.gateway.Pool, frames, s.retired)
		if s.retired, p.bytes = s.retired+uint64(len(frames)), p.bytes[len(frames):]; len(p.bytes) == 0 {
			s.gateway.inputBytes -= len(p.chunk.Bytes)
			p.release()
			done++
		}
	}
	s.input = slices.Delete(s.input, 0, done)
}

// addLocked reports whether there were no events before.
func (s *Session) addLocked(events *queue.Events) (first bool) {
	if first = s.events == nil; first {
		s.events = events
	} else {
		s.events.Absorb(events)
	}
	s.events.Repack(s.gateway.Pool)
	return first
}

// Collect returns the events that wait, or nil. The caller must release them.
func (s *Session) Collect() *queue.Events {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	events := s.events
	if s.events, s.collected = nil, s.told; s.collected-s.credited >= creditBytes && s.ending == nil {
		s.creditLocked()
	}
	return events
}

func (s *Session) creditLocked() {
	s.credited = s.collected
	s.gateway.sendLocked(note{kind: noteCredit, ticket: s.ticket, number: s.credited})
}

// Post has bytes go out after the events that have come so far.
func (s *Session) Post(bytes []byte) {
	s.gateway.mu.Lock()
	first := s.addLocked(queue.PostedEvents(bytes))
	s.gateway.mu.Unlock()
	if first {
		s.client.Wake(true)
	}
}

// Clogged reports that the client is not collecting its output.
func (s *Session) Clogged() bool {
	s.gateway.mu.Lock()
	defer s.gateway.mu.Unlock()
	return s.told-s.collected >= queue.RelayWindowBytes/2
}
