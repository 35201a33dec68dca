package broker

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

const persistentMode = 2

// publisher is a channel's state for publishing. It remembers the last route
// and its permission checks, which a stream of messages to one address reuses.
type publisher struct {
	draft message.Draft

	route   catalog.Route
	address []byte // that route holds for; empty if none
	version uint64 // of the catalog then

	allowed *catalog.Exchange // the client may write to it, at that version
	keys    *catalog.Permission
}

// Publish takes a whole message. It copies what it needs.
func (ch *Channel) Publish(address []byte, properties wire.Properties, body []byte, mandatory bool) error {
	// Field by field: a literal is built aside and copied, and the copy stalls
	// behind the previous message's stores. That cost a sixth of the time.
	var e message.Envelope
	e.Address, e.Properties = address, properties
	if err := ch.prepare(&e, uint64(len(body))); err != nil {
		return err
	}
	if ch.transaction != nil {
		return ch.postpone(ch.transaction.arena.Encode(&e, body), mandatory)
	}
	batch := ch.client.openBatch()
	e.TimeMillis = batch.NowMillis
	ref := batch.Arena.Encode(&e, body)
	if err := ch.findRoute(address, ref.Message()); err != nil {
		return err
	}
	batch.Publish(ch.state, ref, &ch.route, mandatory)
	return nil
}

// Copies returns how many queues the last message published was routed to.
func (ch *Channel) Copies() int { return len(ch.route.Queues) }

// Replay is Publish to just one queue, for a message that was published
// earlier and that a binding which the client has made since would have matched.
func (ch *Channel) Replay(q *catalog.Queue, address []byte, properties wire.Properties, body []byte) error {
	e := message.Envelope{Address: address, Properties: properties}
	if err := ch.prepare(&e, uint64(len(body))); err != nil {
		return err
	}
	name, _ := wire.SplitAddress(address)
	route := catalog.Route{Exchange: q.Host.Exchange(string(name)), Queues: []*catalog.Queue{q}}
	if route.Exchange == nil {
		return q.Host.NoExchange(string(name))
	}
	batch := ch.client.openBatch()
	e.TimeMillis = batch.NowMillis
	batch.Publish(ch.state, batch.Arena.Encode(&e, body), &route, false)
	return nil
}

// Begin starts a message whose body will come through Continue.
func (ch *Channel) Begin(address []byte, properties wire.Properties, bodySize uint64) error {
	e := message.Envelope{Address: address, Properties: properties}
	if err := ch.prepare(&e, bodySize); err != nil {
		return err
	}
	ch.draft.Begin(ch.client.broker.Engine.Pool, &e, int(bodySize))
	return nil
}

// Missing returns how much of the body has yet to come.
func (ch *Channel) Missing() int { return ch.draft.Missing() }

// Continue adds at most Missing bytes, and publishes the message if that completes it.
func (ch *Channel) Continue(piece []byte, mandatory bool) error {
	ch.draft.Write(piece)
	if ch.draft.Missing() > 0 {
		return ch.CheckMemory()
	}
	if ch.transaction != nil {
		return ch.postpone(ch.transaction.arena.Adopt(&ch.draft), mandatory)
	}
	batch := ch.client.openBatch()
	ref := batch.Arena.Adopt(&ch.draft)
	ref.Message().Stamp(batch.NowMillis)
	address, _, _ := ref.Message().Parts()
	if err := ch.findRoute(address, ref.Message()); err != nil {
		return err
	}
	batch.Publish(ch.state, ref, &ch.route, mandatory)
	return nil
}

// CheckMemory refuses what cannot be paused. Unfinished bodies that all waited
// for memory would wait for each other.
func (ch *Channel) CheckMemory() error {
	b := ch.client.broker
	if limit := b.options.MemoryBytes; limit > 0 && b.Engine.Pool.InUse() > limit {
		return wire.Errorf(wire.PreconditionFailed, "messages that are still arriving have reached the memory limit of %d MB; publish this one again later", limit>>20)
	}
	return nil
}

// prepare validates a message's properties, and notes in its envelope what they mean to the broker.
func (ch *Channel) prepare(e *message.Envelope, bodySize uint64) error {
	if limit := ch.client.broker.options.MaxMessageBytes; bodySize > uint64(limit) {
		return wire.Errorf(wire.PreconditionFailed, "message size %d is larger than configured max size %d", bodySize, limit)
	}
	var s wire.Summary
	if err := e.Properties.Scan(&s); err != nil {
		return err
	}
	if e.Priority = s.Priority; s.DeliveryMode == persistentMode {
		e.Flags = message.Persistent
	}
	if len(s.Headers) == 0 && s.Expiration == nil && s.UserID == nil && s.ReplyTo == nil {
		return nil
	}
	return cmp.Or(noteCopies(e, s.Headers), noteExpiration(e, s.Expiration), ch.checkUserID(s.UserID), ch.noteReplyTo(e, s.ReplyTo))
}

func noteCopies(e *message.Envelope, headers wire.Table) error {
	if !bytes.Contains(headers, []byte(message.HeaderCC)) { // far quicker than a walk
		return nil
	}
	for _, name := range []string{message.HeaderCC, message.HeaderBCC} {
		value, ok := headers.Get(name)
		if !ok {
			continue
		}
		if _, ok := value.Array(); !ok {
			return wire.Errorf(wire.PreconditionFailed, `invalid message: {unacceptable_type_in_header,"%s",%s}`, name, value.TypeName())
		}
		if e.Flags |= message.Copied; name == message.HeaderBCC {
			e.Flags |= message.Blind
		}
	}
	return nil
}

func noteExpiration(e *message.Envelope, expiration []byte) error {
	if expiration == nil {
		return nil
	}
	switch ttl, err := strconv.ParseInt(string(expiration), 10, 64); {
	case err != nil:
		return wire.Errorf(wire.PreconditionFailed, "invalid expiration '%s': no_integer", string(expiration))
	case ttl < 0:
		return wire.Errorf(wire.PreconditionFailed, "invalid expiration '%s': {value_negative,%d}", string(expiration), ttl)
	default:
		e.Flags, e.TTLMillis = e.Flags|message.Expires, ttl
		return nil
	}
}

func (ch *Channel) checkUserID(id []byte) error {
	c := ch.client
	if id == nil || string(id) == c.User || c.Operator || c.hasTag("impersonator") {
		return nil
	}
	return wire.Errorf(wire.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", string(id), c.User)
}

func (ch *Channel) noteReplyTo(e *message.Envelope, replyTo []byte) error {
	switch {
	case string(replyTo) != ReplyTo:
	case ch.replyQueue == "":
		return wire.Errorf(wire.PreconditionFailed, "fast reply consumer does not exist")
	default:
		e.Properties = e.Properties.With(wire.ReplyTo, []byte(ch.replyQueue))
	}
	return nil
}

// findRoute leaves in ch.route where a message goes, if the client may send it there.
func (ch *Channel) findRoute(address []byte, m message.Message) error {
	c := ch.client
	if version := c.broker.Catalog.Version(); version != ch.version {
		ch.version, ch.allowed = version, nil
	} else if bytes.Equal(address, ch.address) && !m.Is(message.Copied) {
		return nil
	}
	ch.address = ch.address[:0]
	c.session.VHost.Route(&ch.route, m)
	if x := ch.route.Exchange; x == nil || x != ch.allowed {
		if err := ch.checkExchange(address); err != nil {
			return err
		}
	}
	if ch.keys != nil {
		if err := ch.checkKeys(m); err != nil {
			return err
		}
	}
	if ch.route.KeyOnly {
		ch.address = append(ch.address, address...)
	}
	return nil
}

func (ch *Channel) checkExchange(address []byte) (err error) {
	c, x := ch.client, ch.route.Exchange
	name, _ := wire.SplitAddress(address)
	switch err := c.check(catalog.Write, "exchange", string(name)); {
	case err != nil:
		return err
	case x == nil:
		return c.session.VHost.NoExchange(string(name))
	case x.Internal:
		return wire.Errorf(wire.AccessRefused, "cannot publish to internal %v", x)
	}
	if ch.keys, err = c.keyPermission(x); err == nil {
		ch.allowed = x
	}
	return err
}

// checkKeys covers the keys of CC and BCC too, which would otherwise be a way around a topic permission.
func (ch *Channel) checkKeys(m message.Message) error {
	for _, key := range m.RoutingKeys(nil) {
		if err := ch.client.checkKey(ch.keys, catalog.Write, ch.route.Exchange, string(key)); err != nil {
			return err
		}
	}
	return nil
}
