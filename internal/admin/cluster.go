package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/internal/cluster"
)

// Cluster is the cluster that a node belongs to. Any goroutine may call it.
// Add, Remove and Transfer work on the leader, and take a node by its address.
type Cluster interface {
	// Status returns this node's view, and does not wait.
	Status() cluster.Status
	Add(ctx context.Context, address string) error
	Remove(ctx context.Context, node string) error
	// Transfer makes a node the leader, or with "" the fittest one.
	Transfer(ctx context.Context, node string) error
	// Ask makes a GET of a path and query on another node's operator API, which
	// answers itself. Any status but 200 is an error.
	Ask(ctx context.Context, address, path string) ([]byte, error)
}

// askPatience bounds what a node that has just frozen adds to a request.
const askPatience = 2 * time.Second

// ClusterView is the whole cluster. A single broker's has itself as the leader, and no addresses.
type ClusterView struct {
	Name    string `json:"cluster_name"`
	Self    string `json:"self"`    // the address of the node that was asked
	Problem string `json:"problem"` // why that node cannot serve clients, if so
	Leader  string `json:"leader"`  // an address
	Term    uint64 `json:"term"`
	Commit  uint64 `json:"commit_index"`
	// LastTerm and LastIndex are where the log of Self ends.
	LastTerm  uint64 `json:"last_term"`
	LastIndex uint64 `json:"last_index"`
	// SpareVoters is how many more may fail. It is negative if a majority has.
	SpareVoters int      `json:"spare_voters"`
	Nodes       []Member `json:"nodes"`
}

// Member is a node of a ClusterView.
type Member struct {
	cluster.NodeStatus
	Connections int `json:"connections"`
	Account         // zero if it did not answer
}

// Title returns the member's name, or its address until it has joined.
func (m *Member) Title() string { return titleOf(m.NodeStatus) }

func titleOf(n cluster.NodeStatus) string { return cmp.Or(n.Name, n.Address) }

// Account is what only a node itself can tell.
type Account struct {
	Versions   `json:",omitzero"`
	Processors int        `json:"processors,omitzero"`
	Alarms     []string   `json:"alarms,omitzero"`
	Listeners  []Endpoint `json:"listeners,omitzero"`
}

// OwnView is what a node tells the others. Making it takes no other node.
type OwnView struct {
	Status  cluster.Status `json:"status"`
	Account Account        `json:"account"`
	// Connections, by node name, are known to the leader alone.
	Connections map[string]int `json:"connections"`
}

// clusterStatus takes a single broker for the leader of a cluster of one.
func (a *Admin) clusterStatus() cluster.Status {
	if c := a.options.Cluster; c != nil {
		return c.Status()
	}
	return cluster.Status{Nodes: []cluster.NodeStatus{{Name: a.host.Info().Name, Role: cluster.Leader, Reachable: true}}}
}

// InCluster reports whether the broker is a node of a cluster.
func (a *Admin) InCluster() bool { return a.options.Cluster != nil }

// follows reports whether another node is known to lead.
func follows(s cluster.Status) bool { return s.Leader != "" && s.Leader != s.Self }

// ask decodes another node's answer. The path is below /api.
func ask[T any](a *Admin, address, path string) (answer T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), askPatience)
	defer cancel()
	document, err := a.options.Cluster.Ask(ctx, address, "/api"+path)
	if err == nil {
		err = json.Unmarshal(document, &answer)
	}
	if err != nil {
		return answer, refusal(Unavailable, "the node at %s did not answer: %v", address, err)
	}
	return answer, nil
}

// together is convert for views that wait for other nodes.
func together[V any](nodes []cluster.NodeStatus, view func(cluster.NodeStatus) V) []V {
	views := make([]V, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() { views[i] = view(n) })
	}
	asking.Wait()
	return views
}

// OwnView returns what this node knows by itself.
func (u *Actor) OwnView() (OwnView, error) {
	if err := u.Require(Monitoring); err != nil {
		return OwnView{}, err
	}
	return u.admin.ownView(), nil
}

func (a *Admin) ownView() OwnView {
	v := OwnView{a.clusterStatus(), a.account(), map[string]int{}}
	for _, c := range a.broker.Clients() {
		v.Connections[cmp.Or(c.Node, a.host.Info().Name)]++
	}
	return v
}

func (a *Admin) account() Account {
	return Account{versions(), runtime.GOMAXPROCS(0), a.alarms(), a.endpoints()}
}

// ClusterView returns the cluster as its leader sees it or, if none answers, as this node does.
func (u *Actor) ClusterView() (ClusterView, error) {
	if err := u.Require(Monitoring); err != nil {
		return ClusterView{}, err
	}
	return u.admin.clusterView(), nil
}

func (a *Admin) clusterView() ClusterView {
	own := a.ownView()
	best, self := own, own.Status.Self
	if follows(own.Status) {
		if leaders, err := ask[OwnView](a, own.Status.Leader, "/warren/cluster/own"); err == nil {
			best = leaders
		}
	}
	s := best.Status
	informed := s.Leader == s.Self
	members := together(s.Nodes, func(n cluster.NodeStatus) Member {
		m := Member{NodeStatus: n, Connections: best.Connections[n.Name]}
		switch {
		case n.Address == self:
			m.Account = own.Account
		case n.Address == s.Self:
			m.Account = best.Account
		case informed && !n.Reachable:
		default:
			theirs, err := ask[OwnView](a, n.Address, "/warren/cluster/own")
			if m.Account = theirs.Account; !informed {
				m.Reachable = err == nil
			}
		}
		return m
	})
	return ClusterView{
		Name: a.ClusterName(), Self: self, Problem: own.Status.Problem, Leader: s.Leader, Term: s.Term, Commit: s.Commit,
		LastTerm: own.Status.LastTerm, LastIndex: own.Status.LastIndex,
		SpareVoters: SpareVoters(convert(members, func(m Member) cluster.NodeStatus { return m.NodeStatus })), Nodes: members,
	}
}

// accounts returns the members with what they tell. On a single broker it looks at no client.
func (a *Admin) accounts() []Member {
	if a.InCluster() {
		return a.clusterView().Nodes
	}
	return []Member{{NodeStatus: a.clusterStatus().Nodes[0], Account: a.account()}}
}

func votes(n cluster.NodeStatus) bool { return n.Role == cluster.Leader || n.Role == cluster.Follower }

// helps reports whether a node counts towards a majority now.
func helps(n cluster.NodeStatus) bool { return votes(n) && n.Reachable && n.SnapshotBytes == 0 }

func countNodes(nodes []cluster.NodeStatus, wanted func(cluster.NodeStatus) bool) int {
	return len(keep(slices.Clone(nodes), wanted))
}

// SpareVoters returns how many more of the nodes may fail and leave a majority.
func SpareVoters(nodes []cluster.NodeStatus) int {
	return countNodes(nodes, helps) - (countNodes(nodes, votes)/2 + 1)
}

// joined returns the nodes that have been part of the cluster, whether they are running or not.
func joined(s cluster.Status) []cluster.NodeStatus {
	return keep(slices.Clone(s.Nodes), func(n cluster.NodeStatus) bool { return n.Role != cluster.Invited })
}

// replicas says where every queue is.
func (a *Admin) replicas() *Replicas {
	r := &Replicas{a.host.Info().Name, []string{}, []string{}}
	for _, n := range joined(a.clusterStatus()) {
		if r.Members = append(r.Members, titleOf(n)); n.Reachable {
			r.Online = append(r.Online, titleOf(n))
		}
	}
	return r
}

// Presence is the least that a running node can say.
type Presence struct {
	Node    string `json:"node"`
	Problem string `json:"problem"` // why it cannot serve clients, if so
}

// Presence names the node, and takes no other.
func (u *Actor) Presence() Presence {
	return Presence{u.admin.host.Info().Name, u.admin.clusterStatus().Problem}
}
