package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/internal/cluster"
)

// fleet is a cluster's machines, simulated or real. Nodes are numbered from 0.
type fleet interface {
	dial(node int) (net.Conn, error)
	address(node int) string
	// status is zero for a node that does not answer.
	status(node int) cluster.Status
	transfer(leader, to int) error

	start(node int)
	stop(node int) // in an orderly way
	kill(node int)
	wipe(node int) // which is down

	block(from, to int)
	unblockAll()
}

// The lengths of outages. Nodes give up their clients after 5 s, which a brief one must not come to.
const (
	brief = 1500 * time.Millisecond
	long  = 8 * time.Second
)

// fault does some harm and undoes it.
type fault struct {
	name   string
	strike func(*trial)
}

// trial runs the workload on a fleet, through one fault after another.
type trial struct {
	fleet
	*workload
	nodes  []int
	random *rand.Rand
	leader int // when the cluster was last whole
	// excused are the nodes whose clients may lose their connections to the current fault.
	excused []int
	// excusable, if set, returns more of them when the fault is over.
	excusable func() []int
	script    []string
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func without(nodes []int, those ...int) []int {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int) bool { return slices.Contains(those, node) })
}

// agree returns the leader that these nodes follow, or -1 unless all of them can serve clients.
func agree(f fleet, nodes []int) int {
	address := f.status(nodes[0]).Leader
	for _, node := range nodes {
		if s := f.status(node); s.Leader != address || s.Problem != "" {
			return -1
		}
	}
	if i := slices.IndexFunc(nodes, func(node int) bool { return f.address(node) == address }); i >= 0 {
		return nodes[i]
	}
	return -1
}

// awaitWhole waits until just these nodes are the cluster, and all vote and have caught up.
func awaitWhole(f fleet, nodes []int) (leader int, err error) {
	behind := func(n cluster.NodeStatus) bool {
		return n.Role != cluster.Leader && n.Role != cluster.Follower || !n.Reachable || n.LagEntries > 0
	}
	if poll(func() bool {
		if leader = agree(f, nodes); leader < 0 {
			return false
		}
		members := f.status(leader).Nodes
		return len(members) == len(nodes) && !slices.ContainsFunc(members, behind)
	}) {
		return leader, nil
	}
	var views strings.Builder
	for _, node := range nodes {
		fmt.Fprintf(&views, "\n\tnode %d: %+v", node, f.status(node))
	}
	return 0, fmt.Errorf("stuck: nodes %v do not become a whole cluster:%s", nodes, &views)
}

// newTrial starts the workload on nodes that have been started.
func newTrial(t testing.TB, f fleet, size int, seed uint64) *trial {
	tr := &trial{fleet: f, nodes: upTo(size), random: rand.New(rand.NewPCG(seed, 2))}
	var err error
	tr.leader, err = awaitWhole(f, tr.nodes)
	must(t, err)
	tr.workload = startWorkload(seed, size, f.dial)
	tr.rollCall()
	return tr
}

// shuffled returns so many faults, with none repeated until all have had their turn.
func (tr *trial) shuffled(kinds []fault, count int) (all []fault) {
	if len(kinds) == 0 {
		tr.violate("no fault's name contains %q", *only)
		return nil
	}
	for len(all) < count {
		for _, i := range tr.random.Perm(len(kinds)) {
			all = append(all, kinds[i])
		}
	}
	return all[:count]
}

// run stops at the first violation.
func (tr *trial) run(faults ...fault) {
	defer tr.finish()
	for _, f := range faults {
		if tr.judgeLosses(tr.excused); tr.violated() {
			return
		}
		tr.excused = nil
		tr.round.Add(1)
		tr.awaitRush()
		tr.note("%s, with node %d leading", f.name, tr.leader)
		f.strike(tr)
		if tr.awaitWhole(tr.nodes); !tr.violated() {
			tr.rollCall()
		}
		if tr.excusable != nil {
			tr.excuse(tr.excusable()...)
		}
	}
	tr.judgeLosses(tr.excused)
}

// verdict fails the test if a promise was broken.
func (tr *trial) verdict(t testing.TB) {
	t.Helper()
	if violations := tr.audit(); len(violations) > 0 {
		t.Errorf("%d violations:\n%s\nafter\n%s", len(violations), strings.Join(violations[:min(len(violations), 10)], "\n"), strings.Join(tr.script, "\n"))
	}
	t.Log(tr.summary())
}

func (tr *trial) note(format string, args ...any) {
	tr.script = append(tr.script, time.Now().Format(stamp)+" "+fmt.Sprintf(format, args...))
}

func (tr *trial) excuse(nodes ...int) { tr.excused = append(tr.excused, nodes...) }

func (tr *trial) awaitRush() { time.Sleep(beat - sinceBeat() + between(tr.random, 0, rush)) }

func (tr *trial) awaitWhole(nodes []int) {
	if tr.violated() {
		return
	}
	var err error
	if tr.leader, err = awaitWhole(tr.fleet, nodes); err != nil {
		tr.violate("%v", err)
	}
}

func (tr *trial) follower() int { return pick(tr.random, without(tr.nodes, tr.leader)...) }

// victim is the leader half of the time.
func (tr *trial) victim() int { return pick(tr.random, tr.leader, tr.follower()) }

// minority returns a node, and as many more as the cluster can spare or fewer.
func (tr *trial) minority(first int) []int {
	nodes := []int{first}
	for range tr.random.IntN(len(tr.nodes) / 2) {
		nodes = append(nodes, pick(tr.random, without(tr.nodes, nodes...)...))
	}
	return nodes
}

// each does something to nodes, and notes it.
func (tr *trial) each(what string, do func(node int), nodes ...int) {
	tr.note("  %s %v", what, nodes)
	for _, node := range nodes {
		do(node)
	}
}

// outage lets time pass while some nodes are out. After a long one their clients may be gone, and the others' must be served.
func (tr *trial) outage(out ...int) {
	if tr.random.IntN(2) == 0 {
		time.Sleep(between(tr.random, 0, brief))
		return
	}
	tr.excuse(out...)
	time.Sleep(between(tr.random, brief, long))
	tr.rollCall(out...)
	tr.awaitRush()
}

func (tr *trial) bounce(what string, end func(node int), nodes ...int) {
	tr.excuse(nodes...)
	tr.each(what, end, nodes...)
	tr.outage(nodes...)
	tr.each("start", tr.start, nodes...)
}

func (tr *trial) separate(from, to []int) {
	tr.note("  block %v from reaching %v", from, to)
	for _, a := range from {
		for _, b := range to {
			tr.block(a, b)
		}
	}
}

func (tr *trial) isolate(nodes ...int) {
	tr.separate(nodes, without(tr.nodes, nodes...))
	tr.separate(without(tr.nodes, nodes...), nodes)
}

func (tr *trial) heal() {
	tr.note("  heal")
	tr.unblockAll()
}

func (tr *trial) destroy(node int) {
	tr.kill(node)
	tr.wipe(node)
}
