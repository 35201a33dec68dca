package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/wire"
)

// arrivalPatience is how long a batch waits for an alarm to clear.
const arrivalPatience = time.Minute

// Arrival is a message from another broker, as its consumers would have got it
// there. Every part is bytes, since none need be UTF-8.
type Arrival struct {
	Exchange   []byte          `json:"exchange"`
	RoutingKey []byte          `json:"routing_key"`
	Properties wire.Properties `json:"properties"`
	Body       []byte          `json:"body"`
}

// Room is what a queue can take before it refuses or drops anything.
type Room struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// Receipt says how many arrivals, from the first on, are safely in their queue.
type Receipt struct {
	Stored  int    `json:"stored"`
	Refusal string `json:"refusal,omitempty"` // of the next
	Room    Room   `json:"room"`
}

// Receive appends messages to one queue, with no routing. It is for an
// administrator, since they keep their user_id and need no permission.
func (u *Actor) Receive(ctx context.Context, vhost, name string, arrivals []Arrival) (r Receipt, err error) {
	if err := u.Require(Administrator); err != nil {
		return r, err
	}
	q, err := u.findQueue(vhost, name)
	if err != nil {
		return r, err
	}
	restored := make([]broker.Restored, len(arrivals))
	for i, a := range arrivals {
		exchange, key := string(a.Exchange), string(a.RoutingKey)
		if err := cmp.Or(checkShort("exchange", exchange), checkShort("routing key", key)); err != nil {
			return r, err
		}
		if n := len(a.Properties); n < len(wire.NoProperties()) || n > maxPropertyBytes {
			return r, invalid("the properties of message %d take %d bytes, and must take from 2 to %d", i+1, n, maxPropertyBytes)
		}
		restored[i] = broker.Restored{Address: wire.AppendAddress(nil, exchange, key), Properties: a.Properties, Body: a.Body}
	}
	ctx, cancel := context.WithTimeout(ctx, arrivalPatience)
	defer cancel()
	err = u.admin.Operator().visit(vhost, func(c *broker.Client) (err error) {
		if r.Stored, err = c.Restore(ctx, name, restored); err != nil && Explain(err).Kind == Invalid {
			r.Refusal, err = Explain(err).Reason, nil
		}
		return err
	})
	for _, s := range u.admin.engine.QueueStats([]*catalog.Queue{q}) {
		r.Room = Room{max(s.Options.MaxLength-int64(s.Ready.Messages), 0), max(s.Options.MaxLengthBytes-s.Ready.Bytes, 0)}
	}
	return r, err
}
