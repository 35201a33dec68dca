package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// cliff is a job that tends to grow faster than its size. prepare returns the
// part that is timed, which returns how many operations it made.
type cliff struct {
	name    string
	size    int
	prepare func(top *topology, b broker, n int) func() int
}

// cliffs runs each job at a tenth of its size and at its size, while another
// client times round trips through a queue of its own.
func cliffs(binary string, wanted *regexp.Regexp) {
	fmt.Printf("%-16s %10s %12s %14s %10s %10s\n", "job", "size", "µs each", "others' p99 ms", "worst ms", "peak MB")
	for _, c := range []cliff{
		{"busy-queues", 10_000, busyQueues}, {"consumers", 10_000, manyConsumers}, {"bindings", 100_000, bindingChurn},
		{"random-acks", 1_000_000, randomAcks}, {"requeues", 1_000_000, requeueStorm}, {"dead-letters", 1_000_000, massExpiry},
		{"gets", 100_000, gets}, {"transaction", 500_000, transaction}, {"huge-bodies", 100, hugeBodies},
		{"purge", 10_000_000, purge}, {"unread-fanout", 1000, unreadFanout},
	} {
		for _, n := range []int{c.size / 10, c.size} {
			if wanted.MatchString(c.name) {
				c.measure(startProcess(binary), n)
			}
		}
	}
}

func (c cliff) measure(p *process, n int) {
	defer p.remove()
	job, stop := c.prepare(p.topology(), p.broker, n), bystander(p.broker)
	began := time.Now()
	operations := job()
	took, trips := time.Since(began), stop()
	fmt.Printf("%-16s %10d %12.2f %14.1f %10.1f %10.0f\n", c.name, n, float64(took.Microseconds())/float64(operations),
		trips[len(trips)*99/100].Seconds()*1e3, trips[len(trips)-1].Seconds()*1e3, p.statusMB("VmHWM"))
}

// bystander returns the function that ends it, and gives its round trips in order of length.
func bystander(b broker) func() []time.Duration {
	name, w := b.topology().queue(nil), dial(b.url, 64<<10)
	w.consume(name, 0)
	message := newTemplate("", name, 100, 0, false)
	var trips []time.Duration
	var stop atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for ; len(trips) == 0 || !stop.Load(); time.Sleep(time.Millisecond) {
			began := time.Now()
			w.out = message.appendTo(w.out, stamp{})
			w.delivery()
			trips = append(trips, time.Since(began))
		}
	})
	return func() []time.Duration {
		stop.Store(true)
		running.Wait()
		slices.Sort(trips)
		return trips
	}
}

// pump sends messages round the templates, and takes and acknowledges as many from w.
func pump(b broker, w *wire, templates []template, count int) int {
	var sending sync.WaitGroup
	sending.Go(func() { fillRound(b, templates, count) })
	for range count {
		tag, _, _, _ := w.delivery()
		w.ack(tag)
	}
	sending.Wait()
	return count
}

func (w *wire) consumeAs(queue string, tag int) {
	const noWait = byte(8)
	w.method(1, basicConsume, uint16(0), queue, fmt.Sprint(tag), noWait, uint32(0))
}

// sync returns when the broker has handled all that was sent.
func (w *wire) sync() { w.call(1, basicQos, uint32(0), uint16(0), byte(0)) }

func busyQueues(top *topology, b broker, n int) func() int {
	w, templates := dial(b.url, 512<<10), make([]template, n)
	for i := range templates {
		name := top.queue(nil)
		templates[i] = newTemplate("", name, 256, 0, true)
		w.consumeAs(name, i)
	}
	w.sync()
	return func() int { return pump(b, w, templates, 3_000_000) }
}

func manyConsumers(top *topology, b broker, n int) func() int {
	w, name := dial(b.url, 512<<10), top.queue(nil)
	w.call(1, basicQos, uint32(0), uint16(1), byte(0))
	for i := range n {
		w.consumeAs(name, i)
	}
	w.sync()
	return func() int { return pump(b, w, []template{newTemplate("", name, 256, 0, true)}, 3_000_000) }
}

func bindingChurn(top *topology, b broker, n int) func() int {
	const queueBind, queueUnbind = 50<<16 | 20, 50<<16 | 50
	w, name := dial(b.url, 512<<10), top.queue(nil)
	key := func(i int) string { return fmt.Sprintf("site%d.*.device%d.#", i%50, i) }
	return func() int {
		for i := range n {
			w.method(1, queueBind, uint16(0), name, "amq.topic", key(i), byte(1), uint32(0))
			w.out = newTemplate("amq.topic", fmt.Sprintf("site%d.a.device%d", i%50, i), 256, 0, true).appendTo(w.out, stamp{})
			w.flush()
		}
		for i := range n / 10 {
			w.call(1, queueUnbind, uint16(0), name, "amq.topic", key(i), uint32(0))
		}
		return n + n/10
	}
}

// holding returns a connection that holds n unacknowledged messages.
func holding(top *topology, b broker, n int) *wire {
	w, name := dial(b.url, 512<<10), top.queue(nil)
	fill(b, newTemplate("", name, 100, 0, true), n)
	w.consumeAs(name, 0)
	for range n {
		w.delivery()
	}
	return w
}

func randomAcks(top *topology, b broker, n int) func() int {
	w := holding(top, b, n)
	for _, i := range rand.Perm(n) {
		w.ack(uint64(i + 1))
	}
	return func() int { w.sync(); return n }
}

func requeueStorm(top *topology, b broker, n int) func() int {
	const requeue, requeueAll = byte(2), byte(3)
	w := holding(top, b, n)
	return func() int {
		w.method(1, basicNack, uint64(0), requeueAll)
		for range 2 * n {
			tag, _, _, _ := w.delivery()
			w.method(1, basicNack, tag, requeue)
		}
		return 2 * n
	}
}

func massExpiry(top *topology, b broker, n int) func() int {
	const ttl = 3 * time.Second
	dead, w := top.queue(nil), dial(b.url, 512<<10)
	name := top.queue(amqp.Table{"x-message-ttl": ttl.Milliseconds(), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	fill(b, newTemplate("", name, 100, 0, true), n)
	w.consume(dead, 0)
	w.delivery()
	return func() int {
		for range n - 1 {
			w.delivery()
		}
		return n
	}
}

func gets(top *topology, b broker, n int) func() int {
	const basicGet = 60<<16 | 70
	w, name := dial(b.url, 512<<10), top.queue(nil)
	fill(b, newTemplate("", name, 256, 0, true), n)
	return func() int {
		for range n {
			w.call(1, basicGet, uint16(0), name, byte(1))
		}
		return n
	}
}

func transaction(top *topology, b broker, n int) func() int {
	const txSelect, txCommit = 90<<16 | 10, 90<<16 | 20
	w, message := dial(b.url, 512<<10), newTemplate("", top.queue(nil), 256, 0, true)
	w.call(1, txSelect)
	return func() int {
		for range 4 {
			for range n {
				w.out = message.appendTo(w.out, stamp{})
			}
			w.call(1, txCommit)
		}
		return 4 * n
	}
}

// hugeBodies counts megabytes. Each body is rejected once, and so dead-lettered.
func hugeBodies(top *topology, b broker, megabytes int) func() int {
	const count = 5
	dead, w := top.queue(nil), dial(b.url, 512<<10)
	name := top.queue(amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	message := newTemplate("", name, megabytes<<20, 0, true)
	w.consumeAs(name, 0)
	w.consumeAs(dead, 1)
	return func() int {
		for range count {
			fill(b, message, 1)
			tag, _, _, _ := w.delivery()
			w.method(1, basicNack, tag, byte(0))
			tag, _, _, _ = w.delivery()
			w.ack(tag)
		}
		return count * megabytes
	}
}

func purge(top *topology, b broker, n int) func() int {
	names := []string{top.queue(nil), top.queue(nil)}
	for _, name := range names {
		fill(b, newTemplate("", name, 16, 0, true), n)
	}
	return func() int {
		must(top.QueuePurge(names[0], false))
		must(top.QueueDelete(names[1], false, false, false))
		time.Sleep(time.Second) // the files go afterwards
		return 2 * n
	}
}

func unreadFanout(top *topology, b broker, n int) func() int {
	const copies = 50_000_000
	for range n {
		check(top.QueueBind(top.queue(nil), "", "amq.fanout", false, nil))
	}
	return func() int {
		fill(b, newTemplate("amq.fanout", "", 256, 0, true), copies/n)
		return copies
	}
}
