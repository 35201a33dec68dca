package admin

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
)

func examined(t *testing.T, test func(*clinic)) { inClinic(t, engine.Sizes{}, test) }

func TestFindsAQueueWithNoConsumer(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		c.publish("", "orders", 3)
		time.Sleep(DefaultPatience - time.Second)
		c.healthy()
		hasty, err := c.Diagnose("v", MinPatience)
		must(c.t, err)
		equal(c.t, "findings with less patience", len(hasty), 1)
		time.Sleep(time.Minute)
		equal(c.t, "queue", c.finds(NoConsumer, "3 messages", "5 minutes").Queue, "orders")
		c.work("billing", "orders", 1, 0, ack)
		c.healthy()
	})
}

func TestFindsAWorkQueueWithATTLThatLostItsConsumer(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", amqp.Table{"x-message-ttl": 86_400_000, "x-dead-letter-exchange": "amq.fanout"})
		stop := c.work("billing", "orders", 1, 0, ack)
		c.publish("", "orders", 1)
		stop()
		c.publish("", "orders", 1)
		time.Sleep(7 * time.Minute)
		c.finds(NoConsumer)
	})
}

func TestFindsSlowConsumers(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		c.work("billing", "orders", 1, 10*time.Second, ack)
		c.during(8*time.Minute, 10*time.Second, func() { c.publish("", "orders", 6) })
		c.finds(SlowConsumers, "client 'billing'", "the oldest for 6 minutes", "never drain")
		time.Sleep(2 * time.Minute)
		c.finds(SlowConsumers, "minutes to drain")
		c.work("billing", "orders", 1, time.Second, ack)
		time.Sleep(2 * time.Minute)
		c.healthy()
	})
}

func TestFindsAConsumerThatDoesNotAcknowledge(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		stop := c.work("billing", "orders", 2, 24*time.Hour, ack)
		c.publish("", "orders", 5)
		time.Sleep(16 * time.Minute)
		if f := c.finds(StuckConsumer, "'worker'", "client 'billing'", "2 messages", "16 minutes"); !strings.HasPrefix(f.Connection, "127.0.0.1:40002") {
			c.t.Fatalf("connection = %q", f.Connection)
		}
		stop()
		c.work("billing", "orders", 2, 0, ack)
		c.healthy()
	})
}

func TestFindsAFetchThatIsNotAcknowledged(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		c.publish("", "orders", 1)
		d, _, err := c.channel("poller").Get("orders", false)
		must(c.t, err)
		time.Sleep(17 * time.Minute)
		c.finds(StuckConsumer, "client 'poller'", "1 message ")
		must(c.t, ack(d))
		c.healthy()
	})
}

func TestFindsARedeliveryLoop(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		stop := c.work("billing", "orders", 1, 100*time.Millisecond, requeue)
		c.publish("", "orders", 3)
		time.Sleep(time.Minute)
		c.finds(RedeliveryLoop, "client 'billing'", "0 were acknowledged")
		stop()
		time.Sleep(25 * time.Second)
		c.healthy()
	})
}

func TestFindsOnePoisonMessageAmongManyGoodOnes(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		c.work("billing", "orders", 10, 20*time.Millisecond, func(d amqp.Delivery) error {
			if len(d.Body) == 0 {
				return requeue(d)
			}
			return ack(d)
		})
		must(c.t, c.ch.Publish("", "orders", false, false, amqp.Publishing{}))
		c.during(time.Minute, time.Second, func() { c.publish("", "orders", 30) })
		c.finds(RedeliveryLoop, "client 'billing'", "one message has come back")
	})
}

func TestFindsMessagesParkedInAnExchange(t *testing.T) {
	examined(t, func(c *clinic) {
		must(c.t, c.ch.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
		c.declare("orders", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
		must(c.t, c.ch.QueueBind("orders", "", "later", false, nil))
		for _, delay := range []int{10, 20, 3_600_000} {
			must(c.t, c.ch.Publish("later", "", false, false, amqp.Publishing{Headers: amqp.Table{"x-delay": delay}}))
		}
		time.Sleep(5 * time.Second)
		equal(c.t, "exchange", c.finds(ParkedMessages, "1 delayed message ").Exchange, "later")
		_, err := c.ch.QueuePurge("orders", false)
		must(c.t, err)
		_, err = c.Repair(c.t.Context(), Source{"v", "later", true}, Replay, RepairRequest{Filter: Filter{Statuses: []string{"parked"}}}, nil)
		must(c.t, err)
		c.healthy()
	})
}

func TestFindsTheMemoryAlarm(t *testing.T) {
	examined(t, func(c *clinic) {
		c.admin.engine.SetMemoryLimit(clinicMemoryBytes - 1)
		time.Sleep(time.Second)
		if f := c.finds(AlarmInForce, "memory"); f.Severity != Critical || !strings.Contains(f.Remedy, "vm_memory_high_watermark") {
			c.t.Fatalf("finding = %+v", f)
		}
		c.admin.engine.SetMemoryLimit(2 * clinicMemoryBytes)
		time.Sleep(time.Second)
		c.healthy()
	})
}

func TestFindsParkedMessages(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", amqp.Table{"x-queue-type": "quorum"})
		c.work("billing", "orders", 1, 0, requeue)
		c.publish("", "orders", 1)
		time.Sleep(time.Second)
		c.finds(ParkedMessages, "'orders'", "1 message ")
		_, err := c.ch.QueuePurge("orders", false)
		must(c.t, err)
		c.healthy()
	})
}

func TestFindsUnroutablePublishes(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", nil)
		must(c.t, c.ch.QueueBind("orders", "order.*", "amq.topic", false, nil))
		c.publish("amq.topic", "ordre.new", 4)
		equal(c.t, "exchange", c.finds(UnroutablePublishes, "4 messages", "'ordre.new'", "client 'setup'").Exchange, "amq.topic")
		time.Sleep(7 * time.Minute)
		c.healthy()

		c.publish("", "invoices", 1)
		c.finds(UnroutablePublishes, "'amq.default'")
		c.declare("invoices", nil)
		c.healthy()
	})
}

func TestFindsAMissingDeadLetterExchange(t *testing.T) {
	examined(t, func(c *clinic) {
		c.declare("orders", amqp.Table{"x-dead-letter-exchange": "dead", "x-message-ttl": 0})
		c.finds(MissingDeadLetterExchange, "'dead', which does not exist")
		must(c.t, c.ch.ExchangeDeclare("dead", "direct", true, false, false, false, nil))
		c.healthy()
		c.publish("", "orders", 2)
		time.Sleep(time.Second)
		c.finds(MissingDeadLetterExchange, "2 dead letters")
		c.declare("morgue", nil)
		must(c.t, c.ch.QueueBind("morgue", "orders", "dead", false, nil))
		c.healthy()
	})
}

func TestFindsMistypedArguments(t *testing.T) {
	examined(t, func(c *clinic) {
		for typed, meant := range map[string]string{"x-mesage-ttl": "x-message-ttl", "max-length": "x-max-length", "x_max_priority": "x-max-priority"} {
			c.declare("orders", amqp.Table{typed: 5, "x-team": "shop", strings.Repeat("n", 255): 1})
			c.finds(MistypedArgument, "'"+typed+"'", "'"+meant+"'")
			_, err := c.ch.QueueDelete("orders", false, false, false)
			must(c.t, err)
			c.healthy()
		}
		must(c.t, c.ch.ExchangeDeclare("shop", "direct", true, false, false, false, amqp.Table{"x-alternate-exchange": "rest"}))
		c.finds(MistypedArgument, "like 'alternate-exchange'")
	})
}

func TestFindsAConnectionLeak(t *testing.T) {
	examined(t, func(c *clinic) {
		var leaked []*amqp.Connection
		c.during(12*time.Minute, 6*time.Second, func() { leaked = append(leaked, c.dial("web")) })
		c.finds(ConnectionLeak, "client 'web'", "user 'app'")
		for _, conn := range leaked {
			must(c.t, conn.Close())
		}
		c.healthy()
	})
}

func TestFindsADiskThatWillFillAndThenItsAlarm(t *testing.T) {
	inClinic(t, engine.Sizes{Spill: 1, SpillFlowing: 1, Journal: 8 << 10}, func(c *clinic) {
		c.disk.SetCapacity(64 << 20)
		c.declare("orders", amqp.Table{"x-message-ttl": 86_400_000, "x-dead-letter-exchange": "amq.fanout"})
		c.during(7*time.Minute, 5*time.Second, func() {
			must(c.t, c.ch.Publish("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: make([]byte, 100<<10)}))
		})
		equal(c.t, "severity", c.finds(DiskFilling, "queue 'orders'", "minutes.").Severity, Critical)
		time.Sleep(4 * time.Minute)
		c.healthy()

		c.admin.engine.SetDiskFreeLimit(1 << 30)
		time.Sleep(time.Second)
		c.finds(AlarmInForce, "disk")
		c.admin.engine.SetDiskFreeLimit(0)
		time.Sleep(time.Second)
		c.healthy()
	})
}

func TestFindsMessagesLostToDamage(t *testing.T) {
	inClinic(t, engine.Sizes{Spill: 1, SpillFlowing: 1, Cache: 1, Journal: 8 << 10}, func(c *clinic) {
		c.declare("orders", nil)
		body := bytes.Repeat([]byte("x"), 100<<10)
		must(c.t, c.ch.Publish("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}))
		time.Sleep(time.Minute)
		names, err := c.disk.List()
		must(c.t, err)
		file, err := c.disk.Open(names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "seg") })])
		must(c.t, err)
		_, err = file.WriteAt([]byte("rot"), 50<<10)
		must(c.t, err)
		c.work("billing", "orders", 1, 0, ack)
		time.Sleep(time.Second)
		c.finds(DamagedMessages, "'orders'", "1 message ")
	})
}

func TestFindingsAreLimitedToWhatAnActorMaySee(t *testing.T) {
	examined(t, func(c *clinic) {
		must(c.t, c.Import("other", []byte(`{"queues":[{"name":"secret","arguments":{"x-mesage-ttl":1}}]}`)))
		c.declare("orders", nil)
		c.work("billing", "orders", 1, 24*time.Hour, ack)
		c.publish("", "orders", 1)
		time.Sleep(16 * time.Minute)
		equal(c.t, "the operator's findings", len(c.findings()), 2)
		for user, client := range map[string]string{"app": "client 'billing'", "ann": "another user's client"} {
			var err error
			c.Actor, err = c.admin.Login(c.t.Context(), user, "secret", netip.IPv6Loopback())
			must(c.t, err)
			equal(c.t, user+" sees the connection", c.finds(StuckConsumer, client).Connection != "", user == "app")
			_, err = c.Diagnose("other", DefaultPatience)
			equal(c.t, "another vhost", Explain(err).Kind, Denied)
		}
	})
}

func TestABusyHealthyBrokerHasNoFindings(t *testing.T) {
	examined(t, func(c *clinic) {
		toWork := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"}
		for name, arguments := range map[string]amqp.Table{
			"work": {"x-dead-letter-exchange": "amq.fanout", "x-team": "shop"}, "dead": nil, "idle": nil, "burst": nil, "long jobs": nil, "polled": nil,
			"delay":                        {"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"},
			"delay by message":             toWork,
			"retried":                      {"x-delayed-retry-type": "all", "x-delayed-retry-min": 2000, "x-delayed-retry-max": 2000},
			"mqtt-subscription-sensorqos1": nil,
		} {
			c.declare(name, arguments)
		}
		must(c.t, c.ch.QueueBind("dead", "", "amq.fanout", false, nil))
		must(c.t, c.ch.ExchangeDeclare("news", "fanout", true, false, false, false, nil))
		subscriber, err := c.ch.QueueDeclare("", false, true, true, false, nil)
		must(c.t, err)
		must(c.t, c.ch.QueueBind(subscriber.Name, "error.#", "amq.topic", false, nil))

		c.work("worker", "work", 10, 10*time.Millisecond, func(d amqp.Delivery) error {
			if !d.Redelivered { // each fails once
				return requeue(d)
			}
			return ack(d)
		})
		c.work("idler", "idle", 10, 0, ack)
		c.work("drainer", "burst", 5, time.Second, ack)
		c.work("encoder", "long jobs", 1, 12*time.Minute, ack)
		c.work("retrier", "retried", 10, 0, requeue)
		c.publish("", "retried", 4)
		c.publish("", "long jobs", 1)
		c.publish("", "delay", 5)
		c.publish("", "mqtt-subscription-sensorqos1", 5)
		must(c.t, c.ch.Publish("", "delay by message", false, false, amqp.Publishing{Expiration: "3600000"}))
		var pool []*amqp.Connection
		for range 70 {
			pool = append(pool, c.dial("pool"))
		}

		step := 0
		c.during(25*time.Minute, 10*time.Second, func() {
			c.publish("", "work", 12)
			c.publish("news", "", 1)
			c.publish("amq.topic", "info.start", 1)
			c.publish("", "amq.gen-gone", 1)
			c.publish("", "polled", 1)
			_, _, err := c.ch.Get("polled", true)
			must(c.t, err)
			if step++; step == 20 {
				c.publish("", "burst", 700)
			}
			if step%12 == 0 { // the pool renews its oldest
				must(c.t, pool[0].Close())
				pool = append(pool[1:], c.dial("pool"))
			}
			synctest.Wait()
			c.healthy()
		})
	})
}

func BenchmarkFindings(b *testing.B) {
	logger := slog.New(slog.DiscardHandler)
	e, err := engine.Open(vfs.NewMem(), engine.Options{Logger: logger, FirstSettings: func() ([]catalog.Setting, error) { return nil, nil }})
	if err != nil {
		b.Fatal(err)
	}
	defer e.Close()
	a := New(broker.New(e, broker.Options{Logger: logger}), new(fakeHost), Options{})
	defer a.Close()
	queues := make([]string, 10_000)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"vhost":"v","name":"q%d","arguments":{"x-team":"shop","x-dead-letter-exchange":"amq.fanout"}}`, i)
	}
	err = a.ImportDefinitions(fmt.Appendf(nil, `{"vhosts":[{"name":"v"}],"queues":[%s]}`, strings.Join(queues, ",")))
	for i := 0; i < 5000 && err == nil; i++ {
		var c *broker.Client
		var ch *broker.Channel
		if c, err = a.broker.Connect(broker.Connection{Name: fmt.Sprint(i), VHost: "v", Operator: true}, visitor{}); err == nil {
			if ch, err = c.OpenChannel(1); err == nil {
				err = ch.Subscribe(fmt.Sprint("q", i), queue.Subscription{Tag: "worker"})
			}
		}
	}
	if err != nil {
		b.Fatal(err)
	}
	a.sampler.advance()
	for b.Loop() {
		a.Findings(a.Operator())
	}
}
