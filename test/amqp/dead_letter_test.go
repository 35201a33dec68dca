package amqp_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// deadLetterTo returns args plus what sends dead letters to a queue through the default exchange.
func deadLetterTo(queue string, args amqp.Table) amqp.Table {
	all := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	maps.Copy(all, args)
	return all
}

// deadLetteringQueue declares a queue and a second one that collects its dead letters.
func (c *client) deadLetteringQueue(args amqp.Table) (queue, dead string) {
	c.t.Helper()
	dead = c.queue(nil)
	return c.queue(deadLetterTo(dead, args)), dead
}

// deaths returns the entries of the x-death header, after checking and removing their times.
func deaths(t *testing.T, d amqp.Delivery) []amqp.Table {
	t.Helper()
	list, _ := d.Headers["x-death"].([]any)
	var entries []amqp.Table
	for _, item := range list {
		entry, _ := item.(amqp.Table)
		if when, _ := entry["time"].(time.Time); time.Since(when).Abs() > time.Hour {
			t.Fatalf("x-death entry %#v has no recent timestamp", item)
		}
		delete(entry, "time")
		entries = append(entries, entry)
	}
	return entries
}

func death(queue, reason string, count int64, exchange string, keys ...any) amqp.Table {
	return amqp.Table{"queue": queue, "reason": reason, "count": count, "exchange": exchange, "routing-keys": keys}
}

// expectDeathSummary checks the x-first-death-* or x-last-death-* headers.
func expectDeathSummary(t *testing.T, d amqp.Delivery, which, queue, reason, exchange string) {
	t.Helper()
	for field, want := range map[string]any{"queue": queue, "reason": reason, "exchange": exchange} {
		name := "x-" + which + "-death-" + field
		equal(t, name, d.Headers[name], want)
	}
}

func TestExtDeadLetterReasons(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		args amqp.Table
		kill func(c *client, q string)
	}{
		"rejected": {nil, func(c *client, q string) { must(c.t, c.get(q).Reject(false)) }},
		"expired":  {amqp.Table{"x-message-ttl": 10}, func(*client, string) {}},
		"maxlen":   {amqp.Table{"x-max-length": 1}, func(c *client, q string) { c.send(q, "newer") }},
	}
	for reason, tc := range tests {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x, dlx := c.exchange("direct"), c.exchange("direct")
			args := amqp.Table{"x-dead-letter-exchange": dlx}
			maps.Copy(args, tc.args)
			q, dead := c.queue(args), c.boundQueue(dlx, "key")
			c.bind(q, x, "key", nil)
			c.publish(x, "key", amqp.Publishing{Body: []byte("m"), MessageId: "id", Headers: amqp.Table{"a": "1"}})
			tc.kill(c, q)

			d := c.expectMessages(dead, "m")[0]
			equal(t, "exchange", d.Exchange, dlx)
			equal(t, "routing key", d.RoutingKey, "key")
			equal(t, "redelivered", d.Redelivered, false)
			equal(t, "message id", d.MessageId, "id")
			equal(t, "own header", d.Headers["a"], "1")
			equal(t, "x-death", deaths(t, d), []amqp.Table{death(q, reason, 1, x, "key")})
			expectDeathSummary(t, d, "first", q, reason, x)
			expectDeathSummary(t, d, "last", q, reason, x)
		})
	}
}

func TestExtDeadLetterLosesItsExpiration(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, dead := c.deadLetteringQueue(nil)
	c.publish("", q, expiring("m", "10"))
	d := c.expectMessages(dead, "m")[0]
	equal(t, "expiration", d.Expiration, "")
	want := death(q, "expired", 1, "", q)
	want["original-expiration"] = "10"
	equal(t, "x-death", deaths(t, d), []amqp.Table{want})
}

func TestExtDeathHistoryIsNewestFirst(t *testing.T) {
	t.Parallel()
	c := connect(t)
	second, dead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": 10})
	first := c.queue(deadLetterTo(second, nil))
	c.send(first, "m")
	must(t, c.get(first).Nack(false, false))
	d := c.get(dead)
	equal(t, "routing key", d.RoutingKey, dead)
	equal(t, "x-death", deaths(t, d), []amqp.Table{
		death(second, "expired", 1, "", second),
		death(first, "rejected", 1, "", first),
	})
	expectDeathSummary(t, d, "first", first, "rejected", "")
	expectDeathSummary(t, d, "last", second, "expired", "")
}

func TestExtRejectionMayCycleAndIsCounted(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueName()
	must(t, c.declareQueue(q, queueOptions{args: deadLetterTo(q, nil)}))
	c.send(q, "m")
	for range 3 {
		must(t, c.get(q).Reject(false))
	}
	equal(t, "x-death", deaths(t, c.get(q)), []amqp.Table{death(q, "rejected", 3, "", q)})
}

func TestExtRetryLoopWithADelayQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	work := c.queueName()
	delay := c.queue(deadLetterTo(work, amqp.Table{"x-message-ttl": 10}))
	must(t, c.declareQueue(work, queueOptions{args: deadLetterTo(delay, nil)}))
	c.send(work, "m")
	for range 3 {
		must(t, c.get(work).Reject(false))
	}
	equal(t, "x-death", deaths(t, c.get(work)), []amqp.Table{
		death(delay, "expired", 3, "", delay),
		death(work, "rejected", 3, "", work),
	})
}

// The copy that would re-enter the queue is dropped. The observer still gets its own.
func TestExtCycleWithoutRejectionIsCut(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dlx := c.exchange("fanout")
	q, observer := c.queue(amqp.Table{"x-dead-letter-exchange": dlx, "x-message-ttl": 10}), c.boundQueue(dlx, "")
	c.bind(q, dlx, "", nil)
	sub := c.consume(observer)
	c.send(q, "m")
	sub.expect("m")
	sub.expectIdle()
	c.expectEmpty(q)
}

func TestExtMissingDeadLetterExchangeTakesTheMessageOutOfTheWay(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue(amqp.Table{"x-dead-letter-exchange": randomName()})
	c.send(q, "a", "b")
	must(t, c.get(q).Reject(false))
	c.expectMessages(q, "b")
}

func TestExtAckPurgeAndDeleteDoNotDeadLetter(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, dead := c.deadLetteringQueue(nil)
	sub := c.consume(dead)
	c.send(q, "acked", "purged")
	must(t, c.get(q).Ack(false))
	must(t, errorOf(c.QueuePurge(q, false)))
	c.send(q, "deleted")
	must(t, errorOf(c.QueueDelete(q, false, false, false)))
	sub.expectIdle()
}

func TestExtRepeatedDeathsKeepHeadersAndHideBCC(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	q := c.queue(amqp.Table{"x-dead-letter-exchange": x})
	c.bind(q, x, "key", nil)
	own := amqp.Table{"text": "a", "list": []any{int32(1), "b"}, "table": amqp.Table{"deep": true}}
	headers := amqp.Table{"BCC": []any{"secret"}}
	maps.Copy(headers, own)
	c.publish(x, "key", amqp.Publishing{Headers: headers})
	for range 3 {
		rejectOne(c, q)
	}
	d := c.get(q)
	equal(t, "x-death", deaths(t, d), []amqp.Table{death(q, "rejected", 3, x, "key")})
	maps.DeleteFunc(d.Headers, func(name string, _ any) bool { return strings.HasPrefix(name, "x-") })
	equal(t, "headers", d.Headers, own)
}

func TestExtTTLStartsAfreshForADeadLetter(t *testing.T) {
	t.Parallel()
	const ttl = 300
	c := connect(t)
	second, dead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": ttl})
	first := c.queue(deadLetterTo(second, amqp.Table{"x-message-ttl": ttl}))
	start := time.Now()
	c.send(first, "m")
	c.consume(dead).expect("m")
	if lived := time.Since(start); lived < 2*ttl*time.Millisecond*9/10 {
		t.Fatalf("the message went through two queues in %v, want %d ms in each", lived, ttl)
	}
}

func TestExtDeadLetterFollowsItsCopyKeys(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, dlx := c.exchange("direct"), c.exchange("direct")
	q, byCC := c.queue(amqp.Table{"x-dead-letter-exchange": dlx}), c.boundQueue(dlx, "cc")
	c.bind(q, x, "key", nil)
	c.publish(x, "key", amqp.Publishing{Headers: amqp.Table{"CC": []any{"cc"}}})
	rejectOne(c, q)
	equal(t, "x-death", deaths(t, c.get(byCC)), []amqp.Table{death(q, "rejected", 1, x, "key", "cc")})
}

func TestForgedDeathHistoryDoesNoHarm(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q, dead := c.deadLetteringQueue(nil)
	for _, forged := range []any{
		"text", nil, []any{}, []any{"text", int32(1)}, []any{amqp.Table{}},
		[]any{amqp.Table{"queue": q, "reason": "rejected", "count": "many"}},
		[]any{amqp.Table{"queue": int32(1), "reason": amqp.Table{}}},
	} {
		c.publish("", q, amqp.Publishing{Headers: amqp.Table{"x-death": forged}})
		rejectOne(c, q)
		history, _ := c.get(dead).Headers["x-death"].([]any)
		newest, _ := history[0].(amqp.Table)
		equal(t, "newest death", []any{newest["queue"], newest["reason"], newest["count"]}, []any{q, "rejected", int64(1)})
	}
}
