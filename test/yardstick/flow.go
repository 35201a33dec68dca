package main

import (
	"time"

	"github.com/warren/warren/internal/load"
)

// sound returns a run's result, unless a message was missing, extra, resized, refused or out of order.
func sound(result load.Result, err error) load.Result {
	if check(err); result.Faults != (load.Faults{}) {
		fail("%+v", result.Faults)
	}
	return result
}

// flow is a steady stream from publishers to consumers. Its figure counts deliveries.
type flow load.Shape

func (f flow) run(b broker, d time.Duration) []figure {
	f.Duration, f.WarmUp = d, d/4
	var watch func(name, unit string, count int64) figure
	var before int64
	var result figure
	sound(load.Run(b.ctx, b.Broker, load.Shape(f), func(p load.Progress) {
		switch {
		case p.Phase == load.Measuring && watch == nil:
			watch, before = b.stopwatch(), p.Delivered
		case p.Phase == load.Stopping && result.unit == "":
			result = watch("", "msg/s", p.Delivered-before)
		}
	}))
	return []figure{result}
}

// backlog fills one queue while nobody consumes, then drains it. Its size follows the duration.
type backlog load.Shape

func (l backlog) run(b broker, d time.Duration) []figure {
	const perSecond = 300_000
	l.Messages = int(d.Seconds() * perSecond)
	var watch func(name, unit string, count int64) figure
	var figures []figure
	phase, peak := load.WarmingUp, 0.0
	sound(load.Run(b.ctx, b.Broker, load.Shape(l), func(p load.Progress) {
		if phase < load.Draining {
			peak = max(peak, b.memoryMB())
		}
		if p.Phase == phase {
			return
		}
		switch phase = p.Phase; phase {
		case load.Measuring, load.Draining:
			watch = b.stopwatch()
		case load.Stopping:
			figures = append(figures, watch("fill", "msg/s", p.Published))
		case load.Done:
			figures = append(figures, watch("drain", "msg/s", p.Delivered))
		}
	}))
	return append(figures, figure{name: "memory", unit: "MB", value: peak, lowerIsBetter: true})
}

// latency publishes at a fixed rate and times each message to its delivery.
type latency load.Shape

func (l latency) run(b broker, d time.Duration) []figure {
	l.Duration = d
	times := sound(load.Run(b.ctx, b.Broker, load.Shape(l), nil)).Delivery
	return []figure{
		{name: "p50", unit: "µs", value: times.Percentile(50).Seconds() * 1e6, lowerIsBetter: true},
		{name: "p99", unit: "µs", value: times.Percentile(99).Seconds() * 1e6, lowerIsBetter: true},
	}
}
