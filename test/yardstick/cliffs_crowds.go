package main

import (
	"fmt"
	"sync"

	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/internal/wire"
)

// These jobs have many of something: queues, consumers, channels, bindings or connections.

// pump returns a job that sends messages round the templates, while c takes and acknowledges them.
func (j *job) pump(c client, count int, templates ...*load.Template) func() int {
	check(c.Sync())
	return func() int {
		var sending sync.WaitGroup
		sending.Go(func() { j.fill(count, templates...) })
		c.take(count)
		sending.Wait()
		return count
	}
}

// roundQueues declares queues, and returns a message for each.
func (j *job) roundQueues(n int) (templates []*load.Template) {
	message := persistent(256).To("", "")
	for range n {
		templates = append(templates, message.To("", j.top.queue(nil)))
	}
	return templates
}

func busyQueues(j *job, n int) func() int {
	c, templates := j.dial(), j.roundQueues(n)
	for i, name := range j.top.declared.Queues {
		c.consumeAs(name, i)
	}
	return j.pump(c, j.scaled(3_000_000), templates...)
}

func manyConsumers(j *job, n int) func() int {
	c, name := j.dial(), j.top.queue(nil)
	c.call(&wire.BasicQos{PrefetchCount: 1})
	for i := range n {
		c.consumeAs(name, i)
	}
	return j.pump(c, j.scaled(3_000_000), persistent(256).To("", name))
}

// manyChannels has every channel of one connection publish with confirms, and consume.
func manyChannels(j *job, n int) func() int {
	const burst = 2000
	c, name, templates := j.dial(), j.top.queue(nil), make([]*load.Template, n)
	for i := range templates {
		message := persistent(256)
		if message.Channel = uint16(i + 1); i > 0 {
			check(c.Call(message.Channel, &wire.ChannelOpen{}))
		}
		check(c.Call(message.Channel, &wire.ConfirmSelect{}))
		check(c.Call(message.Channel, &wire.BasicConsume{Queue: name}))
		templates[i] = message.To("", name)
	}
	return func() (sent int) {
		for sent < j.scaled(2_000_000) {
			for range burst {
				c.Publish(templates[sent%n], load.Stamp{})
				sent++
			}
			c.take(burst)
		}
		return sent
	}
}

// bindingChurn publishes after each change, by a key that only the changed binding
// matches. Many clients make the changes, so that they share syncs and the disk is not what is timed.
func bindingChurn(j *job, n int) func() int {
	clients, name, message := make([]client, 50), j.top.queue(nil), persistent(256).To("", "")
	for i := range clients {
		clients[i] = j.dial()
	}
	change := func(method func(pattern string) wire.Method) {
		share(n, len(clients), func(worker, i int) {
			c := clients[worker]
			c.call(method(fmt.Sprintf("site%d.*.device%d.#", i%50, i)))
			c.Publish(message.To("amq.topic", fmt.Sprintf("site%d.a.device%d", i%50, i)), load.Stamp{})
		})
		for _, c := range clients {
			check(c.Sync())
		}
	}
	return func() int {
		change(func(key string) wire.Method {
			return &wire.QueueBind{Queue: name, Exchange: "amq.topic", RoutingKey: key}
		})
		change(func(key string) wire.Method {
			return &wire.QueueUnbind{Queue: name, Exchange: "amq.topic", RoutingKey: key}
		})
		if routed := j.top.ready(name); routed != n {
			fail("%d messages were routed by %d bindings", routed, n)
		}
		return 2 * n
	}
}

// share deals n operations round some goroutines, and returns when all are done.
func share(n, workers int, op func(worker, i int)) {
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for i := worker; i < n; i += workers {
				op(worker, i)
			}
		})
	}
	running.Wait()
}

// headersRouting has n bindings to one queue, and each message matches one.
func headersRouting(j *job, n int) func() int {
	c, name, exchange, templates := j.dial(), j.top.queue(nil), j.top.exchange("headers"), make([]*load.Template, n)
	for i := range templates {
		headers := wire.Table{}.With("site", wire.Int64Value(int64(i%50))).With("device", wire.TextValue(fmt.Sprint("device", i)))
		c.Send(1, &wire.QueueBind{Queue: name, Exchange: exchange, NoWait: true, Arguments: headers.With("x-match", wire.TextValue("all"))})
		message := persistent(256)
		message.Properties = message.Properties.With(wire.Headers, headers)
		templates[i] = message.To(exchange, "")
	}
	c.consumeAs(name, 0)
	return j.pump(c, j.scaled(1_000_000), templates...)
}

// hashRouting spreads many keys over n queues.
func hashRouting(j *job, n int) func() int {
	c, exchange := j.dial(), j.top.exchange("x-consistent-hash")
	for i := range n {
		name := j.top.queue(nil)
		j.top.bind(name, exchange, "10")
		c.consumeAs(name, i)
	}
	message, templates := persistent(256).To("", ""), make([]*load.Template, 50_000)
	for i := range templates {
		templates[i] = message.To(exchange, fmt.Sprint("order-", i))
	}
	return j.pump(c, j.scaled(2_000_000), templates...)
}

func unreadFanout(j *job, n int) func() int {
	for range n {
		j.top.bind(j.top.queue(nil), "amq.fanout", "")
	}
	return func() int {
		count := max(1, min(j.scaled(50_000_000)/n, j.scaled(500_000)))
		j.fill(count, persistent(256).To("amq.fanout", ""))
		return count * n
	}
}

func secureStream(j *job, n int) func() int {
	shape := standard("durable-1KB")
	shape.Messages = n
	f := must(load.Declare(j.ctx, j.secure, shape))
	return func() int { return int(sound(f.Run(j.ctx, nil)).Delivered) }
}

// secureLogins is clients that connect eight at a time, and stay.
func secureLogins(j *job, n int) func() int {
	return func() int {
		share(n, 8, func(int, int) { must(j.secure.Dial(j.ctx)) })
		return n
	}
}
