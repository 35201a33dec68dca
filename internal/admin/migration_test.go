package admin

import (
	"log/slog"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// afterPowerCut returns the operator of a broker on what a power cut would leave of the disk now.
func (c *clinic) afterPowerCut(seed uint64) *Actor {
	logger := slog.New(slog.DiscardHandler)
	e, err := engine.Open(c.disk.Crash(seed), engine.Options{Logger: logger, Sizes: engine.Sizes{JournalFile: 64 << 10, Reserve: 64 << 10}})
	must(c.t, err)
	a := New(broker.New(e, broker.Options{Logger: logger}), new(fakeHost), Options{})
	c.t.Cleanup(func() {
		a.Close()
		must(c.t, e.Close())
	})
	return a.Operator()
}

// The source is told to forget what a receipt counts.
func TestWhatAReceiptCountsSurvivesAPowerCut(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", amqp.Table{"x-max-length": 19})
		arrival := Arrival{Exchange: []byte("shop"), Properties: wire.NoProperties().With(wire.DeliveryMode, []byte{2})}
		stored := 0
		for seed := range uint64(10) {
			receipt, err := c.Receive(c.t.Context(), "v", "orders", []Arrival{arrival, arrival})
			must(c.t, err)
			stored += receipt.Stored
			kept, err := c.afterPowerCut(seed).Get("v", "orders", Fetch{Count: 100, Outcome: queue.Ack})
			must(c.t, err)
			equal(c.t, "messages kept", len(kept), stored)
			equal(c.t, "exchange", kept[0].Exchange, "shop")
		}
		equal(c.t, "messages that fit", stored, 19)
	})
}

func TestFindingsReturnAfterAPowerCut(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", amqp.Table{"x-queue-type": "quorum"})
		c.publish("", "orders", 1)
		time.Sleep(time.Hour)
		c.Actor = c.afterPowerCut(1)
		c.healthy() // its consumers have had no time to come back
		time.Sleep(DefaultPatience)
		c.finds(NoConsumer, "65 minutes")
	})
}
