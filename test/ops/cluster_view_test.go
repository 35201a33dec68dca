package ops

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/httpapi"
)

// remote returns a command line that reaches the box's broker by its URL.
func (b box) remote(line string) string { return line + " --url " + b.url() }

func TestAFollowerAnswersOnlyWhatIsAboutItself(t *testing.T) {
	for request, want := range map[string]bool{
		"GET /mq/api/health/checks/is-in-service": true, "HEAD /mq/api/warren/status/": true, "POST /mq/api/warren/stop": true,
		"PUT /mq/api/warren/plugins/a%2Fb": true, "GET /mq/api/warren/cluster": true, "GET /mq/api/warren/node": true,
		"PUT /mq/api/warren/cluster/leader": false, "GET /mq/api/warren/backup": false, "PATCH /mq/api/warren/users/a": false,
		"GET /mq/api/queues": false, "GET /mq/nodes": false, "GET /api/warren/status": false, "GET /mq/api/warren%2Fstatus": false,
	} {
		method, path, _ := strings.Cut(request, " ")
		r, err := http.NewRequest(method, path, nil)
		must(t, err)
		equal(t, request, httpapi.AboutNode(r, "/mq"), want)
	}
}

func TestASingleBrokerIsNoCluster(t *testing.T) {
	b := parallelBox(t)
	b.run("warren cluster status").says("single broker")
	for _, change := range []string{"add a:1", "remove a:1", "transfer"} {
		b.fails(69, "warren cluster "+change).says("not in a cluster")
	}
	b.fails(1, "warren cluster stauts")
	if _, found := b.scrape("").sum("warren_cluster_is_leader"); found {
		t.Error("it has a cluster's metrics")
	}
}

func TestTheAPIShowsEveryNode(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	leader := s.boxes[0]
	leader.addQueues("q")
	s.boxes[1].update("/warren/disk-free-limit", `{"bytes":12345}`)
	s.stop(2)
	leader.get("/nodes").hasOnly(`{"name":"rabbit@a","running":true}`, `{"name":"rabbit@b","running":true,"disk_free_limit":12345}`, `{"name":"rabbit@c","running":false}`)
	equal(t, "a node that is down", string(leader.get("/nodes/rabbit@c").body), `{"name":"rabbit@c","type":"disc","running":false,"being_drained":false}`)
	leader.get("/nodes?columns=name,mem_used&sort=mem_used").has(`{"name":"rabbit@c"}`)
	leader.get("/nodes/rabbit@b?node_stats_age=60&node_stats_incr=5").has(`{"sample":"<number>"}`, "mem_used_details", "samples")
	leader.get("/nodes/rabbit@b/memory").is(`{"memory":{"total":{"rss":"<positive>"}}}`)
	leader.expect(503, "GET /nodes/rabbit@c/memory", "")
	leader.absent("/nodes/rabbit@d")
	leader.get("/auth/attempts/rabbit@b").is(`[{"auth_attempts":1}]`)
	leader.expect(400, "DELETE /auth/attempts/rabbit@b", "")
	leader.get("/overview").has(`{"node":"rabbit@a","protocol":"amqp"}`, "listeners").has(`{"node":"rabbit@b","protocol":"amqp"}`, "listeners")
	leader.get("/queues/%2F/q").is(`{"leader":"rabbit@a","members":["rabbit@a","rabbit@b","rabbit@c"],"online":["rabbit@a","rabbit@b"]}`)
	leader.get("/vhosts/%2F").is(`{"cluster_state":{"rabbit@b":"running","rabbit@c":"nodedown"}}`)
	s.boxes[1].get("/warren/status").is(`{"node":"rabbit@b","totals":{"queues":1}}`)
}

func TestHealthChecksOfACluster(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	follower := s.boxes[1]
	checks := func(status int, names ...string) {
		t.Helper()
		for _, name := range names {
			follower.expect(status, "GET /health/checks/"+name, "")
		}
	}
	checks(200, "node-is-quorum-critical", "alarms")
	s.boxes[2].update("/warren/disk-free-limit", `{"bytes":4000000000000000000}`)
	follower.await("/warren/cluster", `{"nodes":[{"name":"rabbit@a"},{"alarms":[]},{"alarms":["disk"]}]}`)
	checks(503, "alarms")
	checks(200, "local-alarms")
	follower.run(follower.remote("rabbitmq-diagnostics alarms")).says("Free disk space alarm on node rabbit@c")
	s.boxes[0].get("/warren/findings").hasOnly(`{"kind":"alarm","node":"rabbit@c"}`)
	s.boxes[0].dial()
	s.boxes[0].get("/connections").hasOnly(`{"state":"blocking"}`)

	s.stop(2)
	checks(503, "node-is-quorum-critical")
	checks(200, "is-in-service", "ready-to-serve-clients")

	s.set(func() { s.status.Leader, s.status.Problem = "", "it knows of no leader" })
	checks(503, "node-is-quorum-critical", "is-in-service", "ready-to-serve-clients")
	follower.run(follower.remote("rabbitmq-diagnostics ping"))
	follower.fails(69, follower.remote("rabbitmq-diagnostics check_running")).says("it knows of no leader")
	follower.fails(75, follower.remote("rabbitmqctl await_startup -t 0.2"))
	follower.fails(2, follower.remote("warren doctor")).says("out_of_service")
	// Without a leader, a node finds out for itself which others are there.
	follower.fails(69, follower.remote("warren cluster status --json")).json().is(`{"nodes":[{"reachable":true},{"reachable":true},{"reachable":false}]}`)
}

func TestFindingsOfACluster(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	leader := s.boxes[0]
	s.set(func() { s.status.Nodes[1].LagEntries = 30 })
	leader.get("/warren/findings").hasOnly()
	s.set(func() { s.status.Nodes[1].LagEntries = 5000 })
	leader.get("/warren/findings").hasOnly(`{"kind":"node_lagging","node":"rabbit@b"}`)
	s.set(func() { s.status.Nodes[1].SnapshotBytes = 1 << 30 })
	leader.get("/warren/findings").hasOnly(`{"kind":"node_lagging"}`, `{"kind":"no_spare_voter"}`)
	s.set(func() {
		s.status.Nodes[1] = cluster.NodeStatus{Address: "b:1", Name: "rabbit@b", Role: cluster.Learner, Reachable: true}
		s.status.Nodes = append(s.status.Nodes, cluster.NodeStatus{Address: "d:1", Role: cluster.Invited})
	})
	leader.get("/warren/findings").hasOnly(`{"kind":"even_voters"}`, `{"kind":"node_down","node":"d:1"}`)
	leader.addUser("management").get("/warren/findings").hasOnly()
}

func TestClusterCommands(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	b, follower := s.boxes[0], s.boxes[1]
	b.dial()
	s.set(func() { s.status.Nodes[2].LagEntries = 42 })
	s.stop(2)
	table := strings.Join(strings.Fields(follower.run(follower.remote("warren cluster status")).stdout), " ")
	for _, want := range []string{"rabbit@a a:1 leader up 0 1 ", "rabbit@c c:1 follower down 42 0 ", "term 7", "can lose 0 more nodes"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in %s", want, table)
		}
	}
	follower.run(follower.remote("rabbitmqctl cluster_status --formatter json")).json().
		is(`{"disk_nodes":["rabbit@a","rabbit@b","rabbit@c"],"running_nodes":["rabbit@a","rabbit@b"],"cpu_cores":{"rabbit@a":"<positive>"}}`).
		has(`{"node":"rabbit@a","protocol":"amqp"}`, "listeners", "rabbit@a")
	follower.run(follower.remote("rabbitmqctl cluster_status")).says("Running Nodes\n\nrabbit@a\nrabbit@b\n\n")
	follower.run(follower.remote("rabbitmqctl await_online_nodes 2"))
	follower.fails(75, follower.remote("rabbitmqctl await_online_nodes 3 -t 0.2"))
	follower.run(follower.remote("rabbitmqctl join_cluster rabbit@a")).says("already a member")
	follower.fails(69, follower.remote("rabbitmqctl join_cluster rabbit@z")).says("warren cluster add")

	for _, line := range []string{"warren cluster add D", "warren cluster remove C:01", "rabbitmqctl forget_cluster_node rabbit@c", "warren cluster transfer", "warren cluster transfer rabbit@b"} {
		b.run(b.remote(line))
	}
	b.fails(69, b.remote("warren cluster add rabbit@d")).says("cluster.address")
	b.fails(69, b.remote("warren cluster remove c:2")).says("its nodes are rabbit@a, rabbit@b, rabbit@c")
	b.fails(69, b.remote("rabbitmqctl forget_cluster_node --offline rabbit@c")).says("recover")
	monitor := b.addUser("monitoring")
	for _, request := range []string{"PUT /warren/cluster/nodes/d", "DELETE /warren/cluster/nodes/c:1", "PUT /warren/cluster/leader"} {
		monitor.expect(401, request, "")
	}
	s.set(func() {
		equal(t, "changes", s.changes, []string{"add d:25672", "remove c:1", "remove c:1", "transfer ", "transfer b:1"})
		s.refusal = fmt.Errorf("%w: it would leave no majority", cluster.ErrRefused)
	})
	b.expect(412, "DELETE /warren/cluster/nodes/b:1", "")
}

func TestAFollowersScrapeShowsTheCluster(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	leader, follower := s.boxes[0], s.boxes[1]
	leader.addQueues("q")
	leader.publish("", "q", "a", "b")
	follower.update("/warren/disk-free-limit", `{"bytes":12345}`)
	s.set(func() { s.status.Nodes[2].LagEntries = 42 })
	s.stop(2)
	own := map[string]float64{
		`rabbitmq_identity_info{rabbitmq_node="rabbit@b"}`: 1, "rabbitmq_disk_space_available_limit_bytes": 12345, "warren_cluster_is_leader": 0, "warren_cluster_term": 7,
	}
	follower.awaitMetrics("/", nil, own)
	follower.awaitMetrics("/", nil, map[string]float64{
		"rabbitmq_queue_messages": 2, "rabbitmq_unreachable_cluster_peers_count": 1, "warren_cluster_spare_voters": 0, "warren_cluster_node_up": 2,
		`warren_cluster_node_lag_entries{node="rabbit@c"}`: 42, `warren_findings{kind="node_down"}`: 1,
	})
	follower.awaitMetrics("/per-object", nil, map[string]float64{`rabbitmq_queue_messages{queue="q"}`: 2})
	follower.awaitMetrics("/detailed?family=queue_coarse_metrics", nil, map[string]float64{`rabbitmq_detailed_queue_messages{queue="q"}`: 2})
	leader.awaitMetrics("/?shared=leader", nil, map[string]float64{"rabbitmq_queue_messages": 2, "warren_cluster_is_leader": 1})
	onlyOwn := func(suffix string) {
		t.Helper()
		follower.awaitMetrics(suffix, nil, own)
		if _, found := follower.scrape(suffix).sum("rabbitmq_queue_messages"); found {
			t.Errorf("%s has the queues' figures", suffix)
		}
	}
	onlyOwn("/?shared=leader")
	s.stop(0)
	onlyOwn("/")
}

func TestTheConsoleShowsTheCluster(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.stop(2)
	jar, err := cookiejar.New(nil)
	must(t, err)
	browser, root := &http.Client{Jar: jar}, s.boxes[0].broker.httpURL+"/"
	shows := func(path string, form url.Values, parts ...string) string {
		t.Helper()
		request := browser.Get
		if form != nil {
			request = func(target string) (*http.Response, error) { return browser.PostForm(target, form) }
		}
		response, err := request(root + path)
		must(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		must(t, err)
		for _, part := range parts {
			if !strings.Contains(string(page), part) {
				t.Fatalf("%s lacks %q:\n%s", path, part, page)
			}
		}
		return string(page)
	}
	page := shows("login", url.Values{"user": {"guest"}, "password": {"guest"}}, "does not hear from node")
	_, token, _ := strings.Cut(page, `name="token" value="`)
	token, _, _ = strings.Cut(token, `"`)
	shows("nodes", nil, "in term 7", "c:1", "down", "Make leader")
	shows("node?name=rabbit@b", nil, "Free disk")
	shows("node?name=rabbit@c", nil, "does not answer")
	shows("nodes?do=remove&which=c:1", url.Values{"token": {token}}, "Remove the node at c:1?")
	shows("nodes?do=remove&which=c:1", url.Values{"token": {token}, "confirmed": {"yes"}}, "Removed the node")
	shows("nodes?do=transfer&which=b:1", url.Values{"token": {token}, "confirmed": {"yes"}}, "Handed the leadership over")
	shows("nodes?do=add", url.Values{"token": {token}, "address": {" d:2 "}}, "The node may join")
	s.set(func() { equal(t, "changes", s.changes, []string{"remove c:1", "transfer b:1", "add d:2"}) })
}
