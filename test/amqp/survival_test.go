package amqp_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/vfs"
)

// A feature is set up, something befalls the broker, and the feature still works.
type feature struct{ before, after func(c *client) }

const hour = 3_600_000

// features use the queues "q" and "dead", of which the second exists already.
var features = map[string]feature{
	"order and redelivery": {
		func(c *client) {
			c.store(c.named("q", nil), "acked", "held", "auto-acked", "ready")
			must(c.t, c.get("q").Ack(false))
			held := c.get("q")
			_, _, err := c.Get("q", true)
			must(c.t, err)
			must(c.t, held.Reject(true))
		},
		func(c *client) {
			equal(c.t, "redelivered", c.expectMessages("q", "held", "ready")[0].Redelivered, true)
		},
	},
	"queue TTL": {
		func(c *client) {
			c.store(c.named("q", deadLetterTo("dead", amqp.Table{"x-message-ttl": 300})), "a", "b")
		},
		func(c *client) { c.expectMessages("dead", "a", "b"); c.expectEmpty("q") },
	},
	"message TTL behind a head without one": {
		func(c *client) {
			c.store(c.named("q", deadLetterTo("dead", nil)), "head")
			c.publish("", "q", persistent(expiring("brief", "50")))
			c.publish("", "q", persistent(expiring("lasting", "134217728000")))
		},
		func(c *client) {
			must(c.t, c.get("q").Ack(false))
			c.expectMessages("dead", "brief")
			equal(c.t, "expiration", c.expectMessages("q", "lasting")[0].Expiration, "134217728000")
		},
	},
	"queue expiry": {
		func(c *client) { c.store(c.named("q", amqp.Table{"x-expires": 500}), "m") },
		func(c *client) { c.expectQueueToExpire("q") },
	},
	"drop-head": {
		func(c *client) {
			c.store(c.named("q", deadLetterTo("dead", amqp.Table{"x-max-length": 2})), "a", "b", "c")
		},
		func(c *client) {
			c.store("q", "d")
			c.expectMessages("dead", "a", "b")
			c.expectMessages("q", "c", "d")
		},
	},
	"reject-publish-dlx by bytes": {
		func(c *client) {
			c.store(c.named("q", deadLetterTo("dead", amqp.Table{"x-max-length-bytes": 5, "x-overflow": "reject-publish-dlx"})), "aa", "bb")
		},
		func(c *client) {
			equal(c.t, "acked", c.tryPublish("", "q", persistent(text("cc"))), false)
			c.store("q", "d")
			c.expectMessages("dead", "cc")
			c.expectMessages("q", "aa", "bb", "d")
		},
	},
	"priorities": {
		func(c *client) {
			c.named("q", amqp.Table{"x-max-priority": 5})
			for _, priority := range []uint8{1, 9, 0, 5, 3} {
				c.publish("", "q", persistent(prioritized(fmt.Sprint(priority), priority)))
			}
		},
		func(c *client) {
			c.publish("", "q", prioritized("4", 4))
			c.consume("q").expect("9", "5", "4", "3", "1", "0")
		},
	},
	"death history": {
		func(c *client) {
			c.store(c.named("q", deadLetterTo("q", nil)), "m")
			rejectOne(c, "q")
		},
		func(c *client) {
			rejectOne(c, "q")
			equal(c.t, "x-death", deaths(c.t, c.get("q")), []amqp.Table{death("q", "rejected", 2, "", "q")})
		},
	},
	"delivery count on a classic queue": {
		func(c *client) {
			c.store(c.named("q", deadLetterTo("dead", amqp.Table{"x-delivery-limit": 2})), "m")
			requeueOne(c, "q")
			requeueOne(c, "q")
		},
		func(c *client) {
			d := c.get("q")
			equal(c.t, "delivery count", d.Headers["x-delivery-count"], any(int64(2)))
			must(c.t, d.Reject(true))
			equal(c.t, "x-death", deaths(c.t, c.get("dead")), []amqp.Table{death("q", "delivery_limit", 1, "", "q")})
		},
	},
	"quorum queue keeps transient messages": {
		func(c *client) { c.send(c.named("q", quorum(nil)), "a", "b") },
		func(c *client) { c.named("q", quorum(nil)); c.expectMessages("q", "a", "b") },
	},
	"single active consumer": {
		func(c *client) { c.store(c.named("q", amqp.Table{"x-single-active-consumer": true}), "a") },
		func(c *client) {
			active := c.consume("q")
			c.consume("q")
			c.store("q", "b", "c")
			active.expect("a", "b", "c")
		},
	},
	"purge": {
		func(c *client) {
			c.store(c.named("q", nil), "a", "b")
			must(c.t, errorOf(c.QueuePurge("q", false)))
			c.store("q", "c")
		},
		func(c *client) { c.expectMessages("q", "c") },
	},
	"delete and redeclare": {
		func(c *client) {
			c.store(c.named("q", nil), "old")
			c.store(c.named("gone", nil), "old")
			must(c.t, errorOf(c.QueueDelete("q", false, false, false)))
			must(c.t, errorOf(c.QueueDelete("gone", false, false, false)))
			c.store(c.named("q", nil), "new")
		},
		func(c *client) { c.expectMessages("q", "new"); c.expectQueueGone("gone") },
	},
	"exchange bindings, internal and alternate exchanges": {
		func(c *client) {
			must(c.t, c.declareExchange("front", exchangeOptions{kind: "topic", args: amqp.Table{"alternate-exchange": "amq.fanout"}}))
			must(c.t, c.declareExchange("back", exchangeOptions{kind: "headers", internal: true}))
			must(c.t, c.ExchangeBind("back", "a.#", "front", false, nil))
			c.bind(c.named("q", nil), "back", "", amqp.Table{"colour": "red"})
			c.bind("dead", "amq.fanout", "", nil)
			c.store("q", "first")
		},
		func(c *client) {
			c.publish("front", "a.b", amqp.Publishing{Body: []byte("red"), Headers: amqp.Table{"colour": "red"}})
			c.publish("front", "a.b", text("plain"))
			c.publish("front", "b", text("stray"))
			c.expectMessages("q", "first", "red")
			c.expectMessages("dead", "stray")
			c.expectChannelError(c.Publish("back", "", false, false, text("m")), refused(amqp.AccessRefused, basicPublish, "internal"))
		},
	},
	"consistent hash": {
		func(c *client) {
			must(c.t, c.declareExchange("hash", exchangeOptions{kind: "x-consistent-hash"}))
			c.bind(c.named("q", nil), "hash", "1", nil)
			c.bind("dead", "hash", "1", nil)
			publishAlphabet(c, "hash")
		},
		func(c *client) {
			first := bodiesOf(c.drain("q"))
			equal(c.t, "both queues got some", len(first) > 0 && len(c.drain("dead")) > 0, true)
			publishAlphabet(c, "hash")
			c.expectMessages("q", first...)
		},
	},
	"BCC": {
		func(c *client) {
			c.publish("", c.named("q", nil), persistent(amqp.Publishing{Body: []byte("m"), Headers: amqp.Table{"BCC": []any{"dead"}, "own": "1"}}))
		},
		func(c *client) {
			for _, q := range []string{"q", "dead"} {
				equal(c.t, "headers", c.expectMessages(q, "m")[0].Headers, amqp.Table{"own": "1"})
			}
		},
	},
	"transaction": {
		func(c *client) {
			c.store(c.named("q", nil), "a", "b")
			tx := c.newTxChannel()
			must(c.t, tx.get("q").Ack(false))
			must(c.t, tx.Publish("", "dead", false, false, persistent(text("committed"))))
			must(c.t, tx.TxCommit())
			must(c.t, tx.Publish("", "dead", false, false, persistent(text("open"))))
			tx.expectOpen()
		},
		func(c *client) { c.expectMessages("q", "b"); c.expectMessages("dead", "committed") },
	},
	"all limits together on a quorum queue": {
		func(c *client) {
			c.named("q", quorum(deadLetterTo("dead", amqp.Table{
				"x-max-priority": 3, "x-max-length": 4, "x-message-ttl": hour, "x-expires": hour, "x-delivery-limit": 1, "x-single-active-consumer": true,
			})))
			c.publish("", "q", prioritized("overflows", 0))
			c.publish("", "q", prioritized("poison", 3))
			c.publish("", "q", prioritized("rejected", 2))
			c.publish("", "q", prioritized("sound", 1))
			requeueOne(c, "q")
		},
		func(c *client) {
			c.publish("", "q", prioritized("late", 1))
			c.expectReady("dead", 1)
			c.prefetch(1)
			sub := c.consume("q")
			must(c.t, sub.expect("poison")[0].Reject(true))
			must(c.t, sub.expect("rejected")[0].Reject(false))
			sound := sub.expect("sound")[0]
			c.publish("", "q", amqp.Publishing{Body: []byte("expires"), Priority: 3, Expiration: "1"})
			var reasons []any
			for _, d := range c.expectMessages("dead", "overflows", "poison", "rejected", "expires") {
				reasons = append(reasons, d.Headers["x-first-death-reason"])
			}
			equal(c.t, "reasons", reasons, []any{"maxlen", "delivery_limit", "rejected", "expired"})
			must(c.t, sound.Ack(false))
			sub.expect("late")
		},
	},
}

func publishAlphabet(c *client, exchange string) {
	for key := range strings.SplitSeq("abcdefghijklmnopqrstuvwxyz", "") {
		c.publish(exchange, key, persistent(text(key)))
	}
}

func TestFeaturesWorkWhateverBefallsTheBroker(t *testing.T) {
	t.Parallel()
	events := map[string]struct {
		onDisk bool
		befall func(s *server) *server
	}{
		"nothing":            {false, func(s *server) *server { return s }},
		"restart":            {false, (*server).restart},
		"power cut":          {false, func(s *server) *server { return s.cutPower(1) }},
		"two power cuts":     {false, func(s *server) *server { return s.cutPower(2).cutPower(3) }},
		"on disk":            {true, func(s *server) *server { return s }},
		"on disk, restart":   {true, (*server).restart},
		"on disk, power cut": {true, func(s *server) *server { return s.cutPower(4) }},
	}
	for name, f := range features {
		for event, e := range events {
			t.Run(name+"/"+event, func(t *testing.T) {
				t.Parallel()
				o := configured(t, nil)
				if e.onDisk {
					o.Sizes = tinySizes
				}
				s := startServerOn(t, vfs.NewMem(), o)
				c := s.connect(t)
				c.named("dead", nil)
				f.before(c)
				c.sync()
				f.after(e.befall(s).connect(t))
			})
		}
	}
}

func TestBacklogOnDiskKeepsItsOrderAcrossDeliveryModes(t *testing.T) {
	t.Parallel()
	o := configured(t, nil)
	o.Sizes.Spill, o.Sizes.SpillFlowing, o.Sizes.Cache = 32<<10, 32<<10, 32<<10
	s := startServerOn(t, vfs.NewMem(), o)
	c := s.connect(t)
	q, dead := c.deadLetteringQueue(nil)
	var bodies []string
	for i := range 3000 {
		bodies = append(bodies, fmt.Sprintf("%0500d", i))
		must(t, c.Publish("", q, false, false, amqp.Publishing{Body: []byte(bodies[i]), DeliveryMode: uint8(1 + i%3/2)}))
	}
	c.expectReady(q, len(bodies))
	eventually(t, "there is a segment", func() bool { return s.hasFile("seg") }, true)
	c.consume(q).expect(bodies...)
	must(t, c.Nack(0, true, false))
	c.consume(dead).expect(bodies...)
}

func TestWhatIsTransientGoesAtARestart(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	durable, transient, exclusive := c.queue(nil), c.queueWith(queueOptions{transient: true}), c.queueWith(queueOptions{exclusive: true})
	x := c.exchangeWith(exchangeOptions{kind: "fanout", transient: true})
	c.bind(durable, x, "", nil)
	c.bind(transient, "amq.fanout", "", nil)
	c.send(durable, "transient")
	c.store(durable, "persistent")
	c.store(transient, "persistent")
	c = s.restart().connect(t)
	c.expectMessages(durable, "persistent")
	c.expectQueueGone(transient)
	c.expectQueueGone(exclusive)
	c.expectExchangeGone(x)
	equal(t, "returned", c.isReturned("amq.fanout", ""), true)
}

func TestWritesAfterACrashSurviveTheNext(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	var want []string
	for round := range uint64(4) {
		c := s.connect(t)
		want = append(want, fmt.Sprint(round))
		c.store(c.named("q", nil), want[round])
		s = s.cutPower(round)
	}
	s.restart().connect(t).expectMessages("q", want...)
}

func TestAStopDoesNotCountAgainstTheDeliveryLimitOrDeleteQueues(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queueWith(queueOptions{autoDelete: true, args: amqp.Table{"x-delivery-limit": 0}})
	c.store(q, "m")
	c.consume(q).expect("m")
	equal(t, "redelivered", s.restart().connect(t).expectMessages(q, "m")[0].Redelivered, true)
}

func TestTopologyChurnDoesNotGrowStorage(t *testing.T) {
	t.Parallel()
	o := configured(t, nil)
	o.Sizes.Journal, o.Sizes.JournalFile = 32<<10, 16<<10
	s := startServerOn(t, vfs.NewMem(), o)
	c := s.connect(t)
	for i := range 10_000 {
		name := fmt.Sprintf("%0200d", i)
		must(t, c.declareQueue(name, queueOptions{noWait: true}))
		must(t, c.QueueBind(name, name, "amq.topic", true, nil))
		must(t, errorOf(c.QueueDelete(name, false, false, i%10 != 0)))
	}
	c.sync()
	const boundBytes = 1280 << 10 // ten spare journal files and a few in use, of about 70 KB each, and the reserve
	equal(t, "the log has taken far more than the bound", s.engine.Status().LogBytes > 4*boundBytes, true)
	eventually(t, "storage is within the bound", func() bool { return s.disk.Used() < boundBytes }, true)
}
