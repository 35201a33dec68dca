package engine

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/roster"
	"github.com/warren/warren/internal/vfs"
)

// Open recovers the state of a data directory, or sets up a new one. It reads
// the manifest and the journal's tail, and never the backlog.
func Open(disk vfs.FS, o Options) (*Engine, error) {
	e, err := newLockedEngine(disk, o)
	if err != nil {
		return nil, err
	}
	r := newRecovery(e)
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
	defer e.end()
	e.startQueues(0)
	return e, nil
}

func (e *Engine) startQueues(spared time.Duration) {
	e.scheduler.Stopping = false
	for _, q := range e.Catalog.Stores() {
		q.Spare(spared.Milliseconds())
		q.Configure(*q.Options()) // which arms its expiry
	}
}

// Lock claims a data directory.
func Lock(disk vfs.FS) (io.Closer, error) {
	dirLock, err := disk.Lock()
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("data directory %s is in use by another Warren; stop that one, or choose another directory with --data", disk.Path(""))
	}
	return dirLock, err
}

func newLockedEngine(disk vfs.FS, o Options) (e *Engine, err error) {
	e = newEngine(disk, o)
	e.dirLock, err = Lock(disk)
	return e, err
}

func newEngine(disk vfs.FS, o Options) *Engine {
	o.setDefaults()
	e := &Engine{
		Pool: &message.Pool{}, options: o, logger: o.Logger, fs: disk,
		stopped: make(chan struct{}), failed: make(chan struct{}),
		sessions: map[uint64]*Session{}, timerDue: queue.Never,
		replica: replica{roster: roster.Roster{}},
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
	return e
}

func (e *Engine) tidyUp() error {
	if e.store.BadCopy {
		e.logger.Warn("one of the manifest's two copies is damaged; nothing is lost, but check the disk", "file", e.fs.Path(checkpoint.ManifestName))
	}
	return e.store.RemoveStrays()
}

// start opens the log for writing. The queues do not act yet.
func (e *Engine) start(r recovery) error {
	if err := e.tidyUp(); err != nil {
		return err
	}
	e.appended, e.durable = r.end.Index, r.end.Index
	log, err := journal.Open(e.fs, journal.Options{
		Salt: e.store.Last.Salt, FileBytes: e.options.Sizes.JournalFile, End: r.end, Observer: observer{e},
	})
	if err != nil {
		return err
	}
	e.log, e.journal = log, log
	// The manifest must stop saying that the broker has stopped. And if the last
	// run ended in a failed sync, what was just replayed may be in the page cache
	// and nowhere else; a checkpoint stops relying on it.
	if err := e.checkpoint(first); err != nil && (!vfs.IsFull(err) || errors.Is(err, checkpoint.ErrUncertain)) {
		return errors.Join(err, log.Close())
	}
	return nil
}

// Quiesce prepares for Close: it stops deliveries and lets blocked publishers
// go, so that sessions can be closed without any effect on their queues.
func (e *Engine) Quiesce() {
	e.begin()
	e.scheduler.Stopping, e.quiesced = true, true
	e.synced.Broadcast()
	e.end()
}

// Close syncs everything and writes a last checkpoint, but for a replica, whose
// log is the cluster's to close. Close the sessions first.
func (e *Engine) Close() error {
	if e.Replicated() {
		return e.stop()
	}
	return errors.Join(e.stop(), e.dirLock.Close())
}

func (e *Engine) stop() error {
	e.Quiesce()
	e.mu.Lock()
	e.closed = true
	e.timer.Stop()
	e.mu.Unlock()
	close(e.stopped)

	var err error
	if e.journal != nil {
		err = e.journal.Close() // first, since a checkpoint may be waiting for a log that is stalled
	}
	e.mu.Lock()
	e.synced.Broadcast()
	e.mu.Unlock()
	e.workers.Wait()
	e.storeMu.Lock()
	e.storeMu.Unlock() //nolint:staticcheck // it waits for the checkpoint of an Export
	if e.err != nil {
		err = e.err
	}
	if err == nil && e.journal != nil {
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
