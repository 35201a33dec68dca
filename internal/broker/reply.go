package broker

import (
	"strings"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// ReplyTo is the pseudo-queue of direct reply-to. Consuming from it creates a
// hidden queue that lasts as long as the consumer, and requests that name it
// as their reply-to get that queue's name instead.
const ReplyTo = "amq.rabbitmq.reply-to"

func isReplyAddress(name string) bool { return name == ReplyTo || strings.HasPrefix(name, ReplyTo+".") }

// inspectReplyAddress tells a server whether its caller is still there.
func (c *Client) inspectReplyAddress(name string) (engine.QueueState, error) {
	if v := c.session.VHost; name != ReplyTo && v.Queue(name) == nil {
		return engine.QueueState{}, v.NoQueue(name)
	}
	return engine.QueueState{Consumers: 1}, nil
}

func (ch *Channel) subscribeToReplies(s queue.Subscription) error {
	session := ch.client.session
	switch {
	case !s.NoAck:
		return wire.Errorf(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	case ch.replyQueue != "":
		return wire.Errorf(wire.PreconditionFailed, "reply consumer already set")
	}
	r := record.Queue{Name: NewName(ReplyTo + "."), AutoDelete: true, Owner: session.ID(), Hidden: true}
	if _, err := session.DeclareQueue(r, false); err != nil {
		return err
	}
	if err := session.Subscribe(ch.state, r.Name, s, ch.client.broker.options.ConsumerMaxPerChannel); err != nil {
		_, _ = session.DeleteQueue(r.Name, engine.Conditions{}, false) // it is our own, so this cannot fail
		return err
	}
	ch.replyQueue, ch.replyTag = r.Name, s.Tag
	return nil
}
