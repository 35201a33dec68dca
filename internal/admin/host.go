package admin

import (
	"log/slog"
	"net/netip"
	"time"
)

// Host is the running node around the broker. Any goroutine may call it.
type Host interface {
	// Info returns what is fixed for as long as the node runs.
	Info() HostInfo
	// Usage returns what the node takes of the machine now.
	Usage() Usage
	// Listeners returns those that are accepting connections.
	Listeners() []Listener
	// Plugins returns every built-in plugin, enabled or not.
	Plugins() []Plugin
	// SetPlugin starts or stops one of Plugins and remembers the choice. The
	// request that asks for it may be running on the listener that it stops,
	// so it must not wait for requests to finish.
	SetPlugin(name string, enabled bool) error
	LogLevel() slog.Level
	SetLogLevel(slog.Level)
	// Stop asks the node to shut down, and does not wait.
	Stop()
}

// HostInfo describes a node.
type HostInfo struct {
	Name        string // such as "rabbit@host"
	StartedAt   time.Time
	DataDir     string
	ConfigFiles []string
	LogFiles    []string
}

// Usage is a node's use of the machine. A figure that is unknown, or a limit that is not set, is 0.
type Usage struct {
	MemoryBytes, TotalMemoryBytes int64
	Descriptors, DescriptorLimit  int
	Connections, ConnectionLimit  int
}

// Listener is a socket that accepts connections.
type Listener struct {
	// Protocol is RabbitMQ's name: amqp, amqp/ssl, http, https, mqtt,
	// mqtt/ssl, http/web-mqtt, http/prometheus or https/prometheus.
	Protocol string
	Address  netip.AddrPort
	TLS      bool
	// CertificateExpiry is when the first certificate of its chain expires, if it has TLS.
	CertificateExpiry time.Time
}

// Plugin is a built-in feature that can be switched on and off.
type Plugin struct {
	Name        string `json:"name"` // such as "rabbitmq_management"
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
	Running     bool   `json:"running"`
}
