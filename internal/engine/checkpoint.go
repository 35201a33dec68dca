package engine

import (
	"errors"
	"fmt"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

// occasion is why a checkpoint is made.
type occasion uint8

const (
	routine  occasion = iota
	thorough          // the broker is idle or short of disk, so give back all that can be
	mending           // a repair, for which compaction must succeed
	first             // the broker is starting, and in a hurry
	final             // the log is closed
)

// requestCheckpoint needs the lock.
func (e *Engine) requestCheckpoint(o occasion) {
	e.requested = max(e.requested, o)
	select {
	case e.checkpointDue <- struct{}{}:
	default:
	}
}

func (e *Engine) checkpointLoop() {
	for {
		select {
		case <-e.checkpointDue:
		case <-e.stopped:
			return
		}
		e.mu.Lock()
		o := e.requested
		e.requested = routine
		e.mu.Unlock()

		err := e.checkpoint(o)
		switch {
		case errors.Is(err, ErrStopped):
			return
		case err != nil && (errors.Is(err, checkpoint.ErrUncertain) || !vfs.IsExhausted(err)):
			e.fail(fmt.Errorf("checkpoint: %w", err))
			return
		}
		if e.setAlarm(checkpointAlarm, err); err != nil {
			e.reserve.drop(e.fs)
			e.sleep(retryInterval)
			e.mu.Lock()
			e.requestCheckpoint(thorough)
			e.mu.Unlock()
		}
	}
}

// Checkpoint moves all that is live to segments, and starts the journal afresh.
func (e *Engine) Checkpoint() error { return e.checkpoint(routine) }

// Save is Checkpoint, but reads no segment.
func (e *Engine) Save() error { return e.checkpoint(first) }

// checkpoint freezes the state under the lock, and writes it while traffic goes on.
func (e *Engine) checkpoint(o occasion) error {
	e.storeMu.Lock()
	defer e.storeMu.Unlock()
	if o == thorough {
		if err := e.log.Shrink(); err != nil {
			return err
		}
	}
	state, index, err := e.freeze(o)
	if err != nil {
		return err
	}
	compaction, err := e.writeState(state, index, o)
	e.thaw(state, err == nil, compaction.Again, o)
	if errors.Is(err, checkpoint.ErrUncertain) {
		e.fail(err)
		return err
	}
	if vfs.IsFull(err) && o != final && e.backups == 0 && e.await(index) == nil {
		e.awaitReads()
		return errors.Join(err, e.store.SweepDead(state))
	}
	if err == nil && o != final {
		err = e.log.Release(state.Mark)
	}
	if err == nil && o == thorough {
		err = e.log.Shrink()
	}
	return errors.Join(err, e.sweep())
}

// freeze returns the state at one moment. Only noting that moment needs the lock throughout.
func (e *Engine) freeze(o occasion) (state *checkpoint.State, index uint64, err error) {
	e.floor.Lock()
	e.mu.Lock()
	if e.floor.Unlock(); e.err != nil || e.closed && o != final {
		e.mu.Unlock()
		return nil, 0, ErrStopped
	}
	state, index = &checkpoint.State{Clean: o == final, LastQueue: e.lastQueue}, e.appended
	var sessions []record.Record
	if e.Replicated() {
		sessions = e.roster.Records(nil)
	}
	s, topology := &e.scheduler, e.Catalog.Freeze()
	s.Freeze()
	e.noteFreeze()
	e.capturing = true
	e.mu.Unlock()

	state.Topology = append(topology(), sessions...)
	queues := e.Catalog.Stores()
	e.mu.Lock()
	defer e.mu.Unlock()
	work := 0
	for _, q := range queues {
		q.Capture()
		for _, l := range s.Captured {
			work += l.Work()
		}
		if state.Lanes, s.Captured = append(state.Lanes, s.Captured...), emptied(s.Captured); work >= workPerTurn {
			e.mu.Unlock()
			pace.Yield()
			work = 0
			e.mu.Lock()
		}
	}
	state.Lanes, s.Captured = append(state.Lanes, s.Captured...), nil // all may have been deleted meanwhile
	e.capturing = false
	e.progressed.Broadcast()
	return state, index, nil
}

func (e *Engine) writeState(state *checkpoint.State, index uint64, o occasion) (c checkpoint.Compaction, err error) {
	checkpoint.Prune(state)
	if err := e.store.Spill(state); err != nil {
		return c, err
	}
	if o != first && o != final {
		slack := e.options.Sizes.Slack
		if o == thorough {
			slack /= 32
		}
		// Compaction can wait for a better day; the rest of the checkpoint may be what frees the space.
		if c, err = e.store.Compact(state, slack); err != nil && o == mending {
			return c, err
		} else if err != nil {
			e.logger.Warn("cannot compact segments now", "error", err)
		}
		for _, d := range c.Damage {
			if e.Replicated() {
				e.Condemn(d)
				return c, ErrStopped
			}
			e.reportDamage(d)
		}
	}
	if o == final {
		state.Mark = e.journal.End()
	} else if err := e.await(index); err != nil {
		return c, err
	} else {
		state.Mark = e.log.Mark(index)
	}
	if e.Replicated() {
		state.Replica = e.replication.Replica(index)
	}
	return c, e.store.Commit(state)
}

// workPerTurn, in messages, keeps a checkpoint from holding the lock for long.
const workPerTurn = 16 << 10

func (e *Engine) thaw(state *checkpoint.State, committed, again bool, o occasion) {
	defer func() {
		for _, l := range state.Lanes {
			l.Abort()
		}
	}()
	e.begin()
	defer e.end()
	for i, work := 0, 0; committed && i < len(state.Lanes); i++ {
		l := state.Lanes[i]
		l.Commit()
		for more := true; more; {
			more = l.Evict(workPerTurn)
			if work += min(l.Work(), workPerTurn); work >= workPerTurn {
				e.nextTurn()
				work = 0
			}
		}
	}
	e.noteThaw(committed, e.store.ManifestBytes)
	if committed && again {
		e.requestCheckpoint(o)
	}
}

// sweep needs storeMu.
func (e *Engine) sweep() error {
	if e.backups > 0 {
		return nil
	}
	e.awaitReads()
	return e.store.Sweep()
}

// awaitReads returns when the reads that began before the lanes last changed have ended.
func (e *Engine) awaitReads() {
	e.filesMu.Lock()
	e.filesMu.Unlock() //nolint:staticcheck // it is a barrier
}
