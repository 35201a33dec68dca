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

	"github.com/warren/warren/internal/wire"
)

func TestSimulation(t *testing.T) {
	eachSeed(t, *seeds, func(t *testing.T, seed uint64) {
		simulate(t, seed, func(s *simulator, tr *trial) []fault {
			kinds := chosen(slices.Concat(nodeFaults(), linkFaults(), s.faults()))
			return tr.shuffled(kinds, cmp.Or(*faults, len(kinds)/(s.size/2))) // five nodes cost twice as much
		}).verdict(t)
	})
}

func eachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

// inSimulator runs a test in fake time. The nodes' log is kept with -artifacts.
func inSimulator(t *testing.T, seed uint64, size int, test func(*testing.T, *simulator)) {
	fmt.Printf("simulating %s with -seed %d\n", t.Name(), seed) // a node's panic would lose the test's log
	logDir := t.ArtifactDir()
	synctest.Test(t, func(t *testing.T) { test(t, newSimulator(t, seed, size, logDir)) })
}

// simulate runs five nodes for an even seed, and otherwise three.
func simulate(t *testing.T, seed uint64, plan func(*simulator, *trial) []fault) (tr *trial) {
	inSimulator(t, seed, []int{5, 3}[seed%2], func(t *testing.T, s *simulator) {
		s.startAll()
		tr = newTrial(t, s, s.size, seed)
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

func TestIdleClusterKeepsItsLeader(t *testing.T) {
	t.Parallel()
	inSimulator(t, 1, 3, func(t *testing.T, s *simulator) {
		s.startAll()
		time.Sleep(2 * time.Second)
		before := s.status(0)
		s.channel(0) // the last entries before the silence
		time.Sleep(20 * time.Second)
		for node := range s.size {
			if now := s.status(node); before.Leader == "" || now.Term != before.Term || now.Problem != "" {
				t.Errorf("in term %d the leader was %q, and now node %d has %+v", before.Term, before.Leader, node, now)
			}
		}
	})
}

// Followers keep their ids in step while old ones lapse, and each new leader goes on from there.
func TestEveryLeaderKnowsTheLatestIDs(t *testing.T) {
	t.Parallel()
	inSimulator(t, 1, 3, func(t *testing.T, s *simulator) {
		s.startAll()
		leader, err := awaitWhole(s, upTo(s.size))
		must(t, err)
		const window, step = 300, 140
		ch := s.channel(0)
		arguments := wire.Table(nil).With("x-message-deduplication", wire.BoolValue(true)).With("x-cache-size", wire.Int64Value(window))
		call[*wire.QueueDeclareOk](ch, &wire.QueueDeclare{Queue: uniqueQueue, Durable: true, Arguments: arguments})
		taken := func(from, to int) int {
			for id := max(from, 0); id < to; id++ {
				header := wire.AppendField(nil, "x-deduplication-header", wire.TextValue(fmt.Sprint(id)))
				ch.publish(&wire.BasicPublish{RoutingKey: uniqueQueue}, persistent().With(wire.Headers, header), nil, nil)
				if id%25 == 0 {
					time.Sleep(300 * time.Millisecond)
				}
			}
			return int(call[*wire.QueuePurgeOk](ch, &wire.QueuePurge{Queue: uniqueQueue}).MessageCount)
		}
		for next := 0; next < 8*step; next += step {
			if got := taken(next, next+step); got != step {
				t.Fatalf("%d of %d new ids were taken", got, step)
			}
			to := (leader + 1) % s.size
			must(t, s.transfer(leader, to))
			if leader = to; taken(next+step-window, next+step) != 0 {
				t.Fatalf("some of the ids before %d were taken again", next+step)
			}
		}
		if taken(0, 1) != 1 {
			t.Error("an id that has lapsed is not taken")
		}
	})
}
