package main

import (
	"fmt"
	"time"

	"github.com/warren/warren/internal/load"
)

const rushMostMB = 400

// rush has 5,000 publishers send 10 million orders as fast as they are
// confirmed, while 50 workers take 2 ms over each. When the orders end, the
// workers hurry. It returns what falls short, and fails if an order is refused or lost.
func rush(binary string, scale float64) (short []string) {
	orders := max(1, int(10_000_000*scale))
	shape := load.Shape{
		Publishers: max(1, int(5000*scale)), Confirms: 10, Messages: orders, InFlight: orders, Size: 256, Persistent: true,
		Consumers: 50, Prefetch: 100, Work: 2 * time.Millisecond,
	}
	withProcess(binary, false, func(p *process) {
		var backlog int64
		var took time.Duration
		result := sound(load.Run(p.ctx, p.Broker, shape, func(now load.Progress) {
			backlog, took = max(backlog, now.Published-now.Delivered), now.Elapsed
		}))
		peak := p.statusMB("VmHWM")
		fmt.Printf("%d publishers sent %d orders at %.0f a second, confirmed in %v at p50 and %v at p99.\n", shape.Publishers, result.Published,
			result.PublishRate, result.Confirm.Percentile(50).Round(time.Microsecond), result.Confirm.Percentile(99).Round(time.Microsecond))
		fmt.Printf("%d waited at the peak. After %v all %d were delivered, once and in order, and none was refused.\n", backlog, took.Round(time.Millisecond), result.Delivered)
		fmt.Printf("The broker had %.0f MB resident at the peak; the goal is under %d.\n", peak, rushMostMB)
		if peak >= rushMostMB {
			short = []string{"memory"}
		}
	})
	return short
}
