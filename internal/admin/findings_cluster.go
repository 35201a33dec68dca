package admin

import (
	"fmt"

	"github.com/warren/warren/internal/cluster"
)

// laggingEntries is far more than is ever in flight to a node that keeps up.
const laggingEntries = 1000

// OutOfService is the finding of a node that cannot serve clients, and so cannot examine anything else.
func OutOfService(p Presence) Finding {
	return Finding{
		Kind: NodeOutOfService, Severity: NodeOutOfService.Severity(), Node: p.Node,
		Cause:  fmt.Sprintf("Node '%s' serves no clients: %s.", p.Node, p.Problem),
		Remedy: "Start the nodes that `warren cluster status` shows as down, and check the network and the secret. If a majority is gone for good, see `warren cluster recover --help`.",
	}
}

func (e *examination) checkCluster() {
	if !e.InCluster() || !e.actor.Has(Monitoring) {
		return
	}
	if p := e.actor.Presence(); p.Problem != "" {
		e.findings = append(e.findings, OutOfService(p))
		return
	}
	nodes := e.clusterStatus().Nodes
	for _, n := range nodes {
		e.checkMember(n)
	}
	voters := countNodes(nodes, votes)
	if voters > 2 && SpareVoters(nodes) <= 0 {
		e.report(NoSpareVoter, Finding{},
			fmt.Sprintf("Only %d of the %d voting nodes take part, so one more failure stops the cluster.", countNodes(nodes, helps), voters),
			"Bring the others back before you stop or upgrade any node.")
	}
	if voters > 0 && voters%2 == 0 {
		e.report(EvenVoters, Finding{},
			fmt.Sprintf("The cluster has %d voting nodes, and survives no more failures than it would with %d.", voters, voters-1),
			"Add a node with `warren cluster add`, or remove one with `warren cluster remove`.")
	}
}

func (e *examination) checkMember(n cluster.NodeStatus) {
	f := Finding{Node: titleOf(n)}
	switch {
	case n.Role == cluster.Invited:
		e.report(NodeDown, f, fmt.Sprintf("The node at %s may join, and has not.", n.Address),
			fmt.Sprintf("Start it with the cluster's peers and secret, or take it off the list with `warren cluster remove %s`.", n.Address))
	case !n.Reachable:
		e.report(NodeDown, f, fmt.Sprintf("The leader does not hear from node '%s' at %s.", f.Node, n.Address),
			fmt.Sprintf("Start it, or check the network to it. If it is gone for good, run `warren cluster remove %s`.", n.Address))
	case n.SnapshotBytes > 0:
		e.report(NodeLagging, f, fmt.Sprintf("Node '%s' is being sent a snapshot, and has %d of %d MB.", f.Node, n.SnapshotSent>>20, n.SnapshotBytes>>20),
			"Let it finish before you stop another node. If it does not advance, check that node's log and free disk.")
	case n.LagEntries >= laggingEntries:
		e.report(NodeLagging, f, fmt.Sprintf("Node '%s' is %d entries of the log behind.", f.Node, n.LagEntries),
			"If it has just started, let it catch up. Otherwise its disk or its link is slower than the others'.")
	}
}
