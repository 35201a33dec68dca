package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/wire"
)

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("waited %v for %s", patience, what)
	}
}

func (ps *processes) awaitLog(node int, part string) {
	ps.t.Helper()
	eventually(ps.t, fmt.Sprintf("node %d to log %q", node, part), func() bool { return strings.Contains(ps.logOf(node), part) })
}

func (ps *processes) logIn(from *namespace, node int) (*connection, error) {
	socket, err := dialFrom(from, ps.nodes[node].amqp)
	if err != nil {
		return nil, err
	}
	c, err := handshake(socket, 128<<10, new(clock))
	if err == nil {
		ps.t.Cleanup(func() { _ = c.end(errHungUp) })
	}
	return c, err
}

// channel waits until a node takes a client.
func (ps *processes) channel(node int) *channel {
	ps.t.Helper()
	var c *connection
	var err error
	poll(func() bool { c, err = ps.logIn(ps.lan.hub, node); return err == nil })
	must(ps.t, err)
	return c.open(1)
}

func (ps *processes) store(node, from, to int) {
	ps.t.Helper()
	store(ps.t, ps.channel(node), from, to)
}

func (ps *processes) wantStored(node, count int) {
	ps.t.Helper()
	wantStored(ps.t, ps.channel(node), count)
}

// httpStatus makes a request as guest, and returns 0 if there is no answer.
func (ps *processes) httpStatus(from *namespace, node int, path string, header http.Header) int {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return dialFrom(from, ps.nodes[node].http)
	}}
	request, err := http.NewRequest(http.MethodGet, "http://guest:guest@localhost/api"+path, nil)
	must(ps.t, err)
	if header != nil {
		request.Header = header
	}
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Do(request)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func (ps *processes) awaitHealth(node, want int) {
	ps.t.Helper()
	eventually(ps.t, fmt.Sprintf("node %d's health check to answer %d", node, want), func() bool {
		return ps.httpStatus(ps.lan.hub, node, "/health/checks/is-in-service", nil) == want
	})
}

func (ps *processes) wantRefusal(node int) {
	ps.t.Helper()
	ps.awaitHealth(node, http.StatusServiceUnavailable)
	if _, err := ps.logIn(ps.lan.hub, node); err == nil {
		ps.t.Fatalf("node %d takes a client", node)
	}
}

func TestNodesStartInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {2, 0, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			ps := onLoopback(t)
			for _, node := range order[:2] {
				ps.start(node)
				ps.awaitHealth(node, http.StatusServiceUnavailable)
			}
			ps.start(order[2])
			ps.whole()
			for _, node := range slices.Backward(order) {
				ps.stop(node)
			}

			// From now on any majority is enough, even if the log ends with the last node's joining.
			ps.start(order[0])
			ps.awaitHealth(order[0], http.StatusServiceUnavailable)
			ps.start(order[1])
			ps.store(order[0], 0, 20)
			ps.start(order[2])
			ps.whole()
			ps.wantStored(order[2], 20)
		})
	}
}

func TestANodeNeedsASecret(t *testing.T) {
	t.Parallel()
	ps := onLoopback(t)
	ps.nodes[0].secret = ""
	ps.start(0)
	if code := ps.awaitExit(0); code == 0 || !strings.Contains(ps.logOf(0), "WARREN_CLUSTER_SECRET") {
		t.Errorf("it exits with %d, and says %q", code, ps.logOf(0))
	}
}

func TestANodeWithTheWrongSecretStaysOut(t *testing.T) {
	t.Parallel()
	ps := onLoopback(t)
	leader, stranger := ps.started()
	ps.stop(stranger)
	before := len(ps.logOf(stranger))
	ps.nodes[stranger].secret = "what another cluster would use"
	ps.start(stranger)
	eventually(t, "the log to name the cause", func() bool { return strings.Contains(ps.logOf(stranger)[before:], "secret") })
	ps.store(leader, 0, 10)
	ps.wantRefusal(stranger)
	for _, n := range ps.status(leader).Nodes {
		if n.Address == ps.address(stranger) && (n.Reachable || n.LagEntries == 0) {
			t.Errorf("the leader sees it as %+v", n)
		}
	}

	ps.stop(stranger)
	ps.nodes[stranger].secret = secret
	ps.start(stranger)
	ps.whole()
	ps.wantStored(stranger, 10)
}

func TestASingleBrokerGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	const first, count = 2, 12_000 // not the lowest address, and enough to be in segments
	ps := onLoopback(t)
	ps.nodes[first].single = true
	ps.start(first)
	ps.store(first, 0, count)
	ps.kill(first)
	ps.nodes[first].single = false
	ps.started()
	ps.store(0, count, count+10)

	ps.kill(first)
	eventually(t, "a new leader", func() bool { return agree(ps, []int{0, 1}) >= 0 })
	ps.wantStored(1, count+10)

	ps.nodes[first].single = true
	ps.start(first)
	if code := ps.awaitExit(first); code == 0 {
		t.Error("a member's directory starts without the cluster's settings")
	}
	ps.awaitLog(first, "cluster recover")
}

func TestTwoBrokersWithDataDoNotMerge(t *testing.T) {
	t.Parallel()
	ps := onLoopback(t)
	alone := func(check func(node int)) {
		for node := range 2 {
			ps.nodes[node].single = true
			ps.start(node)
			check(node)
			ps.stop(node)
			ps.nodes[node].single = false
		}
	}
	alone(func(node int) { ps.store(node, 0, 10+node) })
	for node := range ps.nodes {
		ps.start(node)
	}
	for node := range ps.nodes {
		eventually(t, "each node to name the cause", func() bool { return strings.Contains(ps.status(node).Problem, "single broker") })
		ps.wantRefusal(node)
	}
	for node := range ps.nodes {
		ps.stop(node)
	}
	alone(func(node int) { ps.wantStored(node, 10+node) })
}

func TestANodeThatIsCutOffServesNobody(t *testing.T) {
	t.Parallel()
	for _, role := range []cluster.Role{cluster.Leader, cluster.Follower} {
		t.Run(string(role), func(t *testing.T) {
			ps := inNamespaces(t)
			out, other := ps.started()
			if role == cluster.Follower {
				out, other = other, out
			}
			ps.store(out, 0, 10)
			ps.awaitHealth(out, http.StatusOK)
			ch := ps.channel(out)
			confirms := ch.confirms()
			(&trial{fleet: ps, nodes: upTo(3)}).isolate(out)

			confirms.expect(func() { t.Error("it has confirmed a message") })
			ch.publish(&wire.BasicPublish{RoutingKey: keptQueue}, persistent(), []byte("never"), nil)
			if confirms.await(0); !errors.Is(ch.err, errLost) || !strings.Contains(ch.err.Error(), "CONNECTION_FORCED") {
				t.Fatalf("its client ends with %v, want a close with 320", ch.err)
			}
			ps.wantRefusal(out)
			ps.store(other, 10, 20)
			ps.awaitHealth(other, http.StatusOK)

			ps.unblockAll()
			ps.awaitHealth(out, http.StatusOK)
			ps.store(out, 20, 30)
		})
	}
}

func TestRecoveryFromOneSurvivor(t *testing.T) {
	t.Parallel()
	ps := onLoopback(t)
	leader, survivor := ps.started()
	ps.store(leader, 0, 1000)
	ps.whole()
	if ps.command(survivor, "cluster", "recover", "--data", ps.nodes[survivor].data) == nil {
		t.Error("a directory that is in use is recovered")
	}
	for node := range ps.nodes {
		if ps.kill(node); node != survivor {
			ps.wipe(node)
		}
	}
	must(t, ps.command(survivor, "cluster", "recover", "--data", ps.nodes[survivor].data))

	ps.nodes[survivor].single = true
	ps.start(survivor)
	ps.store(survivor, 1000, 1010)
	ps.stop(survivor)
	ps.nodes[survivor].single = false
	ps.started()
	must(t, ps.transfer(survivor, leader))
	ps.wantStored(leader, 1010)
}

func TestABackupOfAClusterIsASingleBroker(t *testing.T) {
	t.Parallel()
	ps := onLoopback(t)
	leader, follower := ps.started()
	ps.store(follower, 0, 1000)
	var backups []string
	for _, node := range []int{leader, follower} {
		backups = append(backups, filepath.Join(t.TempDir(), "backup"))
		must(t, ps.command(node, "backup", backups[len(backups)-1]))
	}
	for node := range ps.nodes {
		ps.kill(node)
	}
	for node, backup := range backups {
		ps.nodes[node].data, ps.nodes[node].single = backup, true
		ps.start(node)
		ps.wantStored(node, 1000)
	}
}
