package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/load"
)

// report is the whole result, in the form that --json prints.
type report struct {
	Passed bool         `json:"passed"`
	Shapes []comparison `json:"shapes"`
}

type comparison struct {
	Name    string    `json:"name"`
	Shape   shape     `json:"shape"`
	Brokers []summary `json:"brokers"`
}

type shape struct {
	Publishers      int     `json:"publishers"`
	Consumers       int     `json:"consumers"`
	Queues          int     `json:"queues"`
	Size            int     `json:"size"`
	Headers         int     `json:"headers"`
	Persistent      bool    `json:"persistent"`
	Rate            int     `json:"rate"`
	Confirms        int     `json:"confirms"`
	Prefetch        int     `json:"prefetch"`
	WorkSeconds     float64 `json:"work_seconds"`
	InFlight        int     `json:"in_flight"`
	Exchange        string  `json:"exchange"`
	Bindings        int     `json:"bindings"`
	QueueType       string  `json:"queue_type"`
	Backlog         bool    `json:"backlog"`
	DurationSeconds float64 `json:"duration_seconds"`
	WarmUpSeconds   float64 `json:"warm_up_seconds"`
	Messages        int     `json:"messages"`
}

func describe(s load.Shape) shape {
	s = s.Complete()
	return shape{
		Publishers: s.Publishers, Consumers: s.Consumers, Queues: s.Queues, Size: s.Size, Headers: s.Headers, Persistent: s.Persistent,
		Rate: s.Rate, Confirms: s.Confirms, Prefetch: s.Prefetch, WorkSeconds: s.Work.Seconds(), InFlight: s.InFlight,
		Exchange: s.Exchange, Bindings: s.Bindings, QueueType: s.QueueType, Backlog: s.Backlog,
		DurationSeconds: s.Duration.Seconds(), WarmUpSeconds: s.WarmUp.Seconds(), Messages: s.Messages,
	}
}

// summary is one broker's rounds: the median of their rates, and all of their messages.
type summary struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Product string `json:"product"`
	rates
	Published int64        `json:"published"`
	Delivered int64        `json:"delivered"`
	Delivery  *percentiles `json:"delivery_latency_us"`
	Confirm   *percentiles `json:"confirm_latency_us"`
	Faults    load.Faults  `json:"faults"`
	Rounds    []rates      `json:"rounds"`
}

type rates struct {
	PublishRate float64 `json:"published_per_second"`
	DeliverRate float64 `json:"delivered_per_second"`
}

// percentiles are in microseconds.
type percentiles struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

func summarise(t target, rounds []load.Result) summary {
	s := summary{Name: t.name, URL: t.String(), Product: t.product}
	delivery, confirm := load.NewLatencies(), load.NewLatencies()
	var published, delivered []float64
	for _, r := range rounds {
		s.Published, s.Delivered = s.Published+r.Published, s.Delivered+r.Delivered
		s.Faults.Add(r.Faults)
		delivery.Merge(r.Delivery)
		confirm.Merge(r.Confirm)
		round := rates{tenths(r.PublishRate), tenths(r.DeliverRate)}
		s.Rounds, published, delivered = append(s.Rounds, round), append(published, round.PublishRate), append(delivered, round.DeliverRate)
	}
	s.rates = rates{median(published), median(delivered)}
	s.Delivery, s.Confirm = percentilesOf(delivery), percentilesOf(confirm)
	return s
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }

func median(values []float64) float64 {
	slices.Sort(values)
	return tenths((values[(len(values)-1)/2] + values[len(values)/2]) / 2)
}

// percentilesOf returns nil if nothing was timed.
func percentilesOf(l *load.Latencies) *percentiles {
	if l.Count() == 0 {
		return nil
	}
	at := func(percent float64) float64 {
		return tenths(float64(l.Percentile(percent)) / float64(time.Microsecond))
	}
	return &percentiles{at(50), at(90), at(99), at(99.9), at(100)}
}

// faults returns those that there were, or nothing.
func (s summary) faults() string {
	var parts []string
	for _, fault := range []struct {
		count int64
		name  string
	}{
		{s.Faults.Lost, "lost"}, {s.Faults.Doubled, "doubled"}, {s.Faults.Reordered, "reordered"},
		{s.Faults.Damaged, "damaged"}, {s.Faults.Refused, "refused"},
	} {
		if fault.count > 0 {
			parts = append(parts, grouped(float64(fault.count))+" "+fault.name)
		}
	}
	return strings.Join(parts, ", ")
}

// verdict returns an error if any broker failed the check.
func (r report) verdict() error {
	var failures []error
	for _, c := range r.Shapes {
		for _, s := range c.Brokers {
			if faults := s.faults(); faults != "" {
				failures = append(failures, fmt.Errorf("%s on %s: %s", c.Name, s.Name, faults))
			}
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return exit.Failure.Errorf("the check failed: %w", errors.Join(failures...))
}
