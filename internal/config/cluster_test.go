package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	longSecret = "0123456789abcdef"
	classic    = "cluster_formation.classic_config.nodes."
	threeNodes = classic + "1 = rabbit@c\n" + classic + "2 = rabbit@a\n" + classic + "3 = rabbit@b.example.com\n"
)

func TestCluster(t *testing.T) {
	const single = `"" "" []`
	for _, test := range []struct {
		text string
		env  env
		want string // a part of: address, listener, peers, node name, cluster name, warnings and error
	}{
		{"", env{"RABBITMQ_DIST_PORT": "nonsense"}, single},
		{"cluster.address = 10.0.0.2", nil, `"10.0.0.2:25672" "10.0.0.2:25672" [10.0.0.2:25672] rabbit@10.0.0.2 warren@10.0.0.2 [] <nil>`},
		{"cluster.address = B.example.com.:01\ncluster.peers.x = b.example.com:1\ncluster.peers.y = a\ncluster.peers.z = A:25672", nil,
			`"b.example.com:1" ":1" [a:25672 b.example.com:1] rabbit-1@b.example.com warren@a [] <nil>`},
		{"cluster.address = localhost:2\ncluster_name = eu", env{"RABBITMQ_NODENAME": "x@y"}, `"localhost:2" "127.0.0.1:2" [localhost:2] x@y eu []`},
		{"cluster.address = a\ncluster.listen = 0.0.0.0:3", env{"WARREN_CLUSTER_ADDRESS": "[FD00:0::1]:2"}, `"[fd00::1]:2" "0.0.0.0:3" [[fd00::1]:2]`},
		{"cluster.address = a\ncluster.peers.1 = b", nil, "(a:25672) is not among the peers"},
		{"cluster.peers.1 = a", nil, "need cluster.address"},
		{"cluster.address = 0.0.0.0:1", nil, "that the other nodes can reach"},
		{"cluster.address = a:0", nil, "port from 1 to 65535"},
		{"cluster.address = :1", nil, "use one host name"},
		{"cluster.address = a\ncluster.peers.1 = a:1, b:1", nil, `r.conf:2: cluster.peers.1 = "a:1, b:1": use one host name`},
		{"cluster.address = rabbit@a", nil, "use one host name"},

		{threeNodes, env{"RABBITMQ_NODENAME": "rabbit@b"}, `"b.example.com:25672" ":25672" [a:25672 b.example.com:25672 c:25672] rabbit@b warren@a [] <nil>`},
		{threeNodes, env{"RABBITMQ_NODENAME": "rabbit@a", "RABBITMQ_NODE_PORT": "5673"}, `"a:25673" ":25673" [a:25673 b.example.com:25673 c:25673]`},
		{threeNodes + "distribution.listener.port_range.min = 2\ndistribution.listener.port_range.max = 2\ndistribution.listener.interface = 10.0.0.1",
			env{"RABBITMQ_NODENAME": "rabbit@a", "RABBITMQ_DIST_PORT": "3"}, `"a:3" "10.0.0.1:3" [a:3 b.example.com:3 c:3] rabbit@a warren@a [] <nil>`},
		{threeNodes + "cluster.address = c:4", nil, `"c:4" ":4" [a:4 b.example.com:4 c:4]`},
		{threeNodes + "cluster.address = x\ncluster.peers.1 = x", nil, `[x:25672]`},
		{threeNodes, env{"RABBITMQ_NODENAME": "rabbit@d"}, "does not list this node, rabbit@d"},
		{threeNodes + classic + "4 = hare@a", env{"RABBITMQ_NODENAME": "rabbit@a"}, "several nodes are on a"},
		{threeNodes + classic + "4 = d", env{"RABBITMQ_NODENAME": "rabbit@a"}, `"d" on port "25672" is no address`},
		{classic + "1 = rabbit@a", env{"RABBITMQ_NODENAME": "rabbit@a"}, single + " rabbit@a"},
		{threeNodes + "cluster_formation.peer_discovery_backend = k8s", nil, "does not discover peers, so this node runs alone"},
	} {
		variables := env{"RABBITMQ_ERLANG_COOKIE": longSecret}
		maps.Copy(variables, test.env)
		c, warnings, err := parse(test.text, variables)
		got := fmt.Sprintf("%q %q %v %s %s %v %v", c.Cluster.Address, c.Cluster.Listen, c.Cluster.Peers, c.NodeName, c.ClusterName, warnings, err)
		if !strings.Contains(got, test.want) || strings.HasPrefix(test.want, single) && (err != nil || c.Cluster.Secret != "") {
			t.Errorf("%q with %v\ngives %s\nwant  %s", test.text, test.env, got, test.want)
		}
	}
}

func TestANodeKeepsItsMachinesName(t *testing.T) {
	if got := nodeNameAt("mq1.example.com", defaultClusterPort, "rabbit@MQ1"); got != "rabbit@MQ1" {
		t.Errorf("got %s", got)
	}
}

func TestClusterSecret(t *testing.T) {
	const fromFile, other = "cluster.secret_file = secret", "another-long-secret"
	for _, test := range []struct {
		line, file string
		env        env
		want       string // the secret, or a part of the warning or error
	}{
		{"", "", env{"WARREN_CLUSTER_SECRET": longSecret + "\n", "RABBITMQ_ERLANG_COOKIE": other}, longSecret},
		{"cluster.secret = " + longSecret, "", env{"RABBITMQ_ERLANG_COOKIE": other}, longSecret},
		{fromFile, "\ufeff " + longSecret + "\r\n\r\n", env{"WARREN_CLUSTER_SECRET": other}, longSecret},
		{fromFile, longSecret + "\r\nwrapped\r\n", nil, longSecret + " wrapped"},
		{"", longSecret, env{"HOME": "."}, longSecret},
		{"", "", env{"WARREN_CLUSTER_SECRET": "0123456789"}, "shorter than 16"},
		{"", "", nil, "needs a secret"},
		{fromFile, "\n", env{"WARREN_CLUSTER_SECRET": other}, "needs a secret"},
		{fromFile, "\xff\xfe0\x001\x00", nil, "not plain text"},
		{"cluster.secret_file = " + longSecret, "", nil, "r.conf:2: cluster.secret_file: "},
	} {
		dir := t.TempDir()
		t.Chdir(dir)
		for name, text := range map[string]string{"r.conf": "cluster.address = a\n" + test.line, "secret": test.file, ".erlang.cookie": test.file} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		c, warnings, err := Load("r.conf", test.env.get)
		said := fmt.Sprint(warnings, err)
		if c.Cluster.Secret != test.want && !strings.Contains(said, test.want) || strings.Contains(said, "0123456789") {
			t.Errorf("%+v gives the secret %q, and says %s", test, c.Cluster.Secret, said)
		}
	}
}
