package node

import (
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/console"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/httpapi"
	"github.com/warren/warren/internal/metrics"
)

// stack is what stands on one engine. A single broker has one for life; a node of a cluster has one after another.
type stack struct {
	Broker *broker.Broker
	Admin  *admin.Admin

	// Each is made when it is first asked for.
	management, operator, metrics, sharedMetrics func() http.Handler
}

// newStack takes nil for the cluster of a single broker.
func (n *Node) newStack(e *engine.Engine, c admin.Cluster) *stack {
	cfg, logger := &n.options.Config, n.options.Logger
	b := broker.New(e, broker.Options{
		Logger: logger, LoopbackUsers: cfg.LoopbackUsers,
		MaxMessageBytes: cfg.MaxMessageSize, ConsumerMaxPerChannel: cfg.ConsumerMaxPerChannel, MemoryBytes: n.memory.limit,
	})
	a := admin.New(b, n, admin.Options{
		Logger: logger, HashingAlgorithm: cfg.HashingAlgorithm, DefaultQueueType: cfg.DefaultQueueType, ClusterName: cfg.ClusterName, Cluster: c,
	})
	p := &cfg.Prometheus
	scrapes := metrics.Options{
		Logger: logger, ClusterName: a.ClusterName, Path: p.Path, PerObject: p.PerObject, Authenticate: p.Authenticate,
		Findings: a.FindingsWith, MQTT: &n.mqttCounters, Cluster: c,
	}
	return &stack{
		Broker: b, Admin: a,
		management:    sync.OnceValue(func() http.Handler { return n.newManagement(a) }),
		operator:      sync.OnceValue(func() http.Handler { return httpapi.NewLocal(a) }),
		metrics:       sync.OnceValue(func() http.Handler { return metrics.New(b, n, scrapes) }),
		sharedMetrics: sync.OnceValue(func() http.Handler { return metrics.Shared(b, n, scrapes) }),
	}
}

// newManagement returns the API and the console.
func (n *Node) newManagement(a *admin.Admin) http.Handler {
	cfg := &n.options.Config.Management
	options := httpapi.Options{
		Logger: n.options.Logger, PathPrefix: cfg.PathPrefix,
		AllowedHosts: cfg.AllowedHosts, AllowedOrigins: cfg.AllowedOrigins, MaxBodyBytes: cfg.MaxBodyBytes,
	}
	api, apiRoot := httpapi.New(a, options), path.Join("/", cfg.PathPrefix, "api")+"/"
	pages := console.New(a, console.Options{
		Logger: n.options.Logger, PathPrefix: cfg.PathPrefix, Peer: options.Peer, MaxBodyBytes: cfg.MaxBodyBytes,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, header := range cfg.Headers {
			w.Header().Set(header.Name, header.Value)
		}
		if strings.HasPrefix(r.URL.Path+"/", apiRoot) { // a ServeMux would clean names such as ".." out of the path
			api.ServeHTTP(w, r)
		} else {
			pages.ServeHTTP(w, r)
		}
	})
}
