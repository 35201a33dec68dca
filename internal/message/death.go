package message

import (
	"slices"

	"github.com/warren/warren/internal/wire"
)

// Death is one dead-lettering of a message: where and why it died, and where it goes.
type Death struct {
	Queue, Reason string
	TimeMillis    int64

	Exchange string
	Rekey    bool // Key replaces all its routing keys
	Key      string
}

// Apply returns the dead letter for m, with its x-death header. The dead
// letter is a new message, so its time to live starts afresh.
func (d *Death) Apply(a *Arena, m Message) (Ref, wire.Value) {
	address, properties, body := m.Parts()
	exchange, key := wire.SplitAddress(address)
	headers := properties.Headers()
	history := d.history(exchange, key, properties)
	from, queue, reason := wire.Value{Kind: 'S', Data: exchange}, wire.TextValue(d.Queue), wire.TextValue(d.Reason)
	fields := []wire.Field{
		{Name: "x-death", Value: history},
		{Name: "x-first-death-exchange", Value: from}, {Name: "x-first-death-queue", Value: queue}, {Name: "x-first-death-reason", Value: reason},
		{Name: "x-last-death-exchange", Value: from}, {Name: "x-last-death-queue", Value: queue}, {Name: "x-last-death-reason", Value: reason},
	}
	if _, again := headers.Get("x-first-death-reason"); again {
		fields = slices.Delete(fields, 1, 4)
	}
	headers = headers.WithAll(fields...)

	e, _ := m.envelope(d.TimeMillis)
	e.Flags &^= Expires
	if d.Rekey {
		e.Address = wire.AppendAddress(nil, d.Exchange, d.Key)
	} else {
		e.Address = wire.AppendAddress(nil, d.Exchange, string(key))
	}
	if d.Rekey && m.Is(Copied) {
		headers, e.Flags = headers.Without(HeaderCC).Without(HeaderBCC), e.Flags&^(Copied|Blind)
	}
	e.Properties = properties.With(wire.Headers, headers)
	if m.Is(Expires) {
		e.Properties = e.Properties.Without(wire.Expiration)
	}
	return a.Encode(&e, body), history
}

// history returns the x-death header with this death first. A queue and a
// reason have one entry, which keeps its first details and counts the repeats.
func (d *Death) history(exchange, key []byte, properties wire.Properties) wire.Value {
	headers := properties.Headers()
	entries := make([]wire.Value, 1, 4)
	earlier, _ := headers.Get("x-death")
	if deaths, ok := earlier.Array(); ok {
		for death := range deaths {
			entry, _ := death.Table()
			queue, _ := entry.Get("queue")
			reason, _ := entry.Get("reason")
			if entries[0].Kind != 0 || string(queue.Data) != d.Queue || string(reason.Data) != d.Reason {
				entries = append(entries, death)
				continue
			}
			count, _ := entry.Get("count")
			n, _ := count.Int()
			entries[0] = wire.TableValue(entry.With("count", wire.Int64Value(max(n, 0)+1)))
		}
	}
	if entries[0].Kind != 0 {
		return wire.ArrayValue(entries...)
	}

	var keys []wire.Value
	for _, k := range copyKeys([][]byte{key}, headers, HeaderCC) {
		keys = append(keys, wire.Value{Kind: 'S', Data: k})
	}
	entry := wire.AppendField(make(wire.Table, 0, 256), "count", wire.Int64Value(1))
	entry = wire.AppendField(entry, "reason", wire.TextValue(d.Reason))
	entry = wire.AppendField(entry, "queue", wire.TextValue(d.Queue))
	entry = wire.AppendField(entry, "time", wire.TimestampValue(uint64(d.TimeMillis/1000)))
	entry = wire.AppendField(entry, "exchange", wire.Value{Kind: 'S', Data: exchange})
	entry = wire.AppendField(entry, "routing-keys", wire.ArrayValue(keys...))
	if expiration, ok := properties.Get(wire.Expiration); ok {
		entry = wire.AppendField(entry, "original-expiration", wire.Value{Kind: 'S', Data: expiration})
	}
	entries[0] = wire.TableValue(entry)
	return wire.ArrayValue(entries...)
}
