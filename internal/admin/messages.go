package admin

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

const (
	// publishPatience is how long a publish waits for an alarm to clear.
	publishPatience = 10 * time.Second
	// A get ends early once it holds this much.
	maxGetMessages = 50_000
	maxGetBytes    = 64 << 20
)

// Publishing is a message to publish.
type Publishing struct {
	RoutingKey string
	Properties Properties
	Body       []byte
}

// Publish sends a message, waits until it is safe, and reports whether any queue got it.
func (u *Actor) Publish(ctx context.Context, vhost, exchange string, p Publishing) (routed bool, err error) {
	if _, err := u.findExchange(vhost, exchange); err != nil {
		return false, err
	}
	properties, err := p.Properties.encode()
	if err := cmp.Or(err, checkShort("routing key", p.RoutingKey)); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, publishPatience)
	defer cancel()
	err = u.visitChannel(vhost, func(c *broker.Client, ch *broker.Channel) error {
		if err := ch.SelectConfirms(); err != nil {
			return err
		}
		if !c.Admit(ctx.Done()) {
			return refusal(Unavailable, "publishing is blocked, since the broker is short of memory or disk; the message was not sent")
		}
		if err := ch.Publish(wire.AppendAddress(nil, exchange, p.RoutingKey), properties, p.Body, true); err != nil {
			return reclassify(err, Denied) // as in RabbitMQ
		}
		if err := c.Sync(); err != nil {
			return err
		}
		routed = true
		var refused error
		failure := collect(c, func(e *queue.Event) {
			switch e.Kind {
			case queue.Returned:
				routed = false
			case queue.Refused:
				refused = invalid("Unable to publish message. Check queue limits.")
			}
		})
		return cmp.Or(failure, refused)
	})
	return routed, err
}

func (u *Actor) visitChannel(vhost string, request func(*broker.Client, *broker.Channel) error) error {
	return u.visit(vhost, func(c *broker.Client) error {
		ch, err := c.OpenChannel(1)
		if err != nil {
			return err
		}
		defer ch.Close()
		return request(c, ch)
	})
}

// Message is a message that was fetched from a queue.
type Message struct {
	Exchange    string     `json:"exchange"`
	RoutingKey  string     `json:"routing_key"`
	Redelivered bool       `json:"redelivered"`
	Remaining   uint32     `json:"message_count"`
	Properties  Properties `json:"properties"`
	BodyBytes   int        `json:"payload_bytes"`
	Body        []byte     `json:"-"` // cut to Fetch.TruncateBytes
}

// Fetch says which messages to get, and what becomes of them.
type Fetch struct {
	Count         int
	Outcome       queue.Outcome
	TruncateBytes int // 0 keeps bodies whole
}

// Get takes messages from the head of a queue, as a consumer would, and then settles them all.
func (u *Actor) Get(vhost, name string, f Fetch) ([]Message, error) {
	if _, err := u.findQueue(vhost, name); err != nil {
		return nil, err
	}
	fetched := []Message{}
	err := u.visitChannel(vhost, func(c *broker.Client, ch *broker.Channel) error {
		for size := 0; len(fetched) < min(f.Count, maxGetMessages) && size < maxGetBytes; {
			found, err := ch.Get(name, false)
			if err != nil {
				return err
			}
			if !found {
				break
			}
			err = collect(c, func(e *queue.Event) {
				if e.Kind == queue.GetOk {
					m := messageOf(e, f.TruncateBytes)
					size += len(e.Message.Message()) - m.BodyBytes + len(m.Body)
					fetched = append(fetched, m)
				}
			})
			if err != nil {
				return err
			}
		}
		ch.Settle(0, true, f.Outcome, 0) // tag 0 stands for all
		return c.Sync()
	})
	return fetched, err
}

func messageOf(e *queue.Event, truncateBytes int) Message {
	m := e.Message.Message()
	address, _, body := m.Parts()
	exchange, key := wire.SplitAddress(address)
	if truncateBytes > 0 {
		body = body[:min(len(body), truncateBytes)]
	}
	return Message{string(exchange), string(key), e.Redelivered, e.Remaining, propertiesOf(m.Shown(e.Returns)), m.BodySize(), bytes.Clone(body)}
}
