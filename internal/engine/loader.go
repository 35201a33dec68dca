package engine

import (
	"errors"
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
)

const (
	maxLoaders    = 4 // reads in flight, each for a different queue
	retryInterval = time.Second
)

// startLoaders runs goroutines only while there is something to read.
func (e *Engine) startLoaders() {
	for e.loaders < min(maxLoaders, e.scheduler.PendingLoads()) && !e.closed {
		e.loaders++
		e.workers.Go(e.loadLoop)
	}
}

func (e *Engine) loadLoop() {
	for {
		e.filesMu.RLock()
		e.begin()
		load, ok := e.scheduler.NextLoad()
		if !ok || e.closed {
			e.loaders--
			e.end()
			e.filesMu.RUnlock()
			return
		}
		e.end()
		blocks, chunk, err := e.read(load)
		e.filesMu.RUnlock()
		e.answer(load, blocks, chunk, err)
		pace.Yield()
	}
}

func (e *Engine) read(load queue.Load) ([]segment.Block, *message.Chunk, error) {
	r, err := segment.Open(e.fs, load.Run)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = r.Close() }() // nothing was written
	if r.BadIndex {
		e.noteDamage(&segment.Damage{File: load.Run.File, Cause: "one copy of an index is cut off or fails its checksum"})
	}
	if r.SkipTo(load.From); len(r.Blocks) == 0 {
		return nil, nil, &segment.Damage{File: load.Run.File, First: load.From, End: load.Run.End, Cause: "an index ends too soon"}
	}
	if load.End != 0 {
		r.StopAt(load.End)
	}
	return r.Read(e.Pool, int(min(segment.ReadBytes, e.options.Sizes.Cache/4)))
}

func (e *Engine) answer(load queue.Load, blocks []segment.Block, chunk *message.Chunk, err error) {
	damage, damaged := errors.AsType[*segment.Damage](err)
	switch {
	case damaged:
		e.noteDamage(damage)
	case err != nil && e.Replicated() && !vfs.IsExhausted(err):
		e.Condemn(err)
	case err != nil:
		e.logger.Error("cannot read messages back, and will try again; if the disk has a bad sector, stop the broker and run `warren check --repair`", "vhost", load.Queue.VHost, "queue", load.Queue.Name, "error", err)
		e.sleep(retryInterval)
	}
	e.begin()
	defer e.end()
	switch {
	case damaged && !e.Replicated():
		load.Lose(damage.First, damage.End, damage.Error())
	case err != nil:
		load.Retry()
	default:
		load.Install(blocks, chunk)
		chunk.Release()
	}
}

func (e *Engine) noteDamage(d *segment.Damage) {
	if e.Replicated() {
		e.Condemn(d)
	} else if e.store.NoteDamage(d.File) {
		e.reportDamage(d)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.requestCheckpoint(routine)
	}
}

func (e *Engine) reportDamage(d *segment.Damage) {
	e.logger.Error("a segment is damaged; its sound messages will be moved, and the file set aside",
		"file", e.fs.Path(segment.FileName(d.File)), "cause", d.Cause)
}

// sleep reports false if the engine was closed first.
func (e *Engine) sleep(d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-e.stopped:
		return false
	}
}
