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

	keys      [][]byte
	matches   []destination
	exchanges []*Exchange // to visit
	visited   map[*Exchange]struct{}
}

// ByID orders queues by when they were declared.
func ByID(a, b *Queue) int { return cmp.Compare(a.ID, b.ID) }

// Route works out where a message goes. If its exchange does not exist, r.Exchange is nil.
func (v *VHost) Route(r *Route, m message.Message) {
	address, properties, _ := m.Parts()
	exchange, _ := wire.SplitAddress(address)
	r.keys, r.Queues, r.KeyOnly = m.RoutingKeys(r.keys[:0]), r.Queues[:0], !m.Is(message.Copied)
	v.traverse(r, exchange, properties)
	if len(r.visited) > 0 {
		clear(r.visited)
	}
	clear(r.keys)
	if len(r.Queues) > 1 {
		slices.SortFunc(r.Queues, ByID)
		r.Queues = slices.Compact(r.Queues)
	}
}

func (v *VHost) traverse(r *Route, exchange []byte, properties wire.Properties) {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	if r.Exchange = v.exchanges[string(exchange)]; r.Exchange != nil {
		r.exchanges = append(r.exchanges[:0], r.Exchange)
		for i := 0; i < len(r.exchanges); i++ {
			v.visit(r, r.exchanges[i], properties)
		}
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
	if keyOnly := x.matcher.KeyOnly(); !keyOnly || x.Type == "fanout" || x.Type == "x-consistent-hash" {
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
