package metrics

import "github.com/warren/warren/internal/admin"

func findingMetrics() []metric {
	return []metric{{
		name: "warren_findings", families: "findings", samples: writeFindings,
		help: "What `warren doctor` finds wrong, by kind and severity",
	}}
}

// writeFindings gives every kind a series in the aggregate, so that an alert can tell none from no answer.
func writeFindings(s *scrape, e *encoder) {
	if s.options.Findings == nil {
		return
	}
	var order []string
	counts := map[string]float64{}
	add := func(f admin.Finding, n float64) {
		pairs := []string{"kind", string(f.Kind), "severity", string(f.Kind.Severity())}
		if s.itemized {
			pairs = append(pairs, "vhost", f.VHost, "queue", f.Queue, "exchange", f.Exchange)
		}
		series := labels(pairs...)
		if _, seen := counts[series]; !seen {
			order = append(order, series)
		}
		counts[series] += n
	}
	if !s.itemized {
		for _, kind := range admin.FindingKinds() {
			add(admin.Finding{Kind: kind}, 0)
		}
	}
	for _, f := range s.options.Findings(s.queues().items) {
		if f.VHost == "" || !s.excludes(f.VHost) {
			add(f, 1)
		}
	}
	for _, series := range order {
		e.sample(series, counts[series])
	}
}
