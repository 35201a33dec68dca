package metrics

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/cluster"
)

// SharedPath is where a follower asks the leader's operator API for what Shared serves.
const SharedPath = "/shared-metrics"

// leaderPatience is less than Prometheus's own, so that a node's figures arrive even if the leader's do not.
const leaderPatience = 5 * time.Second

// Shared returns the handler of the metrics that are the whole cluster's. It asks for no login.
func Shared(b *broker.Broker, host Host, o Options) http.Handler {
	o.PerObject = false // that is the follower's to say
	s := newServer(b, host, o)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if sc := newScrape(s, query.Get("endpoint"), query); sc.leads() {
			out := newEncoder(w)
			sc.write(out, s.shared)
			_ = out.w.Flush() // it fails only if the follower has gone
		} else {
			http.Error(w, "this node does not lead", http.StatusServiceUnavailable)
		}
	})
}

// leads is true of a single broker too.
func (s *scrape) leads() bool { return s.cluster.Leader == s.cluster.Self }

// writeShared leaves the figures out if there is no leader: a replica's own would be wrong.
func (s *scrape) writeShared(ctx context.Context, out *encoder, query url.Values) {
	if s.leads() {
		s.write(out, s.shared)
		return
	}
	if s.cluster.Leader == "" || query.Get("shared") == "leader" {
		return
	}
	if query.Set("endpoint", s.endpoint); s.endpoint == aggregated && s.itemized {
		query.Set("endpoint", perObject)
	}
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	text, err := s.options.Cluster.Ask(ctx, s.cluster.Leader, SharedPath+"?"+query.Encode())
	if err != nil {
		s.options.Logger.Warn("a scrape lacks the cluster's metrics, since the leader did not answer", "leader", s.cluster.Leader, "cause", err)
		return
	}
	_, _ = out.w.Write(text) // the writer keeps its error
}

// inCluster keeps metrics from a single broker's scrape.
func inCluster(metrics ...metric) []metric {
	for i, m := range metrics {
		metrics[i].samples = func(s *scrape, e *encoder) {
			if s.options.Cluster != nil {
				m.samples(s, e)
			}
		}
	}
	return metrics
}

// memberMetrics are each node's own.
func memberMetrics() []metric {
	return inCluster(
		single("warren_cluster_is_leader", "", "1 if this node leads its cluster.", func(s *scrape) int { return oneIf(s.leads()) }),
		single("warren_cluster_in_service", "", "1 if it can serve clients.", func(s *scrape) int { return oneIf(s.cluster.Problem == "") }),
		single("warren_cluster_term", "", "The election term that it is in. It rises with each change of leader.", func(s *scrape) uint64 { return s.cluster.Term }),
		single("warren_cluster_commit_index", "", "The last entry of the log that it knows a majority to have.", func(s *scrape) uint64 { return s.cluster.Commit }),
	)
}

// clusterMetrics are what the leader knows of all.
func clusterMetrics() []metric {
	perNode := func(name, help string, value func(*scrape, *cluster.NodeStatus) float64) metric {
		return metric{name: name, help: help, samples: func(s *scrape, e *encoder) {
			for _, n := range s.cluster.Nodes {
				e.sample(labels("node", n.Name, "address", n.Address), value(s, &n))
			}
		}}
	}
	return append(inCluster(
		single("warren_cluster_spare_voters", "", "How many more nodes may fail without stopping the cluster.",
			func(s *scrape) int { return admin.SpareVoters(s.cluster.Nodes) }),
		metric{name: "warren_cluster_node_info", help: "1 for each node, with its role.", samples: func(s *scrape, e *encoder) {
			for _, n := range s.cluster.Nodes {
				e.sample(labels("node", n.Name, "address", n.Address, "role", string(n.Role)), 1)
			}
		}},
		perNode("warren_cluster_node_up", "1 if the leader hears from a node.",
			func(_ *scrape, n *cluster.NodeStatus) float64 { return float64(oneIf(n.Reachable)) }),
		perNode("warren_cluster_node_lag_entries", "Committed entries of the log that it has yet to store.",
			func(_ *scrape, n *cluster.NodeStatus) float64 { return float64(n.LagEntries) }),
		perNode("warren_cluster_node_snapshot_remaining_bytes", "What is left of the snapshot that it is being sent, or 0.",
			func(_ *scrape, n *cluster.NodeStatus) float64 { return float64(n.SnapshotBytes - n.SnapshotSent) }),
		perNode("warren_cluster_node_connections", "The connections that clients have to it.", func(s *scrape, n *cluster.NodeStatus) float64 {
			return float64(total(s.connections(), func(c *connection) int { return oneIf(c.Node == n.Name) }))
		}),
	), single("rabbitmq_unreachable_cluster_peers_count", "", "Nodes that the leader cannot reach; a broker on its own has none.", unreachable))
}

func unreachable(s *scrape) int {
	return total(objects[cluster.NodeStatus]{items: s.cluster.Nodes}, func(n *cluster.NodeStatus) int { return oneIf(!n.Reachable && n.Role != cluster.Invited) })
}
