package amqp_test

import (
	"math"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/vfs"
)

func delaying(kind string) exchangeOptions {
	return exchangeOptions{kind: "x-delayed-message", args: amqp.Table{"x-delayed-type": kind}}
}

func delayed(body string, delay any) amqp.Publishing {
	return amqp.Publishing{Headers: amqp.Table{"x-delay": delay}, Body: []byte(body)}
}

func (s *server) delayedAt(exchange string) int {
	x := s.engine.Catalog.VHost(s.Vhost).Exchange(exchange)
	return s.engine.ExchangeStats([]*catalog.Exchange{x})[0].Delayed.Messages
}

func TestDelayedMessagesComeWhenTheyAreDueAndNeverEarly(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	x := c.exchangeWith(delaying("topic"))
	sub := c.consume(c.boundQueue(x, "a.*"))
	sent := time.Now()
	c.publish(x, "a.b", delayed("never", int64(math.MaxInt64)))
	c.publish(x, "a.b", delayed("in a century", int64(100*365*24*3600*1000)))
	c.publish(x, "a.b", delayed("soon", "120"))
	d := sub.expect("soon")[0]
	if waited := time.Since(sent); waited < 120*time.Millisecond {
		t.Fatalf("it came after %v", waited)
	}
	equal(t, "exchange, key and header", []any{d.Exchange, d.RoutingKey, d.Headers["x-delay"]}, []any{x, "a.b", int64(-120)})
	c.publish(x, "a.b", text("no header"))
	c.publish(x, "a.b", delayed("negative", -5))
	sub.expect("no header", "negative")
	equal(t, "still delayed", s.delayedAt(x), 2)
}

func TestDelayedMessagesSurviveACrashAndAreRoutedWhenDue(t *testing.T) {
	t.Parallel()
	o := configured(t, nil)
	o.Sizes = tinySizes
	s := startServerOn(t, vfs.NewMem(), o)
	c := s.connect(t)
	must(t, c.declareExchange("later", delaying("direct")))
	q := c.named("q", quorum(nil))
	c.publish("later", "key", delayed("far", 600_000))
	c.bind(q, "later", "key", nil)
	withTTL := delayed("near", 150)
	withTTL.Expiration = "600000"
	c.publish("later", "key", withTTL)
	s = s.cutPower(3)
	c = s.connect(t)
	must(t, c.declareExchange("later", delaying("direct")))
	equal(t, "expiration", c.consume(q).expect("near")[0].Expiration, "600000")
	equal(t, "still delayed", s.delayedAt("later"), 1)
	must(t, c.ExchangeDelete("later", false, false))
	must(t, c.declareExchange("later", delaying("direct")))
	equal(t, "delayed after a delete", s.restart().delayedAt("later"), 0)
}

func TestDelayingExchangeRefusals(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	for _, o := range []exchangeOptions{{kind: "x-delayed-message"}, delaying("x-delayed-message")} {
		c.expectChannelError(c.newChannel().declareExchange("x", o), refused(amqp.PreconditionFailed, exchangeDeclare, "x-delayed-type"))
	}
	x := c.exchangeWith(delaying("topic"))
	c.expectChannelError(c.declareExchange(x, delaying("direct")), refused(amqp.PreconditionFailed, exchangeDeclare, "inequivalent arg 'x-delayed-type'"))
}

func TestMessageExpiresWhenDueWhereverItStands(t *testing.T) {
	t.Parallel()
	o := configured(t, nil)
	o.Sizes = tinySizes
	s := startServerOn(t, vfs.NewMem(), o)
	c := s.connect(t)
	c.named("dead", nil)
	q := c.named("q", deadLetterTo("dead", nil))
	c.publish("", q, persistent(expiring("patient", "600000")))
	c.store(q, "for ever")
	c.publish("", q, persistent(expiring("hasty", "100")))
	c = s.cutPower(4).connect(t)
	c.consume("dead").expect("hasty")
	c.expectMessages(q, "patient", "for ever")
}

func TestOthersPassWhileARetryWaits(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"classic", "quorum"} {
		s := startServer(t)
		c := s.connect(t)
		q := c.named("q", amqp.Table{"x-queue-type": kind, "x-delayed-retry-type": "all", "x-delayed-retry-min": 600_000})
		c.store(q, "poison", "good")
		must(t, c.get(q).Reject(true))
		c.expectMessages(q, "good")
		c.sync()
		s = s.cutPower(5).restart()
		equal(t, "waiting after a crash", s.stats(q).Delayed.Messages, 1)
		s.connect(t).expectEmpty(q)
	}
}

func TestRetriesBackOff(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q := c.queue(amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 20, "x-delayed-retry-multiplier": 2.5, "x-delayed-retry-max": 100})
	c.send(q, "m")
	sub := c.consume(q)
	d := sub.expect("m")[0]
	for i, least := range []time.Duration{20, 50, 100} {
		rejected := time.Now()
		must(t, d.Nack(false, true))
		d = sub.expect("m")[0]
		if waited := time.Since(rejected); waited < least*time.Millisecond {
			t.Fatalf("retry %d came after %v", i+1, waited)
		}
		equal[any](t, "x-delivery-count", d.Headers["x-delivery-count"], int64(i+1))
	}
}

func TestRetryTypeTellsRejectFromNack(t *testing.T) {
	t.Parallel()
	for kind, immediate := range map[string][]string{"failed": {"nacked"}, "returned": {"rejected"}, "disabled": {"rejected", "nacked"}} {
		c := startServer(t).connect(t)
		q := c.queue(amqp.Table{"x-delayed-retry-type": kind, "x-delayed-retry-min": 600_000})
		c.send(q, "rejected", "nacked")
		first, second := c.get(q), c.get(q)
		must(t, first.Reject(true))
		must(t, second.Nack(false, true))
		c.expectMessages(q, immediate...)
	}
}

func TestRetryTypeNeedsAMinimum(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	c.expectChannelError(c.declareQueue("q", queueOptions{args: amqp.Table{"x-delayed-retry-type": "all"}}),
		refused(amqp.PreconditionFailed, queueDeclare, "x-delayed-retry-min"))
}
