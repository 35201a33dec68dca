package datadir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/warren/warren/internal/control"
)

func TestFindPrefersTheBrokerThatRuns(t *testing.T) {
	furnish := func(dir string, c claim) {
		file := map[claim]string{unused: filepath.Join(dir, "notes"), stopped: filepath.Join(dir, "manifest"), running: control.Path(dir)}[c]
		if file == "" {
			return
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		own, service claim
		want         string
	}{
		{absent, absent, "own"},
		{absent, unused, "service"},
		{stopped, stopped, "own"},
		{stopped, running, "service"},
		{running, running, "own"},
	} {
		home := t.TempDir()
		getenv := func(name string) string { return map[string]string{"XDG_DATA_HOME": home}[name] }
		dirs := map[string]string{"own": filepath.Join(home, "warren"), "service": filepath.Join(home, "service")}
		furnish(dirs["own"], c.own)
		furnish(dirs["service"], c.service)
		if got, err := find("", getenv, dirs["service"]); got != dirs[c.want] || err != nil {
			t.Errorf("%+v: found %s, %v", c, got, err)
		}
		if got, _ := find("named", getenv, dirs["service"]); got != "named" {
			t.Errorf("%+v: found %s though one was named", c, got)
		}
	}
}
