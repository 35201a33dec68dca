// Package engine decides, records and applies every change to the broker's
// state. It works in turns under one lock: a turn takes a client's whole batch,
// lets the queues act, and appends all that must survive as one entry of the
// log. So log order is queue order, and whatever one turn does is atomic.
//
// Nothing is confirmed before its entry is durable. No I/O happens under the lock.
package engine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

// Log is where the engine's entries become durable: its journal, which
// documents the methods, or a cluster's Replication.
type Log interface {
	Append(e *journal.Entry, urgent bool) (index uint64)
	Hurry(index uint64)
	Mark(index uint64) journal.Mark
	Release(journal.Mark) error
	Shrink() error
	SyncTimes() journal.SyncTimes
}

// ErrStopped is the answer of an engine that has been closed or has failed.
var ErrStopped = errors.New("the broker is stopping")

// Engine is the state of one broker.
type Engine struct {
	// Catalog may be read without the engine's lock.
	Catalog *catalog.Catalog
	// Pool is where the messages given to the engine must come from.
	Pool *message.Pool

	options Options
	logger  *slog.Logger
	fs      vfs.FS
	dirLock io.Closer // nil for a replica
	log     Log
	journal *journal.Journal // the log, unless it is a replica
	timer   *time.Timer
	workers sync.WaitGroup
	stopped chan struct{} // closed when the workers must end
	failed  chan struct{}

	storeMu vfs.Mutex // guards store and backups, so one checkpoint runs at a time; ranks above filesMu
	store   *checkpoint.Store
	backups int
	filesMu sync.RWMutex // read-held while a segment is read, so that it is not deleted; ranks above mu

	mu        sync.Mutex // guards the fields below, and every queue, session and channel
	scheduler queue.Scheduler
	sessions  map[uint64]*Session
	totals    Totals
	lastQueue uint64
	lastOwner uint64
	timerDue  int64
	loaders   int
	turns     uint64
	quiesced  bool
	closed    bool
	err       error

	// The turn in progress.
	entry         journal.Entry
	urgent        bool // somebody will wait for the entry
	encoder       record.Encoder
	publish       pendingPublish
	targets       []record.Target // of the last enqueue, one for each queue that took it
	admission     admission
	overflow      []overflow
	overflowBytes int64
	arena         message.Arena // for the messages that the engine makes itself
	idArena       message.Arena

	// The log.
	appended, durable uint64
	topology          uint64 // the last entry that an answer about topology depends on
	promises          fifo.List[promise]
	synced            sync.Cond // durable has moved, or the engine has stopped
	progressed        sync.Cond // a turn has ended

	pressure
	upkeep
	replica
}

func nowMillis() int64 { return time.Now().UnixMilli() }

// begin starts a turn. Every begin needs an end.
func (e *Engine) begin() { e.beginAt(nowMillis()) }

func (e *Engine) beginAt(now int64) {
	e.mu.Lock()
	e.scheduler.Begin(now)
}

// A connection with this little to send is written to by whoever produced it,
// which saves waking its writer.
const (
	inlineConnections = 2
	inlineBytes       = 16 << 10
)

// end finishes the turn and releases the lock. It returns the index that covers the turn.
func (e *Engine) end() uint64 {
	if cause := recover(); cause != nil { // end is deferred wherever a turn can panic
		abort(cause)
	}
	defer abortOnPanic()
	e.finishLocked()
	e.turns++
	e.progressed.Broadcast()
	index := e.pendingIndex()
	e.unlock(true)
	return index
}

// nextTurn lets others have the lock in the middle of a long job.
func (e *Engine) nextTurn() {
	e.end()
	pace.Yield()
	e.begin()
}

func abortOnPanic() {
	if cause := recover(); cause != nil {
		abort(cause)
	}
}

// abort ends the process with the lock still held. A front end survives its
// own panics, but after one in here half a turn must reach neither log nor client.
func abort(cause any) {
	stack := debug.Stack()
	go func() { panic(fmt.Sprintf("engine: %v\n\n%s", cause, stack)) }()
	select {}
}

// yield ends the turn, and begins another once someone else has had one. It is
// for a request that needs a queue to catch up, which always takes a further turn.
func (e *Engine) yield() {
	e.finishLocked()
	turns := e.turns
	e.unlock(false)
	e.mu.Lock()
	for e.turns == turns && !e.stopping() {
		e.progressed.Wait()
	}
	e.scheduler.Begin(nowMillis())
}

// stopping tells an engine whose queues are still for good from one that follows.
func (e *Engine) stopping() bool {
	return e.scheduler.Stopping && (!e.following || e.quiesced || e.err != nil)
}

func (e *Engine) finishLocked() {
	e.runQueues()
	e.flushEntry()
	e.arena.Reset()
	e.overflowBytes = 0
	e.startLoaders()
	e.reviewPressure()
	e.rouse()
}

// unlock releases the lock, and then does what could not be done under it.
func (e *Engine) unlock(inline bool) {
	s := &e.scheduler
	if len(s.Woken) == 0 && len(s.Notices) == 0 {
		e.mu.Unlock()
		return
	}
	var buffer [64]*queue.Outbox
	woken, notices := append(buffer[:0], s.Woken...), s.Notices
	clear(s.Woken)
	s.Woken, s.Notices = s.Woken[:0], nil
	inline = inline && len(woken) <= inlineConnections
	var small [inlineConnections]bool
	for i := 0; inline && i < len(woken); i++ {
		small[i] = woken[i].Size() <= inlineBytes
	}
	e.mu.Unlock()

	for i, o := range woken {
		o.Wake(inline && small[i])
	}
	for _, n := range notices {
		e.logger.Warn(n.Text, "vhost", n.Queue.VHost, "queue", n.Queue.Name)
	}
}

// runQueues lets the queues act until none has anything left to do.
func (e *Engine) runQueues() {
	s := &e.scheduler
	for {
		e.forwardDeadLetters()
		if s.Advance() {
			continue
		}
		if len(s.Abandoned) == 0 {
			return
		}
		abandoned := s.Abandoned
		s.Abandoned = nil
		for _, q := range abandoned {
			if !q.Deleted() {
				e.deleteQueue(e.Catalog.QueueByID(q.ID))
			}
		}
	}
}

// write adds a record to the turn's entry.
func (e *Engine) write(r record.Record) {
	e.writePublish()
	e.entry.Data = e.encoder.Append(e.entry.Data, r)
}

// writeChanges records what has become of messages so far in this turn.
func (e *Engine) writeChanges() {
	s := &e.scheduler
	e.storeIDs()
	if e.writePublish(); s.Replicated {
		e.writeEvents()
	}
	for i := range s.Retries {
		e.write(&s.Retries[i])
	}
	for i := range s.Returns {
		e.write(&s.Returns[i])
	}
	for i := range s.Moves {
		e.write(&s.Moves[i])
	}
	s.Retries, s.Returns, s.Moves = emptied(s.Retries), emptied(s.Returns), emptied(s.Moves)
}

// emptied readies a list for reuse, unless one huge turn has stretched it.
func emptied[T any](list []T) []T {
	if cap(list) > 16<<10 {
		return nil
	}
	clear(list)
	return list[:0]
}

func (e *Engine) flushEntry() {
	if e.writeChanges(); e.acting {
		return
	}
	if len(e.stirred) > 0 {
		e.writeProgress()
	}
	switch size := e.entry.Size(); {
	case size > 0 && e.following:
		e.entry.Discard()
		e.failLocked(fmt.Errorf("%w: some messages are in no segment", ErrDamaged))
	case size > 0 && !e.closed:
		e.appended = e.log.Append(&e.entry, e.urgent || e.unsyncedBytes() > hurryBytes)
		e.noteAppended(size)
	case size > 0:
		e.entry.Discard()
		e.appended++ // and never durable, so whoever waits for it gets an error
	case e.urgent && !e.closed:
		e.log.Hurry(e.appended)
	}
	e.urgent = false
}

// pendingIndex returns the index that covers all that has been done so far.
func (e *Engine) pendingIndex() uint64 {
	if e.entry.Size() > 0 || e.publish.count > 0 || len(e.scheduler.Moves) > 0 || len(e.scheduler.Returns) > 0 {
		return e.appended + 1
	}
	return e.appended
}

// await returns when the log is durable up to index.
func (e *Engine) await(index uint64) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if index > e.durable && index <= e.appended && !e.closed {
		e.log.Hurry(index)
	}
	e.urgent = e.urgent || index > e.appended // an act has the entry open
	for index > e.durable {
		if e.err != nil || e.closed || e.scheduler.Stopping && e.alarms[journalAlarm] != nil {
			return ErrStopped
		}
		e.synced.Wait()
	}
	return nil
}

func (e *Engine) armTimer() {
	if due := e.scheduler.NextTimer(); due < e.timerDue && !e.closed {
		e.timerDue = due
		// The cap keeps a distant time from overflowing, and follows a change of the wall clock.
		e.timer.Reset(time.Duration(min(due-e.scheduler.Now(), time.Minute.Milliseconds())) * time.Millisecond)
	}
}

func (e *Engine) runTimers() {
	pace.Yield() // under a mass of expiries one call follows another
	e.begin()
	e.timerDue = queue.Never
	if s := &e.scheduler; s.Stopping || s.NextTimer() > s.Now() { // no turn, so that an idle broker stays idle
		if !s.Stopping {
			e.armTimer()
		}
		e.mu.Unlock()
		return
	}
	e.scheduler.RunTimers()
	e.end()
}

// Failed is closed when the engine can no longer keep its promises. The
// process should then exit; Close returns the cause.
func (e *Engine) Failed() <-chan struct{} { return e.failed }

func (e *Engine) fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failLocked(err)
}

func (e *Engine) failLocked(err error) {
	if e.err == nil {
		e.err = err
		e.scheduler.Stopping = true
		close(e.failed)
		e.reviewPressure()
		e.synced.Broadcast()
		e.progressed.Broadcast()
	}
}
