package mqtt

import (
	"bytes"
	"time"

	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// encoder is the state of a connection's writer.
type encoder struct {
	key, topic []byte // of the last message
	properties packet.Properties
	value      []byte
	aliases    map[string]uint16
	maxAliases int
	tally      tally

	// These gather under the connection's lock, and go to the engine after it.
	finished []uint64 // deliveries that the client will not acknowledge
	notes    []packetState
	refused  []packet.Ack
}

// Encode implements frontend.Encoder.
func (c *connection) Encode(w *frontend.Writer, b []byte, events *queue.Events) []byte {
	b, err := c.encode(w, b, events)
	e := &c.encoder
	e.tally[Acknowledged] += uint32(len(e.finished))
	if c.server.options.Counters.drain(c.version, &e.tally); len(e.finished) > 0 {
		c.channel.AckNow(e.finished)
	}
	for _, n := range e.notes {
		c.channel.NoteNow(c.session.queue, packetNote(n.kind, n.id), n.value)
		w.AfterSync()
	}
	e.finished, e.notes, e.properties = modest(e.finished[:0]), nil, modest(e.properties)
	if c.version == packet.V5 {
		e.refused = nil
	} else if len(e.refused) > 0 {
		err = packet.Errorf(packet.QuotaExceeded, "a full queue has refused a message, which only MQTT 5.0 can be told")
	}
	if err != nil {
		c.Disconnect(err)
	}
	return b
}

func (c *connection) encode(w *frontend.Writer, b []byte, events *queue.Events) (_ []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	posted, ending := events.Posted, c.Context.Err() != nil
	for i := range events.List {
		switch e := &events.List[i]; e.Kind {
		case queue.Deliver:
			if c.encoder.count(e); e.Consumer.NoAck || !ending { // the others go back to their queue
				b = c.appendDeliveryLocked(w, b, e)
			}
		case queue.Confirmed, queue.Refused:
			b = c.appendAnswersLocked(b, e.Tag, e.Kind == queue.Refused)
		case queue.Posted:
			b, posted = append(b, posted[:e.Tag]...), posted[e.Tag:]
			b = c.appendAnswersLocked(b, c.answers.confirmed, false)
		case queue.Blocked:
			posted = posted[e.Tag:]
		case queue.Cancelled:
			err = packet.Errorf(packet.Administrative, "%v is deleted, may no longer be read, or has waited too long for an acknowledgement", e.Consumer.Queue)
		case queue.Failed:
			err = e.Channel.Failure().Err
		}
	}
	// A refused message of QoS 2 is not awaiting a PUBREL.
	for _, a := range c.encoder.refused {
		if a.Type == packet.TypePubrec {
			delete(c.received, a.ID)
		}
	}
	return b, err
}

func (e *encoder) count(delivery *queue.Event) {
	if delivery.Consumer.NoAck {
		e.tally[DeliveredAtMostOnce]++
	} else {
		e.tally[Delivered]++
	}
	if delivery.Redelivered {
		e.tally[Redelivered]++
	}
}

func (c *connection) appendDeliveryLocked(w *frontend.Writer, b []byte, event *queue.Event) []byte {
	var p packet.Publish
	e := &c.encoder
	revived := len(c.flights.revived) > 0 && c.flights.isRevived(event)
	if revived || !c.fillDeliveryLocked(&p, event) || !e.fit(&p, c.version, c.maxPacketBytes) {
		if !event.Consumer.NoAck {
			e.finished = append(e.finished, event.Tag)
		}
		return b
	}
	if p.QoS > 0 {
		b = c.startFlightLocked(w, b, &p, event)
	} else if !event.Consumer.NoAck {
		e.finished = append(e.finished, event.Tag)
	}
	if c.carried != nil && (p.QoS > 0 || event.Redelivered) && !isShared(event.Consumer) {
		b = appendNumberAside(b, asidePlace, event.Place())
	}
	if b = p.AppendHead(b, c.version); w.Copies(p.Payload) {
		return append(b, p.Payload...)
	}
	return w.Splice(b, p.Payload)
}

// fillDeliveryLocked reports false for a message that the client is not to have.
func (c *connection) fillDeliveryLocked(p *packet.Publish, event *queue.Event) bool {
	e, m := &c.encoder, event.Message.Message()
	address, properties, body := m.Parts()
	if _, key := wire.SplitAddress(address); e.topic == nil || !bytes.Equal(key, e.key) {
		e.key, e.topic = append(e.key[:0], key...), appendTopic(e.topic[:0], key)
	}
	var a annotation
	const bare = 3 // the flags, and at most a delivery mode
	if len(properties) > bare {
		a = readAnnotation(properties.Headers())
	}
	if m.Is(message.Persistent) && !event.Consumer.NoAck {
		if p.QoS = 1; a.marks&markQoS2 != 0 {
			p.QoS = 2
		}
	}
	g, wanted := c.subscriptions.grant(event.Consumer, e.key, a, e.properties[:0])
	p.Topic, p.Payload, p.QoS, p.Retain = e.topic, body, min(p.QoS, g.qos), g.retain && a.marks&markRetain != 0
	if len(c.flights.pinned) > 0 && c.flights.beganAtQoS2(event) {
		p.QoS = 2
	}
	if c.version != packet.V5 {
		return wanted
	}
	if e.properties = g.identifiers; len(properties) > bare {
		e.properties = e.appendProperties(e.properties, properties, a)
	}
	if m.Is(message.Expires) {
		left := secondsLeft(m.TTLMillis(), time.Now().UnixMilli()-m.TimeMillis())
		e.properties = e.properties.Append(packet.Field{ID: packet.MessageExpiry, Number: left})
	}
	p.Properties = e.properties
	return wanted
}

// fit reports whether the client takes a packet of this size, and shortens it by a topic alias if it can.
func (e *encoder) fit(p *packet.Publish, v packet.Version, limit int) bool {
	const aliasBytes = 5 // at most, with the longer lengths
	size := p.Size(v)
	if e.maxAliases == 0 || size+aliasBytes > limit {
		return size <= limit
	}
	alias, known := e.aliases[string(p.Topic)]
	switch {
	case known:
		p.Topic = nil
	case len(e.aliases) < e.maxAliases:
		alias = uint16(len(e.aliases) + 1)
		put(&e.aliases, string(p.Topic), alias)
	default:
		return true
	}
	e.properties = p.Properties.Append(packet.Field{ID: packet.TopicAlias, Number: uint32(alias)})
	p.Properties = e.properties
	return true
}

func (c *connection) startFlightLocked(w *frontend.Writer, b []byte, p *packet.Publish, event *queue.Event) []byte {
	e, own, pin := &c.encoder, !isShared(event.Consumer), false
	if own && len(c.flights.pinned) > 0 {
		for _, id := range c.flights.unpinBefore(event.Position) {
			e.notes = append(e.notes, packetState{kind: flightNote, id: id})
			b = packet.Ack{Type: packet.TypePubrel, ID: id}.Append(b, c.version)
		}
	}
	if p.ID, pin = c.flights.start(event, p.QoS, own, c.session.stored); pin {
		e.notes = append(e.notes, packetState{flightNote, p.ID, flightValue(c.flights.byID[p.ID].awaits, event.Position) + string(c.keepsakeOf(*p, event.Message.Message()))})
	}
	// The client will remember the identifier, so a crash must not give that position to another message.
	if p.Dup = event.Redelivered; p.QoS == 2 && c.session.stored {
		w.AfterSync()
	}
	return b
}
