package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/routing"
)

// destination is a queue or an exchange.
type destination struct {
	queue    *Queue
	exchange *Exchange
}

func (d destination) name() string {
	if d.queue != nil {
		return "q" + d.queue.Name
	}
	return "x" + d.exchange.Name
}

func (d destination) incoming() *bindingSet {
	if d.queue != nil {
		return &d.queue.incoming
	}
	return &d.exchange.incoming
}

// bindingKey is the identity of a binding within its source.
type bindingKey struct {
	destination    destination
	key, arguments string
}

type binding struct {
	*record.Binding
	source *Exchange
	id     bindingKey
	stored bool
}

type bindingSet map[*binding]struct{}

// Link describes a binding that may or may not exist between two things that do.
type Link struct {
	Source *Exchange
	Queue  *Queue // nil if the destination is an exchange
	Bound  bool
	Stored bool // both ends survive a restart, and so the binding does
}

// Link looks up the ends of a binding.
func (v *VHost) Link(r *record.Binding) (Link, error) {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	b, err := v.resolve(r)
	if err != nil {
		return Link{}, err
	}
	return Link{b.source, b.id.destination.queue, b.source.bindings[b.id] != nil, b.stored}, nil
}

// CheckBinding validates the key and arguments of a binding from an exchange.
func CheckBinding(source *record.Exchange, r *record.Binding) error {
	matcher, err := newMatcher(source)
	if err != nil {
		return err
	}
	return matcher.Check(r.Key, r.Arguments)
}

func (v *VHost) resolve(r *record.Binding) (*binding, error) {
	b := &binding{Binding: r, source: v.exchanges[r.Source], id: bindingKey{key: r.Key, arguments: r.Arguments.Canonical()}}
	if b.source == nil {
		return nil, v.NoExchange(r.Source)
	}
	d := &b.id.destination
	if r.ToExchange {
		if d.exchange = v.exchanges[r.Destination]; d.exchange == nil {
			return nil, v.NoExchange(r.Destination)
		}
		b.stored = b.source.Logged() && d.exchange.Logged()
	} else {
		if d.queue = v.queues[r.Destination]; d.queue == nil {
			return nil, v.NoQueue(r.Destination)
		}
		b.stored = b.source.Logged() && d.queue.Logged()
	}
	return b, nil
}

func (b *binding) forMatcher() routing.Binding[destination] {
	return routing.Binding[destination]{Key: b.Key, Arguments: b.Arguments, Destination: b.id.destination}
}

func (v *VHost) bind(r *record.Binding) error {
	b, err := v.resolve(r)
	if err != nil || b.source.bindings[b.id] != nil {
		return err
	}
	x, incoming := b.source, b.id.destination.incoming()
	if err := x.matcher.Check(r.Key, r.Arguments); err != nil {
		return err
	}
	if x.bindings == nil {
		x.bindings = map[bindingKey]*binding{}
	}
	if *incoming == nil {
		*incoming = bindingSet{}
	}
	x.bindings[b.id], (*incoming)[b] = b, struct{}{}
	x.matcher.Add(b.forMatcher())
	return nil
}

func (v *VHost) unbind(r *record.Binding) error {
	b, err := v.resolve(r)
	if err != nil {
		return err
	}
	if b = b.source.bindings[b.id]; b == nil {
		return fmt.Errorf("no binding from '%s' to '%s' to remove", r.Source, r.Destination)
	}
	b.remove()
	return nil
}

func (b *binding) remove() {
	b.source.matcher.Remove(b.forMatcher())
	if delete(b.source.bindings, b.id); len(b.source.bindings) == 0 {
		b.source.bindings = nil // a map never shrinks
	}
	delete(*b.id.destination.incoming(), b)
}

// Bindings returns the vhost's bindings, in no order. Do not change them.
func (v *VHost) Bindings() (all []*record.Binding) {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	for _, x := range v.exchanges {
		for _, b := range x.bindings {
			all = append(all, b.Binding)
		}
	}
	return all
}

// The methods below need the engine's lock.

// InUse reports whether anything is bound to the exchange.
func (x *Exchange) InUse() bool { return len(x.bindings) > 0 }

// Sources returns the exchanges that the exchange is bound to.
func (x *Exchange) Sources() []*Exchange { return x.incoming.sources() }

// Sources returns the exchanges that the queue is bound to.
func (q *Queue) Sources() []*Exchange { return q.incoming.sources() }

func (set bindingSet) sources() []*Exchange {
	sources := map[*Exchange]struct{}{}
	for b := range set {
		sources[b.source] = struct{}{}
	}
	return slices.SortedFunc(maps.Keys(sources), func(a, b *Exchange) int { return cmp.Compare(a.Name, b.Name) })
}
