//go:build !race

// The race detector makes sync.Pool drop what it is given.

package engine_test

import (
	"testing"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

func TestMessagesPassWithoutAllocating(t *testing.T) {
	const messages = 1000
	for name, properties := range map[string]wire.Properties{"transient": wire.NoProperties(), "persistent": storedPersistent()} {
		t.Run(name, func(t *testing.T) {
			disk, err := vfs.Dir(t.TempDir()) // the simulated one allocates
			storedMust(t, err)
			b := storedOpen(t, disk)
			_, _, err = b.client.DeclareQueue(broker.QueueDeclaration{Name: "jobs", Durable: true}, true)
			storedMust(t, err)
			storedMust(t, b.ch.SelectConfirms())
			storedMust(t, b.ch.Subscribe("jobs", queue.Subscription{Tag: "c"}))
			address, body, delivered := wire.AppendAddress(nil, "", "jobs"), make([]byte, 16), 0
			ack := func(e *queue.Event) {
				if e.Kind == queue.Deliver {
					delivered++
					b.ch.Settle(e.Tag, false, queue.Ack, 0)
				}
			}
			const runs = 50
			allocations := testing.AllocsPerRun(runs, func() {
				for range messages {
					storedMust(t, b.ch.Publish(address, properties, body, false))
				}
				b.collect(ack)
				storedMust(t, b.client.Sync())
			})
			// The few allowed are for the monitor and the journal's files, which count too.
			if allocations > messages/100 || delivered != (runs+1)*messages {
				t.Errorf("%d were delivered, with %v allocations for every %d", delivered, allocations, messages)
			}
		})
	}
}
