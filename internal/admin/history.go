package admin

import (
	"slices"
	"time"
)

// Span is how far back a chart looks, at the finest step that the sampler keeps for so long.
type Span struct {
	Range
	// From is where the history begins: Age before Until, or when the broker started.
	From, Until time.Time
}

// Ranges asks for the history of every figure over the span.
func (s Span) Ranges() Ranges { return Ranges{s.Range, s.Range, s.Range, s.Range} }

// BrokerSpans returns the spans of Overview's and Node's history, from the shortest.
// Only the whole broker has a day's, and who sees part of it gets ObjectSpans.
func (u *Actor) BrokerSpans() []Span {
	if !u.Has(Monitoring) {
		return u.ObjectSpans()
	}
	return u.admin.spans(slices.Concat(objectRetention[:1], brokerRetention))
}

// ObjectSpans returns the spans of the history of a queue, exchange, connection, channel or vhost.
func (u *Actor) ObjectSpans() []Span { return u.admin.spans(objectRetention) }

func (a *Admin) spans(tiers retention) (all []Span) {
	now := time.Now()
	for _, tier := range tiers {
		r := Range{time.Duration(tier.age) * sampleInterval, time.Duration(tier.step) * sampleInterval}
		all = append(all, Span{r, now.Add(-min(r.Age, now.Sub(a.sampler.started))), now})
	}
	return all
}

// Point is a figure, or its rate, at one time.
type Point struct {
	Time  time.Time
	Value float64
}

// samples returns those of a figure from the oldest on, which is the last that is not after From.
func (s Span) samples(d Details) (points []Point) {
	if d.Trend == nil {
		return nil
	}
	for _, sample := range slices.Backward(d.Samples) {
		if sample.TimeMillis <= s.From.UnixMilli() {
			points = points[:0]
		}
		points = append(points, Point{time.UnixMilli(sample.TimeMillis), float64(sample.Value)})
	}
	return points
}

func slope(from, to Point) float64 { return (to.Value - from.Value) / to.Time.Sub(from.Time).Seconds() }

// Levels returns a figure's history from the beginning of the span to its present value.
func (s Span) Levels(present int64, d Details) []Point {
	points := append(s.samples(d), Point{s.Until, float64(present)})
	if first := points[0]; len(points) > 1 && first.Time.Before(s.From) {
		points[0] = Point{s.From, first.Value + slope(first, points[1])*s.From.Sub(first.Time).Seconds()}
	}
	return points
}

// Rates returns a counter's change per second in each step of the span, and lastly its present rate.
func (s Span) Rates(d Details) []Point {
	counts, points := s.samples(d), []Point{{Time: s.From}}
	for i := 1; i < len(counts); i++ {
		points = append(points, Point{counts[i].Time, max(slope(counts[i-1], counts[i]), 0)})
	}
	points = append(points, Point{s.Until, d.Rate})
	points[0].Value = points[1].Value // the first step's rate holds from its beginning
	return points
}

// Backlog returns the history of a listed queue's length. It is much cheaper than Queue, for a row of a listing.
func (u *Actor) Backlog(listed *Queue, s Span) ([]Point, error) {
	q, err := u.findQueue(listed.VHost, listed.Name)
	if err != nil {
		return nil, err
	}
	r, err := u.admin.read(s.Ranges(), 1)
	if err != nil {
		return nil, err
	}
	return s.Levels(listed.Messages, Details{Trend: r.meter(figures{}, subject{queue: q.ID}).trend(messages, s.Range)}), nil
}
