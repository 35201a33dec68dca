package ctl

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
)

// healthCheck returns a command that asks one of the API's health checks.
func healthCheck(name, passed string) func(*call) error {
	return func(c *call) error {
		if err := c.get("/health/checks/"+name, nil); client.Refused(err, http.StatusServiceUnavailable) {
			return fmt.Errorf("%s failed: %w; `warren ctl status` shows the alarms and listeners", strings.Join(append([]string{c.cmd.Name()}, c.args...), " "), err)
		} else if err != nil {
			return err
		}
		return c.say("%s", c.expand(passed))
	}
}

// ifRunning returns a command whose answer is the same for every broker that is running.
func ifRunning(answer string) func(*call) error {
	return func(c *call) error {
		if err := c.identify(); err != nil {
			return err
		}
		return c.say("%s", c.expand(answer))
	}
}

// ifInService is ifRunning for a check that a node without a majority fails.
func ifInService(answer string) func(*call) error {
	return func(c *call) error {
		if p, err := c.presence(); err != nil {
			return err
		} else if p.Problem != "" {
			return outOfService(p)
		}
		return c.say("%s", c.expand(answer))
	}
}

func checkCommands() []command {
	const (
		running     = "RabbitMQ on node {node} is fully booted and running"
		alarmBanner = "Asking node {node} to report any local resource alarms ..."
		noAlarms    = "Node {node} reported no alarms, local or clusterwide"
	)
	return []command{
		{usage: "check_running", help: "Fail unless the broker serves clients", banner: "Checking if RabbitMQ is running on node {node} ...", run: ifInService(running)},
		{usage: "is_running", help: "Say that the broker is running", banner: "Asking node {node} for its status ...", run: ifRunning(running)},
		{usage: "is_booting", help: "Say that the broker has booted", banner: "Asking node {node} for its boot status ...", run: ifRunning(running)},
		{usage: "node_health_check", help: "The old name of check_running", run: ifInService("Health check passed")},
		{usage: "check_if_metadata_store_is_initialized", help: "The same as check_running", run: ifInService(running)},
		{usage: "check_if_metadata_store_is_initialized_with_data", help: "The same as check_running", run: ifInService(running)},
		{usage: "check_alarms", help: "Fail if any node has a memory or disk alarm", banner: alarmBanner, run: healthCheck("alarms", noAlarms)},
		{usage: "check_local_alarms", help: "Fail if this node has a memory or disk alarm", banner: alarmBanner,
			run: healthCheck("local-alarms", "Node {node} reported no local alarms")},
		{usage: "alarms", help: "List the alarms", banner: "Asking node {node} to report any known resource alarms ...",
			run: func(c *call) error {
				_, running, err := c.members()
				if err != nil {
					return err
				}
				objects, lines := alarmsOf(running)
				if len(lines) == 0 && !c.wantsJSON() {
					return c.say("%s", c.expand(noAlarms))
				}
				return c.report("alarms", objects, lines)
			}},
		{usage: "check_virtual_hosts", help: "Fail if a virtual host is down", banner: "Checking if all vhosts are running on node {node} ...",
			run: healthCheck("virtual-hosts", "Node {node} reported all vhosts as running")},
		{usage: "listeners", help: "List the listeners", banner: "Asking node {node} to report its protocol listeners ...",
			run: withStatus(func(c *call, s *status) error {
				return c.report("listeners", s.listenerObjects(), each(s.Listeners, listener.String))
			})},
		{usage: "check_port_listener <port>", help: "Fail unless the broker listens on a port", example: "5672",
			banner: "Asking node {node} if there's an active listener on port {1} ...",
			run:    healthCheck("port-listener/{1}", "A listener for port {1} is running on node {node}.")},
		{usage: "check_protocol_listener <protocol>", help: "Fail unless the broker listens for a protocol", example: "mqtt",
			banner: "Asking node {node} if there's an active listener for protocol {1} ...",
			run:    healthCheck("protocol-listener/{1}", "A listener for protocol {1} is running on node {node}.")},
		{usage: "check_port_connectivity", help: "Fail unless every listener accepts a connection",
			options: []option{{name: "address", help: "`host` to connect to (default each listener's own address)"}},
			banner:  "Testing TCP connections to all active listeners on node {node} ...", run: withStatus(checkConnectivity)},
		{usage: "check_certificate_expiration", help: "Fail if a listener's certificate expires soon", example: "--within 2 --unit months",
			options: []option{{name: "within", initial: "4", help: "`number` of units"}, {name: "unit", initial: "weeks", help: "`unit`: days, weeks, months or years"}},
			banner:  "Checking certificate expiration for all certificates on node {node} ...",
			run:     healthCheck("certificate-expiration/{within}/{unit}", "No certificates are expiring within {within} {unit}.")},
		{usage: "check_if_any_deprecated_features_are_used", help: "Fail if a deprecated feature is in use",
			banner: "Checking if any deprecated features are used ...", run: checkDeprecated},
		{usage: "server_version", help: "Print the RabbitMQ version that the broker answers as", banner: "Asking node {node} for its RabbitMQ version...",
			run: withStatus(func(c *call, s *status) error { return c.value(s.RabbitMQVersion) })},
		{usage: "log_location", help: "Say where the log goes", options: []option{{name: "all", short: "a", help: "the default"}},
			banner: "Log file location(s) on node {node} ...",
			run:    withStatus(func(c *call, s *status) error { return c.report("paths", s.LogFiles, s.LogFiles) })},
	}
}

func replicaCommands() []command {
	return []command{
		{usage: "check_if_node_is_quorum_critical", help: "Fail if stopping this node would cost the others their majority",
			banner: "Checking if node {node} is critical for quorum of any queues/streams ...",
			run:    healthCheck("node-is-quorum-critical", "Node {node} reported no queues/streams with minimum quorum")},
		{usage: "check_for_quorum_queues_without_an_elected_leader", help: "Fail if the cluster has no leader",
			options: []option{{name: "across-all-vhosts", help: "the default"}},
			banner:  "Checking availability (health) of queues on node {node} ...", run: ifInService("Node {node} reported all quorum queue as having an elected leader")},
		{usage: "quorum_status <queue>", help: "Show the node that leads a queue, and its members", example: "-p shop orders",
			banner: "Status of quorum queue {1} on node {node} ...",
			needs:  []need{{"/queues/{vhost}/{1}", "No queue '{1}' was found in vhost '{vhost}'", exit.Data}},
			run: func(c *call) error {
				var queue client.Object
				if err := c.get("/queues/{vhost}/{1}", &queue); err != nil {
					return err
				}
				shown, err := queueListing().choose([]string{"name,type,state,leader,members,online"})
				if err != nil {
					return err
				}
				return listing{}.print(c, shown, []client.Object{queue})
			}},
	}
}

// report prints lines, or for JSON a value under a key.
func (c *call) report(key string, value any, lines []string) error {
	if c.wantsJSON() {
		return c.printJSON(client.Object{"result": "ok", "node": c.lookup("node"), key: value})
	}
	for _, line := range lines {
		c.line("%s", line)
	}
	return nil
}

func checkConnectivity(c *call, s *status) error {
	if c.target.Remote() && c.lookup("address") == "" {
		return misuse(c.cmd, "a remote broker's listeners are tried at the host that --address names")
	}
	dialer := net.Dialer{Timeout: 30 * time.Second}
	var ports []int
	for _, l := range s.Listeners {
		// Go dials this machine for an unspecified address.
		address := net.JoinHostPort(cmp.Or(c.lookup("address"), l.Address), strconv.Itoa(l.Port))
		conn, err := dialer.DialContext(c.ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("the %s listener does not accept connections: %w", l.Protocol, err)
		}
		_ = conn.Close()
		ports = append(ports, l.Port)
	}
	slices.Sort(ports)
	return c.say("Successfully connected to ports %s on node %s", strings.Join(each(slices.Compact(ports), strconv.Itoa), ", "), s.Node)
}

func checkDeprecated(c *call) error {
	var used []featureFlag
	if err := c.get("/deprecated-features/used", &used); err != nil {
		return err
	}
	if len(used) > 0 {
		return fmt.Errorf("deprecated features are in use: %s", strings.Join(each(used, func(f featureFlag) string { return f.Name }), ", "))
	}
	return c.say("Cluster reported no deprecated features in use")
}
