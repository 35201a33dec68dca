// Package warrentest gives a test a real broker of its own, with no container.
package warrentest

import (
	"strings"
	"testing"

	"github.com/warren/warren"
)

// Settings for Start.
const (
	// Management serves the management API on a free port, at the broker's ManagementURL.
	Management = "management.tcp.port = 0"
	// Metrics serves Prometheus metrics on a free port, at the broker's MetricsURL.
	Metrics = "prometheus.tcp.port = 0"
)

// quickHashes spares tests the hash that is slow on purpose.
const quickHashes = "password_hashing_module = rabbit_password_hashing_sha256"

// Start starts an empty broker on a free port of 127.0.0.1, and stops it when
// the test ends. Any settings are lines of a rabbitmq.conf.
func Start(t testing.TB, settings ...string) *warren.Broker {
	t.Helper()
	config := strings.Join(settings, "\n")
	if !strings.Contains(config, "password_hashing_module") {
		config += "\n" + quickHashes
	}
	b, err := warren.Start(warren.Options{DataDir: t.TempDir(), Config: config})
	if err != nil {
		t.Fatalf("start a broker: %v", err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("stop the broker: %v", err)
		}
	})
	return b
}
