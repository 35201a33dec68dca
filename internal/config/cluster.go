package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Cluster is a node's place in a cluster. It is zero on a single broker.
type Cluster struct {
	Address string   // HOST:PORT, by which the others reach this node
	Listen  string   // as net.Listen takes it
	Peers   []string // sorted and distinct, with Address among them
	Secret  string
}

const (
	defaultClusterPort = "25672"
	shortSecretBytes   = 16
)

var clusterSettings = []setting{
	{env: "RABBITMQ_ERLANG_COOKIE", set: setSecret, help: "RabbitMQ's name for the cluster's secret."},
	{key: "cluster.address", env: "WARREN_CLUSTER_ADDRESS", set: field(NodeAddress, func(c *Config, v string) { c.Cluster.Address = v }),
		help: "Makes this a node of a [cluster](cluster.md), which the others reach at this `HOST:PORT`. The port is 25672 unless given."},
	{key: "cluster.peers.NAME", set: addTo(NodeAddress, func(c *Config) *[]string { return &c.Cluster.Peers }),
		help: "The `cluster.address` of a node. List all of them, on every node."},
	{key: "cluster.listen", set: field(listenAddress, func(c *Config, v string) { c.Cluster.Listen = v }),
		help: "Where to listen for the other nodes. Unless set, `cluster.address` if its host is an IP address or `localhost`, or else its port on every interface."},
	{key: "cluster.secret", env: "WARREN_CLUSTER_SECRET", set: setSecret,
		help: "What the nodes prove to each other. Whoever has it has all the data."},
	{key: "cluster.secret_file", set: field(nonEmpty, func(c *Config, v string) { c.formation.secretFile = v }),
		help: "A file that holds the secret, in place of `cluster.secret` and the variables."},
}

func setSecret(c *Config, _, text string) error {
	c.Cluster.Secret = text
	return nil
}

var hostName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,15}$`)

// NodeAddress returns the one spelling of a node's address, since nodes are told apart by it.
func NodeAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, defaultClusterPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("use a host and a port from 1 to 65535, such as warren-1:25672")
	}
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		if host = ip.Unmap().String(); ip.IsUnspecified() {
			return "", errors.New("use an address that the other nodes can reach; cluster.listen sets where to listen")
		}
	} else if host = strings.ToLower(strings.TrimSuffix(host, ".")); !hostName.MatchString(host) {
		return "", errors.New("use one host name or IP address and a port, such as warren-1:25672 or [fd00::1]:25672")
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// formCluster completes c.Cluster, and the names that depend on it.
func (r *reader) formCluster(c *Config) error {
	f, cl := c.formation, &c.Cluster
	c.formation = formation{}
	if err := r.adoptFormation(c, f); err != nil {
		return err
	}
	if cl.Address == "" {
		if len(cl.Peers) > 0 || cl.Listen != "" {
			return errors.New("cluster.peers and cluster.listen need cluster.address; set it, or WARREN_CLUSTER_ADDRESS, to this node's HOST:PORT")
		}
		*cl = Cluster{}
		return nil
	}
	if len(cl.Peers) > 0 && !slices.Contains(cl.Peers, cl.Address) {
		r.warn("cluster.address (%s) is not among the peers, so it counts as one more node; if it is one of them, spell it the same way", cl.Address)
	}
	cl.Peers = slices.Compact(slices.Sorted(slices.Values(append(cl.Peers, cl.Address))))
	host, port, _ := net.SplitHostPort(cl.Address)
	bound, _ := listenHost(host) // "" for a name, whose address may change
	cl.Listen = cmp.Or(cl.Listen, net.JoinHostPort(bound, port))
	if r.getenv("RABBITMQ_NODENAME") == "" {
		c.NodeName = nodeNameAt(host, port, c.NodeName)
	}
	if _, named := r.index["cluster_name"]; !named {
		first, _, _ := net.SplitHostPort(cl.Peers[0])
		c.ClusterName = "warren@" + first
	}
	return r.settleSecret(cl, f.secretFile)
}

// nodeNameAt names a node by its address, so that those on one machine differ.
// usual is the name that a single broker has there.
func nodeNameAt(host, port, usual string) string {
	name, machine, _ := strings.Cut(usual, "@")
	if short, _, _ := strings.Cut(host, "."); strings.EqualFold(short, machine) {
		host = machine
	}
	if port != defaultClusterPort {
		name += "-" + port
	}
	return name + "@" + host
}

func (r *reader) settleSecret(cl *Cluster, file string) error {
	if file != "" {
		e := r.entries[r.index["cluster.secret_file"]]
		text, err := r.readFile(beside(e.file, file))
		if err != nil {
			// The path is left out, in case the secret itself was written there.
			if cause, ok := errors.AsType[*fs.PathError](err); ok {
				err = cause.Err
			}
			return fmt.Errorf("%v: %w; check the path and its permissions", e, err)
		}
		cl.Secret = string(text)
	} else if home := r.getenv("HOME"); cl.Secret == "" && home != "" {
		cookie, _ := r.readFile(filepath.Join(home, ".erlang.cookie")) // without it there is no secret, which is said below
		cl.Secret = string(cookie)
	}
	// The same secret must come of a variable and of a file, however that was saved.
	cl.Secret = strings.Join(strings.Fields(strings.TrimPrefix(cl.Secret, "\ufeff")), " ")
	switch {
	case cl.Secret == "":
		return errors.New("a cluster needs a secret, and there is none or it is empty; give every node the same one, such as the output of " +
			"`openssl rand -hex 32`, in WARREN_CLUSTER_SECRET or in a file named by cluster.secret_file. To run a single broker, remove the cluster's keys")
	case !utf8.ValidString(cl.Secret) || strings.ContainsFunc(cl.Secret, unicode.IsControl):
		return errors.New("the cluster's secret is not plain text; save it as UTF-8, such as the output of `openssl rand -hex 32`")
	case len(cl.Secret) < shortSecretBytes:
		r.warn("the cluster's secret is shorter than %d characters, so it could be guessed; use one such as the output of `openssl rand -hex 32`", shortSecretBytes)
	}
	return nil
}
