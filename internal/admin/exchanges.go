package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// ExchangeSettings describe an exchange.
type ExchangeSettings struct {
	Type       string `json:"type"` // the default is direct
	Durable    Flag   `json:"durable"`
	AutoDelete Flag   `json:"auto_delete"`
	Internal   Flag   `json:"internal"`
	Arguments  Table  `json:"arguments"`
}

func (s *ExchangeSettings) record(vhost, name string) record.Exchange {
	return record.Exchange{
		VHost: vhost, Name: name, Type: cmp.Or(s.Type, "direct"),
		Durable: bool(s.Durable), AutoDelete: bool(s.AutoDelete), Internal: bool(s.Internal), Arguments: wire.Table(s.Arguments),
	}
}

// ExchangeDefinition is an exchange as it was declared.
type ExchangeDefinition struct {
	Name  string `json:"name"`
	VHost string `json:"vhost,omitempty"`
	ExchangeSettings
}

func exchangeDefinition(x *catalog.Exchange) ExchangeDefinition {
	return ExchangeDefinition{x.Name, x.VHost, ExchangeSettings{x.Type, Flag(x.Durable), Flag(x.AutoDelete), Flag(x.Internal), Table(x.Arguments)}}
}

// Exchange is an exchange at one moment.
type Exchange struct {
	ExchangeDefinition
	Policy       Text           `json:"policy,omitempty"`
	MessageStats *ExchangeStats `json:"message_stats,omitempty"`

	// The rest are Warren's own.

	Delayed       int    `json:"messages_delayed,omitempty"`
	Parked        int    `json:"messages_parked,omitempty"`
	Duplicates    uint64 `json:"messages_deduplicated,omitempty"`
	RememberedIDs int    `json:"deduplication_ids,omitempty"`
}

// ExchangeStats count the messages published to an exchange, and the copies that queues got.
type ExchangeStats struct {
	In         int64   `json:"publish_in"`
	InDetails  Details `json:"publish_in_details"`
	Out        int64   `json:"publish_out"`
	OutDetails Details `json:"publish_out_details"`
}

func listedExchanges(vhosts []*catalog.VHost) (all []*catalog.Exchange) {
	for _, v := range vhosts {
		exchanges := v.Exchanges()
		slices.SortFunc(exchanges, func(a, b *catalog.Exchange) int { return strings.Compare(a.Name, b.Name) })
		all = append(all, exchanges...)
	}
	return all
}

// Exchanges lists exchanges, by vhost and name.
func (u *Actor) Exchanges(vhost string, r Ranges) ([]Exchange, error) {
	vhosts, err := u.scope(vhost)
	if err != nil {
		return nil, err
	}
	return u.admin.exchangeViews(listedExchanges(vhosts), r)
}

func (u *Actor) findExchange(vhost, name string) (*catalog.Exchange, error) {
	v, err := u.enter(vhost)
	if err != nil {
		return nil, err
	}
	if x := v.Exchange(name); x != nil {
		return x, nil
	}
	return nil, v.NoExchange(name)
}

// Exchange returns an exchange.
func (u *Actor) Exchange(vhost, name string, r Ranges) (Exchange, error) {
	x, err := u.findExchange(vhost, name)
	if err != nil {
		return Exchange{}, err
	}
	views, err := u.admin.exchangeViews([]*catalog.Exchange{x}, r)
	if err != nil {
		return Exchange{}, err
	}
	return views[0], nil
}

func (a *Admin) exchangeViews(exchanges []*catalog.Exchange, ranges Ranges) ([]Exchange, error) {
	r, err := a.read(ranges, len(exchanges))
	if err != nil {
		return nil, err
	}
	return convert(a.engine.ExchangeStats(exchanges), func(s engine.ExchangeStats) Exchange {
		x := s.Exchange
		view := Exchange{
			ExchangeDefinition: exchangeDefinition(x),
			Delayed:            s.Delayed.Messages, Parked: s.Parked.Messages, Duplicates: s.Duplicates, RememberedIDs: s.IDs,
		}
		if v := a.catalog.VHost(x.VHost); v != nil {
			view.Policy = policyName(v.ExchangePolicies(x).Policy)
		}
		if s.In > 0 {
			m, stats := r.meter(exchangeFigures(s), subject{kind: ofExchange, vhost: x.VHost, exchange: x.Name}), new(ExchangeStats)
			stats.In, stats.InDetails = m.get(in, r.MessageRates)
			stats.Out, stats.OutDetails = m.get(out, r.MessageRates)
			view.MessageStats = stats
		}
		return view
	}), nil
}

// DeclareExchange creates an exchange, or checks that an equivalent one exists.
func (u *Actor) DeclareExchange(vhost, name string, s ExchangeSettings) (created bool, err error) {
	err = u.visit(vhost, func(c *broker.Client) (err error) {
		created, err = c.DeclareExchange(s.record(vhost, name), true)
		return err
	})
	return created, err
}

// DeleteExchange deletes an exchange with its bindings.
func (u *Actor) DeleteExchange(vhost, name string, ifUnused bool) error {
	if _, err := u.findExchange(vhost, name); err != nil {
		return err
	}
	err := u.visit(vhost, func(c *broker.Client) error { return c.DeleteExchange(name, ifUnused, true) })
	if err == nil {
		u.audit("deleted an exchange", "vhost", vhost, "exchange", name)
	}
	return err
}
