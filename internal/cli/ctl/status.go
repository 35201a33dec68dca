package ctl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warren/warren/internal/cli/client"
)

// status is the answer to GET /api/warren/status.
type status struct {
	Node            string
	ClusterName     string `json:"cluster_name"`
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	OS              string
	PID             int
	UptimeSeconds   int64    `json:"uptime_seconds"`
	DataDirectory   string   `json:"data_directory"`
	ConfigFiles     []string `json:"config_files"`
	LogFiles        []string `json:"log_files"`
	Alarms          []string
	Plugins         []plugin
	MemoryUsed      int64 `json:"memory_used"`
	MemoryLimit     int64 `json:"memory_limit"`
	DiskFree        int64 `json:"disk_free"`
	DiskFreeLimit   int64 `json:"disk_free_limit"`
	FilesUsed       int64 `json:"fd_used"`
	FilesTotal      int64 `json:"fd_total"`
	Totals          struct{ VHosts, Connections, Queues int }
	Listeners       []listener
}

type listener struct {
	Protocol string
	Address  string `json:"ip_address"`
	Port     int
}

func (l listener) purpose() string {
	purposes := map[string]string{
		"amqp": "AMQP 0-9-1", "amqp/ssl": "AMQP 0-9-1 over TLS", "http": "HTTP API", "https": "HTTP API over TLS (HTTPS)",
		"mqtt": "MQTT", "mqtt/ssl": "MQTT over TLS", "http/web-mqtt": "MQTT over WebSockets",
		"https/web-mqtt":  "MQTT over WebSockets with TLS",
		"http/prometheus": "Prometheus exporter API over HTTP", "https/prometheus": "Prometheus exporter API over TLS (HTTPS)",
	}
	return cmp.Or(purposes[l.Protocol], l.Protocol)
}

func (l listener) String() string {
	address := l.Address
	if strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	return fmt.Sprintf("Interface: %s, port: %d, protocol: %s, purpose: %s", address, l.Port, l.Protocol, l.purpose())
}

func (s *status) listenerObjects() []client.Object {
	objects := []client.Object{}
	for _, l := range s.Listeners {
		objects = append(objects, client.Object{"node": s.Node, "interface": l.Address, "port": l.Port, "protocol": l.Protocol, "purpose": l.purpose()})
	}
	return objects
}

func (s *status) alarmLines() []string {
	return each(s.Alarms, func(resource string) string {
		return cmp.Or(map[string]string{"memory": "Memory", "disk": "Free disk space"}[resource], resource) + " alarm on node " + s.Node
	})
}

func (s *status) alarmObjects() []client.Object {
	objects := []client.Object{}
	for _, resource := range s.Alarms {
		objects = append(objects, client.Object{"type": "resource_limit", "resource": resource, "node": s.Node})
	}
	return objects
}

// withStatus gives a command the broker's status.
func withStatus(run func(*call, *status) error) func(*call) error {
	return func(c *call) error {
		var s status
		if err := c.get("/warren/status", &s); err != nil {
			return err
		}
		c.nodeName = s.Node
		if len(s.LogFiles) == 0 {
			s.LogFiles = []string{"<stderr>"}
		}
		return run(c, &s)
	}
}

func reportCommands() []command {
	return []command{
		{usage: "status", help: "Show the node's versions, resources, alarms and listeners", example: "--formatter json",
			options: []option{{name: "unit", initial: "gb", help: "`unit` of sizes: bytes, kb, mb or gb"}},
			banner:  "Status of node {node} ...", run: withStatus(printStatus)},
		{usage: "cluster_status", help: "Show the cluster's nodes", banner: "Cluster status of node {node} ...", run: withStatus(printClusterStatus)},
		{usage: "ping", help: "Check that the broker answers", banner: "Will ping {node}.", run: ifRunning("Ping succeeded")},
		{usage: "wait [<pidfile>]", help: "Wait until the broker is running; the pid file is not needed", example: "--timeout 30",
			options: []option{{name: "pid", short: "P", help: "process `id`, which is not needed"}}, timeoutSeconds: 10,
			run: func(c *call) error {
				if err := c.awaitStartup(); err != nil {
					return err
				}
				c.banner("Applications 'rabbit_and_plugins' are running on node '{node}'")
				return nil
			}},
	}
}

func bullets(items []string) []string {
	return each(items, func(item string) string { return " * " + item })
}

func printStatus(c *call, s *status) error {
	active := pluginsThat(s.Plugins, func(p plugin) bool { return p.Running })
	if c.wantsJSON() {
		return c.printJSON(client.Object{
			"pid": s.PID, "os": s.OS, "uptime": s.UptimeSeconds, "is_under_maintenance": false,
			"product_name": s.ProductName, "product_version": s.ProductVersion, "rabbitmq_version": s.RabbitMQVersion,
			"active_plugins": append([]string{}, active...), "data_directory": s.DataDirectory,
			"config_files": append([]string{}, s.ConfigFiles...), "log_files": s.LogFiles,
			"alarms": s.alarmObjects(), "listeners": s.listenerObjects(),
			"memory":                         client.Object{"strategy": "rss", "total": client.Object{"rss": s.MemoryUsed}},
			"vm_memory_high_watermark_limit": s.MemoryLimit, "disk_free": s.DiskFree, "disk_free_limit": s.DiskFreeLimit,
			"file_descriptors": client.Object{"total_used": s.FilesUsed, "total_limit": s.FilesTotal},
			"totals":           client.Object{"virtual_host_count": s.Totals.VHosts, "connection_count": s.Totals.Connections, "queue_count": s.Totals.Queues},
		})
	}
	unit := strings.ToLower(c.lookup("unit"))
	scale := map[string]float64{"bytes": 1, "kb": 1e3, "kilobytes": 1e3, "mb": 1e6, "megabytes": 1e6, "gb": 1e9, "gigabytes": 1e9}[unit]
	if scale == 0 {
		return misuse(c.cmd, "the unit must be bytes, kb, mb or gb")
	}
	size := func(bytes int64) string {
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.4f", float64(bytes)/scale), "0"), ".") + " " + unit
	}
	return c.sections(
		section{"Runtime", []string{
			fmt.Sprint("OS PID: ", s.PID), "OS: " + s.OS, fmt.Sprint("Uptime (seconds): ", s.UptimeSeconds), "Is under maintenance?: false",
			"Product name: " + s.ProductName, "Product version: " + s.ProductVersion, "RabbitMQ version: " + s.RabbitMQVersion, "Node name: " + s.Node}},
		section{"Plugins", append([]string{"Enabled plugins:", ""}, bullets(active)...)},
		section{"Data directory", []string{"Node data directory: " + s.DataDirectory}},
		section{"Config files", bullets(s.ConfigFiles)},
		section{"Log file(s)", bullets(s.LogFiles)},
		section{"Alarms", s.alarmLines()},
		section{"Memory", []string{"Total memory used: " + size(s.MemoryUsed), "Memory high watermark setting: " + size(s.MemoryLimit)}},
		section{"File Descriptors", []string{fmt.Sprintf("Total: %d, limit: %d", s.FilesUsed, s.FilesTotal)}},
		section{"Free Disk Space", []string{"Low free disk space watermark: " + size(s.DiskFreeLimit), "Free disk space: " + size(s.DiskFree)}},
		section{"Totals", []string{
			fmt.Sprint("Connection count: ", s.Totals.Connections), fmt.Sprint("Queue count: ", s.Totals.Queues),
			fmt.Sprint("Virtual host count: ", s.Totals.VHosts)}},
		section{"Listeners", each(s.Listeners, listener.String)},
	)
}
