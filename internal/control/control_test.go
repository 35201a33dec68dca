//go:build unix

package control_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren/warren/internal/control"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyTheOwnerReachesTheBroker(t *testing.T) {
	for name, below := range map[string]string{"short": "d", "long": strings.Repeat("deep/", 60)} {
		t.Run(name, func(t *testing.T) {
			data := filepath.Join(t.TempDir(), below)
			// What a crash and a careless chmod -R leave behind.
			dir := filepath.Dir(control.Path(data))
			must(t, os.MkdirAll(dir, 0o755))
			must(t, os.WriteFile(control.Path(data), nil, 0o666))

			l, err := control.Listen(data)
			must(t, err)
			for _, path := range []string{dir, control.Path(data)} {
				if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
					t.Errorf("%s is %v, %v; want it closed to others", path, info, err)
				}
			}
			client, err := control.Dial(t.Context(), data)
			must(t, err)
			defer client.Close()
			server, err := l.Accept()
			must(t, err)
			_, err = io.WriteString(server, "hello")
			must(t, err)
			must(t, server.Close())
			if got, err := io.ReadAll(client); string(got) != "hello" {
				t.Errorf("read %q, %v", got, err)
			}

			must(t, l.Close())
			if _, err := control.Dial(t.Context(), data); err == nil || !strings.Contains(err.Error(), "no broker is running") {
				t.Errorf("after Close, Dial = %v", err)
			}
		})
	}
}
