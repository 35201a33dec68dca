package config

import (
	"log/slog"
	"math"
	"strings"
	"time"
)

// setting is a key of rabbitmq.conf, a variable, or both.
type setting struct {
	key    string // a family of keys ends in anyName
	env    string // overrides the key
	preset string // the default, as a file would give it
	help   string // Markdown
	set    setter
}

// setter stores a value. name is what stood for anyName. Its error says what
// to write instead, and must not quote the value.
type setter func(c *Config, name, value string) error

const anyName = "NAME"

// settings are applied in this order, whatever the file's, so that a row
// overrides those above it.
var settings = []setting{
	{env: "RABBITMQ_NODE_IP_ADDRESS", set: setDefaultHost,
		help: "Address of the default AMQP listener. Unused if the file names a listener."},
	{env: "RABBITMQ_NODE_PORT", set: setDefaultPort,
		help: "Port of the default AMQP listener. Unused if the file names a listener."},
	{key: "listeners.tcp.NAME", preset: "5672", set: addListener,
		help: "An AMQP listener: a port on every interface, `127.0.0.1:5672`, `[::1]:5672` or `::1:5672`."},
	{key: "listeners.tcp", set: none(func(c *Config) { c.Listeners = nil }),
		help: "`none` turns every AMQP listener off."},

	{key: "default_user", env: "RABBITMQ_DEFAULT_USER", preset: "guest",
		set:  field(shortName, func(c *Config, v string) { c.DefaultUser = v }),
		help: "The user created on first start."},
	{key: "default_pass", env: "RABBITMQ_DEFAULT_PASS", preset: "guest",
		set:  field(nonEmpty, func(c *Config, v string) { c.DefaultPass = v }),
		help: "That user's password."},
	{key: "default_vhost", env: "RABBITMQ_DEFAULT_VHOST", preset: "/",
		set:  field(shortName, func(c *Config, v string) { c.DefaultVhost = v }),
		help: "The virtual host created on first start."},
	{key: "loopback_users.guest", preset: "true",
		set:  func(c *Config, _, value string) error { return addLoopbackUser(c, "guest", value) },
		help: "`false` lets `guest` log in from other machines."},
	{key: "loopback_users.NAME", set: addLoopbackUser,
		help: "`true` lets the user log in from this machine only."},
	{key: "loopback_users", set: none(func(c *Config) { c.LoopbackUsers = nil }),
		help: "`none` lets every user log in from anywhere."},
	{key: "cluster_name", set: field(nonEmpty, func(c *Config, v string) { c.ClusterName = v }),
		help: "The name announced to clients; `warren@` and the host name unless set."},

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

	{key: "log.default.level", preset: "info", set: field(logLevel, func(c *Config, v slog.Level) { c.LogLevel = v }),
		help: "`debug`, `info`, `notice`, `warning`, `error`, `critical`, `alert`, `emergency` or `none`."},
	{key: "log.console.level", set: field(logLevel, func(c *Config, v slog.Level) { c.LogLevel = v }),
		help: "Overrides `log.default.level`."},
	{key: "log.console.formatter", preset: "plaintext",
		set:  field(oneOf("plaintext", "json"), func(c *Config, v string) { c.LogJSON = v == "json" }),
		help: "`plaintext` or `json`."},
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
