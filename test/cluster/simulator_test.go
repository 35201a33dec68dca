package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// interference decides what becomes of a Raft message that has arrived at a node.
type interference func(at int, m *raftpb.Message, deliver func(*raftpb.Message))

// diskHook sees each operation on a machine's disk before it happens.
type diskHook func(m *machine, op vfs.Op) error

// simulator is a fleet in memory. It has one node more than the settings list, which can be added.
type simulator struct {
	*network
	t        *testing.T
	size     int
	order    []int // in which the nodes first start
	log      *os.File
	sizes    engine.Sizes
	seams    cluster.Seams
	machines []*machine // the latest boot of each node
	closing  sync.WaitGroup

	interference atomic.Pointer[interference]
	diskHook     atomic.Pointer[diskHook]

	mu        sync.Mutex // guards the fields below; a leaf
	random    *rand.Rand
	snapshots []int // the nodes that have been sent one lately
}

// machine is a node from its boot until it stops.
type machine struct {
	*host
	running *node.Node // nil if it did not start
	disk    *vfs.Mem   // once it is down, what it has left
	ending  sync.Once
	down    chan struct{}
}

func newSimulator(t *testing.T, seed uint64, size int, logDir string) *simulator {
	random := rand.New(rand.NewPCG(seed, 4))
	log, err := os.Create(filepath.Join(logDir, "nodes.log"))
	must(t, err)
	spill := pick[int64](random, 1, 140<<10, 600<<10, 0)
	s := &simulator{
		network: newNetwork(fork(random)), t: t, size: size, log: log, random: random,
		sizes: engine.Sizes{
			Spill: spill, SpillFlowing: spill, Cache: pick[int64](random, 1, 0), Slack: pick[int64](random, 1, 0), Reserve: 1,
			Journal: pick[int64](random, 32<<10, 256<<10, 0), JournalFile: pick[int64](random, 16<<10, 128<<10),
		},
		seams: cluster.Seams{RetainBytes: pick[int64](random, 1, 100<<10, 0), TailBytes: pick[int64](random, 4<<10, 64<<10, 0)},
	}
	fmt.Fprintf(log, "%+v %+v\n", s.sizes, s.seams)
	for range size + 1 {
		s.machines = append(s.machines, &machine{host: &host{network: s.network}, disk: vfs.NewMem()})
	}
	t.Cleanup(func() {
		for node := range s.machines {
			s.kill(node)
		}
		s.closing.Wait()
		must(t, log.Close())
	})
	s.order = random.Perm(size)
	return s
}

func (s *simulator) startAll() {
	for _, node := range s.order {
		time.Sleep(s.within(time.Second))
		s.start(node)
	}
}

// serveAlone runs a single broker at a node's address.
func (s *simulator) serveAlone(number int, disk vfs.FS) *node.Node {
	single, err := node.Start(node.Options{Config: configOf(s.t, ""), Disk: disk, Sizes: s.sizes})
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, single.Close()) })
	single.Serve((&host{network: s.network, node: number}).listen(simulatedAddress(number, 5672)))
	return single
}

func (s *simulator) connect(node int) *connection {
	socket, err := s.dial(node)
	must(s.t, err)
	c, err := handshake(socket, wire.FrameMinSize, new(clock))
	must(s.t, err)
	return c
}

func (s *simulator) channel(node int) *channel { return s.connect(node).open(1) }

func (s *simulator) within(most time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return between(s.random, 0, most)
}

func (s *simulator) chance(percent int) bool { return s.within(100) < time.Duration(percent) }

func simulatedAddress(node, port int) *net.TCPAddr {
	return &net.TCPAddr{IP: net.IPv4(198, 51, 100, byte(10+node)), Port: port}
}

func (s *simulator) address(node int) string { return simulatedAddress(node, 25672).String() }

func (s *simulator) dial(node int) (net.Conn, error) {
	return (&host{network: s.network, node: outside}).dial(context.Background(), simulatedAddress(node, 5672).String())
}

func (s *simulator) member(node int) *cluster.Member { return s.machines[node].running.Cluster }

func (s *simulator) status(node int) cluster.Status {
	if m := s.machines[node]; m.running == nil || m.isDown() {
		return cluster.Status{}
	}
	return s.member(node).Status()
}

func (s *simulator) transfer(leader, to int) error {
	ctx, cancel := context.WithTimeout(context.Background(), long)
	defer cancel()
	return s.member(leader).Transfer(ctx, s.address(to))
}

func (s *simulator) config(node int) config.Config {
	settings := fmt.Sprintf("cluster.secret = %s\ncluster.address = %s\n", secret, s.address(node))
	for peer := range max(s.size, node+1) {
		settings += fmt.Sprintf("cluster.peers.%d = %s\n", peer, s.address(peer))
	}
	return configOf(s.t, settings)
}

// configOf has no listener on the real network.
func configOf(t *testing.T, settings string) config.Config {
	cfg, _, err := config.Parse("settings", []byte(settings+quickLogins), func(string) string { return "" })
	must(t, err)
	cfg.Listeners, cfg.MQTT.Listeners = nil, nil
	return cfg
}

func (s *simulator) start(number int) {
	// What the peers still send to the machine's last boot is answered with resets.
	last := s.machines[number]
	s.reset(func(near, far *host) bool { return near == last.host || far == last.host })
	m := &machine{host: &host{network: s.network, node: number}, disk: last.disk, down: make(chan struct{})}
	s.machines[number] = m
	disk := m.disk
	disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			time.Sleep(s.within(3 * time.Millisecond).Truncate(time.Millisecond))
		}
		if hook := s.diskHook.Load(); hook != nil && !m.isDown() {
			return (*hook)(m, op)
		}
		return nil
	})
	seams := s.seams
	seams.Listener, seams.Dial = m.listen(simulatedAddress(number, 25672)), m.dial
	seams.Interfere = func(message *raftpb.Message, deliver func(*raftpb.Message)) { s.interfere(number, message, deliver) }
	logger := slog.New(slog.NewTextHandler(machineLog{m, s.log}, nil)).With("at", number)
	logger.Info("booting")
	n, err := node.Start(node.Options{Config: s.config(number), Disk: disk, Logger: logger, Plugins: []string{plugins.MQTT}, Sizes: s.sizes, Cluster: seams})
	if err != nil {
		s.t.Errorf("node %d does not start: %v", number, err)
		return
	}
	m.running = n
	n.Serve(m.listen(simulatedAddress(number, 5672)))
	n.ServeMQTT(m.listen(simulatedAddress(number, 1883)))
	s.closing.Go(func() {
		<-m.down
		_ = n.Close() // nobody sees what it does after its end
	})
}

// machineLog ends with its machine.
type machineLog struct {
	*machine
	file *os.File
}

func (l machineLog) Write(line []byte) (int, error) {
	if l.isDown() {
		return len(line), nil
	}
	return l.file.Write(line)
}

func (s *simulator) interfere(at int, m *raftpb.Message, deliver func(*raftpb.Message)) {
	if m.GetType() == raftpb.MsgSnap {
		s.mu.Lock()
		s.snapshots = append(s.snapshots, at)
		s.mu.Unlock()
	}
	if f := s.interference.Load(); f != nil {
		(*f)(at, m, deliver)
	} else {
		deliver(m)
	}
}

// snapshotted returns the nodes that have taken a snapshot since the last call, and so have closed their clients.
func (s *simulator) snapshotted() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	nodes := s.snapshots
	s.snapshots = nil
	return nodes
}

func (m *machine) isDown() bool {
	select {
	case <-m.down:
		return true
	default:
		return false
	}
}

// end stops a machine at once. Any goroutine may call it, the machine's own too.
func (s *simulator) end(m *machine, powerCut bool) {
	if m.down == nil {
		return
	}
	m.ending.Do(func() {
		m.switchOff()
		if powerCut {
			m.disk = m.disk.Crash(uint64(s.within(time.Hour)))
		} else {
			m.disk = m.disk.Kill()
		}
		// Peers notice at once that a process has died, but not that its machine has.
		s.reset(func(near, far *host) bool {
			return near == m.host && (!powerCut || far.node == outside) || far == m.host && (!powerCut || near.node == outside)
		})
		close(m.down)
	})
}

func (s *simulator) kill(node int) { s.end(s.machines[node], s.chance(75)) }

func (s *simulator) stop(node int) {
	if err := s.machines[node].running.Close(); err != nil {
		s.t.Errorf("node %d stops with %v", node, err)
	}
	time.Sleep(5 * time.Millisecond) // for its last packets
	s.kill(node)
}

func (s *simulator) wipe(node int) { s.machines[node].disk = vfs.NewMem() }
