package catalog

import (
	"cmp"
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

// Route is where a message goes. Reuse one, and routing does not allocate.
type Route struct {
	Exchange *Exchange
	Queues   []*Queue // each once, by id
	// KeyOnly says that the address alone decided it, so it holds for every
	// message of that address without copies, until the catalog's version changes.
	KeyOnly bool
	// Gated says that it leads through an exchange that deduplicates or delays,
	// so the engine has the last word on it.
	Gated bool

	keys      [][]byte
	matches   []destination
	exchanges []*Exchange // to visit
	visited   map[*Exchange]struct{}
}

// ByID orders queues by when they were declared.
func ByID(a, b *Queue) int { return cmp.Compare(a.ID, b.ID) }

// Route works out where a message goes. If its exchange does not exist, r.Exchange is nil.
func (v *VHost) Route(r *Route, m message.Message) {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	v.RouteThrough(r, m, nil, nil)
}

// RouteThrough is Route for the holder of the engine's lock. At each exchange
// that deduplicates or delays it asks gate, if given, whether to go on. With
// after, it starts there, as past that exchange's gate.
func (v *VHost) RouteThrough(r *Route, m message.Message, after *Exchange, gate func(*Exchange) bool) {
	address, properties, _ := m.Parts()
	r.keys, r.Queues, r.KeyOnly, r.Gated = m.RoutingKeys(r.keys[:0]), r.Queues[:0], !m.Is(message.Copied), false
	if r.Exchange = after; after == nil {
		name, _ := wire.SplitAddress(address)
		if r.Exchange = v.exchanges[string(name)]; r.Exchange == nil {
			return
		}
	}
	if m.Is(message.Blind) { // a headers exchange must not match on it
		properties = m.Shown(0)
	}
	r.exchanges = append(r.exchanges[:0], r.Exchange)
	for i := 0; i < len(r.exchanges); i++ {
		x := r.exchanges[i]
		gated := x != after && (x.Deduplication.Enabled || x.Type == DelayedType)
		if r.Gated = r.Gated || gated; !gated || gate == nil || gate(x) {
			v.visit(r, x, properties)
		}
	}
	if len(r.visited) > 0 {
		clear(r.visited)
	}
	clear(r.keys)
	if len(r.Queues) > 1 {
		slices.SortFunc(r.Queues, ByID)
		r.Queues = slices.Compact(r.Queues)
	}
}

func (v *VHost) visit(r *Route, x *Exchange, properties wire.Properties) {
	if x.Name == "" {
		for _, key := range r.keys {
			if q := v.queues[string(key)]; q != nil {
				r.Queues = append(r.Queues, q)
			}
		}
		return
	}
	keys, matched := r.keys, false
	if keyOnly := x.matcher.KeyOnly(); !keyOnly || x.RoutesAs == "fanout" || x.RoutesAs == "x-consistent-hash" {
		keys, r.KeyOnly = keys[:1], r.KeyOnly && keyOnly // further keys could add nothing, or a second copy
	}
	for _, key := range keys {
		r.matches = x.matcher.Match(r.matches[:0], key, properties)
		for _, d := range r.matches {
			if matched = true; d.queue != nil {
				r.Queues = append(r.Queues, d.queue)
			} else {
				r.schedule(d.exchange)
			}
		}
	}
	if !matched && x.hasAlternate {
		if alternate := v.exchanges[x.alternate]; alternate != nil {
			r.schedule(alternate)
		}
	}
}

// schedule has each exchange visited once, which is what ends cycles.
func (r *Route) schedule(x *Exchange) {
	if _, seen := r.visited[x]; seen || x == r.Exchange {
		return
	}
	if r.visited == nil {
		r.visited = map[*Exchange]struct{}{}
	}
	r.visited[x] = struct{}{}
	r.exchanges = append(r.exchanges, x)
}
