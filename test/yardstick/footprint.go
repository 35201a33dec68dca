package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// settleTime lets a broker notice that it is idle and give memory back.
const settleTime = 3 * time.Second

// footprints measures what Warren costs, each time on a new process.
func footprints(binary string, wanted *regexp.Regexp) {
	for _, f := range []struct {
		name string
		run  func(*process) string
	}{
		{"idle", idle}, {"connections", idleConnections}, {"queues", emptyQueues}, {"backlog", hugeBacklog},
		{"restart", restartAfterKill}, {"disk", oneOldMessage}, {"delays", manyDelays}, {"deduplication", deduplication},
	} {
		if wanted.MatchString(f.name) {
			func() {
				p := startProcess(binary)
				defer p.remove()
				fmt.Printf("%-14s %s\n", f.name, f.run(p))
			}()
		}
	}
}

func (p *process) settledMB() float64 {
	time.Sleep(settleTime)
	return p.statusMB("VmRSS")
}

func idle(p *process) string {
	resident, before := p.settledMB(), p.cpu()
	time.Sleep(20 * time.Second)
	return fmt.Sprintf("%.1f MB resident, %v of CPU in 20 s", resident, p.cpu()-before)
}

func idleConnections(p *process) string {
	for range 5000 {
		defer dial(p.url, 4<<10).Close()
	}
	return fmt.Sprintf("%.1f MB resident with 5,000 idle connections", p.settledMB())
}

func emptyQueues(p *process) string {
	top := p.topology()
	for range 5000 {
		top.queue(nil)
	}
	return fmt.Sprintf("%.1f MB resident with 5,000 queues", p.settledMB())
}

// fill publishes a message so many times, and waits for the confirms.
func fill(b broker, t template, count int) { fillRound(b, []template{t}, count) }

func fillRound(b broker, templates []template, count int) {
	flow{window: 20_000, total: count}.publish(dial(b.url, 64<<10), 0, templates, func(int) bool { return true })
}

func hugeBacklog(p *process) string {
	fill(p.broker, newTemplate("", p.topology().queue(nil), 16, 0, true), 100_000_000)
	return fmt.Sprintf("%.1f MB resident with 100 million messages of 16 bytes, %.1f MB at the peak", p.settledMB(), p.statusMB("VmHWM"))
}

// restartAfterKill ends with a stream through another queue, so that the journal has a long tail to replay.
func restartAfterKill(p *process) string {
	name := p.topology().queue(nil)
	fill(p.broker, newTemplate("", name, 256, 0, true), 10_000_000)
	var slowest time.Duration
	for range 5 {
		flow{size: 16, persistent: true, window: 5000, prefetch: 5000}.run(p.broker, time.Second)
		p.kill()
		slowest = max(slowest, p.start())
	}
	stored := must(p.topology().QueueDeclarePassive(name, true, false, false, false, nil)).Messages
	return fmt.Sprintf("ready %v after kill -9 with %d messages stored, the slowest of 5", slowest.Round(time.Millisecond), stored)
}

func oneOldMessage(p *process) string {
	const size, count = 4 << 10, 10 << 30 / (4 << 10)
	top := p.topology()
	name := top.queue(nil)
	message := newTemplate("", name, size, 0, true)
	check(top.Publish("", name, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
	if _, held, _ := top.Get(name, false); !held {
		fail("there is no message to hold")
	}
	f, t := flow{size: size, window: 1000, prefetch: 1000}, newTally()
	defer f.startConsumers(p.broker, []string{name}, t)()
	peak, sampled := 0.0, time.Now()
	f.publish(dial(p.url, 64<<10), 0, []template{message}, func(batch int) bool {
		if time.Since(sampled) > 20*time.Millisecond {
			peak, sampled = max(peak, p.diskMB()), time.Now()
		}
		for t.owed.Load()-t.delivered.Load() > 8000 {
			time.Sleep(time.Millisecond)
		}
		return t.owed.Load() < count && t.owed.Add(int64(batch)) > 0
	})
	t.settle()
	return fmt.Sprintf("%.0f MB on disk at the peak while 10 GB flows past one unacknowledged message", peak)
}

// withNumber returns a persistent message with one 64-bit header, which vary sets for each publish.
func withNumber(exchange, key string, size int, header string, vary func(s stamp, body []byte) uint64) template {
	const placeholder = "\xfe\xed\xfa\xce\xca\xfe\xbe\xef"
	table := appendFields(nil, header, byte('l'), []byte(placeholder))
	t := encodeTemplate(exchange, key, size, appendFields(nil, uint16(0x3000), uint32(len(table)), table, byte(2)))
	at := bytes.Index(t.frames, []byte(placeholder))
	t.vary = func(frames []byte, s stamp) { be.PutUint64(frames[at:], vary(s, frames[t.body:])) }
	return t
}

// manyDelays spreads the due times over 1,000 seconds in random order, so that
// each release needs a different block from the one before.
func manyDelays(p *process) string {
	const count, spread, head, watched = 10_000_000, 1000 * time.Second, 30 * time.Second, 30 * time.Second
	top := p.topology()
	check(top.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	name := top.queue(nil)
	check(top.QueueBind(name, "", "later", false, nil))
	start := time.Now()
	fill(p.broker, withNumber("later", "", 100, "x-delay", func(_ stamp, body []byte) uint64 {
		now := time.Since(start)
		delay := (head + rand.N(spread) - now).Truncate(time.Millisecond)
		be.PutUint64(body, uint64(now+delay))
		return uint64(delay.Milliseconds())
	}), count)
	if time.Since(start) > head-settleTime {
		fail("publishing took so long that messages fell due meanwhile")
	}
	waiting := p.settledMB()
	w := dial(p.url, 512<<10)
	w.consume(name, 0)
	var late []time.Duration
	for time.Since(start) < head+watched {
		_, _, s, _ := w.delivery()
		late = append(late, time.Since(start)-time.Duration(s.publisher))
	}
	slices.Sort(late)
	return fmt.Sprintf("%.1f MB resident with 10 million delayed messages, %.1f MB at the peak; %.0f a second released, late by %v at least, %v at p50, %v at p99",
		waiting, p.statusMB("VmHWM"), float64(len(late))/watched.Seconds(), late[0], late[len(late)/2], late[len(late)*99/100])
}

// deduplication compares durable-1KB with and without it. The messages have an id either way.
func deduplication(p *process) string {
	const ids, rounds = 10_000_000, 5
	window := func(size int) amqp.Table { return amqp.Table{"x-message-deduplication": true, "x-cache-size": size} }
	identified := func(key string, size int) template {
		return withNumber("", key, size, "x-deduplication-header", func(s stamp, _ []byte) uint64 { return s.sequence })
	}
	before, top := p.settledMB(), p.topology()
	name := top.queue(window(ids))
	fill(p.broker, identified(name, 16), ids)
	must(top.QueuePurge(name, false))
	perID := (p.settledMB() - before) * (1 << 20) / ids
	top.remove()

	var ratios []float64
	for range rounds {
		f := flow{size: 1024, persistent: true, window: 1000, prefetch: 1000, template: identified}
		plain := f.run(p.broker, 2*time.Second)[0]
		f.args = window(1_000_000)
		ratios = append(ratios, f.run(p.broker, 2*time.Second)[0].timesBetterThan(plain))
	}
	slices.Sort(ratios)
	return fmt.Sprintf("%.1f bytes of resident memory an id; %.0f%% of the throughput of durable-1KB, the median of %d", perID, 100*ratios[rounds/2], rounds)
}
