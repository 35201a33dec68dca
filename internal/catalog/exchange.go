package catalog

import (
	"cmp"
	"fmt"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/routing"
	"github.com/warren/warren/internal/wire"
)

// AlternateExchange is the argument, and the policy key, that names where an
// exchange's unroutable messages go.
const AlternateExchange = "alternate-exchange"

// The exchange types that do something to a message, and leave the routing to another type.
const (
	DelayedType       = "x-delayed-message"
	DeduplicatingType = "x-message-deduplication"

	delayedTypeArgument = "x-delayed-type"
)

// ExchangeCounters count what has happened at an exchange since the broker started.
type ExchangeCounters struct {
	In, Out    uint64 // published to it, and the copies that queues got
	Duplicates uint64
	// Unrouted were dropped because no queue was bound for them, the last with UnroutedKey.
	Unrouted    uint64
	UnroutedKey string
	UnroutedBy  uint64 // the session of that last one; 0 if it had been delayed
}

// NoteUnrouted counts messages that are dropped for lack of a route.
func (c *ExchangeCounters) NoteUnrouted(m message.Message, count, session uint64) {
	address, _, _ := m.Parts()
	if _, key := wire.SplitAddress(address); string(key) != c.UnroutedKey {
		c.UnroutedKey = string(key)
	}
	c.Unrouted, c.UnroutedBy = c.Unrouted+count, session
}

// Exchange routes messages. Its definition never changes.
type Exchange struct {
	*record.Exchange
	Builtin bool // every vhost has it
	// The engine's lock guards these.
	ExchangeCounters
	Deduplication queue.Deduplication
	companions

	// RoutesAs is the type that it routes by, which for a delaying or deduplicating one is not its own.
	RoutesAs string

	matcher      routing.Matcher[destination]
	bindings     map[bindingKey]*binding
	incoming     bindingSet
	alternate    string
	hasAlternate bool
	logged       bool
}

// Logged reports whether changes to the exchange are recorded.
func (x *Exchange) Logged() bool { return x.logged }

// HoldsBack reports whether the exchange delays a message.
func (x *Exchange) HoldsBack(m message.Message) bool {
	return x.Type == DelayedType && m.DelayMillis() > 0
}

// String names the exchange the way error texts do.
func (x *Exchange) String() string { return DescribeExchange(x.VHost, x.Name) }

// DescribeExchange names an exchange the way error texts do.
func DescribeExchange(vhost, name string) string {
	return fmt.Sprintf("exchange '%s' in vhost '%s'", name, vhost)
}

// NoExchange is the error for an exchange that does not exist.
func (v *VHost) NoExchange(name string) error {
	return wire.Errorf(wire.NotFound, "no %s", DescribeExchange(v.Name, name))
}

// Exchange returns an exchange, or nil.
func (v *VHost) Exchange(name string) *Exchange {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return v.exchanges[name]
}

// Exchanges returns the vhost's exchanges, in no order.
func (v *VHost) Exchanges() []*Exchange {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return values(v.exchanges)
}

func newMatcher(r *record.Exchange) (routing.Matcher[destination], error) {
	if value, ok := r.Arguments.Get(AlternateExchange); ok {
		if _, ok := value.Text(); !ok {
			return nil, wire.Errorf(wire.PreconditionFailed, "invalid type '%s' for arg '%s' in %s",
				value.TypeName(), AlternateExchange, DescribeExchange(r.VHost, r.Name))
		}
	}
	kind := routesAs(r)
	matcher, err := routing.New(kind, r.Arguments, destination.name)
	if err != nil && r.Type == DelayedType {
		return nil, wire.Errorf(wire.PreconditionFailed, "Invalid argument, '%s' must be an existing exchange type", delayedTypeArgument)
	}
	return matcher, err
}

func routesAs(r *record.Exchange) string {
	switch r.Type {
	case DelayedType:
		value, _ := r.Arguments.Get(delayedTypeArgument)
		return string(value.Data)
	case DeduplicatingType:
		return "fanout"
	}
	return r.Type
}

func deduplicationOf(r *record.Exchange, policy wire.Table) queue.Deduplication {
	d := queue.Resolve(&record.Queue{Arguments: r.Arguments}, policy).Deduplication
	d.Enabled = d.Enabled || r.Type == DeduplicatingType
	return d
}

// CheckExchange validates the type and arguments of a declare.
func CheckExchange(r *record.Exchange) error {
	_, err := newMatcher(r)
	subject := DescribeExchange(r.VHost, r.Name)
	if err = cmp.Or(err, queue.CheckExchangeArguments(r.Arguments, subject)); err != nil {
		return err
	}
	if d := deduplicationOf(r, nil); d.Enabled && !d.Windowed() {
		return wire.Errorf(wire.PreconditionFailed, "invalid arg 'x-message-deduplication' for %s: an exchange needs x-cache-ttl or x-cache-size", subject)
	}
	return nil
}

// CompareExchanges lists how a redeclare departs from the exchange as it stands.
func CompareExchanges(received, current *record.Exchange) (d queue.Differences) {
	d.Compare("type", received.Type, current.Type)
	d.Compare("durable", fmt.Sprint(received.Durable), fmt.Sprint(current.Durable))
	d.Compare("auto_delete", fmt.Sprint(received.AutoDelete), fmt.Sprint(current.AutoDelete))
	d.Compare("internal", fmt.Sprint(received.Internal), fmt.Sprint(current.Internal))
	d.CompareArgument(AlternateExchange, received.Arguments, current.Arguments)
	if current.Type == DelayedType {
		d.CompareArgument(delayedTypeArgument, received.Arguments, current.Arguments)
	}
	d.CompareExchangeArguments(received.Arguments, current.Arguments)
	return d
}

func (v *VHost) addExchange(r *record.Exchange) error {
	if x := v.exchanges[r.Name]; x != nil {
		return fmt.Errorf("%v is declared twice", x)
	}
	matcher, err := newMatcher(r)
	if err != nil {
		return err
	}
	x := &Exchange{Exchange: r, RoutesAs: routesAs(r), matcher: matcher, logged: r.Durable || v.catalog.scheduler.Replicated}
	v.configureExchange(x)
	v.exchanges[r.Name] = x
	return nil
}

func (v *VHost) configureExchange(x *Exchange) {
	var policy wire.Table
	if x.Name != "" {
		policy = v.applied(x.Name, applyToExchanges).Definition
	}
	value, ok := x.Arguments.Get(AlternateExchange)
	if !ok {
		value, _ = policy.Get(AlternateExchange)
	}
	x.alternate, x.hasAlternate = value.Text()
	x.Deduplication = deduplicationOf(x.Exchange, policy)
	x.Deduplication.Enabled = x.Deduplication.Enabled && x.Deduplication.Windowed()
}

func (v *VHost) deleteExchange(name string) error {
	x := v.exchanges[name]
	if x == nil {
		return v.NoExchange(name)
	}
	for _, b := range x.bindings {
		b.remove()
	}
	for b := range x.incoming {
		b.remove()
	}
	v.deleteCompanions(&x.companions)
	delete(v.exchanges, name)
	return nil
}
