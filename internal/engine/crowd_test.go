package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

const (
	crowdPublishers = 3
	crowdLetters    = 1000 // for each publisher
)

// crowd is many clients at once. In the vhost "/" nothing may lose a message;
// in "scratch" anything may, and its queues and the vhost itself come and go.
type crowd struct {
	t      *testing.T
	broker *broker.Broker
	acks   [crowdPublishers * crowdLetters]atomic.Int32
	acked  atomic.Int32
}

func TestCrowdLosesAndLeaksNothing(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			disk := vfs.NewMem()
			r, err := openRig(disk, randomSizes(rand.New(rand.NewPCG(seed, 0))))
			storedMust(t, err)
			c := &crowd{t: t, broker: r.broker}
			storedMust(t, r.broker.Define(engine.Definitions{Queues: []record.Queue{
				{VHost: "/", Name: "0", Durable: true, Arguments: crowdArguments("1")},
				{VHost: "/", Name: "1", Durable: true, Arguments: crowdArguments("0")},
			}}))
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			var clients sync.WaitGroup
			for i, role := range []func(context.Context, *rand.Rand){c.consume, c.consume, c.consume, c.operate, c.churn, c.churn} {
				clients.Go(func() {
					for rng := rand.New(rand.NewPCG(seed, uint64(i))); ctx.Err() == nil; runtime.Gosched() {
						if role(ctx, rng); int(c.acked.Load()) >= len(c.acks) {
							stop()
						}
					}
				})
			}
			for i := range crowdPublishers {
				clients.Go(func() { c.publish(ctx, rand.New(rand.NewPCG(seed, uint64(100+i))), i*crowdLetters) })
			}
			clients.Wait()
			c.wantEachAckedOnce()

			_, err = r.broker.Undefine((&catalog.VHostSettings{Name: "scratch"}).Key())
			storedMust(t, err)
			storedMust(t, r.close())
			if r.engine.Pool.Clear(); r.engine.Pool.InUse() != 0 {
				t.Errorf("%d bytes of chunks were never released", r.engine.Pool.InUse())
			}
			if report := storedWantSound(t, disk); report.Messages != 0 {
				t.Errorf("%d messages are still stored", report.Messages)
			}
		})
	}
}

func crowdArguments(next string, more ...any) wire.Table {
	return table(append(more, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", next)...)
}

func (c *crowd) wantEachAckedOnce() {
	for id := range c.acks {
		if n := c.acks[id].Load(); n != 1 {
			c.t.Errorf("letter %d was acknowledged %d times", id, n)
			return
		}
	}
}

func (c *crowd) check(err error) {
	if c.t.Helper(); err != nil {
		c.t.Error(err)
	}
}

// visit connects for the length of a call, unless the vhost is gone.
func (c *crowd) visit(vhost string, stay func(*rig, *broker.Channel)) {
	r := &rig{}
	var err error
	if r.client, err = c.broker.Connect(broker.Connection{VHost: vhost, Operator: true}, r); err == nil {
		stay(r, r.channel())
		r.client.Close()
		if events := r.client.Collect(); events != nil { // their Wake may still be on its way
			events.Release()
		}
	}
}

func (c *crowd) publish(ctx context.Context, rng *rand.Rand, first int) {
	c.visit("/", func(r *rig, ch *broker.Channel) {
		for id := first; id < first+crowdLetters && r.client.Admit(ctx.Done()); id++ {
			l := letter{id: id, size: randomSize(rng), persistent: rng.IntN(3) > 0, priority: uint8(rng.IntN(3)), ttl: rng.Int64N(20) - 15}
			if l.ttl >= 0 && rng.IntN(2) == 0 {
				l.ttl = time.Hour.Milliseconds()
			}
			if c.check(l.publish(ch, "", fmt.Sprint(rng.IntN(2)))); rng.IntN(10) == 0 {
				c.check(r.client.Sync())
			}
		}
	})
}

// consume settles in every way for a while, and leaves with what it still holds.
func (c *crowd) consume(_ context.Context, rng *rand.Rand) {
	c.visit("/", func(r *rig, ch *broker.Channel) {
		ch.SetPrefetch(rng.IntN(50), rng.IntN(2) == 0)
		c.check(ch.Subscribe(fmt.Sprint(rng.IntN(2)), queue.Subscription{Tag: "c"}))
		for range 30 {
			r.collect(func(e *queue.Event) {
				id, err := idOf(e.Message.Message())
				c.check(err)
				outcome := queue.Outcome(max(rng.IntN(8)-4, 0))
				if ch.Settle(e.Tag, false, outcome, 0); outcome == queue.Ack {
					c.acks[id].Add(1)
					c.acked.Add(1)
				}
			})
			runtime.Gosched()
		}
	})
}

func crowdPolicy(vhost, definition string) engine.Definitions {
	p := &catalog.Policy{VHost: vhost, Name: "p", Pattern: ".", ApplyTo: "all"}
	if err := json.Unmarshal([]byte(definition), &p.Definition); err != nil {
		panic(err)
	}
	return engine.Definitions{Settings: []catalog.Setting{&catalog.VHostSettings{Name: vhost}, p}}
}

func (c *crowd) operate(ctx context.Context, rng *rand.Rand) {
	c.visit("/", func(r *rig, _ *broker.Channel) {
		n := rng.IntN(2)
		name, other := fmt.Sprint(n), fmt.Sprint(1-n)
		switch rng.IntN(5) {
		case 0:
			c.check(c.broker.Define(crowdPolicy("/", fmt.Sprintf(`{"delayed-retry-type": "all", "delayed-retry-min": 1, "delayed-retry-max": %d}`, 1+rng.IntN(5)))))
		case 1:
			c.check(r.client.EditQueue(name, crowdArguments(other, "x-max-priority", rng.IntN(3), "x-single-active-consumer", rng.IntN(4) == 0)))
		case 2:
			c.check(c.broker.Engine.Checkpoint())
		case 3:
			c.broker.Engine.QueueStats(c.broker.Catalog.Stores())
		default:
			_, err := r.client.Relocate(context.WithoutCancel(ctx), broker.Source{Name: name}, engine.Relocation{
				Action: engine.Move, Target: name,
				Choose: func(f *engine.Found) (chosen, more bool) {
					_, err := idOf(f.Message)
					c.check(err)
					return rng.IntN(10) == 0, true
				},
			})
			c.check(err)
		}
	})
}

// churn ignores refusals, since another client may just have deleted what it uses.
func (c *crowd) churn(ctx context.Context, rng *rand.Rand) {
	policies := []string{
		`{"message-ttl": 1, "dead-letter-exchange": "amq.direct"}`, `{"max-length": 5, "dead-letter-exchange": "amq.direct"}`,
		`{"message-deduplication": true, "cache-size": 8}`, `{"message-deduplication": true}`, `{"expires": 2}`, `{"delivery-limit": 0}`,
	}
	c.check(c.broker.Define(crowdPolicy("scratch", policies[rng.IntN(len(policies))])))
	c.visit("scratch", func(r *rig, ch *broker.Channel) {
		name, exchange := fmt.Sprint(rng.IntN(4)), []string{"later", "amq.fanout"}[rng.IntN(2)]
		_, _, _ = r.client.DeclareQueue(broker.QueueDeclaration{Name: name, Durable: true, Exclusive: name == "0", AutoDelete: name == "1"}, false)
		_, _ = r.client.DeclareExchange(record.Exchange{Name: "later", Type: catalog.DelayedType, Durable: true, Arguments: table("x-delayed-type", "fanout")}, false)
		_ = r.client.Bind(record.Binding{Source: []string{exchange, "amq.direct"}[rng.IntN(2)], Destination: name}, false)
		for id := 0; id < 20 && r.client.Admit(ctx.Done()); id++ {
			headers := table("x-delay", rng.IntN(3), "x-deduplication-header", rng.IntN(100))
			_ = letter{id: id, size: randomSize(rng), persistent: id%2 == 0, ttl: -1, headers: headers}.publish(ch, exchange, "")
		}
		_, _ = ch.Get(name, false)
		_ = ch.Subscribe(name, queue.Subscription{Tag: "c"})
		ch.Settle(0, true, queue.Outcome(rng.IntN(4)), 0)
		r.collect(func(e *queue.Event) {
			_, err := idOf(e.Message.Message())
			c.check(err)
		})
		switch rng.IntN(12) {
		case 0:
			_, err := c.broker.Undefine((&catalog.VHostSettings{Name: "scratch"}).Key())
			c.check(err)
		case 1:
			c.check(r.client.DeleteExchange("later", false, false))
		case 2, 3:
			_, _ = r.client.DeleteQueue(name, engine.Conditions{}, false)
		case 4:
			_, _ = r.client.Purge(name, false)
		}
	})
}
