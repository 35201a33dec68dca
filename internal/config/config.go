// Package config reads rabbitmq.conf and the RABBITMQ_* variables. Each
// setting is one row of the table in settings.go. A file is never accepted if
// it asks for a protection that Warren lacks, and no error or warning quotes
// a password.
package config

import (
	"math"
	"os"
	"strings"
	"time"
)

// Config is the broker's settings. Start from [Default]: the zero value is not
// usable.
type Config struct {
	Files []string // that the settings were read from

	Listeners, TLSListeners []string // AMQP addresses, as net.Listen takes them
	TLS                     TLS
	Socket                  Socket
	Management              Management
	Prometheus              Prometheus
	MQTT                    MQTT
	WebMQTT                 WebMQTT

	// These are created on first start.
	DefaultUser, DefaultPass, DefaultVhost      string
	DefaultUserTags                             []string
	DefaultConfigure, DefaultWrite, DefaultRead string

	Definitions              string // a file or a directory to import at start
	SkipUnchangedDefinitions bool

	LoopbackUsers    []string // may log in from this machine only
	Mechanisms       []string // of SASL
	CertificateLogin CertificateLogin
	HashingAlgorithm string // for new passwords

	NodeName, ClusterName string
	PIDFile, PluginsFile  string

	Cluster   Cluster
	formation formation // only while the settings are being read

	Heartbeat             time.Duration // 0: none is proposed
	FrameMax              int           // never 0
	ChannelMax            int           // never 0
	ConnectionMax         int           // 0: as many as there are descriptors for
	ConsumerMaxPerChannel int           // 0: no limit
	HandshakeTimeout      time.Duration // never 0
	ConsumerTimeout       time.Duration // 0: off
	MaxMessageSize        int
	DefaultQueueType      string // "classic" or "quorum"

	MemoryLimit, DiskFreeLimit Limit
	TotalMemory                int64 // replaces the detected amount, unless 0

	Log Log
}

// Socket tunes the connections of clients.
type Socket struct {
	NoDelay, KeepAlive      bool
	SendBytes, ReceiveBytes int // 0 leaves the size to the system
}

// Limit is a number of bytes, given outright or as a fraction of the memory.
type Limit struct {
	Bytes    int64
	Fraction float64 // counts only if Bytes is 0
}

// Of returns the limit in bytes on a machine with the given memory.
func (l Limit) Of(totalMemory int64) int64 {
	if l.Bytes != 0 {
		return l.Bytes
	}
	if bytes := l.Fraction * float64(totalMemory); bytes < math.MaxInt64 {
		return int64(bytes)
	}
	return math.MaxInt64
}

// Default returns the settings of a broker with no file and no variables.
func Default() Config { return defaults(nil) }

// defaults leaves out the settings that are given, since the members of a
// family replace its default instead of joining it.
func defaults(given map[*setting][]entry) Config {
	host, err := os.Hostname()
	if err != nil {
		host = "localhost"
	}
	short, _, _ := strings.Cut(host, ".")
	c := Config{NodeName: "rabbit@" + short, ClusterName: "warren@" + host}
	for i := range settings {
		s := &settings[i]
		if s.preset == "" || len(given[s]) > 0 {
			continue
		}
		if err := s.set(&c, "", s.preset); err != nil {
			panic("config: the default of " + s.key + " is invalid: " + err.Error())
		}
	}
	return c
}
