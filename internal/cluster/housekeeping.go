package cluster

import (
	"context"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

const (
	houseInterval = 100 * time.Millisecond
	// A node is reachable if it has been heard from this lately.
	reachableWithin = time.Second
	// Without a leader for this long, a node asks the others whether it is still a member.
	doubtAfter = 2 * time.Second
	// A node whose disk or engine has made no progress for this long hands over, and sends its clients elsewhere.
	stalledAfter = 3 * time.Second
)

// keepHouse does what only time makes due.
func (g *group) keepHouse() {
	var committed uint64 // a round ago
	var probed time.Time
	var watch progressWatch
	for sleep(g.ctx, houseInterval) {
		var ready uint64
		var leaderless, tidy bool
		g.do(func() {
			g.askHowFarLocked() // again, since the answer may have been lost
			g.escapeStallLocked(&watch)
			tidy = g.leftovers && !g.fetching && g.current != 0 && g.applied >= g.current
			g.tidying = tidy
			ready, committed = g.reviewFollowersLocked(committed), g.committed
			leaderless = g.leader == raft.None && time.Since(g.ledAt) > doubtAfter
		})
		if tidy {
			err := unstage(g.store.disk, nil)
			g.do(func() { g.leftovers, g.tidying = err != nil, false })
		}
		if ready != 0 {
			g.promote(ready)
		}
		if leaderless && time.Since(probed) > doubtAfter {
			g.checkMembership()
			probed = time.Now()
		}
	}
}

// reviewFollowersLocked returns a learner that has reached an index, or 0.
func (g *group) reviewFollowersLocked(index uint64) (ready uint64) {
	var fetching []uint64
	lagging := false
	g.eachFollowerLocked(func(id uint64, p tracker.Progress) {
		if p.State == tracker.StateSnapshot {
			fetching = append(fetching, id)
		}
		if p.IsLearner && p.State == tracker.StateReplicate && p.Match >= index && g.reachableLocked(id) {
			ready = id
		}
		lagging = lagging || g.reachableLocked(id) && p.Next+uint64(len(g.store.tail)) <= g.store.last
	})
	// A follower fetches its snapshot by itself. Offered one again, it says so if it is done.
	for _, id := range fetching {
		g.raft.ReportSnapshot(id, raft.SnapshotFailure)
	}
	if !lagging {
		g.store.recalled = [2][]*pb.Entry{}
	}
	return ready
}

// progressWatch counts rounds, not time, so that a pause of the whole process is no stall.
type progressWatch struct {
	applied uint64
	stalled time.Duration
}

func (g *group) escapeStallLocked(w *progressWatch) {
	if w.stalled += houseInterval; g.applied != w.applied || g.applied >= g.store.hard.commit {
		*w = progressWatch{applied: g.applied}
	}
	if stuck := w.stalled > stalledAfter; stuck != g.stuck {
		g.stuck = stuck
		nudge(g.moved)
	}
	if g.stuck {
		g.member.publish(View{})
		g.stepAsideLocked()
	}
}

func (g *group) stepAsideLocked() {
	if to, err := g.successorLocked(""); err == nil {
		g.raft.TransferLeader(to.ID)
	}
}

// eachFollowerLocked visits none unless this node leads.
func (g *group) eachFollowerLocked(visit func(id uint64, p tracker.Progress)) {
	if g.leadsLocked() {
		g.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			if id != g.store.id {
				visit(id, p)
			}
		})
	}
}

func (g *group) reachableLocked(id uint64) bool {
	p := g.peers[id]
	return id == g.store.id || p != nil && time.Since(p.heard) < reachableWithin
}

// trimLocked keeps in memory what the engine or a follower will soon need.
func (g *group) trimLocked() {
	needless := g.applied
	g.eachFollowerLocked(func(id uint64, p tracker.Progress) {
		if g.reachableLocked(id) {
			needless = min(needless, p.Next-1)
		}
	})
	g.store.trim(needless, g.committed, g.member.options.TailBytes)
}

// wantedLocked returns the first entry that a follower lacks. One that is beyond
// the log's help wants all of it while it fetches a snapshot, and none while it is away.
func (g *group) wantedLocked() uint64 {
	wanted := g.store.last + 1
	g.eachFollowerLocked(func(id uint64, p tracker.Progress) {
		if p.IsLearner || g.reachableLocked(id) || p.Next >= g.store.first {
			wanted = min(wanted, p.Match+1)
		}
	})
	return wanted
}

func (g *group) promote(id uint64) {
	ctx, cancel := context.WithTimeout(g.ctx, doubtAfter)
	defer cancel()
	var promoted node
	err := g.changeMembers(ctx, func(m *membership) (*change, error) {
		n, ok := m.withID(id)
		if !ok || n.Voter {
			return nil, ErrUnknownNode
		}
		n.Voter, promoted = true, n
		return m.put(n), nil
	})
	if err == nil {
		g.member.logger.Info("a node has caught up, and has a vote", "node", promoted.Address)
	}
}

// checkMembership is how a node learns of its removal, which no leader sends it.
func (g *group) checkMembership() {
	g.mu.Lock()
	own := g.store.membership()
	g.mu.Unlock()
	for _, r := range g.member.probe(g.ctx, own) {
		if _, listed := r.Members.withID(g.store.id); r.Members.Cluster == own.Cluster && r.Members.Version > own.Version && !listed {
			g.halt(errRemoved)
		}
	}
}
