package console

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/admin"
)

// chart is drawn in a square of 100 by 100 that is stretched to fit. Its labels lie outside, so they are not.
type chart struct {
	Title, Note string
	Lines       []line
	Levels      []tick
	Times       []tick
	Readings    []reading
}

type line struct{ Name, Present, Points, Area string }

type tick struct{ At, Text string }

// reading is a strip of the chart that tells its values on hover.
type reading struct{ X, Width, At, Text string }

// curve is a figure's history. Those of one chart have the same times.
type curve struct {
	name   string
	points []admin.Point
}

type unit struct {
	exact, axis func(float64) string
	base        float64
}

func countUnit() unit    { return unit{count[float64], brief, 1000} }
func rateUnit() unit     { return unit{rate, func(n float64) string { return brief(n) + "/s" }, 1000} }
func sizeUnit() unit     { return unit{size, size, 1024} }
func sizeRateUnit() unit { return unit{sizeRate, sizeRate, 1024} }

const gridSteps = 4

// ceiling returns a top for the axis that divides into round steps.
func (u unit) ceiling(highest float64) float64 {
	step, scale := max(highest/gridSteps, 1), 1.0
	for step >= u.base {
		step, scale = step/u.base, scale*u.base
	}
	for _, round := range []float64{1, 2, 3, 5, 10, 15, 20, 30, 50, 100, 150, 200, 300, 500} {
		if step <= round {
			return round * scale * gridSteps
		}
	}
	return u.base * scale * gridSteps
}

func coordinate(n float64) string { return strconv.FormatFloat(math.Round(n*100)/100, 'f', -1, 64) }

func across(s admin.Span, t time.Time) float64 {
	return 100 - 100*s.Until.Sub(t).Seconds()/s.Age.Seconds()
}

func polyline(s admin.Span, points []admin.Point, top float64) string {
	return strings.Join(convert(points, func(p admin.Point) string {
		return coordinate(across(s, p.Time)) + "," + coordinate(100-100*p.Value/top)
	}), " ")
}

func highest(points []admin.Point) (n float64) {
	for _, p := range points {
		n = max(n, p.Value)
	}
	return n
}

func plot(title string, s admin.Span, u unit, curves ...curve) *chart {
	c, top := &chart{Title: title}, 0.0
	for _, curve := range curves {
		top = max(top, u.ceiling(highest(curve.points)))
	}
	for _, curve := range curves {
		points := polyline(s, curve.points, top)
		area := points + " 100,100 " + coordinate(across(s, curve.points[0].Time)) + ",100"
		c.Lines = append(c.Lines, line{curve.name, u.exact(curve.points[len(curve.points)-1].Value), points, area})
	}
	for i := range gridSteps + 1 {
		c.Levels = append(c.Levels, tick{fmt.Sprint(100-100*i/gridSteps, "%"), u.axis(top * float64(i) / gridSteps)})
	}
	c.Times = []tick{{"0%", ago(s.Age)}, {"50%", ago(s.Age / 2)}, {"100%", "now"}}
	c.Readings = readings(s, u, curves)
	return c
}

func readings(s admin.Span, u unit, curves []curve) (all []reading) {
	points := curves[0].points
	for i, p := range points {
		at := across(s, p.Time)
		from, to := (across(s, points[max(i-1, 0)].Time)+at)/2, (across(s, points[min(i+1, len(points)-1)].Time)+at)/2
		lines := []string{ago(s.Until.Sub(p.Time))}
		for _, c := range curves {
			if i < len(c.points) {
				lines = append(lines, c.name+": "+u.exact(c.points[i].Value))
			}
		}
		all = append(all, reading{coordinate(from), coordinate(to - from), coordinate(at), strings.Join(lines, "\n")})
	}
	return all
}

func (c *chart) noting(note string) *chart { c.Note = note; return c }

// sparkline is empty for a figure that has stayed at zero.
func sparkline(s admin.Span, points []admin.Point) string {
	top := highest(points)
	return when(top > 0, polyline(s, points, max(top, 1)))
}

// timeline is the span that the query picks, with links to the others.
type timeline struct {
	admin.Span
	choices []choice
}

func (r *request) timeline(spans []admin.Span) timeline {
	key := func(s admin.Span) string { return strings.ReplaceAll(duration(s.Age), " ", "") }
	t := timeline{Span: spans[0]}
	for _, s := range spans {
		if key(s) == r.query.Get("range") {
			t.Span = s
		}
	}
	t.choices = convert(spans, func(s admin.Span) choice { return choice{duration(s.Age), r.here("range", key(s)), s.Age == t.Age} })
	return t
}

func (t timeline) section(charts ...*chart) *section {
	return &section{Title: "History", Choices: t.choices, Charts: charts}
}

func (t timeline) messageRates(s *admin.MessageStats) *chart {
	s = orZero(s)
	curves := []curve{{"Published", t.Rates(s.PublishDetails)}, {"Delivered", t.Rates(s.DeliverGetDetails)}, {"Acked", t.Rates(s.AckDetails)}}
	if again := t.Rates(s.RedeliverDetails); highest(again) > 0 {
		curves = append(curves, curve{"Redelivered", again})
	}
	return plot("Message rates", t.Span, rateUnit(), curves...)
}

func (t timeline) backlog(l *admin.Lengths) *chart {
	return plot("Backlog", t.Span, countUnit(),
		curve{"Ready", t.Levels(l.Ready, l.ReadyDetails)}, curve{"Unacknowledged", t.Levels(l.Unacknowledged, l.UnacknowledgedDetails)})
}

func (t timeline) traffic(d *admin.Traffic) *chart {
	return plot("Network", t.Span, sizeRateUnit(), curve{"From clients", t.Rates(d.ReceivedDetails)}, curve{"To clients", t.Rates(d.SentDetails)})
}

func (t timeline) resources(n *admin.Node) []*chart {
	return []*chart{
		plot("Memory", t.Span, sizeUnit(), curve{"Used", t.Levels(n.MemoryUsed, n.MemoryDetails)}).
			noting("Publishers wait above " + size(float64(n.MemoryLimit))),
		plot("Disk", t.Span, sizeUnit(), curve{"Free", t.Levels(n.DiskFree, n.DiskFreeDetails)}).
			noting("Publishers wait below " + size(float64(n.DiskFreeLimit))),
	}
}

// orZero stands in for the statistics that admin leaves out while they are all zero.
func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
