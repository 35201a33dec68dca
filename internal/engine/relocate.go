package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// Action is what an operator has done with a message.
type Action uint8

// The actions.
const (
	Delete Action = iota
	Move          // to the end of another queue, or of its own
	// Replay moves a dead letter to the queue that it last died in, under the
	// address that it had there, and a parked or waiting one to the end of its own.
	Replay
)

// Relocation says what becomes of messages.
type Relocation struct {
	Selection
	Action Action
	Target string // for Move
	// Choose is called for each message, outside the engine's lock.
	Choose func(*Found) (chosen, more bool)
	// Progress, if set, hears of the result so far.
	Progress func(Result)
}

// Result counts the messages that a relocation has chosen.
type Result struct {
	Done     int
	Gone     int // consumed since they were seen, or held by a consumer
	NoTarget int // left, because they name no queue to go back to, or it does not exist
	Refused  int // left, because their target is full
}

const (
	relocationMessages = 512
	relocationBytes    = 1 << 20
)

// relocator gathers chosen messages outside the lock, and moves a few in each turn.
type relocator struct {
	Relocation
	Result
	session *Session
	source  *catalog.Queue
	arena   message.Arena
	steps   []step
	bytes   int
}

type step struct {
	Place
	weight   queue.Weight
	outgoing message.Ref // none for Delete
	target   string
}

// Relocate deletes or moves messages of a queue, each of them atomically, and
// returns when that is durable. If ctx ends first, what has been done stays done.
func (s *Session) Relocate(ctx context.Context, source *catalog.Queue, how Relocation) (Result, error) {
	r := &relocator{Relocation: how, session: s, source: source, arena: message.Arena{Pool: s.engine.Pool}}
	defer r.arena.Reset()
	var interrupted error
	err := s.engine.Browse(source, how.Selection, func(f *Found) bool {
		chosen, more := how.Choose(f)
		if chosen {
			r.plan(f, how.Action)
		}
		if interrupted = ctx.Err(); interrupted == nil && (len(r.steps) == relocationMessages || r.bytes >= relocationBytes) {
			interrupted = r.carryOut(ctx)
		}
		return more && interrupted == nil
	})
	if err == nil && interrupted == nil {
		interrupted = r.carryOut(ctx)
	}
	return r.Result, cmp.Or(err, interrupted, s.Flush())
}

func (r *relocator) plan(f *Found, action Action) {
	st, now := step{Place: f.Place, target: r.Target}, nowMillis()
	delayed := r.source.Type == queue.DelaysOfExchange
	var address []byte
	switch {
	case action != Replay:
	case delayed:
		st.target = ""
	case f.Status == queue.Parked || f.Status == queue.Delayed:
		st.target = r.source.Name
	default:
		var ok bool
		if st.target, address, ok = f.Message.Origin(); !ok || st.target == "" {
			r.NoTarget++
			return
		}
	}
	st.weight = r.source.Weigh(f.Message)
	if action != Delete && delayed {
		st.outgoing = r.arena.Resume(f.Message, now)
	} else if action != Delete {
		st.outgoing = r.arena.Resend(f.Message, address, now)
	}
	if action != Delete && r.source.Keeps(f.Message) {
		st.outgoing.Message().Mark(message.Persistent) // it was stored whatever its delivery mode, and must stay so
	}
	r.steps, r.bytes = append(r.steps, st), r.bytes+int(st.outgoing.Size)
}

func (r *relocator) carryOut(ctx context.Context) error {
	// Moving needs room like any publish. Deleting makes room, and never waits.
	if r.bytes > 0 {
		if err := r.session.awaitRoom(ctx); err != nil {
			return err
		}
	}
	if err := r.turn(); err != nil {
		return err
	}
	r.steps, r.bytes = r.steps[:0], 0
	if r.arena.Reset(); r.Progress != nil {
		r.Progress(r.Result)
	}
	return nil
}

func (r *relocator) turn() error {
	e := r.session.engine
	e.begin()
	defer e.end()
	if e.scheduler.Stopping {
		return ErrStopped
	}
	e.scheduler.Grant(len(r.steps), int64(r.bytes))
	for _, st := range r.steps {
		if !r.source.Has(st.Priority, st.Position) {
			r.Gone++
		} else if st.outgoing.Chunk == nil || r.send(st) {
			r.source.Take(st.Priority, st.Position, st.weight)
			r.Done++
		}
	}
	return nil
}

// send reports whether a message has reached its target.
func (r *relocator) send(st step) bool {
	e, v := r.session.engine, r.source.Host
	var queues []*catalog.Queue
	if st.target == "" { // a delayed message goes where its exchange would send it
		v.RouteThrough(&e.admission.route, st.outgoing.Message(), v.Exchange(r.source.Name), nil)
		queues = e.admission.route.Queues
	} else if q := v.Queue(st.target); q != nil {
		queues = []*catalog.Queue{q}
	}
	for _, q := range queues {
		if (q != r.source || !q.IsReady(st.Priority, st.Position)) && q.Full(queue.Depth{Messages: 1, Bytes: int64(st.outgoing.Message().BodySize())}) {
			r.Refused++
			return false
		}
	}
	if len(queues) == 0 {
		r.NoTarget++
		return false
	}
	e.place(st.outgoing, queues, r.source.Stored())
	return true
}

// place enqueues a message that an operator has sent. It is no duplicate
// whatever its id, but where ids last as long as their messages, its own does.
func (e *Engine) place(ref message.Ref, queues []*catalog.Queue, hold bool) {
	e.admission.terms = terms{hold: hold}
	e.admit(nil, ref, queues, true)
}

// Restore appends messages to one queue as they are, with no routing and no
// deduplication, up to the first that the queue has no room for. Those that
// it counts as taken are durable, even with an error.
func (s *Session) Restore(ctx context.Context, q *catalog.Queue, messages []message.Ref) (taken int, err error) {
	for some := range slices.Chunk(messages, relocationMessages) {
		if err = s.awaitRoom(ctx); err != nil {
			break
		}
		var n int
		n, err = s.engine.restore(q, some)
		if taken += n; err != nil {
			break
		}
	}
	if err := s.Flush(); err != nil {
		return 0, err
	}
	return taken, err
}

func (e *Engine) restore(q *catalog.Queue, messages []message.Ref) (taken int, err error) {
	e.begin()
	defer e.end()
	for i, ref := range messages {
		switch {
		case e.scheduler.Stopping:
			return i, ErrStopped
		case q.Deleted():
			return i, q.Host.NoQueue(q.Name)
		case q.Full(queue.Depth{Messages: 1, Bytes: int64(ref.Message().BodySize())}):
			return i, wire.Errorf(wire.PreconditionFailed, "%v is full; consume from it, or raise its length limit", q)
		}
		e.place(ref, []*catalog.Queue{q}, false)
	}
	return len(messages), nil
}

// awaitRoom holds an operator's job to the back-pressure that publishers meet.
func (s *Session) awaitRoom(ctx context.Context) error {
	if s.MustWait() && !s.wait(ctx.Done(), false) {
		return fmt.Errorf("the broker is short of disk or memory: %w", ctx.Err())
	}
	return nil
}

// Holder picks consumers. A field that is not set matches any.
type Holder struct {
	Session uint64
	Channel uint16
	Tag     string
}

// Release takes back the messages of a queue that some consumers hold, and
// cancels those consumers. It returns how many messages that was.
func (e *Engine) Release(q *catalog.Queue, h Holder, why error) (messages int) {
	e.begin()
	defer e.end()
	for _, s := range e.sessions {
		for _, ch := range s.channels {
			if (h.Session == 0 || h.Session == s.id) && (h.Channel == 0 || h.Channel == ch.Number) {
				messages += ch.TakeBack(func(c *queue.Consumer) error {
					if c.Queue == q.Queue && (h.Tag == "" || h.Tag == c.Tag) {
						return why
					}
					return nil
				})
			}
		}
	}
	return messages
}
