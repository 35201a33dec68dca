package broker

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"strings"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// With wait, the methods of this file return only when their effect is durable.

const (
	reservedPrefix = "amq."
	maxNameBytes   = 255
)

// NewName returns a name that nobody has, behind a prefix such as "amq.gen-".
func NewName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

// checkNewName refuses a name that only the broker may give out.
func checkNewName(kind, name string, exists bool) error {
	if !exists && strings.HasPrefix(name, reservedPrefix) {
		return wire.Errorf(wire.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
	}
	return checkLength(kind+" name", name)
}

func checkLength(what, s string) error {
	if len(s) > maxNameBytes {
		return wire.Errorf(wire.PreconditionFailed, "the %s is %d bytes long, and the limit is %d", what, len(s), maxNameBytes)
	}
	return nil
}

// checkForwarding asks for the rights that an argument needs which sends the
// messages of a queue or exchange on to an exchange.
func (c *Client) checkForwarding(kind, name string, arguments wire.Table, argument string) error {
	value, _ := arguments.Get(argument)
	target, ok := value.Text()
	if !ok {
		return nil
	}
	return cmp.Or(c.check(catalog.Read, kind, name), c.check(catalog.Write, "exchange", target))
}

// QueueDeclaration is a request for a queue.
type QueueDeclaration struct {
	Name                           string // empty has the broker choose one
	Durable, Exclusive, AutoDelete bool
	Arguments                      wire.Table
}

// DeclareQueue creates a queue or checks that an equivalent one exists, and returns its name.
func (c *Client) DeclareQueue(d QueueDeclaration, wait bool) (string, engine.QueueState, error) {
	c.Submit()
	if isReplyAddress(d.Name) {
		state, err := c.inspectReplyAddress(d.Name)
		return d.Name, state, err
	}
	r := record.Queue{Name: d.Name, Durable: d.Durable, AutoDelete: d.AutoDelete, Arguments: d.Arguments}
	if d.Exclusive {
		r.Owner = c.session.ID()
	}
	var err error
	if r.Name == "" {
		r.Name = NewName(reservedPrefix + "gen-")
	} else {
		err = checkNewName("queue", r.Name, c.session.VHost.Queue(r.Name) != nil)
	}
	err = cmp.Or(err, c.check(catalog.Configure, "queue", r.Name), c.checkForwarding("queue", r.Name, r.Arguments, "x-dead-letter-exchange"))
	if err != nil {
		return "", engine.QueueState{}, err
	}
	state, err := c.session.DeclareQueue(r, wait)
	return r.Name, state, err
}

// InspectQueue is a passive declare.
func (c *Client) InspectQueue(name string) (engine.QueueState, error) {
	c.Submit()
	if isReplyAddress(name) {
		return c.inspectReplyAddress(name)
	}
	return c.session.InspectQueue(name)
}

// DeleteQueue deletes a queue if it exists, and returns how many messages were ready.
func (c *Client) DeleteQueue(name string, conditions engine.Conditions, wait bool) (int, error) {
	c.Submit()
	if err := c.check(catalog.Configure, "queue", name); err != nil || isReplyAddress(name) {
		return 0, err
	}
	conditions.AnyOwner = c.Operator
	return c.session.DeleteQueue(name, conditions, wait)
}

// Purge empties a queue, and returns how many messages were ready.
func (c *Client) Purge(name string, wait bool) (int, error) {
	c.Submit()
	if err := c.check(catalog.Read, "queue", name); err != nil {
		return 0, err
	}
	return c.session.Purge(name, wait)
}

// DeclareExchange creates an exchange or checks that an equivalent one exists.
func (c *Client) DeclareExchange(r record.Exchange, wait bool) (created bool, err error) {
	c.Submit()
	if r.Name == "" {
		return false, catalog.DefaultExchangeIsFixed()
	}
	err = cmp.Or(checkNewName("exchange", r.Name, c.session.VHost.Exchange(r.Name) != nil),
		c.check(catalog.Configure, "exchange", r.Name), c.checkForwarding("exchange", r.Name, r.Arguments, catalog.AlternateExchange))
	if err != nil {
		return false, err
	}
	return c.session.DeclareExchange(r, wait)
}

// InspectExchange is a passive declare.
func (c *Client) InspectExchange(name string) error {
	c.Submit()
	switch v := c.session.VHost; {
	case name == "":
		return catalog.DefaultExchangeIsFixed()
	case v.Exchange(name) == nil:
		return v.NoExchange(name)
	}
	return nil
}

// DeleteExchange deletes an exchange if it exists.
func (c *Client) DeleteExchange(name string, ifUnused, wait bool) error {
	c.Submit()
	switch {
	case name == "":
		return catalog.DefaultExchangeIsFixed()
	case strings.HasPrefix(name, reservedPrefix):
		return wire.Errorf(wire.AccessRefused, "deletion of system %s not allowed", catalog.DescribeExchange(c.VHost, name))
	}
	if err := c.check(catalog.Configure, "exchange", name); err != nil {
		return err
	}
	return c.session.DeleteExchange(name, ifUnused, wait)
}

// Bind adds a binding unless it exists.
func (c *Client) Bind(r record.Binding, wait bool) error {
	if err := c.CheckBinding(&r); err != nil {
		return err
	}
	return c.session.Bind(r, wait)
}

// Unbind removes a binding if it exists.
func (c *Client) Unbind(r record.Binding, wait bool) error {
	if err := c.CheckBinding(&r); err != nil {
		return err
	}
	return c.session.Unbind(r, wait)
}

// CheckBinding asks for the rights that Bind and Unbind need.
func (c *Client) CheckBinding(r *record.Binding) error {
	c.Submit()
	kind := "queue"
	if r.ToExchange {
		kind = "exchange"
	}
	if r.Source == "" || r.ToExchange && r.Destination == "" {
		return catalog.DefaultExchangeIsFixed()
	}
	source := c.session.VHost.Exchange(r.Source)
	keys, err := c.keyPermission(source)
	return cmp.Or(err, checkLength("routing key", r.Key), c.check(catalog.Write, kind, r.Destination),
		c.check(catalog.Read, "exchange", r.Source), c.checkKey(keys, catalog.Read, source, r.Key))
}
