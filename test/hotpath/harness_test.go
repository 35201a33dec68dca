//go:build !race

package hotpath

import (
	"fmt"
	"testing"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/vfs"
)

// check is called for every message, so it must not allocate.
func check(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// start runs a broker on a real disk and real sockets, and returns the address of one of its protocols.
func start(t *testing.T, protocol string) string {
	const settings = "listeners.tcp.1 = 127.0.0.1:0\nmqtt.listeners.tcp.1 = 127.0.0.1:0\npassword_hashing_module = rabbit_password_hashing_sha256"
	cfg, _, err := config.Parse("settings", []byte(settings), func(string) string { return "" })
	check(t, err)
	disk, err := vfs.Dir(t.TempDir())
	check(t, err)
	n, err := node.Start(node.Options{Config: cfg, Disk: disk, Plugins: []string{plugins.MQTT}})
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	for _, l := range n.Listeners() {
		if l.Protocol == protocol {
			return l.Address.String()
		}
	}
	t.Fatalf("nothing listens for %s", protocol)
	return ""
}

// wantNoAllocations passes messages one at a time, which shows what a read, a
// turn, a sync or a write allocates, and in batches, which take other paths.
// The count is of the whole process, so the clients allocate nothing either.
// It is an average that is rounded down: the broker's timers and new files are
// lost in it however slow the machine, and one allocation for each pass is not.
func wantNoAllocations(t *testing.T, pass func(messages int)) {
	for _, c := range []struct{ messages, runs, allowed int }{{1, 200, 0}, {500, 20, 5}} {
		t.Run(fmt.Sprint(c.messages, " at a time"), func(t *testing.T) {
			for range 5 { // pools, buffers and caches fill
				pass(c.messages)
			}
			if n := testing.AllocsPerRun(c.runs, func() { pass(c.messages) }); int(n) > c.allowed {
				t.Errorf("%v allocations for every %d messages", n, c.messages)
			}
		})
	}
}
