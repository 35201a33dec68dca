package metrics

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type host struct{ startedAt time.Time }

func (h host) Info() admin.HostInfo { return admin.HostInfo{Name: "rabbit@a", StartedAt: h.startedAt} }
func (host) Usage() admin.Usage     { return admin.Usage{ConnectionLimit: 1} }

// newHandler returns the metrics of a broker with the queues in "/", and a queue "q" in the vhost "other".
func newHandler(t testing.TB, o Options, queues ...string) http.Handler {
	user := func(name, tag string) *catalog.User {
		return &catalog.User{Name: name, Tags: []string{tag}, HashingAlgorithm: broker.SHA256, PasswordHash: broker.HashPassword(broker.SHA256, "secret")}
	}
	e, err := engine.Open(vfs.NewMem(), engine.Options{FirstSettings: func() ([]catalog.Setting, error) {
		return []catalog.Setting{
			&catalog.VHostSettings{Name: "/"}, &catalog.VHostSettings{Name: "other"}, user("monitor", "monitoring"), user("app", "management"),
		}, nil
	}})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	d := engine.Definitions{
		Queues:   []record.Queue{{VHost: "other", Name: "q", Durable: true, Arguments: wire.AppendField(nil, "x-queue-type", wire.TextValue("quorum"))}},
		Bindings: []record.Binding{{VHost: "other", Source: "amq.topic", Destination: "q"}},
	}
	for _, name := range queues {
		d.Queues = append(d.Queues, record.Queue{VHost: "/", Name: name, Durable: true})
	}
	must(t, e.Define(d))
	o.Logger, o.Path, o.ClusterName = slog.New(slog.DiscardHandler), "/metrics", func() string { return `a "cluster"` }
	return New(broker.New(e, broker.Options{Logger: o.Logger}), host{time.Now()}, o)
}

// scraped reads an endpoint with Prometheus's own parser.
func scraped(t *testing.T, h http.Handler, target string) map[string]*dto.MetricFamily {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(w.Body)
	must(t, err)
	return families
}

func labelValues(family *dto.MetricFamily, name string) (values []string) {
	for _, m := range family.GetMetric() {
		for _, label := range m.Label {
			if label.GetName() == name {
				values = append(values, label.GetValue())
			}
		}
	}
	slices.Sort(values)
	return values
}

func TestNamesStayText(t *testing.T) {
	tricky := []string{"a\"} 1\nforged 1", `back\n\`, "é\t\r"}
	h := newHandler(t, Options{}, append(tricky, "\xfe", "\xff")...)
	got := labelValues(scraped(t, h, "/metrics/per-object")["rabbitmq_queue_messages"], "queue")
	if want := slices.Sorted(slices.Values(append(tricky, "q", "\ufffdFE", "\ufffdFF"))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEndpoints(t *testing.T) {
	h := newHandler(t, Options{}, "a", "b")
	for target, want := range map[string]map[string]int{ // to the number of series
		"/metrics":            {"rabbitmq_queue_messages": 1, "rabbitmq_queues": 1, "rabbitmq_queue_info": 0, "rabbitmq_cluster_vhost_status": 0},
		"/metrics/per-object": {"rabbitmq_queue_messages": 3, "rabbitmq_queues": 1, "rabbitmq_queue_info": 3, "rabbitmq_cluster_vhost_status": 0},
		"/metrics/detailed":   {"rabbitmq_identity_info": 1, "rabbitmq_detailed_queue_messages": 0, "rabbitmq_queues": 0},
		"/metrics/detailed?family=queue_coarse_metrics&vhost=%2F": {"rabbitmq_detailed_queue_messages": 2, "rabbitmq_detailed_queue_consumers": 0},
		"/metrics/detailed?family=queue_metrics&family=queue_consumer_count": {
			"rabbitmq_detailed_queue_consumers": 3, "warren_detailed_queue_oldest_message_age_seconds": 3,
		},
		"/metrics/detailed?family=vhost_status&family=exchange_bindings&vhost=other": {
			"rabbitmq_cluster_vhost_status": 1, "rabbitmq_cluster_exchange_bindings": 6,
		},
	} {
		families := scraped(t, h, target)
		for name, n := range want {
			if got := len(families[name].GetMetric()); got != n {
				t.Errorf("%s has %d series of %s, want %d", target, got, name, n)
			}
		}
	}
	if got := labelValues(scraped(t, newHandler(t, Options{PerObject: true}), "/metrics")["rabbitmq_queue_info"], "queue_type"); !slices.Equal(got, []string{"rabbit_quorum_queue"}) {
		t.Errorf("with PerObject, /metrics has the queue types %q", got)
	}
}

func TestTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(t, Options{})
		time.Sleep(1500 * time.Millisecond)
		families := scraped(t, h, "/metrics")
		if got := families["rabbitmq_erlang_uptime_seconds"].Metric[0].GetGauge().GetValue(); got != 1.5 {
			t.Errorf("the uptime is %v", got)
		}
		// On this clock a sync takes no time, so every bucket has them all.
		syncs := families["warren_journal_sync_duration_seconds"].Metric[0].GetHistogram()
		for _, bucket := range syncs.Bucket {
			if n := bucket.GetCumulativeCount(); n == 0 || n != syncs.GetSampleCount() {
				t.Errorf("%v of %d syncs", bucket, syncs.GetSampleCount())
			}
		}
		if got := syncs.Bucket[0].GetUpperBound(); got != 32e-6 {
			t.Errorf("the first bucket ends at %v", got)
		}
	})
}

func TestRefusals(t *testing.T) {
	h := newHandler(t, Options{Authenticate: true})
	for _, test := range []struct {
		method, target, user, password string
		status                         int
	}{
		{"GET", "/metrics/", "monitor", "secret", 200},
		{"GET", "/metrics", "", "", 401},
		{"GET", "/metrics", "monitor", "wrong", 401},
		{"GET", "/metrics/detailed", "app", "secret", 401},
		{"POST", "/metrics", "monitor", "secret", 405},
		{"GET", "/metricsdetailed", "monitor", "secret", 404},
		{"GET", "/per-object", "monitor", "secret", 404},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(test.method, test.target, nil)
		if test.user != "" {
			r.SetBasicAuth(test.user, test.password)
		}
		if h.ServeHTTP(w, r); w.Code != test.status {
			t.Errorf("%+v: got %d", test, w.Code)
		}
	}
}

var update = flag.Bool("update", false, "rewrite the table in docs/metrics.md")

func TestDocsMatchTheTable(t *testing.T) {
	const path, heading = "../../docs/metrics.md", "| Metric | Meaning | Detailed families |\n|---|---|---|\n"
	page, err := os.ReadFile(path)
	must(t, err)
	before, _, _ := strings.Cut(string(page), heading)
	var want strings.Builder
	want.WriteString(before + heading)
	for _, m := range append(ownTable(), sharedTable()...) {
		fmt.Fprintf(&want, "| `%s` | %s | %s |\n", m.name, m.help, strings.NewReplacer(" ", ", ", everyFamily, "all").Replace(m.families))
	}
	if *update {
		must(t, os.WriteFile(path, []byte(want.String()), 0o644))
	} else if want.String() != string(page) {
		t.Errorf("%s is out of date; run go test ./internal/metrics -update", path)
	}
}

type discarding struct{ http.ResponseWriter }

func (discarding) Write(b []byte) (int, error) { return io.Discard.Write(b) }

func BenchmarkScrapeOf10000Queues(b *testing.B) {
	var names []string
	for i := range 10_000 {
		names = append(names, fmt.Sprint("queue-", i))
	}
	h := newHandler(b, Options{}, names...)
	for name, target := range map[string]string{aggregated: "/metrics", perObject: "/metrics/per-object"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				h.ServeHTTP(discarding{httptest.NewRecorder()}, httptest.NewRequest(http.MethodGet, target, nil))
			}
		})
	}
}
