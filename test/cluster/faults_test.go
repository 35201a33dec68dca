package cluster_test

import (
	"slices"
	"strings"
	"time"
)

// chosen returns the faults that the flag -only leaves.
func chosen(kinds []fault) []fault {
	return slices.DeleteFunc(kinds, func(f fault) bool { return !strings.Contains(f.name, *only) })
}

// nodeFaults can strike any fleet.
func nodeFaults() []fault {
	return []fault{
		{"the leader dies", func(tr *trial) { tr.bounce("kill", tr.kill, tr.minority(tr.leader)...) }},
		{"a follower dies", func(tr *trial) { tr.bounce("kill", tr.kill, tr.follower()) }},
		{"all die", killAll},
		{"a node restarts", func(tr *trial) { tr.bounce("stop", tr.stop, tr.victim()) }},
		{"handovers", handOver},
		{"a node is wiped", func(tr *trial) {
			tr.bounce("kill and wipe", tr.destroy, tr.victim())
		}},
	}
}

// linkFaults need a network that can be cut.
func linkFaults() []fault {
	partition := func(choose func(tr *trial) []int) func(*trial) {
		return func(tr *trial) {
			out := choose(tr)
			tr.isolate(out...)
			tr.outage(out...)
			tr.heal()
		}
	}
	return []fault{
		{"the leader is cut off", partition(func(tr *trial) []int { return tr.minority(tr.leader) })},
		{"a follower is cut off", partition(func(tr *trial) []int { return []int{tr.follower()} })},
		{"a one-way partition", func(tr *trial) {
			node := tr.victim()
			sides, first := [][]int{{node}, without(tr.nodes, node)}, tr.random.IntN(2)
			tr.separate(sides[first], sides[1-first])
			tr.outage(node)
			tr.heal()
		}},
		{"one link is cut", func(tr *trial) {
			node := tr.follower()
			tr.separate([]int{node}, []int{tr.leader})
			tr.separate([]int{tr.leader}, []int{node})
			tr.outage(node)
			tr.heal()
		}},
		// Raft refuses proposals until it gives the handover up, and the leader stays.
		{"a handover to a node that cannot answer", func(tr *trial) {
			node := tr.follower()
			tr.excuse(node)
			tr.isolate(node)
			time.Sleep(between(tr.random, 0, rush))
			if err := tr.transfer(tr.leader, node); err == nil {
				tr.violate("node %d is said to lead, although it is cut off", node)
			}
			tr.rollCall(node)
			tr.heal()
		}},
	}
}

func killAll(tr *trial) {
	tr.excuse(tr.nodes...)
	tr.each("kill", tr.kill, tr.nodes...)
	order := tr.random.Perm(len(tr.nodes))
	for i, node := range order {
		time.Sleep(between(tr.random, 0, brief))
		if tr.each("start", tr.start, node); i == len(order)/2 {
			tr.rollCall(order[i+1:]...)
		}
	}
}

func handOver(tr *trial) {
	for range 1 + tr.random.IntN(3) {
		to := tr.follower()
		tr.note("  from %d to %d", tr.leader, to)
		if err := tr.transfer(tr.leader, to); err != nil {
			tr.violate("the handover from node %d to %d failed: %v", tr.leader, to, err)
			return
		}
		tr.awaitWhole(tr.nodes)
		tr.awaitRush()
	}
}
