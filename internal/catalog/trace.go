package catalog

import (
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Hop is one step of a message's way. The default exchange's steps and those
// to an alternate exchange follow no declared binding.
type Hop struct {
	record.Binding
	Alternate bool
}

// Trace is Route with its reasons: the steps out of each exchange on the way,
// exchange by exchange. It takes every gate as open, and changes nothing.
func (v *VHost) Trace(m message.Message) (r Route, hops []Hop) {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	v.RouteThrough(&r, m, nil, nil)
	keys, properties := m.RoutingKeys(nil), m.Shown(0)
	for _, x := range r.exchanges {
		step := Route{keys: keys}
		v.visit(&step, x, properties)
		hops = append(hops, x.explain(&step, properties)...)
	}
	return r, hops
}

// explain finds the bindings behind what one visit to the exchange reached.
func (x *Exchange) explain(step *Route, properties wire.Properties) (hops []Hop) {
	reached := map[destination]bool{}
	for _, q := range step.Queues {
		if x.Name == "" && !q.Hidden && !reached[destination{queue: q}] {
			hops = append(hops, Hop{Binding: record.Binding{VHost: x.VHost, Destination: q.Name, Key: q.Name}})
		}
		reached[destination{queue: q}] = true
	}
	for _, next := range step.exchanges {
		reached[destination{exchange: next}] = true
	}
	// A matcher tells only destinations, so each binding is tried in one that holds no other.
	alone, _ := newMatcher(x.Exchange) // it succeeded when the exchange was declared
	passes := func(key []byte) bool {
		step.matches = alone.Match(step.matches[:0], key, properties)
		return len(step.matches) > 0
	}
	for _, b := range x.bindings {
		if !reached[b.id.destination] {
			continue
		}
		if alone.Add(b.forMatcher()); slices.ContainsFunc(step.keys, passes) {
			hops = append(hops, Hop{Binding: *b.Binding})
		}
		alone.Remove(b.forMatcher())
	}
	if len(hops) == 0 && len(step.exchanges) > 0 {
		hops = append(hops, Hop{record.Binding{VHost: x.VHost, Source: x.Name, Destination: x.alternate, ToExchange: true}, true})
	}
	return hops
}
