package mqtt

import (
	"cmp"
	"context"

	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/record"
)

// maxSubscriptions is the most that a session may have.
const maxSubscriptions = 10_000

// changeSubscriptions handles a SUBSCRIBE or an UNSUBSCRIBE.
func (c *connection) changeSubscriptions(request packet.Subscribe) error {
	var (
		reasons []packet.Reason
		replays []*subscription
		fatal   error
	)
	id := request.Properties.Number(packet.SubscriptionID, 0)
	repeated := request.Type == packet.TypeSubscribe && c.carried.resubscribes()
	for filter, options := range request.Filters() {
		if len(reasons) == maxSubscriptions {
			return packet.Errorf(packet.QuotaExceeded, "%v has more than %d filters", request.Type, maxSubscriptions)
		}
		old := c.subscriptions.byFilter[filter]
		s, err := newSubscription(filter, options, id)
		reason := packet.NoSubscription
		switch {
		case request.Type == packet.TypeSubscribe && err == nil:
			if reason, err = packet.Reason(s.options.QoS()), c.subscribe(s, old); err == nil && s.wantsRetained(old == nil || repeated) {
				replays = append(replays, s)
			}
		case old != nil:
			reason, err = packet.Success, c.unsubscribe(old)
		}
		if err != nil {
			if reason, err = c.excuse(err, true); err != nil && reason != packet.NotAuthorized {
				return err
			}
			fatal = cmp.Or(fatal, err)
		}
		reasons = append(reasons, reason)
	}
	if c.session.stored {
		if err := c.Client.Sync(); err != nil {
			return err
		}
	}
	answer := request.AppendAnswer(nil, c.version, reasons)
	if len(answer) > c.maxPacketBytes {
		return packet.Errorf(packet.PacketTooLarge, "the answer to %v would be larger than the client's maximum packet size", request.Type)
	}
	c.Client.Post(answer)
	for _, s := range replays {
		if err := c.replay(s); err != nil {
			return err
		}
	}
	if c.carried != nil && request.Type == packet.TypeSubscribe {
		c.Client.Submit()
		c.Client.Post(appendAside(nil, asideSubscribed, nil))
	}
	return cmp.Or(fatal, context.Cause(c.Context))
}

func newSubscription(filter string, options packet.Options, id uint32) (*subscription, error) {
	pattern, shared, ok := packet.ParseFilter(filter)
	switch {
	case !ok:
		return nil, packet.Errorf(packet.Malformed, "%.100q is not a topic filter: + and # must be whole levels, # the last, and a share needs a name", filter)
	case len(pattern) > maxTopicBytes || shared && len(sharedQueue(filter)) > maxTopicBytes:
		return nil, packet.Errorf(packet.BadFilter, "the filter %.100q is too long: the limit is %d bytes, or %d if it is shared",
			filter, maxTopicBytes, maxTopicBytes-len(sharedQueue(""))+len(packet.SharePrefix))
	case shared:
		options = options.WithQoS(min(options.QoS(), maxSharedQoS))
	}
	return &subscription{filter: filter, key: string(appendKey(nil, pattern)), options: options, id: id, shared: shared}, nil
}

func (s *subscription) wantsRetained(isNew bool) bool {
	return !s.shared && !s.options.Has(packet.RetainedNever) && (isNew || !s.options.Has(packet.RetainedIfNew))
}

func (c *connection) bindingOf(s *subscription) record.Binding {
	b := record.Binding{Source: c.server.options.Exchange, Key: s.key}
	if s.shared {
		b.Destination = sharedQueue(s.filter)
	} else {
		b.Destination = sessionQueue(c.Client.ClientID)
	}
	return b
}

// subscribe adds a subscription, or replaces old. The note comes before the
// binding, which a resumed session makes again if a crash came between them.
func (c *connection) subscribe(s, old *subscription) error {
	if old == nil && len(c.subscriptions.byFilter) >= maxSubscriptions {
		return packet.Errorf(packet.QuotaExceeded, "a session may have at most %d subscriptions", maxSubscriptions)
	}
	if err := c.checkBinding(s); err != nil {
		return err
	}
	if !s.shared {
		if err := c.prepareQueue(s.options.QoS()); err != nil {
			return err
		}
	} else if c.carried != nil && c.prepareQueue(0) != nil { // whose notes would tell the next leader of it
		c.carried.stranded = true
		c.noteStanding()
	}
	c.record(s.filter, s)
	err := c.attach(s)
	if err != nil {
		if c.record(s.filter, old); s.shared && old == nil {
			c.part(s.filter)
		}
	}
	return err
}

// attach starts the flow of messages for a subscription that is on record.
func (c *connection) attach(s *subscription) error {
	if s.shared {
		return c.join(s)
	}
	return c.Client.Bind(c.bindingOf(s), false)
}

func (c *connection) unsubscribe(s *subscription) error {
	if s.shared {
		c.part(s.filter)
	} else if err := c.Client.Unbind(c.bindingOf(s), false); err != nil {
		return err
	}
	c.record(s.filter, nil)
	return nil
}

// record sets the subscription of a filter, or with nil removes it.
func (c *connection) record(filter string, s *subscription) {
	value := ""
	c.mu.Lock()
	if c.subscriptions.remove(filter); s != nil {
		c.subscriptions.add(s)
		value = subscriptionValue(s)
	}
	c.mu.Unlock()
	if c.session.stored {
		c.channel.Note(c.session.queue, subscriptionNote+filter, value)
	}
}

// replay puts the retained messages that match a new subscription into the
// session's queue, from where they are sent, and sent again, like any other.
func (c *connection) replay(s *subscription) error {
	r := &c.home.retained
	if !r.matchesAny(s.filter) { // so that an alarm does not hold it up
		return nil
	}
	if !c.Client.Admit(c.Context.Done()) {
		return context.Cause(c.Context)
	}
	if err := c.checkReplays(); err != nil {
		return err
	}
	defer r.hold(c.Client)()
	m, a, count := &c.inbound.composer, annotation{marks: markReplay, number: uint64(s.id)}, uint32(0)
	defer func() { c.server.options.Counters.drain(upkeep, &tally{Received: count, Routed: count}) }()
	for p := range r.matching(s.filter) {
		p.QoS = min(p.QoS, s.options.QoS())
		if err := c.channel.Replay(c.session.queue, m.addressOf(c.server.options.Exchange, p.Topic), m.propertiesOf(&p, a), p.Payload); err != nil {
			return err
		}
		c.session.replayedBytes += int64(p.Size(packet.V5))
		if count++; count%replaysPerBatch == 0 {
			c.Client.Submit()
		}
	}
	return nil
}

// maxReplays is how many times over a session may be owed all the retained messages that there is room for.
const maxReplays = 4

// checkReplays keeps a client that may only read from filling the broker, at four bytes for each copy of everything.
func (c *connection) checkReplays() error {
	s := &c.session
	state, err := c.Client.InspectQueue(s.queue.Name)
	if err != nil {
		return err
	}
	if state.Ready == 0 {
		s.replayedBytes = 0
	} else if s.replayedBytes/maxReplays > c.server.options.MaxRetainedBytes {
		return packet.Errorf(packet.QuotaExceeded, "the client has asked for %d bytes of retained messages; it must receive them before it subscribes to more", s.replayedBytes)
	}
	return nil
}

// replaysPerBatch keeps the engine's turns short.
const replaysPerBatch = 256
