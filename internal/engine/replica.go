package engine

import (
	"errors"
	"fmt"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/roster"
	"github.com/warren/warren/internal/vfs"
)

// In a cluster an engine starts as a follower, which only applies what a
// majority has committed. It may come to lead, and is then ahead of its log; so
// it never follows again, but is closed, and another is opened in its place.

// Replication is a cluster's log, as one engine writes to it.
type Replication interface {
	Log
	// Replica describes the node for a checkpoint at a committed index.
	Replica(index uint64) *record.Replica
}

// ErrDamaged is the failure of a replica whose data is not sound. Other nodes
// have it, so unlike a single broker it gives no message up.
var ErrDamaged = errors.New("this node's copy of the data is damaged")

// Output is what a committed entry holds for one of this node's clients: some
// events, which the receiver must release, or the session's progress.
type Output struct {
	Ticket   uint64
	Events   *queue.Events
	Progress *record.Progress
}

// replica is the part of an engine that only a cluster uses.
type replica struct {
	replication Replication // nil on a single broker
	gateway     uint64
	// floor is held for as long as an entry is incomplete: by an act, which a long commit
	// is on any broker, or while one is applied. It ranks above the engine's lock, and below storeMu.
	floor vfs.Mutex
	// recallMu is held while a follower's ids are read; it ranks above filesMu.
	recallMu vfs.Mutex

	// The engine's lock guards these.
	following bool
	acting    bool
	roster    roster.Roster
	relayed   map[uint64]*Session // until their last record, which comes after Close
	stirred   []*Session          // they have records in the open entry
	outputs   fifo.List[pendingOutput]
}

type pendingOutput struct {
	index uint64
	Output
}

// OpenReplica loads the checkpoint of a directory that the caller has locked,
// and returns the index that it covers. Output is for the sessions of gateway.
func OpenReplica(disk vfs.FS, o Options, log Replication, gateway uint64) (e *Engine, index uint64, err error) {
	e = newEngine(disk, o)
	e.log, e.replication, e.gateway, e.following, e.scheduler.Replicated = log, log, gateway, true, true
	e.relayed = map[uint64]*Session{}
	r := newRecovery(e)
	if e.store, err = checkpoint.Load(disk, e.Pool, r.apply); err != nil {
		return nil, 0, err
	}
	if err := e.tidyUp(); err != nil {
		return nil, 0, err
	}
	e.appended, e.durable = e.store.Replica.Index, e.store.Replica.Index
	e.lastQueue = max(e.lastQueue, e.store.Last.LastQueue)
	e.workers.Go(e.checkpointLoop)
	e.workers.Go(e.monitorLoop)
	return e, e.appended, nil
}

// Replicated reports whether the engine is a cluster's.
func (e *Engine) Replicated() bool { return e.replication != nil }

// Apply carries out the next committed entry on a follower, which has it wait
// while its checkpoints lag, until done is closed. With tell it returns the output.
func (e *Engine) Apply(done <-chan struct{}, index uint64, entry []byte, tell bool) ([]Output, error) {
	if err := e.awaitCheckpoints(done); err != nil {
		return nil, err
	}
	e.floor.Lock()
	defer e.floor.Unlock()
	e.begin()
	defer e.end()
	t := teller{recovery: newRecovery(e), done: done}
	defer t.arena.Reset()
	err := record.Decode(entry, func(r record.Record) error {
		if about, ok := r.(record.OfSession); ok && tell {
			return t.apply(about)
		}
		return t.recovery.apply(r)
	})
	if err != nil { // half of it has been applied, which no checkpoint may keep
		e.failLocked(blameEntry(index, err))
		return nil, e.err
	}
	e.appended, e.durable = index, index
	e.noteAppended(len(entry))
	e.noteDurable()
	return t.outputs, nil
}

func blameEntry(index uint64, err error) error {
	switch {
	case errors.Is(err, ErrStopped):
		return err
	case errors.Is(err, record.ErrUnknownKind): // its checksums were right
		return fmt.Errorf("entry %d of the cluster's log has an %w; upgrade this node to the leader's version", index, err)
	}
	return fmt.Errorf("%w: entry %d: %w", ErrDamaged, index, err)
}

func (e *Engine) awaitCheckpoints(done <-chan struct{}) error {
	for e.shut.Load() {
		e.mu.Lock()
		opened := e.opened
		e.mu.Unlock()
		select {
		case <-opened:
		case <-done:
			return ErrStopped
		}
	}
	return nil
}

// teller makes a follower's output from the records of one entry.
type teller struct {
	recovery
	done     <-chan struct{}
	outboxes map[uint64]*queue.Outbox // by session
	outputs  []Output
}

func (t *teller) apply(r record.OfSession) error {
	e := t.engine
	s, err := e.roster.Apply(r)
	if err != nil || s.Gateway != e.gateway {
		return err
	}
	switch r := r.(type) {
	case *record.Tell:
		return t.outbox(s).Retell(r, &t.arena)
	case *record.Deliveries:
		return t.redeliver(t.outbox(s), r)
	case *record.Progress:
		if events, _ := t.outbox(s).Collect(); events != nil {
			t.outputs = append(t.outputs, Output{Ticket: s.Ticket, Events: events})
		}
		t.outputs = append(t.outputs, Output{Ticket: s.Ticket, Progress: r})
	}
	return nil
}

func (t *teller) outbox(s *roster.Session) *queue.Outbox {
	o := t.outboxes[s.SessionID()]
	if o == nil {
		if o = queue.NewOutbox(&t.engine.scheduler, func(bool) {}); t.outboxes == nil {
			t.outboxes = map[uint64]*queue.Outbox{}
		}
		t.outboxes[s.SessionID()] = o
	}
	return o
}

func (t *teller) redeliver(o *queue.Outbox, r *record.Deliveries) (err error) {
	e := t.engine
	q := e.Catalog.QueueByID(r.Queue)
	if q == nil {
		return neverDeclared(r.Queue)
	}
	for done := 0; ; e.yield() {
		if done, err = o.Redeliver(q.Queue, r, done); err != nil || done == len(r.BodySizes) {
			return err
		}
		select {
		case <-t.done:
			return ErrStopped
		case <-e.failed:
			return ErrStopped
		default:
		}
	}
}

// Committed tells a leader that a majority has its entries up to index, and returns their output.
func (e *Engine) Committed(index uint64) (outputs []Output) {
	e.begin()
	defer e.end()
	e.advanceDurable(index)
	for o := e.outputs.Front(); o != nil && o.index <= index; o = e.outputs.Front() {
		outputs = append(outputs, o.Output)
		e.outputs.Pop()
	}
	return outputs
}

// Interpose lets the cluster put an entry of its own between two of a leader's.
// add must append it to the log, and return its index.
func (e *Engine) Interpose(add func() uint64) error {
	e.floor.Lock()
	defer e.floor.Unlock()
	e.begin()
	defer e.end()
	if e.flushEntry(); e.stopping() {
		return ErrStopped
	}
	e.appended = add()
	return nil
}

// SetPeerAlarms blocks a leader's publishers while another node is short of memory or disk.
func (e *Engine) SetPeerAlarms(memory, disk error) {
	e.setAlarm(peerMemoryAlarm, memory)
	e.setAlarm(peerDiskAlarm, disk)
}

// Condemn has a replica fail with ErrDamaged.
func (e *Engine) Condemn(cause error) { e.fail(fmt.Errorf("%w: %w", ErrDamaged, cause)) }

// Depose makes sure that nothing more reaches a replica's log, and lets go of
// whoever waits for it. Its sessions can then be closed to no effect, and Close must follow.
func (e *Engine) Depose() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.Quiesce()
}

// Stalled is journal.Observer's, for the journal that a replica's log is stored in.
func (e *Engine) Stalled(cause error) { observer{e}.Stalled(cause) }
