package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

// Open recovers the state of a data directory, or sets up a new one. It reads
// the manifest and the journal's tail, and never the backlog.
func Open(disk vfs.FS, o Options) (*Engine, error) {
	e, err := newEngine(disk, o)
	if err != nil {
		return nil, err
	}
	r := recovery{engine: e}
	if err = r.run(); err == nil {
		err = e.recallIDs()
	}
	if err == nil {
		err = e.start(r)
	}
	if err != nil {
		return nil, errors.Join(err, e.dirLock.Close())
	}
	e.workers.Go(e.checkpointLoop)
	e.workers.Go(e.monitorLoop)
	e.begin()
	e.scheduler.Stopping = false
	for _, q := range e.Catalog.Stores() {
		q.Touch()
		q.Configure(*q.Options()) // which arms its expiry
	}
	e.end()
	return e, nil
}

func newEngine(disk vfs.FS, o Options) (*Engine, error) {
	dirLock, err := disk.Lock()
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("data directory %s is in use by another Warren; stop that one, or choose another directory with --data", disk.Path(""))
	} else if err != nil {
		return nil, err
	}
	o.setDefaults()
	e := &Engine{
		Pool: &message.Pool{}, options: o, logger: o.Logger, fs: disk, dirLock: dirLock,
		stopped: make(chan struct{}), failed: make(chan struct{}),
		sessions: map[uint64]*Session{}, timerDue: queue.Never,
		upkeep: upkeep{
			checkpointDue: make(chan struct{}, 1), roused: make(chan struct{}, 1),
			memoryBytes: o.MemoryBytes, diskFreeBytes: o.DiskFreeBytes,
		},
	}
	e.scheduler.ConsumerTimeoutMillis = o.ConsumerTimeout.Milliseconds()
	e.scheduler.CacheLimitBytes = o.Sizes.Cache
	e.scheduler.Stopping = true // until it has recovered
	e.Catalog = catalog.New(&e.scheduler)
	e.synced.L, e.progressed.L = &e.mu, &e.mu
	e.arena.Pool, e.idArena.Pool, e.admission.gate = e.Pool, &message.Pool{}, e.passes
	e.timer = time.AfterFunc(time.Hour, e.runTimers)
	e.timer.Stop()
	return e, nil
}

// recovery rebuilds an engine's state from its directory, and writes nothing to one in use.
type recovery struct {
	engine *Engine
	// damaged, if set, hears of lost entries and of the records that make no
	// sense without them. Otherwise either ends the recovery.
	damaged func(error)

	arena message.Arena
	end   journal.Mark
}

func (r *recovery) run() (err error) {
	e := r.engine
	r.arena.Pool = e.Pool
	defer r.arena.Reset()
	if e.store, err = checkpoint.Load(e.fs, e.Pool, r.apply); errors.Is(err, fs.ErrNotExist) {
		e.store, err = e.create()
	}
	if err != nil {
		return err
	}
	head := e.store.Last
	e.lastQueue = max(e.lastQueue, head.LastQueue)

	generations, err := journal.Generations(e.fs)
	if err != nil {
		return err
	}
	if !head.Clean && !slices.Contains(generations, head.Mark.Generation) {
		err = r.tolerate(fmt.Errorf("%s is missing", journal.FileName(head.Mark.Generation)))
	}
	replay := journal.Replay{Salt: head.Salt, From: head.Mark, Apply: func(entry []byte) error {
		defer r.arena.Reset()
		return r.tolerate(record.Decode(entry, func(rec record.Record) error { return r.tolerate(r.apply(rec)) }))
	}}
	if r.damaged != nil {
		replay.Damaged = func(d *journal.Damage) { r.damaged(d) }
	}
	if err == nil {
		r.end, err = replay.Run(e.fs)
	}
	if _, isIO := errors.AsType[*fs.PathError](err); isIO {
		return err
	} else if err != nil {
		return fmt.Errorf("data directory %s is damaged: %w; `warren check --repair` keeps all that is sound", e.fs.Path(""), err)
	}
	// A start creates a journal file before it serves anyone, and a clean stop moves the mark past it.
	if !head.Clean || r.end.Generation > head.Mark.Generation {
		for _, q := range e.Catalog.Stores() {
			q.AssumeDelivered()
		}
	}
	return nil
}

func (r *recovery) tolerate(err error) error {
	if err != nil && r.damaged != nil {
		r.damaged(err)
		return nil
	}
	return err
}

func (e *Engine) create() (*checkpoint.Store, error) {
	if e.options.FirstSettings == nil {
		return nil, fmt.Errorf("%s is not a Warren data directory: it has no %s", e.fs.Path(""), checkpoint.ManifestName)
	}
	settings, err := e.options.FirstSettings()
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		r, err := catalog.Encode(s)
		if err == nil {
			err = e.Catalog.Apply(r)
		}
		if err != nil {
			return nil, err
		}
	}
	return checkpoint.Create(e.fs, e.Pool, e.Catalog.Records())
}

// apply carries out one record of the manifest or the journal.
func (r *recovery) apply(rec record.Record) error {
	e := r.engine
	switch rec := rec.(type) {
	case *record.Publish:
		return r.applyPublish(rec)
	case *record.Move:
		return r.on(rec.Queue, func(q *catalog.Queue) { q.ReplayMove(rec) })
	case *record.Returns:
		return r.on(rec.Queue, func(q *catalog.Queue) { q.ReplayReturns(rec) })
	case *record.Retry:
		return r.on(rec.Queue, func(q *catalog.Queue) { q.ReplayRetry(rec) })
	case *record.Deadlines:
		return r.on(rec.Queue, func(q *catalog.Queue) { q.RestoreDeadlines(rec) })
	case *record.Lane:
		return r.on(rec.Queue, func(q *catalog.Queue) { q.Restore(rec) })
	case *record.Queue:
		e.lastQueue = max(e.lastQueue, rec.ID)
	}
	return e.Catalog.Apply(rec)
}

func (r *recovery) on(id uint64, change func(*catalog.Queue)) error {
	q := r.engine.Catalog.QueueByID(id)
	if q == nil {
		return fmt.Errorf("a record is about queue number %d, which was never declared", id)
	}
	change(q)
	return nil
}

func (r *recovery) applyPublish(p *record.Publish) (err error) {
	var spans []queue.Span // First counts from the record's first message
	for rest, n := p.Messages, uint64(0); len(rest) > 0; n++ {
		m := message.First(rest)
		if ref := r.arena.Copy(m); len(spans) == 0 || !spans[len(spans)-1].Messages.Extend(ref) {
			spans = append(spans, queue.Span{First: n, Messages: ref})
		}
		rest = rest[len(m):]
	}
	for _, t := range p.Targets {
		missing := r.on(t.Queue, func(q *catalog.Queue) {
			for _, span := range spans {
				err = errors.Join(err, q.ReplayPush(record.Target{LaneID: t.LaneID, Position: t.Position + span.First}, span.Messages))
			}
		})
		err = errors.Join(err, missing)
	}
	return err
}

// start opens the log for writing. The queues do not act yet.
func (e *Engine) start(r recovery) error {
	if e.store.BadCopy {
		e.logger.Warn("one of the manifest's two copies is damaged; nothing is lost, but check the disk", "file", e.fs.Path(checkpoint.ManifestName))
	}
	if err := e.store.RemoveStrays(); err != nil {
		return err
	}
	e.appended, e.durable = r.end.Index, r.end.Index
	log, err := journal.Open(e.fs, journal.Options{
		Salt: e.store.Last.Salt, FileBytes: e.options.Sizes.JournalFile, End: r.end, Observer: observer{e},
	})
	if err != nil {
		return err
	}
	e.log = log
	// The manifest must stop saying that the broker has stopped. And if the last
	// run ended in a failed sync, what was just replayed may be in the page cache
	// and nowhere else; a checkpoint stops relying on it.
	if err := e.checkpoint(first); err != nil && (!vfs.IsFull(err) || errors.Is(err, checkpoint.ErrUncertain)) {
		return errors.Join(err, log.Close())
	}
	return nil
}

// recallIDs reads the ids of deduplication back into memory.
func (e *Engine) recallIDs() error {
	for _, ids := range e.Catalog.AllIDs() {
		err := e.Browse(e.Catalog.QueueByID(ids.Store.ID), Selection{}, func(f *Found) bool {
			_, _, body := f.Message.Parts()
			ids.Recall(body)
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Quiesce prepares for Close: it stops deliveries and lets blocked publishers
// go, so that sessions can be closed without any effect on their queues.
func (e *Engine) Quiesce() {
	e.begin()
	e.scheduler.Stopping = true
	e.synced.Broadcast()
	e.end()
}

// Close syncs everything and writes a last checkpoint. Close the sessions first.
func (e *Engine) Close() error { return errors.Join(e.stop(), e.dirLock.Close()) }

func (e *Engine) stop() error {
	e.Quiesce()
	e.mu.Lock()
	e.closed = true
	e.timer.Stop()
	e.mu.Unlock()
	close(e.stopped)

	err := e.log.Close() // first, since a checkpoint may be waiting for a log that is stalled
	e.mu.Lock()
	e.synced.Broadcast()
	e.mu.Unlock()
	e.workers.Wait()
	if e.err != nil {
		err = e.err
	}
	if err == nil {
		e.reserve.drop(e.fs)
		if err = e.checkpoint(final); err == nil {
			err = journal.Remove(e.fs)
		} else if vfs.IsFull(err) {
			e.logger.Warn("no space for a last checkpoint; nothing is lost, and the next start replays the journal")
			err = nil
		}
	}
	return err
}
