package engine

import (
	"cmp"
	"fmt"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// change applies a record that has been checked, and logs it if it must survive.
func (e *Engine) change(r record.Record, stored bool) {
	// What has happened to messages so far comes first: the change may delete their queue.
	e.forwardDeadLetters()
	e.writeChanges()
	e.apply(r, stored)
	if stored || e.scheduler.Replicated {
		e.topology = e.appended + 1
	}
}

func (e *Engine) apply(r record.Record, stored bool) {
	if err := e.Catalog.Apply(r); err != nil {
		panic(fmt.Sprintf("engine: a checked change does not apply: %v", err))
	}
	if stored || e.scheduler.Replicated {
		e.write(r)
	}
}

// decide runs a request about topology as one turn. With wait, and if the
// request says that its answer rests on stored state, it returns when that is
// durable, even if someone else's request made it so a moment ago.
func (e *Engine) decide(wait bool, request func() (stored bool, err error)) error {
	defer abortOnPanic()
	if e.begin(); e.following {
		e.end()
		return ErrStopped
	}
	before := e.topology
	stored, err := request()
	index := e.topology
	wait = wait && err == nil && (stored || index > before) && index > e.durable
	e.urgent = e.urgent || wait
	if e.end(); wait {
		return e.await(index)
	}
	return err
}

func (s *Session) decide(wait bool, request func() (stored bool, err error)) error {
	return s.engine.decide(wait && s.relay == nil, request)
}

// checkVHost fails for a session that has outlived its vhost.
func (s *Session) checkVHost() error {
	if s.engine.Catalog.VHost(s.VHost.Name) != s.VHost {
		return catalog.NoVHost(s.VHost.Name)
	}
	return nil
}

func (s *Session) findQueue(name string) (*catalog.Queue, error) {
	q := s.VHost.Queue(name)
	if q == nil {
		return nil, s.VHost.NoQueue(name)
	}
	return q, s.CheckOwner(q)
}

// CheckOwner fails for a queue, which may be nil, that is exclusive to another session.
func (s *Session) CheckOwner(q *catalog.Queue) error {
	if q != nil && q.Owner != 0 && q.Owner != s.id {
		return locked(q)
	}
	return nil
}

func locked(q *catalog.Queue) error {
	return wire.Errorf(wire.ResourceLocked, "cannot obtain exclusive access to locked %v. It could be originally declared "+
		"on another connection or the exclusive property value does not match that of the original declaration.", q)
}

// QueueState is what a declare reports.
type QueueState struct {
	Ready, Consumers int
	Created          bool
}

func stateOf(q *catalog.Queue) QueueState {
	q.Touch()
	q.Advance()
	return QueueState{Ready: q.Ready().Messages, Consumers: q.Consumers()}
}

// InspectQueue is a passive declare.
func (s *Session) InspectQueue(name string) (QueueState, error) {
	s.engine.begin()
	defer s.engine.end()
	q, err := s.findQueue(name)
	if err != nil {
		return QueueState{}, err
	}
	return stateOf(q), nil
}

// DeclareQueue creates a queue, or checks that an equivalent one exists. It
// fills in the vhost, the id and the type. The owner must be 0 or the session's ID.
func (s *Session) DeclareQueue(r record.Queue, wait bool) (state QueueState, err error) {
	e := s.engine
	r.VHost = s.VHost.Name
	if err := queue.CheckArguments(&r); err != nil {
		return state, err
	}
	s.VHost.Warm(r.Name)
	err = s.decide(wait, func() (bool, error) {
		if err := s.checkVHost(); err != nil {
			return false, err
		}
		e.totals.QueuesDeclared++
		settings := catalog.Find(e.Catalog, &catalog.VHostSettings{Name: r.VHost})
		r.Type = e.queueType(&r, settings)
		if q := s.VHost.Queue(r.Name); q != nil {
			if err := checkRedeclare(&r, q); err != nil {
				return false, err
			}
			state = stateOf(q)
			return q.Logged(), nil
		}
		if !r.Hidden && settings.Limits.Reached(catalog.MaxQueues, s.VHost.QueueCount()) {
			return false, queueLimitReached(r.Name, settings)
		}
		state.Created = true
		if q := e.createQueue(&r); r.Owner != 0 {
			s.own(q)
		}
		return r.Stored(), nil
	})
	if state.Created {
		e.reportUnknownArguments(&r)
	}
	return state, err
}

func queueLimitReached(name string, v *catalog.VHostSettings) error {
	return wire.Errorf(wire.PreconditionFailed, `cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached`,
		name, v.Name, v.Limits[catalog.MaxQueues])
}

// queueType leaves a queue that cannot outlive its clients classic, whatever the default.
func (e *Engine) queueType(r *record.Queue, v *catalog.VHostSettings) string {
	if !r.Stored() || r.AutoDelete {
		return queue.TypeOf(r.Arguments, queue.Classic)
	}
	return queue.TypeOf(r.Arguments, cmp.Or(v.DefaultQueueType, e.options.DefaultQueueType))
}

func checkRedeclare(r *record.Queue, q *catalog.Queue) error {
	if q.Owner != r.Owner {
		return locked(q)
	}
	// After an operator's edit, programs that declare it as they always have go on working.
	if q.Definition() != q.Queue.Queue && len(queue.Compare(r, q.Queue.Queue)) == 0 {
		return nil
	}
	return queue.Compare(r, q.Definition()).Err(q)
}

func (e *Engine) createQueue(r *record.Queue) *catalog.Queue {
	e.lastQueue++
	r.ID = e.lastQueue
	e.change(r, r.Stored())
	e.totals.QueuesCreated++
	return e.Catalog.QueueByID(r.ID)
}

func (e *Engine) reportUnknownArguments(r *record.Queue) {
	for _, a := range queue.UnknownArguments(r.Arguments) {
		attributes := []any{"vhost", r.VHost, "queue", r.Name, "argument", a.Name}
		if a.Nearest != "" {
			attributes = append(attributes, "nearest_known", a.Nearest)
		}
		e.logger.Warn("a queue argument is unknown and has no effect", attributes...)
	}
}

// Conditions keep a delete from happening.
type Conditions struct {
	IfUnused, IfEmpty bool
	// AnyOwner lets an operator delete another client's exclusive queue.
	AnyOwner bool
}

// DeleteQueue deletes a queue if it exists, and returns how many messages were ready.
func (s *Session) DeleteQueue(name string, c Conditions, wait bool) (ready int, err error) {
	err = s.decide(wait, func() (bool, error) {
		if !s.windUp(s.VHost.Queue(name)) {
			return false, ErrStopped
		}
		q := s.VHost.Queue(name)
		if q == nil {
			return true, nil
		}
		if err := s.CheckOwner(q); err != nil && !c.AnyOwner {
			return false, err
		}
		switch ready = q.Ready().Messages; {
		case c.IfEmpty && ready+q.Delayed().Messages+q.Parked().Messages > 0:
			return false, wire.Errorf(wire.PreconditionFailed, "%v not empty", q)
		case c.IfUnused && q.Consumers() > 0:
			return false, wire.Errorf(wire.PreconditionFailed, "%v in use", q)
		}
		s.engine.deleteQueue(q)
		return q.Logged(), nil
	})
	return ready, err
}

// windUp yields until a queue, which may be nil, has passed on what was
// rejected from it. It reports false if the engine stops first.
func (s *Session) windUp(q *catalog.Queue) bool {
	e := s.engine
	for q != nil && !q.WindUp() {
		if e.runQueues(); e.scheduler.Stopping {
			return false
		}
		if !q.WindUp() {
			s.yield()
		}
	}
	return true
}

func (e *Engine) deleteQueue(q *catalog.Queue) {
	sources := q.Sources()
	e.change(&record.DeleteQueue{ID: q.ID}, q.Logged())
	e.retire(q)
	e.deleteUnused(q.Host, sources)
}

// retire settles the accounts of a deleted queue.
func (e *Engine) retire(q *catalog.Queue) {
	if owner := e.sessions[q.Owner]; owner != nil {
		delete(owner.owned, q.ID)
	}
	if e.totals.Retired.Add(&q.Counters); q.Type == queue.Quorum {
		e.totals.RetiredQuorum.Add(&q.Counters)
	}
	e.totals.QueuesDeleted++
}

// deleteUnused deletes the auto-delete exchanges among some that have just
// lost a binding, if it was their last, and then those that lose theirs by it.
func (e *Engine) deleteUnused(v *catalog.VHost, exchanges []*catalog.Exchange) {
	for i := 0; i < len(exchanges); i++ {
		if x := exchanges[i]; x.AutoDelete && !x.InUse() && v.Exchange(x.Name) == x {
			exchanges = append(exchanges, e.deleteExchange(x)...)
		}
	}
}

func (e *Engine) deleteExchange(x *catalog.Exchange) (sources []*catalog.Exchange) {
	sources = x.Sources()
	e.change(&record.DeleteExchange{VHost: x.VHost, Name: x.Name}, x.Durable)
	return sources
}

// Purge removes a queue's ready and parked messages, and returns how many were ready.
func (s *Session) Purge(name string, wait bool) (ready int, err error) {
	e := s.engine
	err = s.decide(wait, func() (bool, error) {
		q, err := s.findQueue(name)
		if err != nil {
			return false, err
		}
		if ready = q.Purge(); q.Logged() {
			e.topology = e.pendingIndex()
		}
		return q.Logged(), nil
	})
	return ready, err
}

// DeclareExchange creates an exchange, or checks that an equivalent one exists. It fills in the vhost.
func (s *Session) DeclareExchange(r record.Exchange, wait bool) (created bool, err error) {
	r.VHost = s.VHost.Name
	if err := catalog.CheckExchange(&r); err != nil {
		return false, err
	}
	s.VHost.Warm(r.Name)
	err = s.decide(wait, func() (bool, error) {
		if err := s.checkVHost(); err != nil {
			return false, err
		}
		if x := s.VHost.Exchange(r.Name); x != nil {
			return x.Logged(), catalog.CompareExchanges(&r, x.Exchange).Err(x)
		}
		created = true
		s.engine.change(&r, r.Durable)
		return r.Durable, nil
	})
	return created, err
}

// DeleteExchange deletes an exchange if it exists.
func (s *Session) DeleteExchange(name string, ifUnused, wait bool) error {
	e := s.engine
	return s.decide(wait, func() (bool, error) {
		switch x := s.VHost.Exchange(name); {
		case x == nil:
			return true, nil
		case x.Builtin:
			return false, wire.Errorf(wire.AccessRefused, "deletion of system %v not allowed", x)
		case ifUnused && x.InUse():
			return false, wire.Errorf(wire.PreconditionFailed, "%v in use", x)
		default:
			e.deleteUnused(s.VHost, e.deleteExchange(x))
			return x.Logged(), nil
		}
	})
}

// Bind adds a binding unless it exists. It fills in the vhost.
func (s *Session) Bind(r record.Binding, wait bool) error {
	r.VHost = s.VHost.Name
	return s.decide(wait, func() (bool, error) {
		link, err := s.VHost.Link(&r)
		if err != nil {
			return false, err
		}
		if err := cmp.Or(s.CheckOwner(link.Queue), catalog.CheckBinding(link.Source.Exchange, &r)); err != nil {
			return false, err
		}
		if !link.Bound {
			s.engine.change(&r, link.Stored)
		}
		return link.Stored, nil
	})
}

// Unbind removes a binding if it exists. It fills in the vhost.
func (s *Session) Unbind(r record.Binding, wait bool) error {
	r.VHost = s.VHost.Name
	return s.decide(wait, func() (bool, error) {
		link, missing := s.VHost.Link(&r)
		if err := s.CheckOwner(link.Queue); err != nil {
			return false, err
		}
		if link.Bound {
			s.engine.change(&record.Unbind{Binding: r}, link.Stored)
			s.engine.deleteUnused(s.VHost, []*catalog.Exchange{link.Source})
		}
		return missing != nil || link.Stored, nil
	})
}
