package cluster_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3/raftpb"
)

func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed, func(s *simulator, tr *trial) []fault {
				kinds := chosen(slices.Concat(nodeFaults(), linkFaults(), s.faults()))
				return tr.shuffled(kinds, cmp.Or(*faults, len(kinds)/(s.size/2)))
			}).verdict(t)
		})
	}
}

// simulate runs five nodes for an even seed, and otherwise three.
func simulate(t *testing.T, seed uint64, plan func(*simulator, *trial) []fault) (tr *trial) {
	fmt.Printf("simulating -seed %d\n", seed) // a node's panic would lose the test's log
	size, logDir := []int{5, 3}[seed%2], t.ArtifactDir()
	synctest.Test(t, func(t *testing.T) {
		s := newSimulator(t, seed, size, logDir)
		s.startAll()
		tr = newTrial(t, s, size, seed)
		s.snapshotted()
		tr.excusable = s.snapshotted
		tr.run(plan(s, tr)...)
	})
	return tr
}

// The leader is told that its followers have stored what they never got. It confirms that, and dies.
func TestSimulationCatchesAConfirmBeforeCommit(t *testing.T) {
	t.Parallel()
	forge := func(s *simulator, tr *trial) {
		var toLeader atomic.Pointer[func(*raftpb.Message)]
		leader := tr.leader
		s.interfering(func(at int, m *raftpb.Message, deliver func(*raftpb.Message)) {
			if at == leader {
				toLeader.Store(&deliver)
			} else if answer := toLeader.Load(); answer != nil {
				if m.GetType() == raftpb.MsgApp {
					stored := m.GetIndex() + uint64(len(m.Entries))
					(*answer)(&raftpb.Message{Type: raftpb.MsgAppResp.Enum(), From: m.To, To: m.From, Term: m.Term, Index: &stored})
				}
				return
			}
			deliver(m)
		}, func() {
			time.Sleep(beat)
			tr.kill(leader)
			time.Sleep(rush)
		})
		tr.excuse(tr.nodes...)
		tr.wipe(leader)
		tr.start(leader)
	}
	tr := simulate(t, 1, func(s *simulator, _ *trial) []fault {
		return []fault{{"forged acknowledgements", func(tr *trial) { forge(s, tr) }}}
	})
	if got := tr.audit(); !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, "lost: confirmed") }) {
		t.Errorf("the audit finds no confirmed message lost, only %q", got)
	}
}
