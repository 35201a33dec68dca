package cluster_test

import (
	"bytes"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren/warren/internal/vfs"
)

// faults returns those that need a simulation.
func (s *simulator) faults() []fault {
	return []fault{
		{"Raft's messages are lost, late and repeated", func(tr *trial) {
			s.interfering(s.unreliable(5, 100*time.Millisecond), func() {
				time.Sleep(brief)
				if tr.awaitRush(); s.chance(50) {
					tr.bounce("kill", tr.kill, tr.leader)
				}
			})
		}},
		{"a node hears nothing from Raft", s.deafen},
		{"links break", func(tr *trial) {
			for range 1 + tr.random.IntN(6) {
				node := tr.victim()
				s.reset(func(near, far *host) bool { return near.node == node && far.node != outside })
				time.Sleep(pick(tr.random, between(tr.random, 0, rush), beat))
			}
		}},
		{"the power fails at a disk operation", func(tr *trial) {
			node := tr.victim()
			tr.bounce("cut the power of", func(int) {
				s.cutPowerAt(node, 1+tr.random.IntN(40), pick(tr.random, "", "segment", "manifest"), func() {})
			}, node)
		}},
		{"a disk is slow", s.slowDisk},
		{"a disk fails", s.failDisk},
		{"a snapshot is interrupted", s.interruptSnapshot},
		{"a journal is damaged", func(tr *trial) {
			tr.bounce("damage", func(node int) { s.damage(tr, node, "journal") }, tr.victim())
		}},
		{"segments are damaged", s.damageSegments},
		{"a node is removed and added again", s.replace},
		{"another node joins and leaves", s.visit},
		{"the leader dies during a change of members", s.interruptChange},
		{"a disk fills up", s.fillDisk},
		{"a storm", s.storm},
	}
}

func (s *simulator) interfering(f interference, meanwhile func()) {
	s.interference.Store(&f)
	defer s.interference.Store(nil)
	meanwhile()
}

func (s *simulator) hooking(f diskHook, meanwhile func()) {
	s.diskHook.Store(&f)
	defer s.diskHook.Store(nil)
	meanwhile()
}

// unreliable loses a share of the messages, and delays and repeats twice as many.
func (s *simulator) unreliable(percent int, longest time.Duration) interference {
	return func(_ int, m *raftpb.Message, deliver func(*raftpb.Message)) {
		late := func() {
			clone := proto.CloneOf(m)
			s.closing.Go(func() {
				time.Sleep(s.within(longest))
				deliver(clone)
			})
		}
		if s.chance(2 * percent) {
			late()
		}
		if s.chance(2 * percent) {
			late()
		} else if !s.chance(percent) {
			deliver(m)
		}
	}
}

// deafen is a one-way partition that leaves the links up.
func (s *simulator) deafen(tr *trial) {
	node := tr.victim()
	tr.note("  node %d", node)
	s.interfering(func(at int, m *raftpb.Message, deliver func(*raftpb.Message)) {
		if at != node {
			deliver(m)
		}
	}, func() { tr.outage(node) })
}

// atDiskOperation calls then in a node's nth operation on files with this prefix from now on. It gives up after a while.
func (s *simulator) atDiskOperation(node, nth int, prefix string, meanwhile func(), then func(*machine)) {
	var count atomic.Int64
	done := make(chan struct{})
	s.hooking(func(m *machine, op vfs.Op) error {
		if m.node == node && strings.HasPrefix(op.Name, prefix) && count.Add(1) == int64(nth) {
			then(m)
			close(done)
		}
		return nil
	}, func() {
		meanwhile()
		select {
		case <-done:
		case <-time.After(brief):
		}
	})
}

func (s *simulator) cutPowerAt(node, nth int, prefix string, meanwhile func()) {
	s.atDiskOperation(node, nth, prefix, meanwhile, func(m *machine) { s.end(m, true) })
	s.kill(node)
}

// slowDisk has the others store what a node has not, and then may cut its power.
func (s *simulator) slowDisk(tr *trial) {
	node := tr.victim()
	tr.note("  node %d", node)
	s.hooking(func(m *machine, op vfs.Op) error {
		if m.node == node && op.Kind == vfs.OpSync {
			time.Sleep(s.within(beat))
		}
		return nil
	}, func() {
		if time.Sleep(between(tr.random, beat, 2*brief)); s.chance(50) {
			tr.bounce("kill", tr.kill, node)
		}
	})
}

// failDisk fails every sync. A real node would exit, and be started again.
func (s *simulator) failDisk(tr *trial) {
	tr.bounce("fail the disk of", func(node int) {
		s.hooking(func(m *machine, op vfs.Op) error {
			if m.node == node && op.Kind == vfs.OpSync {
				return syscall.EIO
			}
			return nil
		}, func() { time.Sleep(beat + rush) })
		s.end(s.machines[node], true)
	}, tr.victim())
}

// fillDisk leaves a node no room at all, for a while.
func (s *simulator) fillDisk(tr *trial) {
	node := tr.victim()
	tr.note("  node %d", node)
	disk := s.machines[node].disk
	disk.SetCapacity(1)
	if s.chance(50) {
		tr.excuse(node)
		time.Sleep(between(tr.random, 0, long))
	}
	time.Sleep(between(tr.random, 0, brief))
	disk.SetCapacity(1 << 40)
}

// interruptSnapshot strikes either end, or the link, while a wiped node gets its data.
func (s *simulator) interruptSnapshot(tr *trial) {
	node, leader := tr.follower(), s.machines[tr.leader]
	tr.excuse(node)
	tr.each("kill and wipe", tr.destroy, node)
	for range 3 {
		nth, start := 1+tr.random.IntN(pick(tr.random, 10, 60)), func() { tr.each("start", tr.start, node) }
		switch tr.random.IntN(4) {
		case 0:
			tr.note("  break its links at disk operation %d", nth)
			s.atDiskOperation(node, nth, "", start, func(m *machine) {
				s.reset(func(near, far *host) bool { return near == m.host && far.node != outside })
			})
			return
		case 1:
			tr.note("  cut the leader's power at disk operation %d", nth)
			tr.excuse(tr.nodes...) // three nodes have no majority now
			s.atDiskOperation(node, nth, "", start, func(*machine) { s.end(leader, true) })
			tr.kill(leader.node)
			tr.start(leader.node)
			return
		}
		tr.note("  cut its power at disk operation %d", nth)
		s.cutPowerAt(node, nth, "", start)
	}
	tr.each("start", tr.start, node)
}

// damage kills a node, and overwrites some bytes in each of its files of one kind.
func (s *simulator) damage(tr *trial, node int, prefix string) {
	tr.kill(node)
	disk := s.machines[node].disk
	names, err := disk.List()
	must(s.t, err)
	for _, name := range names {
		data, err := vfs.ReadFile(disk, name)
		if must(s.t, err); !strings.HasPrefix(name, prefix) || len(data) == 0 {
			continue
		}
		from := tr.random.IntN(len(data))
		for i := from; i < min(from+100, len(data)); i++ {
			data[i] ^= 0x55
		}
		tr.note("  from byte %d of %s, which has %d", from, name, len(data))
		must(s.t, vfs.WriteFile(disk, name, bytes.NewReader(data)))
	}
}

// damageSegments has the node lead, since a follower reads few of its messages.
func (s *simulator) damageSegments(tr *trial) {
	node := tr.victim()
	tr.bounce("damage", func(int) { s.damage(tr, node, "segment") }, node)
	if tr.awaitWhole(tr.nodes); tr.leader != node {
		tr.note("  hand over to it: %v", tr.transfer(tr.leader, node))
	}
	time.Sleep(longestDelay)
	tr.awaitWhole(tr.nodes)
	tr.rollCall()
	tr.bounce("kill and wipe", tr.destroy, node) // or damage that is still hidden would add up
}

// storm overlaps faults, with no regard for majorities. Every client may be closed, but nothing lost.
func (s *simulator) storm(tr *trial) {
	if tr.excuse(tr.nodes...); s.chance(50) {
		node := tr.victim()
		tr.each("wipe and start", func(int) { tr.destroy(node); tr.start(node) }, node)
	}
	s.interfering(s.unreliable(15, 2*brief), func() {
		for range 12 {
			node := pick(tr.random, tr.nodes...)
			if leader := slices.IndexFunc(tr.nodes, func(n int) bool { return s.status(n).Leader == s.address(n) }); leader >= 0 && s.chance(50) {
				node = leader
			}
			switch tr.random.IntN(5) {
			case 0:
				tr.isolate(node)
			case 1:
				tr.separate([]int{node}, []int{pick(tr.random, without(tr.nodes, node)...)})
			case 2:
				tr.each("kill and start", func(int) { tr.kill(node); tr.start(node) }, node)
			default:
				tr.heal()
			}
			time.Sleep(between(tr.random, 0, brief))
			tr.awaitRush()
		}
		tr.heal()
	})
	time.Sleep(2 * brief) // for the last late messages
}
