package cluster_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/internal/cluster"
)

// One node has a single broker's messages, and each in turn may lose power at any step of founding or joining.
func TestFormingSurvivesPowerCuts(t *testing.T) {
	eachSeed(t, 5**seeds, func(t *testing.T, seed uint64) {
		inSimulator(t, seed, 3, func(t *testing.T, s *simulator) {
			const count = 100
			random := rand.New(rand.NewPCG(seed, 6))
			first := random.IntN(3)
			single := s.serveAlone(first, s.machines[first].disk)
			store(t, s.channel(first), 0, count)
			must(t, single.Close())
			s.startAll()
			for range 6 {
				node := pick(random, first, random.IntN(3))
				s.cutPowerAt(node, 1+random.IntN(40), "", func() {})
				s.start(node)
			}
			leader, err := awaitWhole(s, upTo(3))
			must(t, err)
			must(t, s.transfer(leader, (leader+1)%3))
			wantStored(t, s.channel(leader), count)
		})
	})
}

func (s *simulator) change(tr *trial, what string, request func(*cluster.Member, context.Context, string) error, node int) {
	tr.note("  %s %d", what, node)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := request(s.member(tr.leader), ctx, s.address(node)); err != nil {
		tr.violate("node %d does not %s node %d: %v", tr.leader, what, node, err)
	}
}

// replace removes a follower, running or not.
func (s *simulator) replace(tr *trial) {
	node := tr.follower()
	if tr.excuse(node); s.chance(50) {
		tr.each("kill", tr.kill, node)
	}
	s.change(tr, "remove", (*cluster.Member).Remove, node)
	tr.awaitWhole(without(tr.nodes, node))
	s.readmit(tr, node)
}

func (s *simulator) readmit(tr *trial, node int) {
	tr.rollCall(node)
	tr.destroy(node)
	tr.start(node)
	tr.awaitRush()
	s.change(tr, "add", (*cluster.Member).Add, node)
}

// visit adds a node that no settings list, lets it lead, and removes it.
func (s *simulator) visit(tr *trial) {
	guest, all := s.size, upTo(s.size+1)
	tr.start(guest)
	s.change(tr, "add", (*cluster.Member).Add, guest)
	if tr.awaitWhole(all); tr.violated() {
		return
	}
	tr.awaitRush()
	if err := tr.transfer(tr.leader, guest); err != nil {
		tr.violate("the new node does not take over: %v", err)
	}
	tr.rollCall()
	tr.awaitRush()
	tr.each("end", pick(tr.random, tr.kill, tr.stop), guest)
	tr.wipe(guest)
	if !poll(func() bool { tr.leader = agree(s, tr.nodes); return tr.leader >= 0 }) {
		tr.violate("stuck: nobody leads after the new node")
		tr.leader = 0
	}
	s.change(tr, "remove", (*cluster.Member).Remove, guest)
}

// interruptChange has a follower removed, or not, by a leader that dies at that moment. The next one finishes the job.
func (s *simulator) interruptChange(tr *trial) {
	node, leader := tr.follower(), tr.leader
	tr.excuse(tr.nodes...) // two that are left of three have no majority
	member := s.member(leader)
	tr.note("  remove %d", node)
	s.closing.Go(func() { _ = member.Remove(context.Background(), s.address(node)) })
	time.Sleep(between(tr.random, 0, rush/2))
	tr.each("kill", tr.kill, leader)
	time.Sleep(between(tr.random, 0, 2*brief))
	tr.each("start", tr.start, leader)
	rest := without(tr.nodes, node)
	if !poll(func() bool {
		return slices.ContainsFunc(tr.nodes, func(n int) bool {
			if n == node && s.status(n).Leader == s.address(n) {
				_ = tr.transfer(n, leader) // or the next try will
			}
			err := s.member(n).Remove(context.Background(), s.address(node))
			return err == nil || errors.Is(err, cluster.ErrUnknownNode)
		})
	}) {
		tr.violate("stuck: node %d cannot be removed", node)
	}
	tr.awaitWhole(rest)
	s.readmit(tr, node)
}
