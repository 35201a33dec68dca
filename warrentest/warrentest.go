// Package warrentest gives a test a real broker of its own, with no container.
package warrentest

import (
	"strings"
	"testing"

	"github.com/warren/warren"
)

// Start starts an empty broker on a free port of 127.0.0.1, and stops it when
// the test ends. Any settings are lines of a rabbitmq.conf.
func Start(t testing.TB, settings ...string) *warren.Broker {
	t.Helper()
	b, err := warren.Start(warren.Options{DataDir: t.TempDir(), Config: strings.Join(settings, "\n")})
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
