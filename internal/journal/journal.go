// Package journal is the write-ahead log. An entry reported durable survives
// any crash, as does every entry before it. After one failed sync nothing more
// is reported durable, because the file's contents are no longer known.
package journal

import (
	"errors"
	"sync"
	"time"

	"github.com/warren/warren/internal/vfs"
)

const (
	// SyncDelay is how long an entry that nobody waits for may stay unsynced.
	SyncDelay = 50 * time.Millisecond
	// writeAheadBytes is how much must be pending to be worth a write of its
	// own while a sync is under way, or none is wanted.
	writeAheadBytes = 128 << 10
)

// Observer hears what becomes of the entries. It is called from the journal's
// goroutines, and may call Append and Hurry.
type Observer interface {
	// Durable says that every entry up to index is on disk.
	Durable(index uint64)
	// Stalled says why writing has to wait, or with nil that it goes on.
	Stalled(cause error)
	// Failed says that the journal has stopped for good.
	Failed(err error)
}

// Mark is a place in the journal: after entry Index. No file older than
// Generation is needed to read on from there, and none may be read, since its
// torn tail can hold entries whose indexes have been used again.
type Mark struct{ Index, Generation uint64 }

// Options describe a journal.
type Options struct {
	Salt      uint64 // secret, and fixed for the life of the directory
	FileBytes int64  // the size at which the next file is started
	End       Mark   // where the replay ended
	Observer  Observer
}

// Journal appends entries by group commit: one sync covers all that wait.
type Journal struct {
	observer Observer
	files    *files
	timer    *time.Timer
	closing  chan struct{}
	workers  sync.WaitGroup

	writeMu vfs.Mutex // guards writer; ranks above syncMu
	writer  writer
	syncMu  vfs.Mutex // one sync at a time, since the kernel reports an error to only one; ranks above mu

	mu        sync.Mutex // guards the fields below; a leaf
	syncDue   sync.Cond
	writeDue  sync.Cond
	pending   backlog
	appended  uint64
	written   uint64
	durable   uint64
	wanted    uint64   // somebody waits for this index
	writtenTo vfs.File // the file that holds entry `written`
	syncing   bool
	syncTimes SyncTimes
	ticking   bool // the timer runs
	ticked    bool
	closed    bool
	err       error
}

// Open starts a new file after those that the directory holds, which the
// caller has replayed. They stay until Release.
func Open(fs vfs.FS, o Options) (*Journal, error) {
	files, err := openFiles(fs, o.FileBytes, o.End.Generation)
	if err != nil {
		return nil, err
	}
	last := o.End.Index
	j := &Journal{
		observer: o.Observer, files: files, closing: make(chan struct{}),
		appended: last, written: last, durable: last, wanted: last,
	}
	j.syncDue.L, j.writeDue.L = &j.mu, &j.mu
	j.writer = writer{journal: j, salt: o.Salt, next: last + 1, sealed: last}
	if err := j.writer.startFile(); err != nil {
		return nil, err
	}
	j.timer = time.AfterFunc(SyncDelay, j.tick)
	j.timer.Stop()
	j.workers.Go(j.syncLoop)
	j.workers.Go(j.writeLoop)
	return j, nil
}

// Append takes the contents of e, which it leaves empty, and returns the new
// entry's index. It does no I/O. An urgent entry is synced at once, any other
// within SyncDelay.
func (j *Journal) Append(e *Entry, urgent bool) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.appended++
	if j.err != nil {
		e.Discard()
		return j.appended
	}
	j.pending.add(e)
	if urgent {
		j.wanted = j.appended
		j.syncDue.Signal()
	} else {
		j.startTimerLocked()
	}
	if j.writeAheadLocked() {
		j.writeDue.Signal()
	}
	return j.appended
}

// Hurry has the entries up to index synced at once.
func (j *Journal) Hurry(index uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.wanted = max(j.wanted, index)
	j.syncDue.Signal()
}

func (j *Journal) startTimerLocked() {
	if !j.ticking {
		j.ticking = true
		j.timer.Reset(SyncDelay)
	}
}

func (j *Journal) tick() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ticking, j.ticked = false, true
	j.syncDue.Signal()
}

func (j *Journal) writeAheadLocked() bool {
	return j.pending.bytes >= writeAheadBytes && (j.syncing || j.wanted <= j.durable)
}

// syncLoop is the group commit: it writes all that is pending, syncs, and reports.
func (j *Journal) syncLoop() {
	for reported := j.durableIndex(); ; {
		j.mu.Lock()
		for j.wanted <= reported && !j.ticked && !j.closed && j.err == nil {
			j.syncDue.Wait()
		}
		last := j.closed
		j.ticked = false
		j.mu.Unlock()

		err := j.write(true)
		if err == nil {
			err = j.sync()
		}
		if err != nil {
			j.observer.Failed(j.fail(err))
			return
		}
		if durable := j.durableIndex(); durable > reported {
			reported = durable
			j.observer.Durable(durable)
		}
		if last {
			return
		}
	}
}

// writeLoop overlaps large writes with the sync of earlier ones.
func (j *Journal) writeLoop() {
	for {
		j.mu.Lock()
		for !j.writeAheadLocked() && !j.closed && j.err == nil {
			j.writeDue.Wait()
		}
		closed := j.closed
		j.mu.Unlock()
		if closed || j.write(false) != nil {
			return
		}
	}
}

// write writes the pending entries. With none, and if asked to, it writes an
// empty frame that vouches for the last sync: without one, damage to the last
// frames would pass for a torn tail.
func (j *Journal) write(seal bool) error {
	j.writeMu.Lock()
	defer j.writeMu.Unlock()
	w := &j.writer
	j.mu.Lock()
	w.taken, j.pending = j.pending, w.taken
	w.synced = j.durable
	err := j.err
	j.mu.Unlock()
	defer w.taken.discard()

	if err == nil && w.taken.bytes == 0 && seal && w.sealed < w.synced {
		err = w.writeSeries(&Entry{})
	}
	for i := 0; i < w.taken.used && err == nil; i++ {
		err = w.writeSeries(&w.taken.series[i])
	}
	if err != nil {
		return j.fail(err)
	}
	j.markWritten()
	return nil
}

// markWritten needs writeMu.
func (j *Journal) markWritten() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.written, j.writtenTo = j.writer.next-1, j.writer.file.File
}

func (j *Journal) sync() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.mu.Lock()
	target, file, err := j.written, j.writtenTo, j.err
	j.syncing = err == nil && target > j.durable
	needed := j.syncing
	j.mu.Unlock()
	if !needed {
		return err
	}
	began := time.Now()
	if err := file.Sync(); err != nil {
		return j.fail(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.durable, j.syncing = target, false
	j.syncTimes.add(time.Since(began))
	j.startTimerLocked() // for the seal
	return nil
}

func (j *Journal) durableIndex() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.durable
}

// mayPass reports whether an operation may be tried again. A sync never may, whatever its error.
func (j *Journal) mayPass(err error) bool {
	if !vfs.IsExhausted(err) {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err == nil
}

// fail stops the journal and returns the first error that did.
func (j *Journal) fail(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		j.err = err
		j.pending.discard()
		j.syncDue.Signal()
		j.writeDue.Signal()
	}
	return j.err
}

// Mark returns the place after a durable entry that was appended since Open,
// or after the last one replayed.
func (j *Journal) Mark(index uint64) Mark { return Mark{index, j.files.holding(index + 1)} }

// End returns the place after everything in a closed journal, files included.
func (j *Journal) End() Mark { return Mark{j.durable, j.files.generation + 1} }

// Release gives up the files before a mark, which a checkpoint has made
// needless. It keeps some of them for reuse.
func (j *Journal) Release(m Mark) error { return j.files.release(m.Generation) }

// Shrink gives back the disk space that is kept only for speed. It also ends
// the current file if it is large, so that the next Release can take it.
func (j *Journal) Shrink() error {
	if err := j.files.dropSpares(); err != nil {
		return err
	}
	if !j.writeMu.TryLock() { // busy, or waiting for space
		return nil
	}
	defer j.writeMu.Unlock()
	select {
	case <-j.closing:
		return nil
	default:
	}
	if j.writer.file.size <= maxFillBytes {
		return nil
	}
	if err := j.writer.rotate(); err != nil && !j.mayPass(err) {
		return j.fail(err)
	}
	return nil
}

// Close syncs what was appended and stops the journal.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.closed = true
	j.syncDue.Signal()
	j.writeDue.Signal()
	j.mu.Unlock()
	close(j.closing)
	j.workers.Wait()
	j.writeMu.Lock() // a Shrink may be under way
	defer j.writeMu.Unlock()
	j.timer.Stop()
	return errors.Join(j.err, j.writer.file.Close())
}
