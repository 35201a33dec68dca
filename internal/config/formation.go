package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// formation holds the settings that go into Cluster once all are known, most of them RabbitMQ's.
type formation struct {
	backend    string
	nodes      []string // name@host
	port       string
	host       string // to listen on
	secretFile string
}

var formationSettings = []setting{
	{key: "cluster_formation.peer_discovery_backend", set: field(nonEmpty, func(c *Config, v string) { c.formation.backend = v }),
		help: "Only `classic_config` forms a cluster. Another backend gets a warning, and its keys have no effect."},
	{key: "cluster_formation.classic_config.nodes.NAME", set: addTo(nonEmpty, func(c *Config) *[]string { return &c.formation.nodes }),
		help: "A node as [RabbitMQ names it](cluster.md#rabbitmqs-settings), `rabbit@host`. Unused if there are `cluster.peers`."},
	{key: "distribution.listener.interface", set: field(nonEmpty, func(c *Config, v string) { c.formation.host = v }),
		help: "The IP address on which such a node listens for the others."},
	{key: "distribution.listener.port_range.min", env: "RABBITMQ_DIST_PORT", set: field(nonEmpty, func(c *Config, v string) { c.formation.port = v }),
		help: "The port of all such nodes. Unless set, that of `cluster.address`, or `RABBITMQ_NODE_PORT` plus 20000, or 25672."},
}

// adoptFormation turns RabbitMQ's list of nodes into peers, and finds this node among them.
func (r *reader) adoptFormation(c *Config, f formation) error {
	cl := &c.Cluster
	switch backend := strings.TrimPrefix(f.backend, "rabbit_peer_discovery_"); {
	case len(cl.Peers) > 0:
		return nil
	case !slices.Contains([]string{"", "classic", "config", "classic_config"}, backend):
		r.warn("%v: Warren does not discover peers, so this node runs alone; to form a cluster, set cluster.address and list the nodes in cluster.peers.N",
			r.entries[r.index["cluster_formation.peer_discovery_backend"]])
		return nil
	case len(f.nodes) == 0, len(f.nodes) == 1 && cl.Address == "" && isNode(f.nodes[0], c.NodeName):
		return nil
	}
	port, own := r.distributionPort(cl, f), cl.Address
	for _, node := range slices.Compact(slices.Sorted(slices.Values(f.nodes))) {
		_, host, _ := strings.Cut(node, "@")
		address, err := NodeAddress(net.JoinHostPort(host, port))
		if err != nil {
			return fmt.Errorf("cluster_formation.classic_config.nodes: %.100q on port %.20q is no address; write a node as rabbit@host, and a port from 1 to 65535", node, port)
		}
		if slices.Contains(cl.Peers, address) {
			return fmt.Errorf("cluster_formation.classic_config.nodes: several nodes are on %s, and their names do not tell their ports; "+
				"list them as cluster.peers.N = HOST:PORT, and give each its cluster.address", host)
		}
		if cl.Peers = append(cl.Peers, address); own == "" && isNode(node, c.NodeName) {
			own = address
		}
	}
	if cl.Address = own; own == "" {
		return fmt.Errorf("cluster_formation.classic_config.nodes does not list this node, %s; set RABBITMQ_NODENAME to its name there, "+
			"or set cluster.address. To run a single broker, remove those lines", c.NodeName)
	}
	if f.host != "" && cl.Listen == "" {
		host, err := listenHost(f.host)
		if err != nil {
			return errors.New("distribution.listener.interface: " + err.Error())
		}
		cl.Listen = net.JoinHostPort(host, port)
	}
	return nil
}

// distributionPort is this node's. RabbitMQ asks epmd for the others'; here they must be the same.
func (r *reader) distributionPort(cl *Cluster, f formation) string {
	_, port, _ := net.SplitHostPort(cl.Address)
	if amqp, err := strconv.Atoi(r.getenv("RABBITMQ_NODE_PORT")); err == nil && port == "" {
		port = strconv.Itoa(amqp + 20000)
	}
	return cmp.Or(f.port, port, defaultClusterPort)
}

// isNode reports whether a listed name is the node's, whose host may lack the domain.
func isNode(listed, name string) bool {
	return strings.HasPrefix(strings.ToLower(listed)+".", strings.ToLower(name)+".")
}
