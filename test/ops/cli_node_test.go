package ops

import (
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Container health checks run these and look only at the exit code.
func TestCLIDiagnostics(t *testing.T) {
	t.Parallel()
	b := reserve(t)
	b.run("rabbitmq-diagnostics -q ping")
	b.run("rabbitmq-diagnostics -q check_running")
}

func TestCLIPluginsList(t *testing.T) {
	t.Parallel()
	o := reserve(t).run("rabbitmq-plugins list")
	for _, plugin := range []string{"rabbitmq_management", "rabbitmq_mqtt", "rabbitmq_prometheus"} {
		if !regexp.MustCompile(`(?m)^\[[Ee]\*\] ` + plugin + ` +\d\S*$`).MatchString(o.stdout) {
			t.Errorf("%s is not shown as enabled and running by %v", plugin, o)
		}
	}
}

func TestCLIPluginsIsEnabled(t *testing.T) {
	t.Parallel()
	b := reserve(t)
	node := b.get("/overview").text("node")
	b.run("rabbitmq-plugins -n " + node + " -q is_enabled rabbitmq_management rabbitmq_prometheus")
	b.fails(69, "rabbitmq-plugins is_enabled rabbitmq_management no_such_plugin")
}

// Set-up scripts enable the management plugin without asking whether it is on already.
// Not parallel: the command rewrites the list of enabled plugins.
func TestCLIPluginsEnable(t *testing.T) {
	b := reserve(t)
	b.run("rabbitmq-plugins enable rabbitmq_management")
	b.get("/overview")
	b.fails(70, "rabbitmq-plugins enable no_such_plugin")
}

func TestCLIPluginsSwitchListeners(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.run("rabbitmq-plugins disable rabbitmq_management").says("disabled:\n  rabbitmq_management\n")
	if r, err := http.Get(b.broker.httpURL); err == nil {
		t.Errorf("the disabled API still answers, with %s (%v)", r.Status, r.Body.Close())
	}
	b.fails(69, "rabbitmq-diagnostics check_protocol_listener http")
	b.run("rabbitmq-plugins -s list -E -m --offline").rows("rabbitmq_prometheus")
	for _, spelling := range []string{"warren enable", "rabbitmqctl enable", "warren plugins enable"} {
		b.run("rabbitmq-plugins set")
		b.run("rabbitmq-plugins -s list -e -m").rows()
		b.run(spelling + " rabbitmq-management")
		b.run("rabbitmq-diagnostics check_protocol_listener http")
	}
	b.run("rabbitmq-plugins -q list management").rows("[E*] rabbitmq_management       4.2.5", "[e*] rabbitmq_management_agent 4.2.5")
}

// An image's build enables plugins before the broker has ever run.
func TestCLIPluginsWithoutABroker(t *testing.T) {
	t.Parallel()
	b := stoppedBroker(t, filepath.Join(t.TempDir(), "new"))
	b.fails(69, "rabbitmq-plugins enable --online rabbitmq_mqtt")
	b.run("rabbitmq-plugins --offline enable rabbitmq_mqtt").says("at broker restart")
	b.run("rabbitmq-plugins disable rabbitmq_prometheus")
	b.fails(70, "rabbitmq-plugins enable rabbitmq_web_mqtt rabbitmq_shovel")
	b.fails(64, "rabbitmq-plugins enable")
	text, err := os.ReadFile(filepath.Join(b.broker.dataDir, "enabled_plugins"))
	must(t, err)
	equal(t, "the file", string(text), "[rabbitmq_management,rabbitmq_mqtt].\n")
	b.run("rabbitmq-plugins is_enabled rabbitmq_mqtt")
}

func TestCLIPluginsByURL(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.run("rabbitmq-plugins disable rabbitmq_management rabbitmq_prometheus --url", b.url())
	b.run("rabbitmq-plugins -s list -e -m").rows()
}

func TestCLIWithoutABroker(t *testing.T) {
	t.Parallel()
	b := stoppedBroker(t, t.TempDir())
	for _, line := range []string{"rabbitmqctl status", "rabbitmqctl list_queues", "rabbitmqctl stop", "rabbitmq-diagnostics -q ping", "warren ctl add_user a b"} {
		b.fails(69, line).says("no broker is running in " + b.broker.dataDir)
	}
	b.fails(1, "rabbitmqadmin list queues").says("no broker is running")
	b.fails(75, "rabbitmqctl await_startup -t 0.05").says("timed out")
	b.run("rabbitmqctl stop --idempotent")
	b.run("rabbitmqctl version").rows("4.2.5")
}

func TestCLIAwaitStartupAndStop(t *testing.T) {
	t.Parallel()
	b := stoppedBroker(t, t.TempDir())
	conf := filepath.Join(t.TempDir(), "rabbitmq.conf")
	must(t, os.WriteFile(conf, []byte("listeners.tcp.1 = 127.0.0.1:0\npassword_hashing_module = rabbit_password_hashing_sha256\n"), 0o600))
	b.run("rabbitmq-plugins set")
	for _, stop := range []string{"stop", "shutdown"} {
		served := make(chan output)
		go func() { served <- b.runWithInput("", "rabbitmq-server --config", conf) }()
		b.run("rabbitmqctl -n rabbit@localhost await_startup")
		b.run("rabbitmqctl wait /no/pid/file")
		b.fails(1, "warren check").says("in use")
		b.run("rabbitmqctl " + stop)
		b.run("warren check") // which needs the directory to be free
		receive(t, "the server's end", served).exits(0)
	}
}

func TestCLIActsOnlyOnTheNamedNode(t *testing.T) {
	b := parallelBox(t)
	b.fails(69, "rabbitmqctl -n rabbit@elsewhere.invalid delete_vhost $v").says("--url")
	b.get("/vhosts/$v")
}

func TestCLIByURL(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	remote := stoppedBroker(t, t.TempDir())
	remote.vhost = b.vhost
	remote.run("rabbitmqctl -s list_queues -p $v --url", b.url()+"/api/").rows("q | 0")
	remote.fails(77, "rabbitmqctl list_queues --url", b.as("guest", "hunter2").url()).omits("hunter2")
	remote.fails(64, "rabbitmqctl list_queues --url", b.as("guest", "12/hunter2").url()).omits("hunter2")
	remote.fails(64, "rabbitmq-plugins enable --offline rabbitmq_mqtt --url", b.url())
}

func TestCLIVerifiesCertificates(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("[]")) }))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	server.StartTLS()
	defer server.Close()
	b, authority := stoppedBroker(t, t.TempDir()), filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	b.fails(69, "rabbitmqctl list_users --url", server.URL).says("certificate")
	b.run("rabbitmqctl list_users --url", server.URL, "--tls-ca-cert-file", authority)
	b.run("rabbitmqadmin list users -U", server.URL, "--ssl-ca-cert-file", authority)
	b.run("rabbitmqadmin -k list users -U", server.URL)
}

func TestCLIStatusAndAlarms(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	node := b.get("/overview").text("node")
	b.run("rabbitmqctl set_cluster_name orders")
	b.run("rabbitmqctl status").hasRow("Node name: " + node).hasRow("Node data directory: " + b.broker.dataDir).says("protocol: amqp")
	b.run("rabbitmqctl cluster_status").hasRow("Cluster name: orders")
	b.run("rabbitmqctl cluster_status --formatter json").json().is(`{"running_nodes":["` + node + `"],"alarms":[]}`)
	for check := range strings.FieldsSeq(`check_alarms check_local_alarms check_virtual_hosts check_port_connectivity listeners alarms
		check_certificate_expiration check_if_node_is_quorum_critical check_if_any_deprecated_features_are_used server_version log_location`) {
		b.run("rabbitmq-diagnostics " + check)
	}
	b.fails(69, "rabbitmq-diagnostics check_port_listener 1")
	b.run("rabbitmqctl await_online_nodes 1")
	b.fails(75, "rabbitmqctl await_online_nodes 2 -t 0.05")
	b.run("rabbitmqctl enable_feature_flag quorum_queue")
	b.fails(64, "rabbitmqctl enable_feature_flag no_such_flag")
	b.run("rabbitmqctl set_log_level debug")
	b.get("/warren/status").is(`{"log_level":"debug"}`)

	b.run("rabbitmqctl set_vm_memory_high_watermark absolute 3GiB")
	b.run("rabbitmqctl set_disk_free_limit 900000GB")
	b.await("/warren/status", `{"alarms":["disk"]}`)
	b.run("rabbitmqctl status --formatter json").json().is(`{"vm_memory_high_watermark_limit":3221225472,"disk_free_limit":9e14,"alarms":[{"resource":"disk"}]}`)
	b.fails(69, "rabbitmq-diagnostics -q check_local_alarms")
	b.run("rabbitmq-diagnostics -q alarms").rows("Free disk space alarm on node " + node)
}

func TestCLIMistakes(t *testing.T) {
	b := parallelBox(t)
	b.addUser("")
	for _, c := range []struct {
		code       int
		line, says string
	}{
		{64, "rabbitmqctl", "list_queues"},
		{64, "rabbitmqctl list_queue --formatter json", "Did you mean 'list_queues'?"},
		{64, "rabbitmqctl add_user", "not enough arguments"},
		{64, "rabbitmqctl list_users x", "too many arguments"},
		{64, "rabbitmqctl list_users --foo", "--foo"},
		{64, "rabbitmqctl list_users --formatter erlang", "pretty_table"},
		{64, "rabbitmqctl list_queues name mesages", "Did you mean messages?"},
		{64, "rabbitmqctl delete_queue -p $v none", "No queue 'none'"},
		{65, "rabbitmqctl purge_queue -p $v none", "No queue 'none'"},
		{65, "rabbitmqctl delete_vhost $v-not", "does not exist"},
		{65, "rabbitmqctl list_permissions -p $v-not", "does not exist"},
		{65, "rabbitmqctl set_vm_memory_high_watermark 60", "0.6"},
		{65, "rabbitmqctl set_disk_free_limit lots", "500MB"},
		{65, "rabbitmqctl import_definitions /no/such/file", "/no/such/file"},
		{67, "rabbitmqctl set_user_tags $u-not a", "does not exist"},
		{67, "rabbitmqctl change_password $u-not a", "does not exist"},
		{67, "rabbitmqctl set_permissions -p $v $u-not a b c", "does not exist"},
		{67, "rabbitmqctl clear_permissions -p $v $u-not", "does not exist"},
		{69, "rabbitmqctl set_permissions -p $v $u ( b c", "("},
		{69, "rabbitmqctl set_policy -p $v p . {max-length:3}", "single quotes"},
		{69, "rabbitmqctl clear_policy -p $v none", "does not exist"},
		{69, "rabbitmqctl set_log_level loud", "debug"},
		{69, "rabbitmqctl close_connection none why", "no connection"},
		{69, "rabbitmqctl stop_app", "not supported"},
		{69, "rabbitmqctl -q join_cluster --ram rabbit@other", "not supported"},
		{69, "rabbitmq-queues grow rabbit@other all", "not supported"},
		{64, "rabbitmq-server -detached", "await_startup"},
		{1, "warren chek", "check"},
	} {
		b.fails(c.code, c.line).says(c.says)
	}
}

func TestCLIHelpAndCompletion(t *testing.T) {
	t.Parallel()
	b := stoppedBroker(t, t.TempDir())
	b.run("warren --help").says("rabbitmq-diagnostics").says("backup")
	b.run("warren help ctl").says("warren ctl list_queues")
	b.run("rabbitmqctl help set_policy").says("rabbitmqctl set_policy --apply-to queues")
	b.run("warren admin queues declare --help").says("warren admin queues declare")
	b.run("rabbitmq-plugins completion bash").says("__start_rabbitmq-plugins rabbitmq-plugins")
	b.run("warren __complete ctl list_que").says("list_queues")
	b.run("rabbitmqctl __complete list_queues name mess").says("messages_ready")
	b.run("rabbitmqadmin __complete declare q").says("queue")
}
