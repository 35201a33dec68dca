package main

import (
	"fmt"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/load"
)

// A job has a cliff if ten times the size costs more than so much for each
// operation, or if it lifts a bystander's p99 above so much.
const (
	mostGrowth = 2
	mostP99    = 10 * time.Millisecond
)

// cliff is a job that tends to grow faster than its size. prepare returns the
// part that is timed, which returns how many operations it made.
type cliff struct {
	name, operation string
	size            int // ten times the usual
	prepare         func(j *job, n int) func() int

	least  int // the smallest size at which it does what its name says
	secure bool
}

func allCliffs() []cliff {
	return []cliff{
		{name: "busy-queues", operation: "message", size: 10_000, prepare: busyQueues},
		{name: "consumers", operation: "message", size: 10_000, prepare: manyConsumers},
		{name: "channels", operation: "message", size: 2000, prepare: manyChannels},
		{name: "bindings", operation: "change", size: 100_000, prepare: bindingChurn},
		{name: "headers", operation: "message", size: 10_000, prepare: headersRouting},
		{name: "consistent-hash", operation: "message", size: 1000, prepare: hashRouting},
		{name: "random-acks", operation: "ack", size: 1_000_000, prepare: randomAcks},
		{name: "requeues", operation: "nack", size: 1_000_000, prepare: requeueStorm},
		{name: "expiry", operation: "message", size: 1_000_000, prepare: massExpiry},
		{name: "dead-letters", operation: "message", size: 1_000_000, prepare: massDeadLettering},
		{name: "gets", operation: "get", size: 100_000, prepare: gets},
		{name: "transaction", operation: "message", size: 500_000, prepare: transaction},
		{name: "huge-bodies", operation: "MB", size: 100, prepare: hugeBodies},
		{name: "purge", operation: "message", size: 10_000_000, prepare: purge},
		{name: "delete", operation: "message", size: 10_000_000, prepare: deleteQueue},
		{name: "unread-fanout", operation: "copy", size: 1000, prepare: unreadFanout},
		{name: "cold-backlog", operation: "message", size: 5_000_000, prepare: coldBacklog, least: 200_000},
		{name: "checkpoint", operation: "message", size: 10_000, prepare: checkpoints},
		{name: "compaction", operation: "message", size: 10_000_000, prepare: compaction, least: 1_000_000},
		{name: "tls-stream", operation: "message", size: 2_000_000, prepare: secureStream, secure: true},
		{name: "tls-logins", operation: "login", size: 5000, prepare: secureLogins, secure: true},
	}
}

// job is a new broker for one cliff at one size.
type job struct {
	*process
	top   topology
	scale float64
	// aftermath is how long the broker goes on working after the job, which the bystander sits out.
	aftermath time.Duration
}

// scaled returns a number of operations, which is the same at both sizes.
func (j *job) scaled(count int) int { return max(1, int(float64(count)*j.scale)) }

// strain is what a job cost at one size.
type strain struct {
	size       int
	micros     float64 // for each operation
	p99, worst time.Duration
	peakMB     float64
}

// cliffs runs each job at both sizes, while another client times round trips
// through a queue of its own. It returns those that have a cliff.
func cliffs(binary string, wanted *regexp.Regexp, scale float64) (steep []string) {
	// With threads to spare, the bystander waits for the broker and the kernel, and not for this program's scheduler.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 4)
	const row = "%-16s %-8s %18s %23s %7s %15s %15s %11s\n"
	fmt.Printf(row, "job", "each", "sizes", "µs each", "growth", "others' p99 ms", "worst ms", "peak MB")
	for _, c := range allCliffs() {
		if !wanted.MatchString(c.name) {
			continue
		}
		usual, large := c.measure(binary, scale, c.size/10), c.measure(binary, scale, c.size)
		both := func(format string, value func(strain) float64) string {
			return fmt.Sprintf(format+" / "+format, value(usual), value(large))
		}
		growth := large.micros / usual.micros
		fmt.Printf(row, c.name, c.operation, fmt.Sprint(usual.size, " / ", large.size),
			both("%.5g", func(s strain) float64 { return s.micros }), fmt.Sprintf("%.2f", growth),
			both("%.1f", func(s strain) float64 { return s.p99.Seconds() * 1e3 }),
			both("%.1f", func(s strain) float64 { return s.worst.Seconds() * 1e3 }),
			both("%.0f", func(s strain) float64 { return s.peakMB }))
		if growth > mostGrowth || max(usual.p99, large.p99) > mostP99 {
			steep = append(steep, c.name)
		}
	}
	return steep
}

func (c cliff) measure(binary string, scale float64, size int) (s strain) {
	withProcess(binary, c.secure, func(p *process) {
		j := &job{process: p, top: p.topology(), scale: scale}
		s.size = max(j.scaled(size), c.least)
		timed := c.prepare(j, s.size)
		stop, began := bystander(p.broker), time.Now()
		defer stop() // before the broker goes, or its failure would hide the job's
		operations := timed()
		s.micros = time.Since(began).Seconds() * 1e6 / float64(operations)
		time.Sleep(j.aftermath)
		trips := stop()
		s.p99, s.worst, s.peakMB = trips.Percentile(99), trips.Percentile(100), p.statusMB("VmHWM")
	})
	return s
}

// bystander makes a round trip about every millisecond, until the function that it returns is called.
func bystander(b broker) (stop func() *load.Latencies) {
	const pause = time.Millisecond
	name, c, trips := b.topology().queue(nil), b.dial(), load.NewLatencies()
	check(c.Consume(name, 0))
	message := transient(100).To("", name)
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for ; trips.Count() == 0 || !stopped.Load(); time.Sleep(pause) {
			began := time.Now()
			c.Publish(message, load.Stamp{})
			c.receive()
			// A slow trip also stands for those that would have begun meanwhile.
			took := time.Since(began)
			for trips.Record(took, 1); took >= 2*pause; trips.Record(took, 1) {
				took -= pause
			}
		}
	})
	return func() *load.Latencies {
		stopped.Store(true)
		running.Wait()
		return trips
	}
}
