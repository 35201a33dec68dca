package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/version"
)

// nodeType is RabbitMQ's word for a node that stores the definitions.
const nodeType = "disc"

// Node is a node at one moment.
type Node struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Running  bool   `json:"running"`
	Draining bool   `json:"being_drained"`
	*Vitals         // nil unless it is running
}

// Vitals are a running node's figures.
type Vitals struct {
	Partitions      []string      `json:"partitions"`
	Links           []string      `json:"cluster_links"`
	RabbitMQVersion string        `json:"rabbitmq_version"`
	PID             string        `json:"os_pid"`
	UptimeMillis    int64         `json:"uptime"`
	Processors      int           `json:"processors"`
	Goroutines      int           `json:"proc_used"`
	GoroutineLimit  int           `json:"proc_total"` // there is none, but dashboards divide by it
	RunQueue        uint64        `json:"run_queue"`
	Applications    []Application `json:"applications"`
	RatesMode       string        `json:"rates_mode"`
	DataDir         string        `json:"db_dir"`
	ConfigFiles     []string      `json:"config_files"`
	LogFiles        []string      `json:"log_files"`
	EnabledPlugins  []string      `json:"enabled_plugins"`
	ExchangeTypes   []Capability  `json:"exchange_types"`
	Contexts        []Context     `json:"contexts"`

	MemoryUsed         int64   `json:"mem_used"`
	MemoryDetails      Details `json:"mem_used_details"`
	MemoryLimit        int64   `json:"mem_limit"`
	MemoryAlarm        bool    `json:"mem_alarm"`
	Memory             Memory  `json:"memory"`
	DiskFree           int64   `json:"disk_free"`
	DiskFreeDetails    Details `json:"disk_free_details"`
	DiskFreeLimit      int64   `json:"disk_free_limit"`
	DiskAlarm          bool    `json:"disk_free_alarm"`
	Descriptors        int64   `json:"fd_used"`
	DescriptorsDetails Details `json:"fd_used_details"`
	DescriptorLimit    int     `json:"fd_total"`
	Sockets            int     `json:"sockets_used"`
	SocketLimit        int     `json:"sockets_total"`
	Churn
}

// Application is where some clients look for the broker's version.
type Application struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Version     string `json:"version"`
}

func runnableGoroutines() uint64 {
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

// Memory says what a node's memory holds, in bytes.
type Memory struct {
	Messages int64            `json:"binary"` // and buffers
	Other    int64            `json:"other_system"`
	Total    map[string]int64 `json:"total"`
}

// diskFree returns 0 if the disk does not say, which the engine logs.
func (a *Admin) diskFree() int64 {
	free, _ := a.engine.DiskFree()
	return free
}

// Nodes lists the nodes.
func (u *Actor) Nodes(r Ranges) ([]Node, error) {
	own, err := u.Node(u.admin.host.Info().Name, r)
	if err != nil {
		return nil, err
	}
	s := u.admin.clusterStatus()
	return together(joined(s), func(n cluster.NodeStatus) Node {
		if n.Address == s.Self {
			return own
		}
		return u.admin.otherNode(n, r.NodeStats)
	}), nil
}

// findNode returns nil for this node itself.
func (u *Actor) findNode(role Role, name string) (*cluster.NodeStatus, error) {
	if err := u.Require(role); err != nil || name == u.admin.host.Info().Name {
		return nil, err
	}
	for _, n := range joined(u.admin.clusterStatus()) {
		if titleOf(n) == name {
			return &n, nil
		}
	}
	return nil, missing("node", name)
}

// checkOwn is for what an administrator can do only on the node that is meant.
func (u *Actor) checkOwn(name string) error {
	other, err := u.findNode(Administrator, name)
	if other != nil {
		return invalid("send this request to node '%s' itself", name)
	}
	return err
}

func (a *Admin) otherNode(n cluster.NodeStatus, r Range) Node {
	if n.Reachable {
		path := fmt.Sprintf("/nodes/%s?node_stats_age=%.0f&node_stats_incr=%.0f", url.PathEscape(n.Name), r.Age.Seconds(), r.Step.Seconds())
		if node, err := ask[Node](a, n.Address, path); err == nil {
			return node
		}
	}
	return Node{Name: titleOf(n), Type: nodeType}
}

// Node returns a node.
func (u *Actor) Node(name string, ranges Ranges) (Node, error) {
	a := u.admin
	other, unknown := u.findNode(Monitoring, name)
	r, err := a.read(ranges, 1)
	if err := cmp.Or(unknown, err); err != nil {
		return Node{}, err
	} else if other != nil {
		return a.otherNode(*other, ranges.NodeStats), nil
	}
	info, usage, status := a.host.Info(), a.host.Usage(), a.engine.Status()
	enabled := keep(slices.Clone(a.host.Plugins()), func(p Plugin) bool { return p.Enabled })
	n := &Vitals{
		Partitions: []string{}, Links: []string{}, RabbitMQVersion: version.RabbitMQ,
		PID: strconv.Itoa(os.Getpid()), UptimeMillis: max(time.Since(info.StartedAt).Milliseconds(), 1),
		Processors: runtime.GOMAXPROCS(0), Goroutines: runtime.NumGoroutine(), GoroutineLimit: math.MaxInt32, RunQueue: runnableGoroutines(),
		Applications: []Application{{"rabbit", productName, version.RabbitMQ}}, RatesMode: "basic",
		DataDir: info.DataDir, ConfigFiles: orEmpty(info.ConfigFiles), LogFiles: orEmpty(info.LogFiles),
		EnabledPlugins: convert(enabled, func(p Plugin) string { return p.Name }), ExchangeTypes: exchangeTypes(), Contexts: contexts(a.endpoints()),
		MemoryLimit: status.MemoryBytes, MemoryAlarm: status.MemoryAlarm, DiskFreeLimit: status.DiskFreeBytes, DiskAlarm: status.DiskAlarm,
		Memory: Memory{
			status.MessageBytes, max(usage.MemoryBytes-status.MessageBytes, 0),
			map[string]int64{"rss": usage.MemoryBytes, "allocated": usage.MemoryBytes},
		},
		DescriptorLimit: usage.DescriptorLimit, Sockets: usage.Connections, SocketLimit: usage.ConnectionLimit,
		Churn: r.meter(a.brokerFigures(census{}), subject{kind: ofBroker}).churn(r.NodeStats),
	}
	m := r.meter(usageFigures(usage, a.diskFree()), subject{kind: ofUsage}).drifting()
	if len(m.past[0].samples) == 0 {
		m.past[0] = series{preexisting: true}.with(0, &m.live, brokerRetention)
	}
	n.MemoryUsed, n.MemoryDetails = m.get(memoryUsed, r.NodeStats)
	n.DiskFree, n.DiskFreeDetails = m.get(diskFree, r.NodeStats)
	n.Descriptors, n.DescriptorsDetails = m.get(descriptorsUsed, r.NodeStats)
	return Node{Name: name, Type: nodeType, Running: true, Vitals: n}, nil
}

// NodeMemory returns what a node's memory holds.
func (u *Actor) NodeMemory(name string) (Memory, error) {
	n, err := u.Node(name, Ranges{})
	if n.Vitals == nil {
		return Memory{}, cmp.Or(err, refusal(Unavailable, "node '%s' is not running", name))
	}
	return n.Memory, nil
}

// LoginAttempts count the logins by one protocol.
type LoginAttempts struct {
	Protocol  string `json:"protocol"`
	All       uint64 `json:"auth_attempts"`
	Failed    uint64 `json:"auth_attempts_failed"`
	Succeeded uint64 `json:"auth_attempts_succeeded"`
}

// LoginAttempts counts the logins to management.
func (u *Actor) LoginAttempts(node string) ([]LoginAttempts, error) {
	if other, err := u.findNode(Monitoring, node); err != nil {
		return nil, err
	} else if other != nil {
		return ask[[]LoginAttempts](u.admin, other.Address, "/auth/attempts/"+url.PathEscape(node))
	}
	failed, succeeded := u.admin.loginsRefused.Load(), u.admin.loginsAccepted.Load()
	return []LoginAttempts{{"http", failed + succeeded, failed, succeeded}}, nil
}

// ResetLoginAttempts starts that count afresh.
func (u *Actor) ResetLoginAttempts(node string) error {
	err := u.checkOwn(node)
	if err == nil {
		u.admin.loginsRefused.Store(0)
		u.admin.loginsAccepted.Store(0)
	}
	return err
}

// ResetHistory forgets the samples behind rates, on a node or with "" on all.
func (u *Actor) ResetHistory(node string) error {
	err := u.checkOwn(cmp.Or(node, u.admin.host.Info().Name))
	if err == nil {
		u.admin.sampler.reset()
	}
	return err
}
