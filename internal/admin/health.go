package admin

import (
	"slices"
	"strings"
	"time"
)

// Health is the result of a check. Each check fills in the details that it has.
type Health struct {
	Status string `json:"status"` // ok or failed
	Reason string `json:"reason,omitempty"`

	Alarms    []Alarm    `json:"alarms,omitempty"`
	Protocols []string   `json:"protocols,omitempty"`
	Port      uint16     `json:"port,omitempty"`
	Ports     []uint16   `json:"ports,omitempty"`
	Expired   []Endpoint `json:"expired,omitempty"`
	// Missing is a port, or a list of protocols.
	Missing any `json:"missing,omitempty"`
}

// Alarm is a shortage that blocks publishers.
type Alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

// OK reports whether the check passed.
func (h Health) OK() bool { return h.Status == "ok" }

// verdict completes the result of a check.
func (h Health) verdict(ok bool, otherwise string) Health {
	if h.Status = "ok"; !ok {
		h.Status, h.Reason = "failed", otherwise
	}
	return h
}

func (a *Admin) alarms() []string {
	status, alarms := a.engine.Status(), []string{}
	if status.MemoryAlarm {
		alarms = append(alarms, "memory")
	}
	if status.DiskAlarm {
		alarms = append(alarms, "disk")
	}
	return alarms
}

func (a *Admin) clusterAlarms() (all []Alarm) {
	for _, m := range a.accounts() {
		all = append(all, alarmsOn(m.Title(), m.Alarms)...)
	}
	return all
}

func alarmsOn(node string, resources []string) []Alarm {
	return convert(resources, func(resource string) Alarm { return Alarm{node, resource} })
}

// CheckAlarms fails while any node has an alarm.
func (u *Actor) CheckAlarms() Health { return checkAlarms(u.admin.clusterAlarms()) }

// CheckLocalAlarms fails while this node has one.
func (u *Actor) CheckLocalAlarms() Health {
	return checkAlarms(alarmsOn(u.admin.host.Info().Name, u.admin.alarms()))
}

func checkAlarms(alarms []Alarm) Health {
	return Health{Alarms: alarms}.verdict(len(alarms) == 0, "There are alarms in effect in the cluster")
}

// CheckQuorumCritical fails if the other nodes would have no majority without this one.
func (u *Actor) CheckQuorumCritical() Health {
	if h := u.CheckInService(); !h.OK() || !u.admin.InCluster() {
		return h
	}
	v := u.admin.clusterView()
	needed := slices.ContainsFunc(v.Nodes, func(m Member) bool { return m.Address == v.Self && helps(m.NodeStatus) })
	return Health{}.verdict(!needed || v.SpareVoters > 0 || len(v.Nodes) == 1, "the cluster would lose its majority if this node stopped")
}

// CheckInService fails once the broker is stopping, and while its cluster cannot serve
// through it. Otherwise all its vhosts and queues are up.
func (u *Actor) CheckInService() Health {
	if problem := u.admin.clusterStatus().Problem; problem != "" {
		return Health{}.verdict(false, problem)
	}
	return Health{}.verdict(!u.admin.engine.Status().Stopping, "the broker is stopping")
}

// CheckConnectionLimit fails while the node can take no more connections.
func (u *Actor) CheckConnectionLimit() Health {
	usage := u.admin.host.Usage()
	return Health{}.verdict(usage.ConnectionLimit == 0 || usage.Connections < usage.ConnectionLimit, "node connection limit is reached")
}

// CheckReady fails unless a client could connect now.
func (u *Actor) CheckReady() Health {
	for _, h := range []Health{u.CheckInService(), u.CheckConnectionLimit()} {
		if !h.OK() {
			return h
		}
	}
	listening := slices.ContainsFunc(u.admin.host.Listeners(), func(l Listener) bool {
		return strings.HasPrefix(l.Protocol, "amqp") || strings.Contains(l.Protocol, "mqtt")
	})
	return Health{}.verdict(listening, "no listener for clients is active")
}

// CheckPort fails unless something listens on a port.
func (u *Actor) CheckPort(port uint16) Health {
	ports := convert(u.admin.host.Listeners(), func(l Listener) uint16 { return l.Address.Port() })
	if slices.Contains(ports, port) {
		return Health{Port: port}.verdict(true, "")
	}
	return Health{Ports: ports, Missing: port}.verdict(false, "No active listener")
}

// CheckProtocols fails unless each of the protocols has a listener.
func (u *Actor) CheckProtocols(wanted []string) Health {
	active := convert(u.admin.host.Listeners(), func(l Listener) string { return l.Protocol })
	slices.Sort(active)
	h := Health{Protocols: slices.Compact(active)}
	absent := keep(convert(wanted, protocolName), func(name string) bool { return !slices.Contains(h.Protocols, name) })
	if len(absent) > 0 {
		h.Missing = absent
	}
	return h.verdict(len(absent) == 0, "No active listener")
}

// protocolName turns the names that RabbitMQ takes for a protocol into that of its listener.
func protocolName(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "amqp091", "amqp0.9.1", "amqp0-9-1", "amqp0_9_1":
		return "amqp"
	case "amqps", "amqp+tls", "amqp/tls", "amqp+ssl":
		return "amqp/ssl"
	case "mqtts", "mqtt+tls", "mqtt/tls", "mqtt+ssl":
		return "mqtt/ssl"
	case "http_api", "management", "management_ui", "ui":
		return "http"
	case "prometheus":
		return "http/prometheus"
	case "web-mqtt", "web_mqtt", "webmqtt":
		return "http/web-mqtt"
	}
	return name
}

// CheckCertificates fails if a listener's certificate expires within a time.
func (u *Actor) CheckCertificates(within time.Duration) Health {
	expiring := keep(u.admin.endpoints(), func(e Endpoint) bool {
		return !e.CertificateExpiry.IsZero() && time.Until(e.CertificateExpiry) < within
	})
	return Health{Expired: expiring}.verdict(len(expiring) == 0, "Certificates expiring")
}

// CheckVHost is CheckInService for a vhost that the actor may enter.
func (u *Actor) CheckVHost(vhost string) (Health, error) {
	_, err := u.enter(vhost)
	return u.CheckInService(), err
}
