package ops

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/console"
	"github.com/warren/warren/internal/httpapi"
	"github.com/warren/warren/internal/metrics"
)

// A stage is three single brokers that are told they are a cluster, led by the first. It holds
// still the states that a real cluster only passes through. Nothing is replicated or forwarded.
type stage struct {
	boxes []box

	mu       sync.Mutex // guards the fields below
	status   cluster.Status
	operator map[string]http.Handler // by address, of those that answer
	refusal  error
	changes  []string
}

type stagedNode struct {
	admin.Host
	*stage
	name, address string
}

func newStage(t *testing.T) *stage {
	s := &stage{status: cluster.Status{Leader: "a:1", Term: 7, Commit: 99}, operator: map[string]http.Handler{}}
	for _, host := range []string{"a", "b", "c"} {
		b := ownBroker(t)
		n := stagedNode{b.broker.node, s, "rabbit@" + host, host + ":1"}
		s.status.Nodes = append(s.status.Nodes, cluster.NodeStatus{Address: n.address, Name: n.name, Role: cluster.Follower, Reachable: true})
		a := admin.New(b.broker.node.Broker, n, admin.Options{Cluster: n, ClusterName: "staged"})
		t.Cleanup(a.Close)
		o := metrics.Options{Logger: slog.New(slog.DiscardHandler), ClusterName: a.ClusterName, Path: "/metrics", Cluster: n, Findings: a.FindingsWith}
		operator, public := http.NewServeMux(), http.NewServeMux()
		operator.Handle("/api/", httpapi.NewLocal(a))
		operator.Handle(metrics.SharedPath, metrics.Shared(b.broker.node.Broker, n, o))
		public.Handle("/api/", httpapi.New(a, httpapi.Options{}))
		public.Handle("/metrics/", metrics.New(b.broker.node.Broker, n, o))
		public.Handle("/", console.New(a, console.Options{Peer: httpapi.Options{}.Peer, MaxBodyBytes: 1 << 20}))
		server := httptest.NewServer(public)
		t.Cleanup(server.Close)
		b.broker.httpURL, b.broker.metricsURL, s.operator[n.address] = server.URL, server.URL+"/metrics", operator
		s.boxes = append(s.boxes, b)
	}
	s.status.Nodes[0].Role = cluster.Leader
	return s
}

func (s *stage) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *stage) stop(i int) {
	s.set(func() {
		s.status.Nodes[i].Reachable = false
		delete(s.operator, s.status.Nodes[i].Address)
	})
}

func (n stagedNode) Info() admin.HostInfo {
	info := n.Host.Info()
	info.Name = n.name
	return info
}

// Status keeps from a follower what only a leader knows.
func (n stagedNode) Status() (s cluster.Status) {
	n.set(func() { s, s.Self, s.Nodes = n.status, n.address, slices.Clone(n.status.Nodes) })
	for i, other := range s.Nodes {
		if s.Self != s.Leader && other.Address != s.Self && other.Address != s.Leader {
			s.Nodes[i] = cluster.NodeStatus{Address: other.Address, Name: other.Name, Role: other.Role}
		}
	}
	return s
}

func (s *stage) note(change string) (err error) {
	s.set(func() { s.changes, err = append(s.changes, change), s.refusal })
	return err
}

func (s *stage) Add(_ context.Context, address string) error   { return s.note("add " + address) }
func (s *stage) Remove(_ context.Context, node string) error   { return s.note("remove " + node) }
func (s *stage) Transfer(_ context.Context, node string) error { return s.note("transfer " + node) }

func (s *stage) Ask(ctx context.Context, address, path string) ([]byte, error) {
	var handler http.Handler
	if s.set(func() { handler = s.operator[address] }); handler == nil {
		return nil, errors.New("connection refused")
	}
	w := httptest.NewRecorder()
	if handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)); w.Code != http.StatusOK {
		return nil, fmt.Errorf("status %d", w.Code)
	}
	return w.Body.Bytes(), nil
}
