package engine

import (
	"fmt"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// A relayed session is in the log, so that another leader can carry it on. Its
// requests are made within acts. All that an act does is one entry, together with
// its answers and with how far the client's input has been carried out. So after
// an election a request has either taken effect and is answered, or has to be made again.

// Origin says where a relayed session's client is.
type Origin struct {
	Gateway, Ticket uint64
	Client          string // what the front end needs to take it up again
}

// retireBytes of input are committed at once even with nothing to tell, since a gateway sends only so far ahead.
const retireBytes = 1 << 20

type relay struct {
	Origin
	progress record.Progress
	before   func() record.Progress
	listed   bool // in Engine.stirred
}

// Relay has a new session's events go through the log, and begins its first act.
func (s *Session) Relay(origin Origin) {
	e := s.engine
	e.floor.Lock()
	e.begin()
	defer e.end()
	e.acting, s.relay = true, &relay{Origin: origin}
	s.outbox.Relay(s.id, 0)
	e.relayed[s.id] = s
	e.writeOfSession(&record.Session{
		In: record.In{Session: s.id}, Gateway: origin.Gateway, Ticket: origin.Ticket, VHost: s.VHost.Name, Client: origin.Client,
	})
}

// Origin returns a relayed session's, and how much of its input had been carried out at its last act.
func (s *Session) Origin() (origin Origin, input uint64) {
	return s.relay.Origin, s.relay.progress.Input
}

// Enter begins an act. Nothing is committed until Leave, so the caller must not
// wait for anything meanwhile; and the session's requests do not, since their answers will.
// One that has to wait for a queue ends the act with the progress before it, and goes on in another.
func (s *Session) Enter(before func() record.Progress) {
	e := s.engine
	s.relay.before = before
	e.floor.Lock()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.acting = true
}

// Leave ends an act. The engine keeps the progress, in which it fills in the session and its output.
func (s *Session) Leave(p record.Progress) {
	e := s.engine
	defer e.floor.Unlock()
	e.begin()
	defer e.end()
	s.leaveLocked(p)
}

func (s *Session) leaveLocked(p record.Progress) {
	e := s.engine
	e.urgent = e.urgent || p.Ending != nil || p.Input/retireBytes != s.relay.progress.Input/retireBytes
	e.acting, s.relay.progress = false, p
	e.noteProgress(s)
}

// yield is Engine.yield for a request that has had no effect yet.
func (s *Session) yield() {
	e := s.engine
	if s.relay == nil {
		e.yield()
		return
	}
	s.leaveLocked(s.relay.before())
	e.finishLocked()
	e.floor.Unlock()
	e.yield()
	e.unlock(false)
	e.floor.Lock()
	e.begin()
	e.acting = true
}

// Collected is queue.Outbox.Collected. Any goroutine may call it.
func (s *Session) Collected(total uint64, absent bool) {
	s.engine.begin()
	defer s.engine.end()
	s.outbox.Collected(total, absent)
}

// Told is queue.Outbox.Told. Any goroutine may call it.
func (s *Session) Told() uint64 {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	return s.outbox.Told()
}

// SetLastQueue has a relayed channel keep the name that an empty one stands for.
func (s *Session) SetLastQueue(ch *Channel, name string) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	ch.lastQueue = name
	ch.NoteChange()
}

func (e *Engine) noteProgress(s *Session) {
	if !s.relay.listed {
		s.relay.listed, e.stirred = true, append(e.stirred, s)
	}
}

func (e *Engine) writeOfSession(r record.OfSession) {
	if _, err := e.roster.Apply(r); err != nil {
		panic(fmt.Sprintf("engine: a record of a session does not apply: %v", err))
	}
	e.write(r)
}

// writeEvents records what relayed sessions are to be told. It comes before the
// turn's moves, so a follower still has a message when it learns of its delivery.
func (e *Engine) writeEvents() {
	scheduler := &e.scheduler
	for _, o := range scheduler.Relayed {
		s := e.relayed[o.Session()]
		events := o.Record(s.describe, e.writeOfSession)
		audible := events.Bytes > 0
		e.noteProgress(s)
		if e.urgent = e.urgent || audible; audible && s.relay.Gateway == e.gateway {
			e.outputs.Push(pendingOutput{e.appended + 1, Output{Ticket: s.relay.Ticket, Events: events}})
		} else {
			events.Release()
		}
	}
	scheduler.Relayed = emptied(scheduler.Relayed)
	scheduler.RecordDelivered(e.write)
}

func (s *Session) describe(described *queue.Channel, r *record.Channel) {
	if ch := s.channels[described.Number]; ch != nil && ch.Channel == described {
		r.Open, r.Confirming, r.Transactional, r.LastConfirm, r.LastQueue = true, ch.confirming, ch.transactional, ch.confirmable, ch.lastQueue
	}
}

// writeProgress ends an entry.
func (e *Engine) writeProgress() {
	for _, s := range e.stirred {
		r := s.relay
		p := r.progress
		p.Session, p.Output = s.id, s.outbox.Told()
		r.listed, r.progress.Unfinished = false, nil // it counts only when the input has moved
		if p.Ending != nil {
			delete(e.relayed, s.id)
		}
		if e.writeOfSession(&p); r.Gateway == e.gateway {
			e.outputs.Push(pendingOutput{e.appended + 1, Output{Ticket: r.Ticket, Progress: &p}})
		}
	}
	e.stirred = emptied(e.stirred)
}
