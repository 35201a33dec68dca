package admin

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"net/url"
	"slices"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// The types of a binding's destination.
const (
	ToQueue    = "queue"
	ToExchange = "exchange"
)

// Ends are what a binding joins.
type Ends struct {
	Source          string `json:"source"`
	VHost           string `json:"vhost,omitempty"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
}

// BindingSettings say which messages a binding passes.
type BindingSettings struct {
	RoutingKey string `json:"routing_key"`
	Arguments  Table  `json:"arguments"`
}

// Binding is a binding.
type Binding struct {
	Ends
	BindingSettings
	// PropertiesKey tells it from others between the same ends. Definitions do not have it.
	PropertiesKey string `json:"properties_key,omitempty"`
}

func (b *Binding) record() record.Binding {
	return record.Binding{
		VHost: b.VHost, Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == ToExchange,
		Key: b.RoutingKey, Arguments: wire.Table(b.Arguments),
	}
}

// propertiesKey is the one that RabbitMQ gives.
func (s *BindingSettings) propertiesKey() string {
	key := strings.ReplaceAll(url.QueryEscape(s.RoutingKey), "~", "%7E")
	if len(s.Arguments) == 0 {
		return cmp.Or(key, "~")
	}
	var sum termHash
	sum.table(wire.Table(wire.Table(s.Arguments).Canonical()))
	return key + "~" + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(sum)))
}

// declaredBindings returns the wanted bindings of a vhost in order, with no properties keys.
func declaredBindings(v *catalog.VHost, wanted func(Ends) bool) (all []Binding) {
	for _, r := range v.Bindings() {
		ends := Ends{r.Source, r.VHost, r.Destination, ToQueue}
		if r.ToExchange {
			ends.DestinationType = ToExchange
		}
		if wanted(ends) {
			all = append(all, Binding{Ends: ends, BindingSettings: BindingSettings{r.Key, Table(r.Arguments)}})
		}
	}
	slices.SortFunc(all, func(a, b Binding) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Destination, b.Destination),
			strings.Compare(a.DestinationType, b.DestinationType), strings.Compare(a.RoutingKey, b.RoutingKey), bytes.Compare(a.Arguments, b.Arguments))
	})
	return all
}

// bindings includes those that every queue has from the default exchange.
func (u *Actor) bindings(vhost string, wanted func(Ends) bool) ([]Binding, error) {
	vhosts, err := u.scope(vhost)
	if err != nil {
		return nil, err
	}
	all := []Binding{}
	for _, v := range vhosts {
		first := len(all)
		for _, q := range v.Queues() {
			if ends := (Ends{"", v.Name, q.Name, ToQueue}); !q.Hidden && wanted(ends) {
				all = append(all, Binding{Ends: ends, BindingSettings: BindingSettings{RoutingKey: q.Name}})
			}
		}
		slices.SortFunc(all[first:], func(a, b Binding) int { return strings.Compare(a.Destination, b.Destination) })
		all = append(all, declaredBindings(v, wanted)...)
	}
	for i := range all {
		all[i].PropertiesKey = all[i].propertiesKey()
	}
	return all, nil
}

// Bindings lists bindings, by vhost, source and destination.
func (u *Actor) Bindings(vhost string) ([]Binding, error) {
	return u.bindings(vhost, func(Ends) bool { return true })
}

// BindingsFrom lists the bindings that an exchange is the source of.
func (u *Actor) BindingsFrom(vhost, exchange string) ([]Binding, error) {
	return u.bindings(vhost, func(e Ends) bool { return e.Source == exchange })
}

// BindingsTo lists the bindings that lead to a queue or an exchange.
func (u *Actor) BindingsTo(vhost, destinationType, name string) ([]Binding, error) {
	return u.bindings(vhost, func(e Ends) bool { return e.Destination == name && e.DestinationType == destinationType })
}

// BindingsBetween lists the bindings that join two ends.
func (u *Actor) BindingsBetween(ends Ends) ([]Binding, error) {
	return u.bindings(ends.VHost, func(e Ends) bool { return e == ends })
}

// Binding returns one binding.
func (u *Actor) Binding(ends Ends, propertiesKey string) (Binding, error) {
	between, err := u.BindingsBetween(ends)
	for _, b := range between {
		if b.PropertiesKey == propertiesKey {
			return b, nil
		}
	}
	return Binding{}, cmp.Or(err, missing("binding", propertiesKey))
}

// Bind adds a binding unless it exists, and returns its properties key.
func (u *Actor) Bind(ends Ends, s BindingSettings) (string, error) {
	b := Binding{Ends: ends, BindingSettings: s}
	return s.propertiesKey(), u.visit(ends.VHost, func(c *broker.Client) error { return c.Bind(b.record(), true) })
}

// Unbind removes a binding.
func (u *Actor) Unbind(ends Ends, propertiesKey string) error {
	b, err := u.Binding(ends, propertiesKey)
	if err != nil {
		return err
	}
	return u.visit(ends.VHost, func(c *broker.Client) error { return c.Unbind(b.record(), true) })
}
