package broker

import (
	"cmp"
	"context"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

// Source names a queue or, with Exchange, a delaying exchange, whose messages wait in it.
type Source struct {
	Name     string
	Exchange bool
}

// open asks for the right that consuming needs. It returns nil for an exchange that has never delayed anything.
func (c *Client) open(s Source) (*catalog.Queue, error) {
	c.Submit()
	v := c.session.VHost
	if s.Exchange {
		x := v.Exchange(s.Name)
		if err := c.check(catalog.Read, "exchange", s.Name); err != nil || x == nil {
			return nil, cmp.Or(err, v.NoExchange(s.Name))
		}
		return c.broker.Engine.Delays(x), nil
	}
	q := v.Queue(s.Name)
	if err := c.check(catalog.Read, "queue", s.Name); err != nil || q == nil || q.Hidden {
		return nil, cmp.Or(err, v.NoQueue(s.Name))
	}
	// No other client may consume from an exclusive queue, so only an administrator may reach into one.
	if err := c.session.CheckOwner(q); err != nil && !c.Operator && !c.hasTag("administrator") {
		return nil, err
	}
	return q, nil
}

// Browse is engine.Browse.
func (c *Client) Browse(s Source, selection engine.Selection, visit func(*engine.Found) bool) error {
	q, err := c.open(s)
	if q == nil {
		return err
	}
	return c.broker.Engine.Browse(q, selection, visit)
}

// Relocate is engine.Session.Relocate. All but deleting needs the right to publish straight to a queue.
func (c *Client) Relocate(ctx context.Context, s Source, r engine.Relocation) (engine.Result, error) {
	q, err := c.open(s)
	if err == nil && r.Action != engine.Delete {
		err = c.check(catalog.Write, "exchange", "")
	}
	if v := c.session.VHost; err == nil && r.Action == engine.Move && v.Queue(r.Target) == nil {
		err = v.NoQueue(r.Target)
	}
	if err != nil || q == nil {
		return engine.Result{}, err
	}
	return c.session.Relocate(ctx, q, r)
}

// Restored is a message that has been somewhere else, with the address that it had there.
type Restored struct {
	Address    []byte
	Properties wire.Properties
	Body       []byte
}

// Restore is engine.Session.Restore, up to the first message that a publish would refuse.
func (c *Client) Restore(ctx context.Context, name string, messages []Restored) (taken int, err error) {
	c.Submit()
	q := c.session.VHost.Queue(name)
	if err := c.check(catalog.Write, "exchange", ""); err != nil || q == nil || q.Hidden {
		return 0, cmp.Or(err, c.session.VHost.NoQueue(name))
	}
	batch, ch := c.broker.newBatch(), Channel{client: c}
	defer c.broker.recycle(batch)
	var invalid error
	refs := make([]message.Ref, 0, len(messages))
	for _, m := range messages {
		e := message.Envelope{Address: m.Address, Properties: m.Properties, TimeMillis: batch.NowMillis}
		if invalid = ch.prepare(&e, uint64(len(m.Body))); invalid != nil {
			break
		}
		refs = append(refs, batch.Arena.Encode(&e, m.Body))
	}
	taken, err = c.session.Restore(ctx, q, refs)
	return taken, cmp.Or(err, invalid)
}

// Release is engine.Release.
func (c *Client) Release(name string, h engine.Holder) (messages int, err error) {
	q, err := c.open(Source{Name: name})
	if err != nil {
		return 0, err
	}
	return c.broker.Engine.Release(q, h, wire.Errorf(wire.PreconditionFailed, "an operator has taken back the messages held from %v", q)), nil
}

// CheckEdit reports what EditQueue would refuse, and otherwise returns the queue.
// An edit can drop messages, so it needs the right to read as well as to configure.
func (c *Client) CheckEdit(name string, arguments wire.Table) (*catalog.Queue, error) {
	q, err := c.open(Source{Name: name})
	if err != nil {
		return nil, err
	}
	return q, cmp.Or(c.check(catalog.Configure, "queue", name),
		c.checkForwarding("queue", name, arguments, "x-dead-letter-exchange"), engine.CheckEdit(q, arguments))
}

// EditQueue replaces a queue's arguments and keeps its messages.
func (c *Client) EditQueue(name string, arguments wire.Table) error {
	if _, err := c.CheckEdit(name, arguments); err != nil {
		return err
	}
	return c.session.EditQueue(name, arguments)
}
