package engine

import (
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// storeIDs appends the turn's new ids to their hidden queues, so that an id and its message are one entry.
func (e *Engine) storeIDs() {
	s := &e.scheduler
	for _, ids := range s.Remembering {
		ids.Flush(e.saveIDs)
	}
	s.Remembering = emptied(s.Remembering)
}

func (e *Engine) saveIDs(store *queue.Queue, body []byte) {
	// They have a pool of their own, or a few long-lived ids would keep whole chunks of consumed messages.
	ref := e.idArena.Encode(&message.Envelope{
		Flags: message.Persistent, TimeMillis: e.scheduler.Now(), Address: []byte{0, 0}, Properties: wire.NoProperties(),
	}, body)
	e.enqueue(ref, []*catalog.Queue{e.Catalog.QueueByID(store.ID)}, false)
	e.idArena.Reset()
}

// pruneIDs forgets the ids that have lapsed where no new ones come to push them out.
func (e *Engine) pruneIDs() {
	e.mu.Lock()
	all := e.Catalog.AllIDs()
	e.mu.Unlock()
	for len(all) > 0 {
		all = slices.DeleteFunc(all, func(ids *queue.IDs) bool {
			e.begin()
			defer e.unlock(false)
			more := !e.scheduler.Stopping && ids.Flush(e.saveIDs)
			e.finishLocked() // not end: this must not keep the broker from falling idle
			return !more
		})
	}
}

// followIDs keeps a follower's ids in memory, since reading millions would hold up its election.
func (e *Engine) followIDs() {
	e.recallMu.Lock()
	defer e.recallMu.Unlock()
	e.mu.Lock()
	following := e.following
	if e.mu.Unlock(); following {
		_ = e.recallIDs() // Lead would meet the same error
	}
}

// recallIDs brings the ids in memory up to those that are stored.
func (e *Engine) recallIDs() error {
	e.mu.Lock()
	all := e.Catalog.AllIDs()
	e.mu.Unlock()
	for _, ids := range all {
		store := e.Catalog.QueueByID(ids.Store.ID)
		if store == nil {
			continue
		}
		var meter pace.Meter
		err := e.Browse(store, Selection{From: &Place{Status: queue.Ready, Position: ids.Recalled()}}, func(f *Found) bool {
			_, _, body := f.Message.Parts()
			meter.Spend(4 * len(body))
			e.mu.Lock()
			defer e.mu.Unlock()
			ids.Recall(f.Position, body)
			return !e.closed
		})
		if err != nil {
			return err
		}
		for more := true; more; meter.Look() {
			e.mu.Lock()
			more = ids.ForgetDropped()
			e.mu.Unlock()
		}
	}
	return nil
}
