package ctl

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cluster"
)

func clusterCommands() []command {
	return []command{
		{usage: "await_online_nodes <count>", help: "Wait until so many nodes are running", example: "3", timeoutSeconds: awaitSeconds,
			banner: "Will wait for at least {1} nodes to join the cluster of {node}.", run: awaitNodes},
		{usage: "forget_cluster_node <node>", help: "Remove a node from the cluster", example: "rabbit@warren-3",
			banner: "Removing node {1} from the cluster", run: forgetNode},
		{usage: "join_cluster <node>", help: "Succeed if this node is in a cluster with that one: nodes join by their settings", example: "rabbit@warren-1",
			options: []option{{name: "disc", help: "the default"}, {name: "ram", help: "accepted"}}, banner: "Clustering node {node} with {1}", run: joinCluster},
	}
}

// members returns the nodes that have joined the cluster, and those of them that are running.
func (c *call) members() (all, running []admin.Member, err error) {
	var v admin.ClusterView
	err = c.get("/warren/cluster", &v)
	all = slices.DeleteFunc(v.Nodes, func(m admin.Member) bool { return m.Role == cluster.Invited })
	return all, slices.DeleteFunc(slices.Clone(all), func(m admin.Member) bool { return !m.Reachable }), err
}

func titles(members []admin.Member) []string {
	return each(members, func(m admin.Member) string { return m.Title() })
}

// statusOf is as much of a status as one node knows of another.
func statusOf(m admin.Member) *status {
	s := &status{Node: m.Title(), Alarms: m.Alarms}
	for _, e := range m.Listeners {
		s.Listeners = append(s.Listeners, listener{e.Protocol, e.Address, int(e.Port)})
	}
	return s
}

func alarmsOf(members []admin.Member) (objects []client.Object, lines []string) {
	objects = []client.Object{}
	for _, m := range members {
		s := statusOf(m)
		objects, lines = append(objects, s.alarmObjects()...), append(lines, s.alarmLines()...)
	}
	return objects, lines
}

// printClusterStatus asks only what a node can answer without a leader, which is when it is most needed.
func printClusterStatus(c *call, s *status) error {
	all, running, err := c.members()
	if err != nil {
		return err
	}
	var flags []featureFlag
	if err := c.get("/feature-flags", &flags); err != nil {
		return err
	}
	const regular = "not under maintenance"
	listeners, maintenance, versions, cores := client.Object{}, client.Object{}, client.Object{}, client.Object{}
	var listenerLines []string
	for _, m := range running {
		node := statusOf(m)
		listeners[node.Node], maintenance[node.Node], cores[node.Node] = node.listenerObjects(), regular, m.Processors
		versions[node.Node] = client.Object{"rabbitmq_name": m.ProductName, "rabbitmq_version": m.RabbitMQVersion}
		listenerLines = append(listenerLines, each(node.Listeners, func(l listener) string { return "Node: " + node.Node + ", i" + l.String()[1:] })...)
	}
	alarms, alarmLines := alarmsOf(running)
	if c.wantsJSON() {
		return c.printJSON(client.Object{
			"cluster_name": s.ClusterName, "disk_nodes": titles(all), "ram_nodes": []string{}, "running_nodes": titles(running),
			"alarms": alarms, "partitions": client.Object{}, "feature_flags": flags,
			"listeners": listeners, "maintenance_status": maintenance, "versions": versions, "cpu_cores": cores,
		})
	}
	return c.sections(
		section{"Basics", []string{"Cluster name: " + s.ClusterName}},
		section{"Disk Nodes", titles(all)},
		section{"Running Nodes", titles(running)},
		section{"Versions", each(running, func(m admin.Member) string {
			return fmt.Sprintf("%s: RabbitMQ %s as %s %s", m.Title(), m.RabbitMQVersion, m.ProductName, m.ProductVersion)
		})},
		section{"CPU Cores", each(running, func(m admin.Member) string {
			return fmt.Sprintf("Node: %s, available CPU cores: %d", m.Title(), m.Processors)
		})},
		section{"Maintenance status", each(titles(running), func(node string) string { return "Node: " + node + ", status: " + regular })},
		section{"Alarms", alarmLines},
		section{"Network Partitions", nil},
		section{"Listeners", listenerLines},
		section{"Feature flags", each(flags, func(f featureFlag) string { return "Flag: " + f.Name + ", state: " + f.State })},
	)
}

func awaitNodes(c *call) error {
	wanted, err := strconv.Atoi(c.arg(1))
	if err != nil {
		return misuse(c.cmd, "the count must be a whole number")
	}
	return c.await(func() (bool, error) {
		_, running, err := c.members()
		if err == nil && len(running) < wanted {
			return false, fmt.Errorf("only %d of %d nodes are running", len(running), wanted)
		}
		return true, err
	})
}

func forgetNode(c *call) error {
	if c.offline {
		return exit.Unavailable.Errorf("a node is removed by a majority that is running; if that is lost for good, see `warren cluster recover --help`")
	}
	return c.send(http.MethodDelete, "/warren/cluster/nodes/{1}", nil)
}

func joinCluster(c *call) error {
	all, _, err := c.members()
	if err != nil {
		return err
	}
	if c.arg(1) == c.lookup("node") || !slices.Contains(titles(all), c.arg(1)) {
		return exit.Unavailable.Errorf("joining by command is not supported: give the node cluster.address, cluster.peers and the secret, " +
			"run `warren cluster add ADDRESS` on a member, and start it with an empty data directory")
	}
	return c.say("The node is already a member of this cluster")
}
