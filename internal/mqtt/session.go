package mqtt

import (
	"errors"
	"math"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// A session's queue has one of the names that RabbitMQ gives, so that the
// permissions and policies written for those apply. It holds every QoS.
const (
	queuePrefix   = "mqtt-subscription-"
	sessionSuffix = "qos1"
)

// The tags of a session's consumer. It acknowledges nothing until some subscription has a QoS above 0.
const (
	tagAtMostOnce = "mqtt-qos0"
	tagReliable   = "mqtt"
)

// forever is the session expiry interval that never ends.
const forever = math.MaxUint32

// session is what a connection knows of its client's session.
type session struct {
	queue   *catalog.Queue // nil until it is stored or has a subscription of its own
	stored  bool           // the queue is durable, and has the rest of the state as its notes
	resumed bool
	expiry  uint32 // in seconds

	window    int // deliveries that the client may have unfinished
	releasing int // those of them that have left their queue
	paused    bool

	replayedBytes int64 // of retained messages, since the queue was last seen empty
}

func sessionQueue(clientID string) string { return queuePrefix + clientID + sessionSuffix }

// queueArguments have a queue outlast its last consumer by a session expiry interval.
func queueArguments(expiry uint32) wire.Table {
	arguments := wire.AppendField(nil, "x-queue-type", wire.TextValue(queue.Classic))
	if expiry == forever {
		return arguments
	}
	// One that ends with its connection is deleted then, so its second is for a crash.
	return wire.AppendField(arguments, "x-expires", wire.Int64Value(int64(max(expiry, 1))*1000))
}

func hasCode(err error, code wire.Code) bool {
	refusal, ok := errors.AsType[*wire.Error](err)
	return ok && refusal.Code == code
}

// openSession reports whether there was one to resume. Nothing is delivered before adjustWindow.
func (c *connection) openSession(clean bool, expiry uint32) (present bool, err error) {
	s, name := &c.session, sessionQueue(c.Client.ClientID)
	s.expiry = min(expiry, c.server.options.MaxSessionExpirySeconds)
	if q := c.home.Queue(name); q != nil && clean {
		if err := c.discard(q); err != nil {
			return false, err
		}
		if err := c.Client.Sync(); err != nil { // or a crash would bring it back
			return false, err
		}
	} else if _, err := c.Client.InspectQueue(name); err == nil { // which puts off its expiry
		return true, c.resume(name)
	}
	if s.expiry == 0 {
		return false, nil
	}
	if err = c.declare(name); hasCode(err, wire.AccessRefused) { // as in RabbitMQ, one that only publishes needs no right to a queue
		s.expiry, err = 0, nil
	}
	return false, err
}

// declare makes the session's queue. In a cluster it is always stored, since the connection may outlast the leader.
func (c *connection) declare(name string) error {
	d := broker.QueueDeclaration{Name: name, Exclusive: true}
	if c.session.expiry > 0 || c.carried != nil {
		d = broker.QueueDeclaration{Name: name, Durable: true, Arguments: queueArguments(c.session.expiry)}
	}
	if _, _, err := c.Client.DeclareQueue(d, false); err != nil {
		return err
	}
	if err := c.consume(d.Name, 0); err != nil {
		_, _ = c.Client.DeleteQueue(d.Name, engine.Conditions{}, false)
		return err
	}
	err := c.adopt(d.Name)
	if err == nil && c.session.stored {
		c.channel.Note(c.session.queue, userNote, c.Client.User)
	}
	return err
}

func (c *connection) adopt(name string) error {
	q := c.home.Queue(name)
	if q == nil {
		return c.home.NoQueue(name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session.queue, c.session.stored, c.subscriptions.queueID = q, q.Stored(), q.ID
	return nil
}

func (c *connection) consume(name string, qos uint8) error {
	s := queue.Subscription{Tag: tagReliable, Revocable: true}
	if qos == 0 {
		s.Tag, s.NoAck = tagAtMostOnce, true
	}
	return c.channel.Subscribe(name, s)
}

// resume holds each subscription to the permissions of whoever has connected now.
func (c *connection) resume(name string) error {
	c.session.paused = true
	c.channel.Pause(true)
	if err := c.adopt(name); err != nil {
		return err
	}
	c.inherit(c.restore(c.session.queue.Notes()))
	if err := c.consume(name, c.subscriptions.ceiling); err != nil {
		return err
	}
	for _, s := range c.subscriptions.byFilter {
		if err := c.checkBinding(s); err != nil {
			return err
		}
		if err := c.attach(s); err != nil {
			return err
		}
	}
	c.session.resumed = true
	return c.setExpiry(c.session.queue, c.session.expiry)
}

func (c *connection) setExpiry(q *catalog.Queue, expiry uint32) error {
	if arguments := queueArguments(expiry); string(arguments) != string(q.Definition().Arguments) {
		return c.Client.EditQueue(q.Name, arguments)
	}
	return nil
}

// prepareQueue sees to it that the session has a queue, and a consumer fit for a QoS.
func (c *connection) prepareQueue(qos uint8) error {
	name := sessionQueue(c.Client.ClientID)
	if c.session.queue == nil {
		if err := c.declare(name); err != nil {
			return err
		}
	}
	ceiling := c.subscriptions.ceiling
	if qos <= ceiling {
		return nil
	}
	if ceiling == 0 {
		if err := c.consume(name, qos); err != nil {
			return err
		}
		c.channel.Cancel(tagAtMostOnce)
	}
	c.mu.Lock()
	c.subscriptions.ceiling = qos
	c.mu.Unlock()
	if c.session.stored {
		c.channel.Note(c.session.queue, ceilingNote, string([]byte{qos}))
	}
	return nil
}

// changeExpiry takes the interval of a DISCONNECT.
func (c *connection) changeExpiry(expiry uint32) error {
	s := &c.session
	if s.expiry == 0 && expiry > 0 {
		return packet.Errorf(packet.ProtocolError, "a session that was to end with its connection cannot be given an expiry interval")
	}
	if s.expiry = min(expiry, c.server.options.MaxSessionExpirySeconds); s.expiry == 0 {
		return nil
	}
	for _, subscription := range c.subscriptions.byFilter {
		if subscription.shared {
			if err := c.join(subscription); err != nil {
				return err
			}
		}
	}
	return c.setExpiry(s.queue, s.expiry)
}

// closeSession deletes what is not to outlast the connection. If the client has
// lost the right to that, or the broker is stopping, it is left to expire.
func (c *connection) closeSession() {
	switch s := &c.session; {
	case !c.accepted || s.expiry > 0:
	case s.stored:
		_ = c.discard(s.queue)
	default:
		for filter, subscription := range c.subscriptions.byFilter {
			if subscription.shared {
				c.part(filter)
			}
		}
	}
}

// discard ends a stored session.
func (c *connection) discard(q *catalog.Queue) error {
	c.Client.Submit()
	notes := q.Notes()
	c.channel.Cancel(tagReliable)
	c.channel.Cancel(tagAtMostOnce)
	if _, err := c.Client.DeleteQueue(q.Name, engine.Conditions{}, false); err != nil {
		return err
	}
	for _, n := range notes {
		if filter, ok := strings.CutPrefix(n.Key, subscriptionNote); ok && strings.HasPrefix(filter, packet.SharePrefix) {
			c.part(filter)
		}
	}
	return nil
}
