//go:build !race

package hotpath

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/warren/warren/internal/load"
)

func TestAMQPPassesWithoutAllocating(t *testing.T) {
	for _, exchange := range []string{"", "topic", "fanout"} {
		for mode, persistent := range map[string]bool{"transient": false, "persistent": true} {
			t.Run(cmp.Or(exchange, "default")+"/"+mode, func(t *testing.T) {
				wantNoAllocations(t, amqpPass(t, exchange, persistent))
			})
		}
	}
}

// amqpPass returns a function that publishes, and returns when all is confirmed, delivered and acknowledged.
func amqpPass(t *testing.T, exchange string, persistent bool) func(messages int) {
	const queues, size, prefetch = 3, 100, 600
	b, err := load.ParseURL("amqp://" + start(t, "amqp"))
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // so that a lost message is an error
	t.Cleanup(cancel)
	top, err := b.Topology(ctx)
	check(t, err)

	// Addresses take turns, so that the route of the message before is no help.
	content := load.Content{Size: size, Properties: load.Properties(persistent, 2)}
	var templates []*load.Template
	var consumers []*load.Conn
	for i := range queues {
		name, err := top.Queue(nil)
		check(t, err)
		if exchange == "" {
			templates = append(templates, content.To("", name))
		} else {
			check(t, top.Bind(name, "amq."+exchange, fmt.Sprintf("site%d.*.#", i)))
			templates = append(templates, content.To("amq."+exchange, fmt.Sprintf("site%d.hall.up", i)))
		}
		c, err := b.Dial(ctx)
		check(t, err)
		check(t, c.Consume(name, prefetch)) // soon used up, unless the acknowledgements count
		consumers = append(consumers, c)
	}
	publisher, err := load.NewPublisher(top.Conn, 1000)
	check(t, err)

	var sent uint64
	var d load.Delivery
	return func(messages int) {
		first := sent
		for range messages {
			publisher.Publish(templates[sent%queues], load.Stamp{Sequence: sent})
			sent++
		}
		check(t, publisher.Settle())
		for i, c := range consumers {
			for n := first; n < sent; n++ {
				if exchange != "fanout" && int(n%queues) != i {
					continue
				}
				if check(t, c.Receive(&d)); d.Stamp.Sequence != n || d.Size != size || publisher.Refused > 0 {
					t.Fatalf("got %+v for message %d, with %d refused", d, n, publisher.Refused)
				}
				c.Ack(d.Channel, d.Tag)
			}
			check(t, c.Flush())
		}
	}
}
