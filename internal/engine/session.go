package engine

import (
	"maps"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// Session is one client's stay in a vhost. Requests go in through its methods,
// from one goroutine at a time; all that the client is told comes out of
// Collect, in order, for any goroutine.
type Session struct {
	VHost *catalog.VHost

	engine    *Engine
	id        uint64
	outbox    *queue.Outbox
	channels  map[uint16]*Channel
	owned     map[uint64]*catalog.Queue // its exclusive queues
	burden    burden
	publisher bool   // it hears of alarms
	told      string // the alarm that it last heard of
	nacked    bool   // see IfNacked
	relay     *relay // or nil
}

// Channel is a sequence of publishes and deliveries within a session.
type Channel struct {
	*queue.Channel

	session               *Session
	transactional         bool
	refused               bool // its last publish was
	confirming            bool
	published             uint64
	confirmable, answered uint64 // the publishes since confirms were asked for
	promised              int    // its entries in Engine.promises
	lastQueue             string // see SetLastQueue
}

// NewSession starts a session. wake is called as queue.Outbox describes.
func (e *Engine) NewSession(vhost string, wake func(inline bool)) (*Session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.Catalog.VHost(vhost)
	switch {
	case e.scheduler.Stopping:
		return nil, ErrStopped
	case v == nil:
		return nil, catalog.NoVHost(vhost)
	}
	e.lastOwner++
	return e.addSession(e.lastOwner, v, wake), nil
}

func (e *Engine) addSession(id uint64, v *catalog.VHost, wake func(inline bool)) *Session {
	s := &Session{VHost: v, engine: e, id: id, outbox: queue.NewOutbox(&e.scheduler, wake), channels: map[uint16]*Channel{}}
	e.sessions[id] = s
	return s
}

func (s *Session) own(q *catalog.Queue) {
	if s.owned == nil {
		s.owned = map[uint64]*catalog.Queue{}
	}
	s.owned[q.ID] = q
}

// ID returns the number that the session's exclusive queues have as their owner.
func (s *Session) ID() uint64 { return s.id }

// Collect returns the events that wait, or nil. The caller must release them.
func (s *Session) Collect() *queue.Events {
	e := s.engine
	defer abortOnPanic()
	e.mu.Lock()
	events, more := s.outbox.Collect()
	if more {
		e.scheduler.Begin(nowMillis())
		e.finishLocked()
	}
	e.unlock(false)
	return events
}

// Post adds bytes to the events, as queue.Posted. Bytes for a channel are
// dropped if that has failed.
func (s *Session) Post(ch *Channel, bytes []byte) {
	e := s.engine
	e.mu.Lock()
	if ch == nil || ch.Failure() == nil {
		s.outbox.Post(bytes)
	}
	e.unlock(true)
}

// Clogged is queue.Outbox.Clogged.
func (s *Session) Clogged() bool { return s.outbox.Clogged() }

// Close closes the channels and deletes the exclusive queues. Events that
// wait can still be collected, and Post still works.
func (s *Session) Close() {
	e := s.engine
	e.begin()
	defer e.end()
	delete(e.sessions, s.id)
	for _, number := range slices.Sorted(maps.Keys(s.channels)) {
		s.channels[number].close()
	}
	clear(s.channels)
	for _, q := range s.owned {
		if s.relay != nil { // its last act must not wait
			q.Abandon()
		} else if s.windUp(q) && !q.Deleted() && !e.scheduler.Stopping {
			e.deleteQueue(q)
		}
	}
}

// OpenChannel opens a channel under a number that is not in use.
func (s *Session) OpenChannel(number uint16) *Channel {
	ch := &Channel{Channel: queue.NewChannel(s.outbox, number), session: s}
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	s.channels[number] = ch
	ch.NoteChange()
	return ch
}

// CloseChannel cancels a channel's consumers and requeues what they hold.
func (s *Session) CloseChannel(ch *Channel) {
	s.engine.begin()
	defer s.engine.end()
	ch.close()
	delete(s.channels, ch.Number)
}

func (ch *Channel) close() {
	if ch.Rollback(); ch.HoldsMany() {
		ch.Pause(true)
		_ = ch.SettleGradually(0, queue.Requeue, ch.session.engine.nextTurn) // tag 0 is never unknown
	}
	ch.Close()
}

// Do runs a change to an open channel, such as one of the methods of
// queue.Channel, as a turn. For a closed one it does nothing.
func (s *Session) Do(ch *Channel, change func(*queue.Channel)) {
	s.engine.begin()
	defer s.engine.end()
	if !ch.Closed() {
		change(ch.Channel)
	}
}

// SelectConfirms has the channel's publishes confirmed from now on.
func (s *Session) SelectConfirms(ch *Channel) error {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if ch.transactional {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	ch.confirming = true
	ch.NoteChange()
	return nil
}

// SelectTransactions makes the channel's settlements wait for Commit.
func (s *Session) SelectTransactions(ch *Channel) error {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if ch.confirming {
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	ch.transactional = true
	ch.NoteChange()
	return nil
}

// Subscribe starts a consumer. A channel may have at most limit, unless that is 0.
func (s *Session) Subscribe(ch *Channel, name string, subscription queue.Subscription, limit int) error {
	s.engine.begin()
	defer s.engine.end()
	q, err := s.findQueue(name)
	switch {
	case err != nil || ch.Closed():
		return err
	case limit > 0 && ch.Consumers() >= limit:
		return wire.Errorf(wire.NotAllowed, "reached maximum (%d) of consumers per channel", limit)
	}
	return q.Subscribe(ch.Channel, subscription)
}

// Revoke ends the session's subscriptions to the queues that check refuses.
// Unlike the other requests, any goroutine may make it.
func (s *Session) Revoke(check func(queue string) error) {
	s.engine.begin()
	defer s.engine.end()
	for _, ch := range s.channels {
		for _, c := range ch.Subscriptions() {
			if err := check(c.Queue.Name); err != nil && !c.Queue.Hidden {
				ch.Revoke(c, err)
			}
		}
	}
}

// Get delivers a queue's next message as a queue.GetOk event, and reports whether there was one.
func (s *Session) Get(ch *Channel, name string, noAck bool) (bool, error) {
	e := s.engine
	e.begin()
	defer e.end()
	for {
		q, err := s.findQueue(name)
		if err != nil || ch.Closed() {
			return false, err
		}
		if result := q.Get(ch.Channel, noAck); result != queue.Pending {
			return result == queue.Got, nil
		}
		s.yield()
	}
}

// Flush returns when all that the session has done so far is durable, and its confirms are among its events.
func (s *Session) Flush() error {
	s.engine.mu.Lock()
	index := s.engine.pendingIndex()
	s.engine.mu.Unlock()
	return s.await(index)
}

// await is Engine.await, but for a relayed session, whose answers wait instead.
func (s *Session) await(index uint64) error {
	if s.relay != nil {
		return nil
	}
	return s.engine.await(index)
}
