// Package catalog is what has been declared: vhosts, exchanges, queues and
// bindings, and the operator's settings. It is plain state and does no I/O.
//
// Only the engine changes it, under the engine's lock, by applying records.
// Anyone may read it at any time, which lets publishers route outside that lock.
package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// Catalog holds all definitions.
type Catalog struct {
	scheduler *queue.Scheduler
	version   atomic.Uint64
	warmed    sync.Map // *Policy by *record.Setting; see Warm

	mu         sync.RWMutex // guards the fields below and those of every vhost and exchange; ranks below the engine's lock
	vhosts     map[string]*VHost
	queues     map[uint64]*Queue
	companions map[uint64]*Queue
	settings   map[record.SettingKey]storedSetting
}

// New returns an empty catalog whose queues will share a scheduler.
func New(s *queue.Scheduler) *Catalog {
	return &Catalog{
		scheduler: s, vhosts: map[string]*VHost{}, queues: map[uint64]*Queue{},
		companions: map[uint64]*Queue{}, settings: map[record.SettingKey]storedSetting{},
	}
}

// Version grows with every change, so that readers may keep what they have looked up.
func (c *Catalog) Version() uint64 { return c.version.Load() }

// Apply carries out a record of topology or settings.
func (c *Catalog) Apply(r record.Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r, ok := r.(*record.Note); ok { // no route depends on one
		return c.in(r.VHost, func(v *VHost) error { return v.applyNote(r) })
	}
	c.version.Add(1)
	switch r := r.(type) {
	case *record.Edit:
		return c.on(r.Queue, func(q *Queue) {
			q.Edit(r.Arguments)
			q.Configure(q.Host.queueOptions(q.Definition()))
		})
	case *record.Setting:
		return c.applySetting(r)
	case *record.Exchange:
		return c.in(r.VHost, func(v *VHost) error { return v.addExchange(r) })
	case *record.DeleteExchange:
		return c.in(r.VHost, func(v *VHost) error { return v.deleteExchange(r.Name) })
	case *record.Queue:
		return c.in(r.VHost, func(v *VHost) error { return v.addQueue(r) })
	case *record.DeleteQueue:
		return c.on(r.ID, func(q *Queue) { q.Host.deleteQueue(q) })
	case *record.Binding:
		return c.in(r.VHost, func(v *VHost) error { return v.bind(r) })
	case *record.Unbind:
		return c.in(r.VHost, func(v *VHost) error { return v.unbind(&r.Binding) })
	}
	return fmt.Errorf("a %T record is out of place", r)
}

func (c *Catalog) on(id uint64, change func(*Queue)) error {
	q := c.queues[id]
	if q == nil {
		return fmt.Errorf("no queue has the id %d", id)
	}
	change(q)
	return nil
}

func (c *Catalog) in(vhost string, change func(*VHost) error) error {
	v := c.vhosts[vhost]
	if v == nil {
		return NoVHost(vhost)
	}
	return change(v)
}

// VHost returns a vhost, or nil.
func (c *Catalog) VHost(name string) *VHost {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.vhosts[name]
}

// VHostOrGone returns a vhost or, if there is none, one that is as if it had been deleted.
func (c *Catalog) VHostOrGone(name string) *VHost {
	return cmp.Or(c.VHost(name), &VHost{Name: name, catalog: c})
}

// VHosts returns all vhosts, by name.
func (c *Catalog) VHosts() []*VHost {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.SortedFunc(maps.Values(c.vhosts), func(a, b *VHost) int { return cmp.Compare(a.Name, b.Name) })
}

// QueueByID returns one of Stores, or nil.
func (c *Catalog) QueueByID(id uint64) *Queue {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return cmp.Or(c.queues[id], c.companions[id])
}

// Queues returns the queues of all vhosts, in no order.
func (c *Catalog) Queues() []*Queue {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return values(c.queues)
}

func values[K comparable, V any](m map[K]V) []V {
	return slices.AppendSeq(make([]V, 0, len(m)), maps.Values(m))
}

// Records returns the records that rebuild all that survives a restart, in an
// order that Apply accepts. They never change, so they can be encoded later.
func (c *Catalog) Records() []record.Record { return c.Freeze()() }

// Freeze keeps the catalog from changing until its result is called, which returns Records.
func (c *Catalog) Freeze() func() []record.Record {
	c.mu.RLock()
	return func() []record.Record {
		defer c.mu.RUnlock()
		return c.recordsLocked()
	}
}

func (c *Catalog) recordsLocked() []record.Record {
	records := make([]record.Record, 0, len(c.settings)+len(c.queues))
	for _, owners := range []bool{true, false} {
		for key, s := range c.settings {
			if (key.Kind == kindVHost || key.Kind == kindUser) == owners {
				records = append(records, s.record)
			}
		}
	}
	for _, q := range c.queues {
		if q.Logged() {
			if records = q.notes.appendTo(append(records, q.Queue.Queue)); q.Definition() != q.Queue.Queue {
				records = append(records, &record.Edit{Queue: q.ID, Arguments: q.Arguments()})
			}
		}
	}
	for _, v := range c.vhosts {
		records = v.notes.appendTo(records)
		for _, x := range v.exchanges {
			if x.Logged() && !x.Builtin {
				records = append(records, x.Exchange)
			}
		}
		for _, x := range v.exchanges {
			for _, b := range x.bindings {
				if b.stored {
					records = append(records, b.Binding)
				}
			}
		}
	}
	for _, q := range c.companions {
		if q.Logged() {
			records = append(records, q.Queue.Queue)
		}
	}
	return records
}
