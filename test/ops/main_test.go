// Package ops tests a broker as its operators meet it: through the management
// API, the command line and the metrics, with real AMQP clients beside them.
package ops

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/vfs"
)

// shared is the broker of every test that needs no broker of its own.
var shared *broker

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "ops")
	if err == nil {
		shared, err = launch(dir)
	}
	if err == nil {
		err = shared.node.SetPlugin(plugins.WebMQTT, true)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := errors.Join(shared.node.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// broker is a node inside the test's process.
type broker struct {
	node       *node.Node
	dataDir    string
	amqpURL    string
	httpURL    string // with no login and no path
	metricsURL string
}

// launch starts a broker on free ports. The settings are lines of a rabbitmq.conf.
func launch(dir string, settings ...string) (*broker, error) {
	disk, err := vfs.Dir(dir)
	if err != nil {
		return nil, err
	}
	return launchWith(node.Options{Disk: disk, DataDir: dir, PluginsFile: plugins.File("", dir)}, settings...)
}

func launchWith(o node.Options, settings ...string) (*broker, error) {
	settings = append([]string{
		"management.tcp.ip = 127.0.0.1", "management.tcp.port = 0", "prometheus.tcp.port = 0",
		"mqtt.listeners.tcp.default = 127.0.0.1:0", "web_mqtt.tcp.ip = 127.0.0.1", "web_mqtt.tcp.port = 0",
		"password_hashing_module = rabbit_password_hashing_sha256", // the default is slow on purpose
	}, settings...)
	cfg, _, err := config.Parse("settings", []byte(strings.Join(settings, "\n")), func(string) string { return "" })
	if err != nil {
		return nil, err
	}
	cfg.Listeners = []string{"127.0.0.1:0"}
	o.Config = cfg
	n, err := node.Start(o)
	if err != nil {
		return nil, err
	}
	b := &broker{node: n, dataDir: o.DataDir, amqpURL: fmt.Sprintf("amqp://guest:guest@%v/", n.Addrs[0])}
	for _, l := range n.Listeners() {
		switch l.Protocol {
		case "http":
			b.httpURL = fmt.Sprint("http://", l.Address)
		case "http/prometheus":
			b.metricsURL = fmt.Sprint("http://", l.Address, "/metrics")
		}
	}
	return b, nil
}

// address returns where the broker listens for a protocol, if it does.
func (b *broker) address(protocol string) string {
	for _, l := range b.node.Listeners() {
		if l.Protocol == protocol {
			return l.Address.String()
		}
	}
	return ""
}

// ownBroker returns a box in the vhost "/" of a broker that only this test uses.
func ownBroker(t *testing.T, settings ...string) box {
	t.Helper()
	return ownBrokerIn(t, t.TempDir(), settings...)
}

func ownBrokerIn(t *testing.T, dir string, settings ...string) box {
	t.Helper()
	b, err := launch(dir, settings...)
	must(t, err)
	t.Cleanup(func() { must(t, b.node.Close()) })
	return box{t: t, broker: b, vhost: "/", user: "u-" + random(), login: "guest", secret: "guest"}
}
