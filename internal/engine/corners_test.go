package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

func (b *storedBroker) declareWith(name string, args ...any) {
	b.t.Helper()
	_, _, err := b.client.DeclareQueue(broker.QueueDeclaration{Name: name, Durable: true, Arguments: table(args...)}, false)
	storedMust(b.t, err)
}

func (b *storedBroker) bindTo(x, q string) {
	storedMust(b.t, b.client.Bind(record.Binding{Source: x, Destination: q}, false))
}

func (b *storedBroker) post(x, key string, p wire.Properties, body []byte) {
	storedMust(b.t, b.ch.Publish(wire.AppendAddress(nil, x, key), p, body, false))
}

func (b *storedBroker) setPolicy(pattern, key, value string) {
	storedMust(b.t, b.broker.Define(engine.Definitions{Settings: []catalog.Setting{&catalog.Policy{VHost: "/", Name: "p", Pattern: pattern, ApplyTo: "queues", Definition: map[string]json.RawMessage{key: json.RawMessage(value)}}}}))
}

func inBubble(t *testing.T, f func(*testing.T, *storedBroker, *vfs.Mem)) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		b := storedOpen(t, disk)
		defer b.stop()
		defer disk.SetCapacity(1 << 40)
		f(t, b, disk)
	})
}

var bigBody = strings.Repeat("x", 500_000)

func TestStuckConsumerTiesUpLittle(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("slow")
		stuck, err := b.broker.Connect(broker.Connection{VHost: "/", Operator: true}, &rig{})
		storedMust(t, err)
		defer stuck.Close()
		ch, _ := stuck.OpenChannel(1)
		storedMust(t, ch.Subscribe("slow", queue.Subscription{Tag: "c", NoAck: true}))
		other := make([]byte, 8<<10)
		for range 1000 {
			b.post("", "slow", wire.NoProperties(), []byte("tick"))
			for range 16 {
				b.post("", "elsewhere", wire.NoProperties(), other)
			}
			b.client.Submit()
		}
		time.Sleep(time.Minute)
		if used := b.engine.Pool.InUse(); used > 16<<20 {
			t.Errorf("1000 waiting deliveries of 4 bytes keep %d MB", used>>20)
		}
	})
}

func TestDeadLettersAreRationedByBytes(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		for i := range 100 {
			b.declareWith(fmt.Sprint("q", i), "x-message-ttl", 0, "x-dead-letter-exchange", "amq.direct")
			b.bindTo("amq.fanout", fmt.Sprint("q", i))
		}
		before := b.engine.Status().Turns
		b.post("amq.fanout", "", wire.NoProperties(), make([]byte, 1<<20))
		b.settle(func(*queue.Event) {})
		if turns := b.engine.Status().Turns - before; turns < 10 || b.stats("q99").Ready.Messages != 0 {
			t.Errorf("100 MB of dead letters took %d turns, and left %d", turns, b.stats("q99").Ready.Messages)
		}
	})
}

func TestTransactionIsLimitedInCopies(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		for i := range 200 {
			b.declareWith(fmt.Sprint("q", i))
			b.bindTo("amq.fanout", fmt.Sprint("q", i))
		}
		storedMust(t, b.ch.SelectTransactions())
		for range broker.MaxTransactionCopies/200 + 1 {
			b.post("amq.fanout", "", wire.NoProperties(), nil)
		}
		if err := b.ch.Commit(); err == nil || b.stats("q0").Ready.Messages != 0 {
			t.Errorf("commit: %v, with %d messages", err, b.stats("q0").Ready.Messages)
		}
	})
}

func TestRequeueLoopLeavesNoDeadlines(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, disk *vfs.Mem) {
		b.declareWith("q")
		b.send("", "q", storedPersistent().With(wire.Expiration, []byte("86400000")), "poison")
		storedMust(t, b.ch.Subscribe("q", queue.Subscription{Tag: "c"}))
		for tag := range uint64(5000) {
			b.ch.Settle(tag+1, false, queue.Return, 0)
			b.collect(func(*queue.Event) {})
		}
		storedMust(t, b.engine.Checkpoint())
		if manifest := len(storedFiles(t, disk)["manifest"]); manifest > 2<<10 {
			t.Errorf("one message makes a manifest of %d bytes", manifest)
		}
	})
}

func TestReplayOfParkedDropsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("q", "x-max-length", 2, "x-delivery-limit", 0)
		b.publish("q", "parked")
		d, _ := b.get("q", false)
		b.ch.Settle(d.Tag, false, queue.Requeue, 0)
		b.publish("q", "a", "b")
		r, err := b.client.Relocate(t.Context(), broker.Source{Name: "q"}, engine.Relocation{
			Selection: engine.Selection{Statuses: []queue.Status{queue.Parked}}, Action: engine.Replay,
			Choose: func(*engine.Found) (bool, bool) { return true, true }})
		storedMust(t, err)
		synctest.Wait()
		if r != (engine.Result{Refused: 1}) {
			t.Errorf("got %+v", r)
		}
		b.wantMessages("q", "a", "b")
	})
}

func TestPrioritiesAfterEditOfAQuorumQueue(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		p := func(n byte) wire.Properties { return storedPersistent().With(wire.Priority, []byte{n}) }
		b.declareWith("q", "x-queue-type", "quorum")
		b.send("", "q", p(0), "first")
		b.drain("q")
		b.send("", "q", p(9), "1", "2")
		b.drain("q")
		storedMust(t, b.client.EditQueue("q", table("x-queue-type", "quorum", "x-max-priority", 9)))
		b.send("", "q", p(0), "low1", "low2", "low3")
		b.send("", "q", p(9), "high")
		b.wantMessages("q", "high", "low1", "low2", "low3")
	})
}

func TestExclusiveQueueIsItsOwners(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		_, _, err := b.client.DeclareQueue(broker.QueueDeclaration{Name: "mine", Exclusive: true}, false)
		storedMust(t, err)
		b.publish("mine", "private")
		storedMust(t, b.broker.Define(engine.Definitions{Settings: []catalog.Setting{&catalog.User{Name: "u"}, &catalog.Permission{VHost: "/", User: "u", Configure: ".*", Read: ".*", Write: ".*"}}}))
		c, err := b.broker.Connect(broker.Connection{VHost: "/", User: "u"}, &rig{})
		storedMust(t, err)
		defer c.Close()
		_, purge := c.Purge("mine", false)
		edit := c.EditQueue("mine", table("x-max-length", 5))
		r, del := c.Relocate(t.Context(), broker.Source{Name: "mine"}, engine.Relocation{Choose: func(*engine.Found) (bool, bool) { return true, true }})
		if edit == nil || del == nil {
			t.Errorf("purge: %.50v; edit: %v; delete: %v, %+v", purge, edit, del, r)
		}
	})
}

func (b *storedBroker) delayingTo(q string) wire.Properties {
	_, err := b.client.DeclareExchange(record.Exchange{Name: "later", Type: catalog.DelayedType, Durable: true, Arguments: table("x-delayed-type", "fanout")}, true)
	storedMust(b.t, err)
	b.bindTo("later", q)
	return storedPersistent().With(wire.Headers, table("x-delay", 1000))
}

func TestRefusedReleaseIsInOnePlace(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("dead")
		b.declareWith("full", "x-max-length", 0, "x-overflow", "reject-publish-dlx", "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")
		b.declareWith("source", "x-message-ttl", 0, "x-dead-letter-strategy", "at-least-once", "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "full")
		b.send("later", "", b.delayingTo("full"), "delayed")
		b.publish("source", "dead letter")
		time.Sleep(2 * time.Second)
		x := b.engine.ExchangeStats([]*catalog.Exchange{b.engine.Catalog.VHost("/").Exchange("later")})[0]
		if dead, parked := b.drain("dead"), b.stats("source").Parked.Messages; len(dead)+x.Parked.Messages+parked != 2 {
			t.Errorf("dead holds %q, and %d are parked in the exchange, %d in source", dead, x.Parked.Messages, parked)
		}
	})
}

func TestCommitOfWhatWillNotReachTheFullQueue(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("full", "x-max-length", 1, "x-overflow", "reject-publish", "x-message-deduplication", true)
		delayed, id := b.delayingTo("full"), storedPersistent().With(wire.Headers, table("x-deduplication-header", "a"))
		b.send("", "full", id, "a")
		storedMust(t, b.ch.SelectTransactions())
		b.post("later", "", delayed, nil)
		first := b.ch.Commit()
		b.post("", "full", id, nil)
		if err := errors.Join(first, b.ch.Commit()); err != nil {
			t.Error(err)
		}
	})
}

func TestDistantTimerLetsTheBrokerSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var collections, ticks atomic.Int64
		e, err := engine.Open(vfs.NewMem(), engine.Options{ReleaseMemory: func() { collections.Add(1) }, MemoryBytes: 1 << 30, MemoryUsage: func() int64 { ticks.Add(1); return 0 },
			FirstSettings: func() ([]catalog.Setting, error) { return []catalog.Setting{&catalog.VHostSettings{Name: "/"}}, nil }})
		storedMust(t, err)
		defer e.Close()
		storedMust(t, e.Define(engine.Definitions{Queues: []record.Queue{{VHost: "/", Name: "q", Arguments: table("x-expires", 86_400_000)}}}))
		time.Sleep(5 * time.Minute)
		collections.Store(0)
		ticks.Store(0)
		time.Sleep(time.Hour)
		if ticks.Load() > 100 {
			t.Errorf("an idle hour: %d monitor ticks, %d forced collections", ticks.Load(), collections.Load())
		}
	})
}

func TestTakenBackIsNotUnacknowledged(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("q", "x-consumer-timeout", 1000)
		b.publish("q", "a", "b")
		for range 5 {
			storedMust(t, b.ch.Subscribe("q", queue.Subscription{Tag: "c", Revocable: true}))
			time.Sleep(2 * time.Second)
		}
		id := b.client.SessionID()
		if n := b.engine.SessionStats([]uint64{id})[id].Channels[0].Unacknowledged; n != 0 {
			t.Errorf("the channel shows %d unacknowledged, the queue %d of 2", n, b.stats("q").Unacknowledged.Messages)
		}
	})
}

func TestNewExpiresPolicyCountsFromNow(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("q")
		b.publish("q", "confirmed")
		time.Sleep(time.Hour)
		b.setPolicy("^q$", "expires", "1800000")
		if b.engine.Catalog.VHost("/").Queue("q") == nil {
			t.Error("the queue and its messages went the moment the policy was set")
		}
	})
}

func TestCommitAfterClose(t *testing.T) {
	disk := vfs.NewMem()
	b := storedOpen(t, disk)
	b.declareJobs()
	c, err := b.broker.Connect(broker.Connection{VHost: "/", Operator: true}, &rig{})
	storedMust(t, err)
	tx, _ := c.OpenChannel(1)
	plain, _ := c.OpenChannel(2)
	storedMust(t, tx.SelectTransactions())
	b.stop()
	storedMust(t, tx.Publish(wire.AppendAddress(nil, "", "jobs"), storedPersistent(), []byte("a"), false))
	commit := tx.Commit()
	storedMust(t, plain.Publish(wire.AppendAddress(nil, "", "jobs"), storedPersistent(), []byte("b"), false))
	sync := c.Sync()
	if got := storedOpen(t, disk).drain("jobs"); len(got) == 0 && (commit == nil || sync == nil) {
		t.Errorf("commit: %v, sync: %v, stored: %q", commit, sync, got)
	}
}

func TestReplayKeepsTheID(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		id := storedPersistent().With(wire.Headers, table("x-deduplication-header", "a"))
		b.declareWith("q", "x-message-deduplication", true, "x-delivery-limit", 0)
		b.send("", "q", id, "original")
		synctest.Wait()
		d, _ := b.get("q", false)
		b.ch.Settle(d.Tag, false, queue.Requeue, 0)
		_, err := b.client.Relocate(t.Context(), broker.Source{Name: "q"}, engine.Relocation{Action: engine.Replay, Choose: func(*engine.Found) (bool, bool) { return true, true }})
		storedMust(t, err)
		b.send("", "q", id, "duplicate")
		b.wantMessages("q", "original")
	})
}

func TestLapsedIDsGoWhenIdle(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, _ *vfs.Mem) {
		b.declareWith("q", "x-message-deduplication", true, "x-cache-ttl", 600_000)
		for i := range 1000 {
			b.post("", "q", storedPersistent().With(wire.Headers, table("x-deduplication-header", i)), nil)
		}
		b.client.Submit()
		time.Sleep(24 * time.Hour)
		if n := b.engine.QueueStats([]*catalog.Queue{b.engine.Catalog.VHost("/").Queue("q")})[0].IDs; n > 0 {
			t.Errorf("%d ids are held a day after they lapsed", n)
		}
	})
}
