package cluster_test

import (
	"net/http"
	"strings"
	"testing"
)

// The nodes' own addresses are not loopback, so each protocol would fail one way
// or the other if the leader judged a login by the link that it came over.
func TestGuestIsJudgedByTheClientsAddress(t *testing.T) {
	t.Parallel()
	ps := inNamespaces(t)
	ps.settings = ""
	leader, follower := ps.started()
	for _, node := range []int{leader, follower} {
		p := ps.nodes[node]
		if _, err := ps.logIn(ps.lan.hub, node); err == nil || !strings.Contains(err.Error(), "ACCESS_REFUSED") {
			t.Errorf("AMQP from afar to node %d: %v", node, err)
		}
		if d := ps.tryDevice(ps.lan.hub, node, "far"); d.connack == nil || d.accepted() {
			t.Errorf("MQTT from afar to node %d: %v", node, d.connack)
		}
		for _, header := range []http.Header{nil, {"X-Forwarded-For": {"127.0.0.1"}}} {
			if status := ps.httpStatus(ps.lan.hub, node, "/queues", header); status != http.StatusUnauthorized {
				t.Errorf("HTTP from afar to node %d with %v: %d", node, header, status)
			}
		}

		for _, address := range []*string{&p.amqp, &p.mqtt, &p.http} {
			*address = strings.Replace(*address, lanHost(node), "127.0.0.1", 1)
		}
		if _, err := ps.logIn(p.ns, node); err != nil {
			t.Errorf("AMQP from node %d's own machine: %v", node, err)
		}
		if d := ps.tryDevice(p.ns, node, "near"); !d.accepted() {
			t.Errorf("MQTT from node %d's own machine: %v", node, d.connack)
		}
		if status := ps.httpStatus(p.ns, node, "/queues", nil); status != http.StatusOK {
			t.Errorf("HTTP from node %d's own machine: %d", node, status)
		}
	}
}
