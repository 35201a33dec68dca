package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// changeTimeout bounds a change of membership, which takes one commit.
const changeTimeout = 10 * time.Second

// changeMembers has a leader commit the change that plan returns, if that is not nil.
func (g *group) changeMembers(ctx context.Context, plan func(*membership) (*change, error)) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	select {
	case g.member.changing <- struct{}{}:
		defer func() { <-g.member.changing }()
	case <-ctx.Done():
		return fmt.Errorf("%w: another change of the members is under way", ErrRefused)
	}
	g.mu.Lock()
	e, log := g.engine, g.proposals
	c, err := plan(g.store.membership())
	g.mu.Unlock()
	if log == nil {
		return ErrNoLeader
	} else if c == nil {
		return err
	}
	if e.Interpose(func() uint64 { return log.add(c.entry(), true) }) != nil {
		return ErrNoLeader
	}
	var now *membership
	g.await(ctx, func() bool {
		now = g.store.membership()
		return now.Version >= c.next.Version || g.proposals != log
	})
	if !slices.Equal(toJSON(now), toJSON(&c.next)) {
		return fmt.Errorf("%w: the change has not been committed, though it may yet be; see `warren cluster status`", ErrNoLeader)
	}
	return nil
}

// await reports whether a condition on the leader or the members came to hold before ctx ended.
func (g *group) await(ctx context.Context, conditionLocked func() bool) bool {
	for {
		g.mu.Lock()
		holds, changed := conditionLocked(), g.changed
		g.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		case <-g.ctx.Done():
			return false
		}
	}
}

func (m *Member) changeMembers(ctx context.Context, plan func(*group, *membership) (*change, error)) error {
	g := m.group.Load()
	if g == nil {
		return ErrNoLeader
	}
	return g.changeMembers(ctx, func(members *membership) (*change, error) { return plan(g, members) })
}

// Add invites a node, which then joins by itself. It is for the leader.
func (m *Member) Add(ctx context.Context, address string) error {
	return m.changeMembers(ctx, func(_ *group, members *membership) (*change, error) {
		if _, listed := members.named(address); listed {
			return nil, nil
		}
		return members.put(node{Address: address}), nil
	})
}

// Remove takes a node out for good, by its address or name. It is for the leader.
func (m *Member) Remove(ctx context.Context, name string) error {
	return m.changeMembers(ctx, func(g *group, members *membership) (*change, error) {
		n, listed := members.named(name)
		switch {
		case !listed:
			return nil, fmt.Errorf("%w: %q", ErrUnknownNode, name)
		case n.ID == g.store.id:
			return nil, fmt.Errorf("%w: %s is the leader; run `warren cluster transfer` first", ErrRefused, name)
		}
		c := members.drop(n)
		c.next.Removed = append(slices.Clone(members.Removed), n.Address)
		voters := c.next.confState().GetVoters()
		if all := len(voters); 2*len(slices.DeleteFunc(voters, func(id uint64) bool { return !g.reachableLocked(id) })) <= all {
			return nil, fmt.Errorf("%w: without %s no majority would be running; remove the nodes that are down first", ErrRefused, name)
		}
		return c, nil
	})
}

// Rename records the name that a node now has. It is for the leader.
func (m *Member) Rename(ctx context.Context, address, name string) error {
	return m.changeMembers(ctx, func(_ *group, members *membership) (*change, error) {
		n, listed := members.named(address)
		if !listed || n.Name == name {
			return nil, nil
		}
		if namesake, taken := members.named(name); taken {
			m.logger.Warn("two nodes have the same name; set RABBITMQ_NODENAME", "name", name, "node", address, "other", namesake.Address)
			return nil, fmt.Errorf("%w: the name %s is taken", ErrRefused, name)
		}
		n.Name = name
		return members.put(n), nil
	})
}

// Transfer hands leadership to a node, or with no name to the one that is
// furthest ahead, and returns when that leads. It is for the leader.
func (m *Member) Transfer(ctx context.Context, name string) error {
	g := m.group.Load()
	if g == nil {
		return ErrNoLeader
	}
	if !m.resigned.Load() {
		g.shortenLog(ctx)
	}
	to, err := node{}, ErrNoLeader
	g.do(func() {
		if to, err = g.successorLocked(name); err == nil {
			g.raft.TransferLeader(to.ID)
		}
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*electionTicks*tickInterval)
	defer cancel()
	if !g.await(ctx, func() bool { return g.leader == to.ID }) {
		return fmt.Errorf("%w: %s did not take over in time", ErrRefused, to.Address)
	}
	return nil
}

// shortenLog has a leader make a checkpoint. Once deposed it replays all since the last, while its own clients wait.
func (g *group) shortenLog(ctx context.Context) {
	const patience = 2 * time.Second
	ctx, done := context.WithTimeout(ctx, patience)
	defer done()
	g.do(func() {
		if e := g.engine; e == nil || !g.leadsLocked() {
			done()
		} else {
			g.workers.Go(func() {
				defer done()
				_ = e.Save() // the handover is only slower without it
			})
		}
	})
	<-ctx.Done()
}

func (g *group) successorLocked(name string) (to node, err error) {
	members := g.store.membership()
	if !g.leadsLocked() {
		return to, ErrNoLeader
	}
	if name != "" {
		to, listed := members.named(name)
		switch {
		case !listed:
			err = fmt.Errorf("%w: %q", ErrUnknownNode, name)
		case !to.Voter:
			err = fmt.Errorf("%w: %s has yet to catch up", ErrRefused, name)
		case !g.reachableLocked(to.ID):
			err = fmt.Errorf("%w: %s cannot be reached", ErrRefused, name)
		}
		return to, err
	}
	var best uint64
	var heard time.Time
	g.eachFollowerLocked(func(id uint64, p tracker.Progress) {
		if !p.IsLearner && g.reachableLocked(id) && (p.Match > best || p.Match == best && g.peers[id].heard.After(heard)) {
			best, heard = p.Match, g.peers[id].heard
			to, _ = members.withID(id)
		}
	})
	if to.ID == raft.None {
		err = fmt.Errorf("%w: no other node that has a vote can be reached", ErrRefused)
	}
	return to, err
}

// Resign hands leadership over if this node has it, and has it accept no handover from now on.
func (m *Member) Resign() {
	m.resigned.Store(true)
	if status := m.Status(); status.Leader == status.Self && len(status.Nodes) > 1 {
		if err := m.Transfer(m.ctx, ""); err != nil {
			m.logger.Warn("cannot hand leadership over", "cause", err)
		}
	}
}

// Status returns the cluster as this node sees it.
func (m *Member) Status() Status {
	m.mu.Lock()
	s := Status{Self: m.options.Address, Problem: m.problem, Nodes: []NodeStatus{}}
	serving := m.view.Leader != ""
	m.mu.Unlock()
	g := m.group.Load()
	if g == nil {
		return s
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	members, lag := g.store.membership(), map[uint64]uint64{}
	g.eachFollowerLocked(func(id uint64, p tracker.Progress) { lag[id] = g.committed - min(p.Match, g.committed) })
	s.LastTerm, s.LastIndex = termAt(g.store.terms, g.store.last), g.store.last
	s.Term, s.Commit, s.Leader = g.term, g.committed, g.leaderAddressLocked()
	for _, n := range members.Nodes {
		status := NodeStatus{Address: n.Address, Name: n.Name, Role: Follower, Reachable: g.reachableLocked(n.ID), LagEntries: lag[n.ID]}
		switch {
		case n.ID == 0:
			status.Role = Invited
		case n.ID == g.leader:
			status.Role = Leader
		case !n.Voter:
			status.Role = Learner
		}
		if t, sending := m.transfers.Load(n.Address); sending {
			t := t.(*transfer)
			status.Reachable, status.SnapshotBytes, status.SnapshotSent = true, t.total.Load(), t.sent.Load()
		}
		s.Nodes = append(s.Nodes, status)
	}
	switch stranger := m.stranger.Load(); {
	case s.Leader == "" && stranger != nil:
		s.Problem = fmt.Sprintf("this node cannot reach a majority of the cluster: %s has another secret", *stranger)
	case s.Leader == "":
		s.Problem = "this node cannot reach a majority of the cluster, or an election is under way"
	case members.Forming:
		s.Problem = "the cluster is forming, and a majority of its nodes has yet to join"
	case g.stuck:
		s.Problem = "this node does not get on with the log; check its disk"
	case !serving:
		s.Problem = "this node is catching up with the leader"
	default:
		s.Problem = ""
	}
	return s
}

func (g *group) leaderAddressLocked() string {
	if n, known := g.store.membership().withID(g.leader); known {
		return n.Address
	}
	return g.strangers[g.leader]
}

func (g *group) viewLocked() View {
	address := g.leaderAddressLocked()
	if address == "" || g.store.membership().Forming || g.fetching || g.stuck || g.current == 0 || g.applied < g.current {
		return View{}
	}
	return View{Leader: address, Term: g.term, Self: g.leadsLocked()}
}
