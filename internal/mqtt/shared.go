package mqtt

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/queue"
)

// A shared subscription is a durable queue that its connected members consume
// from. Those with stored sessions are its notes. It is deleted when the last
// member parts, and expires no sooner than any member's session.

// maxSharedQoS is 1, so that what a lost member held can go to another.
const maxSharedQoS = 1

func sharedQueue(filter string) string {
	return queuePrefix + strings.TrimPrefix(filter, packet.SharePrefix) + "-shared"
}

func membership(q *catalog.Queue) string { return string(binary.BigEndian.AppendUint64(nil, q.ID)) }

// expiryOf is the reverse of queueArguments.
func expiryOf(q *catalog.Queue) uint32 {
	value, _ := q.Definition().Arguments.Get("x-expires")
	if millis, ok := value.Int(); ok {
		return uint32(min(millis/1000, math.MaxUint32))
	}
	return forever
}

// join makes the session a member, or renews its membership.
func (c *connection) join(s *subscription) error {
	c.home.sharing.Lock()
	defer c.home.sharing.Unlock()
	name, expiry := sharedQueue(s.filter), c.session.expiry
	if _, err := c.Client.InspectQueue(name); err != nil { // else its expiry has been put off
		if _, _, err := c.Client.DeclareQueue(broker.QueueDeclaration{Name: name, Durable: true, Arguments: queueArguments(expiry)}, false); err != nil {
			return err
		}
	}
	q := c.home.Queue(name)
	if q == nil {
		return c.home.NoQueue(name)
	}
	if expiry > expiryOf(q) {
		if err := c.setExpiry(q, expiry); err != nil {
			return err
		}
	}
	if c.session.stored {
		c.channel.Note(q, memberNote+c.session.queue.Name, membership(c.session.queue))
	}
	if err := c.Client.Bind(c.bindingOf(s), false); err != nil {
		return err
	}
	c.channel.Cancel(s.filter)
	return c.channel.Subscribe(name, queue.Subscription{Tag: s.filter, NoAck: s.options.QoS() == 0, Revocable: true})
}

// part ends the session's membership, and the shared subscription if that was the last.
func (c *connection) part(filter string) {
	c.home.sharing.Lock()
	defer c.home.sharing.Unlock()
	c.channel.Cancel(filter)
	q := c.home.Queue(sharedQueue(filter))
	if q == nil {
		return
	}
	own, others := sessionQueue(c.Client.ClientID), false
	for _, n := range q.Notes() {
		name := strings.TrimPrefix(n.Key, memberNote)
		if member := c.home.Queue(name); name != own && member != nil && membership(member) == n.Value {
			others = true
		} else {
			c.channel.Note(q, n.Key, "")
		}
	}
	if c.Client.Submit(); !others {
		_, _ = c.Client.DeleteQueue(q.Name, engine.Conditions{IfUnused: true}, false) // refused while a member is connected
	}
}
