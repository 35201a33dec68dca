package metrics

import (
	"slices"
	"strings"
)

// metric is a row of the table.
type metric struct {
	name string
	// families are those of the detailed endpoint that include it, with spaces between.
	families string
	help     string
	samples  func(*scrape, *encoder)

	histogram bool
}

// everyFamily is for metrics that the detailed endpoint always has, under their usual names.
const everyFamily = "*"

// ownTable is what each node of a cluster has for itself.
func ownTable() []metric { return slices.Concat(identityMetrics(), nodeMetrics(), memberMetrics()) }

// sharedTable is what only the leader knows.
func sharedTable() []metric {
	return slices.Concat(clusterMetrics(), totalMetrics(), messageMetrics(),
		queueMetrics(), exchangeMetrics(), connectionMetrics(), channelMetrics(), findingMetrics())
}

func (m *metric) kind() string {
	switch {
	case m.histogram:
		return "histogram"
	case strings.HasSuffix(m.name, "_total"):
		return "counter"
	}
	return "gauge"
}

// nameIn returns the metric's name at a scrape's endpoint, or "" if it is not there.
func (m *metric) nameIn(s *scrape) string {
	onlyDetailed := strings.HasPrefix(m.name, "rabbitmq_cluster_")
	asked := func(family string) bool { return slices.Contains(s.families, family) }
	switch {
	case s.endpoint != detailed && !onlyDetailed, m.families == everyFamily:
		return m.name
	case !slices.ContainsFunc(strings.Fields(m.families), asked):
		return ""
	case onlyDetailed:
		return m.name
	}
	return strings.Replace(m.name, "_", "_detailed_", 1)
}

type number interface {
	~int | ~int64 | ~uint64 | ~float64
}

// single is a metric of one series with no labels.
func single[N number](name, families, help string, value func(*scrape) N) metric {
	return metric{name: name, families: families, help: help, samples: func(s *scrape, e *encoder) { e.sample("", float64(value(s))) }}
}

// kindOf makes metrics that have a series for each object of a kind, or one for them all.
type kindOf[T any] func(*scrape) objects[T]

// sum is a metric whose aggregate is the sum over the objects.
func (of kindOf[T]) sum(name, families, help string, value func(*T) int64) metric {
	return of.fold(name, families, help, func(a, b float64) float64 { return a + b }, func(_ *scrape, item *T) float64 { return float64(value(item)) })
}

func (of kindOf[T]) fold(name, families, help string, combine func(a, b float64) float64, value func(*scrape, *T) float64) metric {
	return metric{name: name, families: families, help: help, samples: func(s *scrape, e *encoder) {
		o, all := of(s), 0.0
		for i := range o.items {
			if v := value(s, &o.items[i]); s.itemized {
				e.sample(o.labels[i], v)
			} else {
				all = combine(all, v)
			}
		}
		if !s.itemized {
			e.sample("", all)
		}
	}}
}

// total adds up a figure of some objects.
func total[T any](o objects[T], value func(*T) int) (n int) {
	for i := range o.items {
		n += value(&o.items[i])
	}
	return n
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
