package mqtt

import (
	"bytes"
	"context"
	"log/slog"
	"math"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/mqtt/packet"
)

// inbound is a connection's state for the messages that its client publishes.
type inbound struct {
	composer
	tally    tally
	aliases  map[uint16][]byte
	overrun  bool // more answers wait than there are packet identifiers
	admitted bool // this read's publishes need not ask again

	published uint64 // the PUBLISH packets that have been dealt with
	excused   bool   // one that has an answer was refused here, since carried.go last looked

	confirming *broker.Channel // nil until something has to be confirmed
	numbered   uint64          // the publishes and notes on it
	expected   uint64          // those that an answer waits for
}

// answers are the acknowledgements that wait for the log, in the order to send them.
type answers struct {
	fifo.List[answer]
	confirmed uint64
}

type answer struct {
	packet.Ack
	publish uint64 // the number of the publish that it is about, or 0
	after   uint64 // it is due when this number is confirmed
}

func (c *connection) publish(h packet.Header, body []byte) error {
	var p packet.Publish
	if err := p.Parse(h, body, c.version); err != nil {
		return err
	}
	if len(p.Properties) > 0 || len(p.Topic) == 0 {
		if err := c.resolveAlias(&p); err != nil {
			return err
		}
	}
	if c.carried != nil && c.rehearses(&p) {
		return c.rehearse(&p)
	}
	if err := c.admit(); err != nil {
		return err
	}
	if p.Retain {
		defer c.home.retained.hold(c.Client)()
	}
	if p.QoS > 0 {
		return c.publishAcknowledged(&p)
	}
	c.inbound.published++
	if _, err := c.server.send(c.home, c.channel, &c.inbound.composer, &p, c.sender()); err != nil {
		_, err = c.excuse(err, false)
		return err
	}
	c.inbound.tally.published(c.channel)
	return nil
}

func (c *connection) admit() error {
	if !c.inbound.admitted && !c.Client.Admit(c.Context.Done()) {
		return context.Cause(c.Context)
	}
	c.inbound.admitted = true
	return nil
}

func (c *connection) resolveAlias(p *packet.Publish) error {
	in, limit := &c.inbound, c.server.options.TopicAliasMaximum
	f, aliased := p.Properties.Get(packet.TopicAlias)
	switch alias := uint16(f.Number); {
	case !aliased:
	case alias == 0 || int(alias) > limit:
		return packet.Errorf(packet.BadAlias, "the topic alias is %d, and must be from 1 to %d", alias, limit)
	case len(p.Topic) == 0:
		p.Topic = in.aliases[alias]
	case len(p.Topic) > maxTopicBytes:
		return checkTopicLength(p.Topic)
	default:
		put(&in.aliases, alias, bytes.Clone(p.Topic))
	}
	if len(p.Topic) == 0 {
		return packet.Errorf(packet.ProtocolError, "the message has neither a topic nor a known alias")
	}
	return nil
}

// put adds to a map that is made on first use, since most connections never need it.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// send publishes a message and, if asked to, retains it, for which the caller
// must hold the retained messages. It returns how many numbers of the channel that took.
func (s *Server) send(h *home, ch *broker.Channel, m *composer, p *packet.Publish, sender uint64) (numbers uint64, err error) {
	if err := checkTopicLength(p.Topic); err != nil {
		return 0, err
	}
	var value string
	if p.Retain {
		if value, err = h.retained.prepare(p); err != nil {
			return 0, err
		}
	}
	if err := ch.Publish(m.addressOf(s.options.Exchange, p.Topic), m.propertiesOf(p, annotation{number: sender}), p.Payload, false); err != nil {
		return 0, err
	}
	if p.Retain {
		return 1 + h.retained.store(ch, string(p.Topic), value), nil
	}
	return 1, nil
}

// excuse returns the reason to refuse just one request with, or else the error to end the connection with.
func (c *connection) excuse(err error, answerable bool) (packet.Reason, error) {
	refusal := c.refusalOf(err)
	if refusal == nil {
		return packet.Unspecified, err
	}
	excused := false
	switch refusal.Reason {
	case packet.NotAuthorized:
		excused = !c.server.options.DisconnectUnauthorized
	case packet.QuotaExceeded, packet.BadTopic, packet.BadFilter:
		excused = answerable
	}
	if !excused {
		return refusal.Reason, err
	}
	c.server.refusals.Do(func() { c.Log(slog.LevelWarn, "refusing an MQTT request", err) })
	return refusal.Reason, nil
}

func (c *connection) publishAcknowledged(p *packet.Publish) error {
	in, a := &c.inbound, answer{Ack: packet.Ack{Type: packet.TypePuback, ID: p.ID}}
	if p.QoS == 2 {
		a.Type = packet.TypePubrec
		c.mu.Lock()
		_, repeated := c.received[p.ID]
		if c.mu.Unlock(); repeated {
			in.published++
			c.answer(a)
			return nil
		}
	}
	ch, err := c.confirming()
	if err != nil {
		return err
	}
	numbers, err := c.server.send(c.home, ch, &in.composer, p, c.sender())
	if in.published++; err != nil {
		in.excused = true
		if a.Reason, err = c.excuse(err, c.version == packet.V5); err != nil {
			return err
		}
		c.answer(a)
		return nil
	}
	in.tally.published(ch)
	in.tally[Confirmable]++
	c.server.options.Counters.addNotes(numbers - 1)
	if a.publish = in.numbered + 1; ch.Copies() == 0 {
		a.Reason = packet.NoSubscribers
	}
	if in.numbered += numbers; p.QoS == 2 {
		c.mu.Lock()
		put(&c.received, p.ID, struct{}{})
		c.mu.Unlock()
		if err := c.noteConfirmed(engine.IfAccepted, receivedNote, p.ID, noteMark); err != nil {
			return err
		}
	}
	c.answer(a)
	return nil
}

// release handles a PUBREL. Its answer frees the identifier for another
// message, so it waits until the broker could not take that for a repeat.
func (c *connection) release(id uint16) error {
	c.mu.Lock()
	_, known := c.received[id]
	delete(c.received, id)
	c.mu.Unlock()
	a := answer{Ack: packet.Ack{Type: packet.TypePubcomp, ID: id}}
	if !known && !c.carried.isResumed() { // or the last leader may have known it
		a.Reason = packet.UnknownPacketID
	}
	// Even for an unknown one: the last connection may have struck it without waiting.
	if err := c.noteConfirmed(engine.Always, receivedNote, id, ""); err != nil {
		return err
	}
	c.answer(a)
	return nil
}

func (c *connection) confirming() (*broker.Channel, error) {
	in := &c.inbound
	if in.confirming != nil {
		return in.confirming, nil
	}
	ch, err := c.Client.OpenChannel(2)
	if err != nil {
		return nil, err
	}
	in.confirming = ch
	return ch, ch.SelectConfirms()
}

// noteConfirmed changes what a stored session knows of a packet identifier, before the next answer.
func (c *connection) noteConfirmed(when engine.Condition, kind string, id uint16, value string) error {
	if !c.session.stored {
		return nil
	}
	ch, err := c.confirming()
	if err == nil {
		ch.NoteIf(when, c.session.queue, packetNote(kind, id), value)
		c.inbound.numbered++
		c.server.options.Counters.addNotes(1)
	}
	return err
}

// answer has an acknowledgement sent when all that came before it is confirmed.
func (c *connection) answer(a answer) {
	in := &c.inbound
	a.after = in.numbered
	c.mu.Lock()
	c.answers.Push(a)
	in.overrun = c.answers.Len() > math.MaxUint16
	c.mu.Unlock()
	if in.expected == a.after { // it brings no confirm of its own to wake the writer
		c.Client.Post(nil)
	}
	in.expected = a.after
}

// catchUp holds back a client that is not waiting for its answers.
func (c *connection) catchUp() error {
	c.inbound.overrun = false
	if err := c.Client.Sync(); err != nil {
		return err
	}
	return c.awaitWriter(func() bool { return true })
}

// appendAnswersLocked takes the confirm or refusal of the numbers up to last, and appends the answers that are now due.
func (c *connection) appendAnswersLocked(b []byte, last uint64, refused bool) []byte {
	before := c.answers.confirmed
	c.answers.confirmed = last
	for a := c.answers.Front(); a != nil; a = c.answers.Front() {
		if refused && before < a.publish && a.publish <= last {
			a.Reason, a.publish = packet.QuotaExceeded, refusedPublish
		}
		if a.after > last {
			break
		}
		if a.publish == refusedPublish {
			c.encoder.refused = append(c.encoder.refused, a.Ack)
		} else if a.publish > 0 {
			c.encoder.tally[Confirmed]++
		}
		// Before 5.0 the only way to refuse is to hang up, and then nothing later may be acknowledged.
		if c.version == packet.V5 || len(c.encoder.refused) == 0 {
			b = a.Append(b, c.version)
		}
		c.answers.Pop()
	}
	return b
}

// refusedPublish replaces the number of a publish that a full queue has refused.
const refusedPublish = math.MaxUint64
