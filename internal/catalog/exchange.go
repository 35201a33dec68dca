package catalog

import (
	"fmt"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/routing"
	"github.com/warren/warren/internal/wire"
)

// AlternateExchange is the argument, and the policy key, that names where an
// exchange's unroutable messages go.
const AlternateExchange = "alternate-exchange"

// Exchange routes messages. Its definition never changes.
type Exchange struct {
	*record.Exchange
	Builtin bool // every vhost has it
	// In and Out count the messages published to it and the copies that
	// queues got. The engine's lock guards them.
	In, Out uint64

	matcher      routing.Matcher[destination]
	bindings     map[bindingKey]*binding
	incoming     bindingSet
	alternate    string
	hasAlternate bool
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
	return routing.New(r.Type, r.Arguments, destination.name)
}

// CheckExchange validates the type and arguments of a declare.
func CheckExchange(r *record.Exchange) error {
	_, err := newMatcher(r)
	return err
}

// CompareExchanges lists how a redeclare departs from the exchange as it stands.
func CompareExchanges(received, current *record.Exchange) (d queue.Differences) {
	d.Compare("type", received.Type, current.Type)
	d.Compare("durable", fmt.Sprint(received.Durable), fmt.Sprint(current.Durable))
	d.Compare("auto_delete", fmt.Sprint(received.AutoDelete), fmt.Sprint(current.AutoDelete))
	d.Compare("internal", fmt.Sprint(received.Internal), fmt.Sprint(current.Internal))
	d.CompareArgument(AlternateExchange, received.Arguments, current.Arguments)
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
	x := &Exchange{Exchange: r, matcher: matcher}
	v.configureExchange(x)
	v.exchanges[r.Name] = x
	return nil
}

func (v *VHost) configureExchange(x *Exchange) {
	value, ok := x.Arguments.Get(AlternateExchange)
	if !ok && x.Name != "" {
		value, _ = v.applied(x.Name, applyToExchanges).Definition.Get(AlternateExchange)
	}
	x.alternate, x.hasAlternate = value.Text()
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
	delete(v.exchanges, name)
	return nil
}
