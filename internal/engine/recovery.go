package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// recovery rebuilds an engine's state from its directory, and writes nothing to one in use.
type recovery struct {
	engine *Engine
	// damaged, if set, hears of lost entries and of the records that make no
	// sense without them. Otherwise either ends the recovery.
	damaged func(error)

	arena message.Arena
	end   journal.Mark
}

func newRecovery(e *Engine) recovery { return recovery{engine: e, arena: message.Arena{Pool: e.Pool}} }

func (r *recovery) run() (err error) {
	e := r.engine
	defer r.arena.Reset()
	if e.store, err = checkpoint.Load(e.fs, e.Pool, r.apply); errors.Is(err, fs.ErrNotExist) {
		e.store, err = e.create()
	}
	if err != nil {
		return err
	}
	if e.store.Replica != nil && r.damaged == nil {
		return fmt.Errorf("data directory %s belongs to a node of a cluster; set cluster.address, or make it a single broker's with `warren cluster recover`", e.fs.Path(""))
	}
	if err := e.dropTransients(); err != nil {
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
		if e.store.Replica != nil { // of a cluster's log, a check can verify only the checksums
			return nil
		}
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

// dropTransients deletes what only a cluster stores, from a manifest that was a cluster's.
func (e *Engine) dropTransients() (err error) {
	for _, q := range e.Catalog.Queues() {
		if !q.Stored() {
			err = errors.Join(err, e.Catalog.Apply(&record.DeleteQueue{ID: q.ID}))
		}
	}
	for _, v := range e.Catalog.VHosts() {
		for _, x := range v.Exchanges() {
			if !x.Durable {
				err = errors.Join(err, e.Catalog.Apply(&record.DeleteExchange{VHost: v.Name, Name: x.Name}))
			}
		}
	}
	return err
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
	case *record.Delivered:
		return r.on(rec.Queue, func(q *catalog.Queue) { q.ReplayDelivered(rec) })
	case record.OfSession:
		_, err := e.roster.Apply(rec)
		return err
	case *record.Queue:
		e.lastQueue = max(e.lastQueue, rec.ID)
	}
	return e.Catalog.Apply(rec)
}

func (r *recovery) on(id uint64, change func(*catalog.Queue)) error {
	q := r.engine.Catalog.QueueByID(id)
	if q == nil {
		return neverDeclared(id)
	}
	change(q)
	return nil
}

func neverDeclared(id uint64) error {
	return fmt.Errorf("a record is about queue number %d, which was never declared", id)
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
