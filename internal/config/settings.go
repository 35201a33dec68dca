package config

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/plugins"
)

// setting is a key of rabbitmq.conf, a variable, or both.
type setting struct {
	key    string // a family of keys ends in anyName
	env    string // overrides the key
	preset string // the default, as a file would give it
	help   string // Markdown
	set    setter
	// then runs once all values are stored, if a file gives this key. It is for
	// what depends on other keys, and its error is blamed on this one's line.
	then func(*Config) error
}

// setter stores a value. name is what stood for anyName. Its error says what
// to write instead, and must not quote the value.
type setter func(c *Config, name, value string) error

// caution is the error of a setter that can safely go on without the value.
type caution string

func (c caution) Error() string { return string(c) }

const anyName = "NAME"

// settings are applied in this order, whatever the file's, so that a row
// overrides those above it.
var settings = slices.Concat(amqpListenerSettings, tlsSettings("ssl_options", func(c *Config) *TLS { return &c.TLS }),
	accessSettings, nodeSettings, clusterSettings, formationSettings, limitSettings, managementSettings, prometheusSettings, mqttSettings, logSettings)

var amqpListenerSettings = []setting{
	{env: "RABBITMQ_NODE_IP_ADDRESS", set: setDefaultHost,
		help: "Address of the default AMQP listener. Unused if the file names a listener."},
	{env: "RABBITMQ_NODE_PORT", set: setDefaultPort,
		help: "Port of the default AMQP listener. Unused if the file names a listener."},
	{key: "listeners.tcp.NAME", preset: "5672", set: addTo(listenAddress, func(c *Config) *[]string { return &c.Listeners }),
		help: "An AMQP listener: a port on every interface, `127.0.0.1:5672`, `[::1]:5672` or `::1:5672`."},
	{key: "listeners.tcp", set: none(func(c *Config) { c.Listeners = nil }),
		help: "`none` turns every AMQP listener off."},
	{key: "listeners.ssl.NAME", set: addTo(listenAddress, func(c *Config) *[]string { return &c.TLSListeners }),
		then: func(c *Config) error { return c.TLS.checkIdentity(len(c.TLSListeners) > 0) },
		help: "An AMQP listener with [TLS](tls.md), usually `5671`."},
	{key: "listeners.ssl", set: none(func(c *Config) { c.TLSListeners = nil }),
		help: "`none` turns every AMQP listener with TLS off."},
	{key: "tcp_listen_options.nodelay", preset: "true", set: field(boolean, func(c *Config, v bool) { c.Socket.NoDelay = v }),
		help: "`false` lets the system hold small writes back."},
	{key: "tcp_listen_options.keepalive", preset: "true", set: field(boolean, func(c *Config, v bool) { c.Socket.KeepAlive = v }),
		help: "Whether TCP probes idle connections."},
	{key: "tcp_listen_options.sndbuf", set: field(upTo(math.MaxInt32), func(c *Config, v int) { c.Socket.SendBytes = v }),
		help: "A connection's send buffer in the kernel, in bytes; sized by the system unless set."},
	{key: "tcp_listen_options.recbuf", set: field(upTo(math.MaxInt32), func(c *Config, v int) { c.Socket.ReceiveBytes = v }),
		help: "Likewise its receive buffer."},
}

var nodeSettings = []setting{
	{env: "RABBITMQ_NODENAME", set: field(shortName, setNodeName),
		help: "The node's name in the API and the metrics; `rabbit@` and the short host name unless set. A cluster's nodes are named for their addresses."},
	{key: "cluster_name", set: field(nonEmpty, func(c *Config, v string) { c.ClusterName = v }),
		help: "The name announced to clients; `warren@` and the host name, or in a cluster the first peer's, unless set."},
	{env: "RABBITMQ_PID_FILE", set: field(nonEmpty, func(c *Config, v string) { c.PIDFile = v }),
		help: "A file that holds the process's id while the broker runs."},
	{env: plugins.FileVariable, set: field(nonEmpty, func(c *Config, v string) { c.PluginsFile = v }),
		help: "The list of [enabled plugins](#plugins); `enabled_plugins` in the data directory unless set."},

	{key: "management.load_definitions", set: field(nonEmpty, setDefinitions), help: "An older name of `definitions.local.path`."},
	{key: "load_definitions", set: field(nonEmpty, setDefinitions), help: "Another older name of it."},
	{key: "definitions.local.path", set: field(nonEmpty, setDefinitions),
		help: "A [definitions](#definitions-at-start) file, or a directory of them, to import at every start."},
	{key: "definitions.skip_if_unchanged", preset: "false",
		set:  field(boolean, func(c *Config, v bool) { c.SkipUnchangedDefinitions = v }),
		help: "`true` imports them only if they differ from the last ones imported."},
}

func setDefinitions(c *Config, path string) { c.Definitions = path }

func setNodeName(c *Config, name string) {
	if !strings.Contains(name, "@") {
		name += strings.TrimPrefix(c.NodeName, "rabbit")
	}
	c.NodeName = name
}

var limitSettings = []setting{
	{key: "heartbeat", preset: "60",
		set:  field(upTo(math.MaxUint16), func(c *Config, v int) { c.Heartbeat = time.Duration(v) * time.Second }),
		help: "The heartbeat timeout proposed to clients, in seconds; 0 proposes none."},
	{key: "frame_max", preset: "131072", set: field(frameSize, func(c *Config, v int) { c.FrameMax = v }),
		help: "The largest frame, in bytes, from 4096. 0, or anything over 16 MiB, means 16 MiB."},
	{key: "channel_max", preset: "2047", set: field(channelCount, func(c *Config, v int) { c.ChannelMax = v }),
		help: "Most channels on a connection; 0 means 65535."},
	{key: "connection_max", preset: "infinity", set: field(countLimit, func(c *Config, v int) { c.ConnectionMax = v }),
		help: "Most connections. With `infinity` or 0, only file descriptors limit them."},
	{key: "consumer_max_per_channel", preset: "infinity",
		set:  field(countLimit, func(c *Config, v int) { c.ConsumerMaxPerChannel = v }),
		help: "Most consumers on a channel; `infinity` or 0 for no limit."},
	{key: "handshake_timeout", preset: "10000",
		set:  field(millis(1), func(c *Config, v time.Duration) { c.HandshakeTimeout = v }),
		help: "How long a client may take to open its connection, in milliseconds."},
	{key: "consumer_timeout", preset: "1800000",
		set:  field(millis(0), func(c *Config, v time.Duration) { c.ConsumerTimeout = v }),
		help: "How long a delivery may stay unacknowledged, in milliseconds; 0 for ever."},
	{key: "max_message_size", preset: "128MiB", set: field(messageSize, func(c *Config, v int) { c.MaxMessageSize = v }),
		help: "The largest message body, up to `512MiB`."},
	{key: "default_queue_type", preset: "classic",
		set:  field(oneOf("classic", "quorum"), func(c *Config, v string) { c.DefaultQueueType = v }),
		help: "`classic` or `quorum`: the type of a queue declared without `x-queue-type`."},

	{key: "vm_memory_high_watermark.relative", preset: "0.6",
		set:  field(fraction(1), func(c *Config, v float64) { c.MemoryLimit = Limit{Fraction: v} }),
		help: "The memory limit, as a fraction of the total."},
	{key: "vm_memory_high_watermark.absolute",
		set:  field(size, func(c *Config, v int64) { c.MemoryLimit = Limit{Bytes: v} }),
		help: "The memory limit, as a size. Overrides the relative limit."},
	{key: "total_memory_available_override_value", set: field(size, func(c *Config, v int64) { c.TotalMemory = v }),
		help: "The total memory that relative limits refer to, in place of the detected amount."},
	{key: "disk_free_limit.relative",
		set:  field(fraction(1000), func(c *Config, v float64) { c.DiskFreeLimit = Limit{Fraction: v} }),
		help: "The disk space to keep free, as a multiple of the total memory."},
	{key: "disk_free_limit.absolute", preset: "50MB",
		set:  field(size, func(c *Config, v int64) { c.DiskFreeLimit = Limit{Bytes: v} }),
		help: "The disk space to keep free, as a size. If set, it overrides the relative limit."},
}

// lookUp returns the setting of a key, or nil. A key with a row of its own is
// not a member of its family.
func lookUp(key string) (found *setting) {
	for i := range settings {
		s := &settings[i]
		if prefix, isFamily := strings.CutSuffix(s.key, anyName); isFamily && strings.HasPrefix(key, prefix) {
			found = s
		} else if key == s.key {
			return s
		}
	}
	return found
}

// member returns the part of key that stands for anyName.
func (s *setting) member(key string) string {
	return strings.TrimPrefix(key, strings.TrimSuffix(s.key, anyName))
}
