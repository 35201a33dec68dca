// Package metrics serves Prometheus's text format under RabbitMQ's names. Each
// metric is a row of one table, and a scrape reads the broker's own figures and
// streams them out, so nothing is kept or counted for the sake of metrics.
package metrics

import (
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt"
)

// Options configure the metrics.
type Options struct {
	Logger      *slog.Logger
	ClusterName func() string
	// Findings, if set, returns all that is wrong, given the figures of the queues.
	Findings func([]engine.QueueStats) []admin.Finding
	// Path is that of the aggregated metrics, with no slash at its end.
	Path string
	// PerObject has Path answer as Path/per-object does.
	PerObject bool
	// Authenticate asks for the password of a user who may monitor.
	Authenticate bool
	// MQTT, if set, is its share of the counts of messages.
	MQTT *mqtt.Counters
	// Cluster is nil on a single broker.
	Cluster admin.Cluster
}

// Host is the node around the broker.
type Host interface {
	Info() admin.HostInfo
	Usage() admin.Usage
}

// The endpoints, by the names that rabbitmq_identity_info gives them.
const (
	aggregated = "aggregated"
	perObject  = "per-object"
	detailed   = "detailed"
)

type server struct {
	broker  *broker.Broker
	host    Host
	options Options

	own, shared []metric

	mu      sync.Mutex // guards highest; a leaf
	highest map[string]float64
}

// New returns the handler of the three endpoints.
func New(b *broker.Broker, host Host, o Options) http.Handler { return newServer(b, host, o) }

func newServer(b *broker.Broker, host Host, o Options) *server {
	return &server{broker: b, host: host, options: o, own: ownTable(), shared: sharedTable(), highest: map[string]float64{}}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rest, below := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, "/"), s.options.Path)
	endpoint, known := map[string]string{"": aggregated, "/" + perObject: perObject, "/" + detailed: detailed}[rest]
	switch {
	case !below || !known:
		http.Error(w, "not found; the metrics are at "+s.options.Path+"/, and the management API has a port of its own", http.StatusNotFound)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET", http.StatusMethodNotAllowed)
	case s.options.Authenticate && !s.mayMonitor(r):
		w.Header().Set("WWW-Authenticate", `Basic realm="RabbitMQ Prometheus"`)
		http.Error(w, "log in as a user tagged monitoring or administrator", http.StatusUnauthorized)
	default:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		query := r.URL.Query()
		out, sc := newEncoder(w), newScrape(s, endpoint, query)
		sc.write(out, s.own)
		sc.writeShared(r.Context(), out, query)
		_ = out.w.Flush() // it fails only if the client has gone
	}
}

func (s *server) mayMonitor(r *http.Request) bool {
	name, password, given := r.BasicAuth()
	if !given {
		return false
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	user, err := s.broker.Authenticate(r.Context(), name, password, peer.Addr())
	if err == nil && !slices.Contains(user.Tags, "monitoring") && !slices.Contains(user.Tags, "administrator") {
		err = errors.New("the user is tagged neither monitoring nor administrator")
	}
	if err != nil {
		s.options.Logger.Warn("metrics login refused", "peer", r.RemoteAddr, "user", name, "cause", err)
	}
	return err == nil
}

func (s *scrape) write(out *encoder, table []metric) {
	for i := range table {
		if name := table[i].nameIn(s); name != "" {
			out.begin(name, &table[i])
			table[i].samples(s, out)
		}
	}
}

// neverLower keeps a sum over all queues from seeming to be reset. A queue that
// is deleted during a scrape is missed by that one, and counted by the next.
func (s *server) neverLower(series string, value float64) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.highest[series] = max(s.highest[series], value)
	return s.highest[series]
}
