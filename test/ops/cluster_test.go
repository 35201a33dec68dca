package ops

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/vfs"
)

// member is a node of a real cluster in the test's process.
type member struct {
	box
	name, address string
}

// reserveAddresses returns listeners for the nodes of a cluster, and the settings that they share.
func reserveAddresses(t *testing.T, n int) (listeners []net.Listener, settings []string) {
	for i := range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { _ = l.Close() })
		listeners, settings = append(listeners, l), append(settings, fmt.Sprintf("cluster.peers.%d = %v", i, l.Addr()))
	}
	return listeners, append(settings, "cluster.secret = a-secret-of-the-tests")
}

func startMember(t *testing.T, dir string, l net.Listener, settings []string) member {
	t.Helper()
	disk, err := vfs.Dir(dir)
	must(t, err)
	o := node.Options{Disk: disk, DataDir: dir, PluginsFile: plugins.File("", dir), Cluster: cluster.Seams{Listener: l}}
	b, err := launchWith(o, append(slices.Clip(settings), fmt.Sprint("cluster.address = ", l.Addr()))...)
	must(t, err)
	t.Cleanup(func() { must(t, b.node.Close()) })
	return member{box{t: t, broker: b, vhost: "/", user: "u", login: "guest", secret: "guest"}, b.node.Info().Name, l.Addr().String()}
}

// newCluster returns three nodes that all vote, the leader first.
func newCluster(t *testing.T) (members []member) {
	t.Helper()
	listeners, settings := reserveAddresses(t, 3)
	for _, l := range listeners {
		members = append(members, startMember(t, t.TempDir(), l, settings))
	}
	for _, m := range members {
		m.run("rabbitmqctl await_startup")
	}
	members[0].await("/warren/cluster", `{"spare_voters":1}`)
	members[0].run("warren cluster transfer " + members[0].name)
	for _, m := range members {
		m.await("/warren/cluster", fmt.Sprintf(`{"spare_voters":1,"problem":"","leader":%q}`, members[0].address))
	}
	return members
}

func TestANodeSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	listeners, settings := reserveAddresses(t, 3)
	must(t, listeners[1].Close())
	must(t, listeners[2].Close())
	m := startMember(t, t.TempDir(), listeners[0], settings)
	m.run("rabbitmq-diagnostics ping").says(m.name)
	m.fails(69, "rabbitmq-diagnostics check_running").says("serves no clients")
	m.fails(69, "warren cluster status").says("serves no clients")
	m.expect(503, "GET /health/checks/ready-to-serve-clients", "")
	m.run("rabbitmqctl shutdown --no-wait")
}

func TestAFollowerShowsTheWholeCluster(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t)
	leader, asked, other := nodes[0], nodes[1], nodes[2]
	asked.addQueues("q")
	other.publish("", "q", "a", "b")
	other.hold("q", 1)
	onOther := fmt.Sprintf(`{"node":%q}`, other.name)
	asked.get("/connections").has(onOther)
	asked.get("/channels").has(onOther)
	asked.get("/consumers").has(`{"channel_details":` + onOther + `}`)
	asked.get("/overview").is(fmt.Sprintf(`{"node":%q}`, asked.name)).has(onOther, "listeners")
	for _, m := range nodes {
		equal(t, "the first listener's node", m.get("/overview").text("listeners", 0, "node"), m.name)
	}
	asked.get("/queues/%2F/q").is(fmt.Sprintf(`{"messages":2,"leader":%q}`, leader.name))
	asked.get("/warren/status").is(fmt.Sprintf(`{"node":%q,"totals":{"consumers":1}}`, asked.name))
	asked.get("/nodes").has(fmt.Sprintf(`{"name":%q,"db_dir":%q}`, other.name, other.broker.dataDir))
	asked.get("/warren/cluster").has(fmt.Sprintf(`{"name":%q,"connections":"<positive>"}`, other.name), "nodes")
	asked.awaitMetrics("", nil, map[string]float64{
		"rabbitmq_queue_messages_unacked": 1, "warren_cluster_node_up": 3, "warren_cluster_is_leader": 0,
		fmt.Sprintf("warren_cluster_node_connections{node=%q}", leader.name): 0,
	})
	asked.run("warren doctor")

	backup := filepath.Join(t.TempDir(), "backup")
	asked.run("warren backup", backup)
	ownBrokerIn(t, backup).holds("q", "a", "b")

	must(t, other.broker.node.Close())
	asked.await("/warren/cluster", `{"spare_voters":0}`)
	asked.fails(1, "warren doctor").says("node_down").says(other.name)
	asked.fails(69, "rabbitmq-queues check_if_node_is_quorum_critical")
	asked.run("rabbitmqctl forget_cluster_node " + other.name)
	asked.fails(1, "warren doctor").says("even_voters").omits(other.name)
}

func TestRecoveryFromOneSurvivor(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t)
	survivor, dir := nodes[0], nodes[0].broker.dataDir
	survivor.addQueues("q")
	survivor.publish("", "q", "a", "b")
	must(t, nodes[1].broker.node.Close())
	must(t, nodes[2].broker.node.Close())
	eventually(t, func() error {
		if o := survivor.runWithInput("", "warren cluster status"); o.code != 69 {
			return fmt.Errorf("it still serves: %v", o)
		}
		return nil
	})
	survivor.run("rabbitmqctl cluster_status").says("Running Nodes\n\n" + survivor.name + "\n\n")
	survivor.fails(1, "warren cluster recover --data", dir).says("in use")
	must(t, survivor.broker.node.Close())

	survivor.fails(1, "warren cluster recover").says("data")
	survivor.fails(1, "warren cluster recover --data", t.TempDir()).says("not a Warren data directory")
	survivor.run("warren cluster recover --data", dir)
	survivor.fails(1, "warren cluster recover --data", dir).says("nothing to recover")

	listeners, settings := reserveAddresses(t, 3)
	startMember(t, dir, listeners[0], settings)
	startMember(t, t.TempDir(), listeners[1], settings)
	fresh := startMember(t, t.TempDir(), listeners[2], settings)
	fresh.run("rabbitmqctl await_startup")
	fresh.holds("q", "a", "b")
}
