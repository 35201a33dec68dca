package message

import (
	"math"
	"strconv"

	"github.com/warren/warren/internal/wire"
)

const headerDelay = "x-delay"

// DelayMillis returns how long the header x-delay asks for the message to be held back, or 0.
func (m Message) DelayMillis() int64 {
	_, properties, _ := m.Parts()
	value, _ := properties.Headers().Get(headerDelay)
	if n, ok := value.Int(); ok {
		return max(n, 0)
	}
	millis, ok := value.Float()
	if text, isText := value.Text(); isText {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return max(n, 0)
		}
		millis, _ = strconv.ParseFloat(text, 64)
	} else if !ok {
		return 0
	}
	switch {
	case millis >= math.MaxInt64:
		return math.MaxInt64
	case millis > 0:
		return int64(math.Ceil(millis))
	}
	return 0
}

// envelope returns the envelope for a copy of m that starts its life at a time.
func (m Message) envelope(timeMillis int64) (e Envelope, body []byte) {
	e = Envelope{Flags: Flags(m[8]) &^ Shared, Priority: m.Priority(), TimeMillis: timeMillis}
	if m.Is(Expires) {
		e.TTLMillis = m.TTLMillis()
	}
	e.Address, e.Properties, body = m.Parts()
	return e, body
}

// Postpone returns a copy that expires when a delay is over, and never sooner.
// The copy's real time to live is still in its properties.
func (a *Arena) Postpone(m Message, delayMillis int64) Ref {
	e, body := m.envelope(m.TimeMillis())
	// The time has been rounded down, so the delay is rounded up.
	e.Flags, e.TTLMillis = e.Flags|Expires, min(delayMillis, math.MaxInt64-1)+1
	return a.Encode(&e, body)
}

// Resume undoes Postpone. The header x-delay turns negative, as with
// RabbitMQ's plugin, so that the message is not delayed again.
func (a *Arena) Resume(m Message, timeMillis int64) Ref {
	e, body := m.envelope(timeMillis)
	e.Flags &^= Expires
	if expiration, ok := e.Properties.Get(wire.Expiration); ok {
		e.Flags |= Expires
		e.TTLMillis, _ = strconv.ParseInt(string(expiration), 10, 64) // checked when it was published
	}
	e.Properties = e.Properties.With(wire.Headers, e.Properties.Headers().With(headerDelay, wire.Int64Value(-m.DelayMillis())))
	return a.Encode(&e, body)
}

// Resend returns a copy that starts its life afresh, under another address unless that is nil.
func (a *Arena) Resend(m Message, address []byte, timeMillis int64) Ref {
	e, body := m.envelope(timeMillis)
	if address != nil {
		e.Address = address
	}
	return a.Encode(&e, body)
}

// Origin returns the queue that a dead letter last died in and the address
// that it had there, from its x-death header.
func (m Message) Origin() (queue string, address []byte, ok bool) {
	_, properties, _ := m.Parts()
	history, _ := properties.Headers().Get("x-death")
	deaths, ok := history.Array()
	if !ok {
		return "", nil, false
	}
	for death := range deaths {
		entry, _ := death.Table()
		name, _ := entry.Get("queue")
		exchange, _ := entry.Get("exchange")
		if keys := copyKeys(nil, entry, "routing-keys"); len(keys) > 0 && max(len(exchange.Data), len(keys[0])) <= math.MaxUint8 {
			address = wire.AppendAddress(nil, string(exchange.Data), string(keys[0]))
		}
		queue, ok = name.Text()
		return queue, address, ok
	}
	return "", nil, false
}
