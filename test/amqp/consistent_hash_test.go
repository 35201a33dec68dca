package amqp_test

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const consistentHash = "x-consistent-hash"

// placement publishes n numbered messages and returns the queue that each number reached.
// Each must reach exactly one.
func (c *client) placement(queues []string, n int, publish func(number string)) map[string]string {
	c.t.Helper()
	for i := range n {
		publish(strconv.Itoa(i))
	}
	placed, copies := map[string]string{}, 0
	for _, q := range queues {
		for _, number := range bodiesOf(c.drain(q)) {
			placed[number] = q
			copies++
		}
	}
	equal(c.t, "messages routed", len(placed), n)
	equal(c.t, "copies", copies, n)
	return placed
}

func countIn(placed map[string]string, queue string) int {
	n := 0
	for _, q := range placed {
		if q == queue {
			n++
		}
	}
	return n
}

func TestExtConsistentHashSpreadsAndSticks(t *testing.T) {
	t.Parallel()
	// Each message carries its number in the hashed place. Elsewhere it carries noise or nothing.
	tests := map[string]struct {
		args    amqp.Table
		message func(number string) (key string, msg amqp.Publishing)
	}{
		"routing key": {nil, func(n string) (string, amqp.Publishing) {
			return n, amqp.Publishing{MessageId: randomName()}
		}},
		"header": {amqp.Table{"hash-header": "shard"}, func(n string) (string, amqp.Publishing) {
			return randomName(), amqp.Publishing{Headers: amqp.Table{"shard": n}}
		}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x := c.exchangeWith(exchangeOptions{kind: consistentHash, args: tc.args})
			queues := []string{c.boundQueue(x, "10"), c.boundQueue(x, "10")}
			publish := func(number string) {
				key, msg := tc.message(number)
				msg.Body = []byte(number)
				c.publish(x, key, msg)
			}
			placed := c.placement(queues, 50, publish)
			for _, q := range queues {
				equal(t, q+" has a share", countIn(placed, q) > 0, true)
			}
			equal(t, "second placement", c.placement(queues, 50, publish), placed)
		})
	}
}

func TestExtConsistentHashFollowsWeights(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange(consistentHash)
	light, heavy := c.boundQueue(x, "2"), c.boundQueue(x, "40")
	placed := c.placement([]string{light, heavy}, 100, func(n string) { c.publish(x, n, text(n)) })
	if got := countIn(placed, heavy); got < 75 {
		t.Fatalf("the heavy queue got %d of 100 messages, want about 95", got)
	}
}

func TestExtConsistentHashInvalidWeight(t *testing.T) {
	t.Parallel()
	tests := map[string]string{
		"not a number": "key",
		"zero":         "0",
	}
	for name, weight := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			c.expectChannelError(c.QueueBind(c.queue(nil), weight, c.exchange(consistentHash), false, nil),
				refused(amqp.PreconditionFailed, queueBind, "binding key"))
		})
	}
}
