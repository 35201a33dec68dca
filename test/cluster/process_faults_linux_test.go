package cluster_test

import (
	"cmp"
	"slices"
	"syscall"
	"testing"
)

func (ps *processes) faults() []fault {
	freeze := func(tr *trial, node int) {
		tr.each("freeze", func(int) { ps.signal(node, syscall.SIGSTOP) }, node)
		tr.outage(node)
		tr.each("thaw", func(int) { ps.signal(node, syscall.SIGCONT) }, node)
	}
	return append(nodeFaults(),
		fault{"the leader freezes", func(tr *trial) { freeze(tr, tr.leader) }},
		fault{"a follower freezes", func(tr *trial) { freeze(tr, tr.follower()) }},
	)
}

// try runs the workload through the faults that plan returns.
func (ps *processes) try(plan func(*trial) []fault) {
	ps.t.Logf("-seed %d", *firstSeed)
	ps.started()
	tr := newTrial(ps.t, ps, len(ps.nodes), *firstSeed)
	tr.run(plan(tr)...)
	tr.verdict(ps.t)
}

func TestProcessesUnderSignals(t *testing.T) {
	t.Parallel()
	ps := onLoopback(t)
	ps.try(func(tr *trial) []fault { return tr.shuffled(chosen(ps.faults()), cmp.Or(*faults, len(ps.faults()))) })
}

func TestProcessesUnderPartitions(t *testing.T) {
	t.Parallel()
	ps := inNamespaces(t)
	ps.try(func(tr *trial) []fault {
		if *faults == 0 {
			return chosen(linkFaults())
		}
		return tr.shuffled(chosen(slices.Concat(ps.faults(), linkFaults())), *faults)
	})
}

// Each node stops while it leads, which is the worst order.
func TestRollingRestart(t *testing.T) {
	t.Parallel()
	onLoopback(t).try(func(tr *trial) (restarts []fault) {
		for _, node := range tr.nodes {
			restarts = append(restarts, fault{"a restart", func(tr *trial) {
				if tr.leader != node {
					must(t, tr.transfer(tr.leader, node))
					tr.awaitRush()
				}
				tr.excuse(node)
				tr.each("stop", tr.stop, node)
				tr.rollCall(node)
				tr.each("start", tr.start, node)
			}})
		}
		return restarts
	})
}
