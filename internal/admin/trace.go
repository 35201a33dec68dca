package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

// Trace is where a message would go.
type Trace struct {
	Queues []string // by name
	Hops   []Hop    // those out of the nearest exchanges first
	// Gated says that an exchange on the way may delay the message, or drop it as a duplicate.
	Gated bool
}

// Hop is a binding that a message would follow or, with Alternate, the step to an alternate exchange.
type Hop struct {
	Binding
	Alternate bool
}

// TraceRoute routes a message without publishing it. It tells no more than the bindings do, so it takes no more rights.
func (u *Actor) TraceRoute(vhost, exchange, key string, properties Properties) (t Trace, err error) {
	v, err := u.enter(vhost)
	if err != nil {
		return t, err
	}
	_, missing := u.findExchange(vhost, exchange)
	encoded, err := properties.encode()
	if err := cmp.Or(missing, err, checkShort("routing key", key)); err != nil {
		return t, err
	}
	arena := message.Arena{Pool: u.admin.engine.Pool}
	defer arena.Reset()
	// The flags only say to look for the headers CC and BCC.
	e := message.Envelope{Flags: message.Copied | message.Blind, Address: wire.AppendAddress(nil, exchange, key), Properties: encoded}
	route, hops := v.Trace(arena.Encode(&e, nil).Message())

	listed := keep(route.Queues, func(q *catalog.Queue) bool { return !q.Hidden })
	t = Trace{convert(listed, func(q *catalog.Queue) string { return q.Name }), convert(hops, hopView), route.Gated}
	slices.Sort(t.Queues)
	nearness := map[string]int{}
	for i, h := range t.Hops {
		nearness[h.Source] = i
	}
	slices.SortFunc(t.Hops, func(a, b Hop) int {
		return cmp.Or(nearness[a.Source]-nearness[b.Source], strings.Compare(a.Destination, b.Destination), strings.Compare(a.PropertiesKey, b.PropertiesKey))
	})
	return t, nil
}

func hopView(h catalog.Hop) Hop {
	b := Binding{Ends: Ends{h.Source, h.VHost, h.Destination, ToQueue}, BindingSettings: BindingSettings{h.Key, Table(h.Arguments)}}
	if b.PropertiesKey = b.propertiesKey(); h.ToExchange {
		b.DestinationType = ToExchange
	}
	return Hop{b, h.Alternate}
}
