package catalog

import (
	"fmt"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// companions are the hidden queues in which a queue or an exchange keeps what
// it must remember. Each has its owner's name and a type of its own, is
// declared on first use, and goes with its owner. The engine's lock guards them.
type companions struct {
	IDs    *queue.IDs
	Delays *Queue // an exchange's messages that are not yet due

	ids *Queue
}

func (v *VHost) addCompanion(r *record.Queue) error {
	r.Hidden = true
	options := queue.Resolve(r, nil)
	options.DeadLetters = r.Type == queue.DelaysOfExchange // which is how its messages are released
	q := &Queue{Queue: queue.New(v.catalog.scheduler, r, options), Host: v}
	switch owner, x := v.queues[r.Name], v.exchanges[r.Name]; {
	case r.Type == queue.IDsOfQueue && owner != nil && owner.ids == nil:
		owner.ids, owner.IDs = q, queue.NewIDs(q.Queue, &owner.Options().Deduplication, owner.Queue)
	case r.Type == queue.IDsOfExchange && x != nil && x.ids == nil:
		x.ids, x.IDs = q, queue.NewIDs(q.Queue, &x.Deduplication, nil)
	case r.Type == queue.DelaysOfExchange && x != nil && x.Delays == nil:
		x.Delays = q
	default:
		return fmt.Errorf("a queue of type %q has no place with %q", r.Type, r.Name)
	}
	v.catalog.companions[r.ID] = q
	return nil
}

func (v *VHost) deleteCompanions(c *companions) {
	for _, q := range []*Queue{c.ids, c.Delays} {
		if q != nil {
			q.Delete()
			delete(v.catalog.companions, q.ID)
		}
	}
}

// Stores returns every queue that can hold messages, the hidden companions too.
func (c *Catalog) Stores() []*Queue {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return append(values(c.queues), values(c.companions)...)
}

// AllIDs returns the ids of every queue and exchange that has any. It needs the engine's lock.
func (c *Catalog) AllIDs() (all []*queue.IDs) {
	for _, q := range c.companions {
		switch q.Type {
		case queue.IDsOfQueue:
			all = append(all, q.Host.queues[q.Name].IDs)
		case queue.IDsOfExchange:
			all = append(all, q.Host.exchanges[q.Name].IDs)
		}
	}
	return all
}
