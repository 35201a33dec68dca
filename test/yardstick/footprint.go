package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/internal/wire"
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
			withProcess(binary, false, func(p *process) { fmt.Printf("%-14s %s\n", f.name, f.run(p)) })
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
		defer p.dial().Abort()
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

func hugeBacklog(p *process) string {
	p.fill(100_000_000, persistent(16).To("", p.topology().queue(nil)))
	return fmt.Sprintf("%.1f MB resident with 100 million messages of 16 bytes, %.1f MB at the peak", p.settledMB(), p.statusMB("VmHWM"))
}

// restartAfterKill ends with a stream through another queue, so that the journal has a long tail to replay.
func restartAfterKill(p *process) string {
	name := p.topology().queue(nil)
	p.fill(10_000_000, persistent(256).To("", name))
	var slowest time.Duration
	for range 5 {
		flow(standard("durable-16B")).run(p.broker, time.Second)
		p.kill()
		slowest = max(slowest, p.start())
	}
	return fmt.Sprintf("ready %v after kill -9 with %d messages stored, the slowest of 5", slowest.Round(time.Millisecond), p.dial().ready(name))
}

func oneOldMessage(p *process) string {
	const size = 4 << 10
	shape := load.Shape{Size: size, Persistent: true, Confirms: 1000, Prefetch: 1000, Messages: 10 << 30 / size}
	f := must(load.Declare(p.ctx, p.Broker, shape))
	p.fill(1, persistent(size).To("", f.Queues[0]))
	p.dial().call(&wire.BasicGet{Queue: f.Queues[0]})
	peak := 0.0
	sound(f.Run(p.ctx, func(load.Progress) { peak = max(peak, p.diskMB("*")) }))
	return fmt.Sprintf("%.0f MB on disk at the peak while 10 GB flows past one unacknowledged message", peak)
}

// withNumber gives a message one 64-bit header, whose value differs between its copies.
func withNumber(c *load.Content, header string, value func(body []byte, s load.Stamp) uint64) {
	c.Properties = c.Properties.With(wire.Headers, wire.Table{}.With(header, wire.Value{Kind: 'l', Data: []byte(placeholder)}))
	vary(c, func(field, body []byte, s load.Stamp) { binary.BigEndian.PutUint64(field, value(body, s)) })
}

// manyDelays spreads the due times over 1,000 seconds in random order, so that
// each release needs a different block from the one before.
func manyDelays(p *process) string {
	const count, spread, head, watched = 10_000_000, 1000 * time.Second, 30 * time.Second, 30 * time.Second
	top := p.topology()
	top.call(&wire.ExchangeDeclare{
		Exchange: "later", Type: "x-delayed-message", Durable: true, Arguments: wire.Table{}.With("x-delayed-type", wire.TextValue("fanout")),
	})
	name := top.queue(nil)
	top.bind(name, "later", "")
	start, message := time.Now(), persistent(100)
	withNumber(&message, "x-delay", func(body []byte, _ load.Stamp) uint64 {
		now := time.Since(start)
		delay := (head + rand.N(spread) - now).Truncate(time.Millisecond)
		load.Stamp{Sent: now + delay}.Put(body)
		return uint64(delay.Milliseconds())
	})
	p.fill(count, message.To("later", ""))
	if time.Since(start) > head-settleTime {
		fail("publishing took so long that messages fell due meanwhile")
	}
	waiting, c := p.settledMB(), p.dial()
	check(c.Consume(name, 0))
	var late []time.Duration
	for time.Since(start) < head+watched {
		due := c.receive().Stamp.Sent
		late = append(late, time.Since(start)-due)
	}
	slices.Sort(late)
	return fmt.Sprintf("%.1f MB resident with 10 million delayed messages, %.1f MB at the peak; %.0f a second released, late by %v at least, %v at p50, %v at p99",
		waiting, p.statusMB("VmHWM"), float64(len(late))/watched.Seconds(), late[0], late[len(late)/2], late[len(late)*99/100])
}

// deduplication compares durable-1KB with and without it. The messages have an id either way.
func deduplication(p *process) string {
	const ids, rounds = 10_000_000, 5
	window := func(size int64) wire.Table {
		return wire.Table{}.With("x-message-deduplication", wire.BoolValue(true)).With("x-cache-size", wire.Int64Value(size))
	}
	identify := func(c *load.Content) {
		withNumber(c, "x-deduplication-header", func(_ []byte, s load.Stamp) uint64 { return s.Sequence })
	}
	before, top, message := p.settledMB(), p.topology(), persistent(16)
	name := top.queue(window(ids))
	identify(&message)
	p.fill(ids, message.To("", name))
	top.call(&wire.QueuePurge{Queue: name})
	perID := (p.settledMB() - before) * (1 << 20) / ids
	top.remove()

	var ratios []float64
	for range rounds {
		f := flow(standard("durable-1KB"))
		f.Content = identify
		plain := f.run(p.broker, 2*time.Second)[0]
		f.Arguments = window(1_000_000)
		ratios = append(ratios, f.run(p.broker, 2*time.Second)[0].timesBetterThan(plain))
	}
	slices.Sort(ratios)
	return fmt.Sprintf("%.1f bytes of resident memory an id; %.0f%% of the throughput of durable-1KB, the median of %d", perID, 100*ratios[rounds/2], rounds)
}
