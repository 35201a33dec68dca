package bench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/cli/render"
)

// keptRate is the share of a fixed rate below which a broker has fallen behind.
const keptRate = 0.95

// print writes a table with a column for each broker.
func (c comparison) print(out io.Writer, afterAnother bool) error {
	if afterAnother {
		fmt.Fprintln(out)
	}
	render.Linef(out, "%s: %v", c.Name, c.Shape)
	table := render.Table{Headless: true, Columns: make([]string, 1+len(c.Brokers))}
	row := func(name string, text func(summary) string) {
		cells := []render.Cell{render.Plain("  " + name)}
		for _, s := range c.Brokers {
			cells = append(cells, render.Plain(text(s)))
		}
		table.Rows = append(table.Rows, cells)
	}
	rate := func(name string, of func(summary) float64) {
		row(name, func(s summary) string {
			if first := of(c.Brokers[0]); len(c.Brokers) > 1 && first > 0 {
				return fmt.Sprintf("%s (%sx)", grouped(of(s)), threeDigits(of(s)/first))
			}
			return grouped(of(s))
		})
	}
	latency := func(name string, of func(summary) *percentiles) {
		if slices.ContainsFunc(c.Brokers, func(s summary) bool { return of(s) == nil }) {
			return
		}
		row(name+" p50", func(s summary) string { return span(of(s).P50) })
		row(name+" p90", func(s summary) string { return span(of(s).P90) })
		row(name+" p99", func(s summary) string { return span(of(s).P99) })
		row(name+" p99.9", func(s summary) string { return span(of(s).P999) })
		row(name+" max", func(s summary) string { return span(of(s).Max) })
	}
	row("broker", func(s summary) string { return s.Name })
	row("product", func(s summary) string { return s.Product })
	rate("published/s", func(s summary) float64 { return s.PublishRate })
	rate("delivered/s", func(s summary) float64 { return s.DeliverRate })
	latency("delivery", func(s summary) *percentiles { return s.Delivery })
	latency("confirm", func(s summary) *percentiles { return s.Confirm })
	row("deliveries", func(s summary) string { return grouped(float64(s.Delivered)) })
	row("check", func(s summary) string { return cmp.Or(s.faults(), "passed") })
	err := table.Print(out, render.Aligned)
	for _, s := range c.Brokers {
		if s.PublishRate < keptRate*float64(c.Shape.Rate) {
			render.Linef(out, "  %s fell behind the rate, so its latencies grow with the duration.", s.Name)
		}
	}
	return err
}

func (s shape) String() string {
	var parts []string
	say := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	say(true, "%s, %s, %s, %s bytes", counted(s.Publishers, "publisher"), counted(s.Queues, "queue"), counted(s.Consumers, "consumer"), grouped(float64(s.Size)))
	say(s.QueueType != "", "%s", s.QueueType)
	say(s.Exchange != "", "%s", s.Exchange)
	say(s.Bindings > 0, "%s", counted(s.Bindings, "binding"))
	say(s.Headers > 0, "%s", counted(s.Headers, "header"))
	say(s.Persistent, "persistent")
	say(s.Confirms > 0, "confirms %d", s.Confirms)
	say(s.Prefetch > 0, "prefetch %d", s.Prefetch)
	say(s.WorkSeconds > 0, "work %s", span(s.WorkSeconds*1e6))
	say(s.Rate > 0, "%s a second", grouped(float64(s.Rate)))
	say(s.Backlog, "backlog")
	say(s.Messages > 0, "%s", counted(s.Messages, "message"))
	say(s.Messages == 0, "for %g s", s.DurationSeconds)
	return strings.Join(parts, ", ")
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(float64(n)) + " " + noun
}

// grouped returns a number that is not negative, rounded, with commas between its thousands.
func grouped(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

func threeDigits(x float64) string {
	if x >= 100 {
		return grouped(x)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

func span(micros float64) string {
	switch {
	case micros < 999.5:
		return threeDigits(micros) + " µs"
	case micros < 999_500:
		return threeDigits(micros/1e3) + " ms"
	}
	return threeDigits(micros/1e6) + " s"
}
