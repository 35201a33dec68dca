package node_test

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren/warren/internal/plugins"
)

func (r *running) wantRunning(want string) {
	r.t.Helper()
	var names []string
	for _, p := range r.Plugins() {
		if p.Running {
			names = append(names, strings.TrimPrefix(p.Name, "rabbitmq_"))
		}
	}
	if got := strings.Join(names, " "); got != want {
		r.t.Errorf("running %q, want %q", got, want)
	}
}

func TestPluginsAreSwitchedAndRemembered(t *testing.T) {
	dir := t.TempDir()
	r := startIn(t, dir)
	r.wantRunning("management management_agent prometheus web_dispatch")
	metrics := r.address("http/prometheus")
	wantStatus(t, "http://"+metrics+"/metrics", http.StatusOK)

	must(t, r.SetPlugin("rabbitmq-prometheus", false))
	if conn, err := net.Dial("tcp", metrics); err == nil {
		conn.Close()
		t.Error("the port of a disabled plugin is open")
	}
	must(t, r.Close())

	r = startIn(t, dir)
	r.wantRunning("management management_agent web_dispatch")
	must(t, r.SetPlugin(plugins.Prometheus, true))
	wantStatus(t, "http://"+r.address("http/prometheus")+"/metrics", http.StatusOK)
	must(t, r.SetPlugin("rabbitmq_web_dispatch", false))
	r.wantRunning("")
}

func TestAPluginThatCannotStartChangesNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	dir := t.TempDir()
	_, err = launch(t, dir, "prometheus.tcp.port = "+port)
	wantError(t, err, "choose another with prometheus.tcp.port")

	must(t, plugins.Write(plugins.File("", dir), []string{"rabbitmq_shovel"}))
	r := startIn(t, dir, "prometheus.tcp.port = "+port)
	r.awaitLog("rabbitmq_shovel")
	wantError(t, r.SetPlugin(plugins.Prometheus, true), "the port is in use")
	wantError(t, r.SetPlugin("rabbitmq_stomp", true), "no plugin")
	r.wantRunning("")
	if text, _ := os.ReadFile(plugins.File("", dir)); string(text) != "[rabbitmq_shovel].\n" {
		t.Errorf("the file now says %q", text)
	}
}

func TestAChoiceThatCannotBeRememberedIsRefused(t *testing.T) {
	dir := t.TempDir()
	// Not even root can write through a link into a directory that is not there.
	if err := os.Symlink(filepath.Join(dir, "absent", "file"), plugins.File("", dir)); err != nil {
		t.Skip(err)
	}
	r := startIn(t, dir)
	must(t, r.SetPlugin(plugins.Management, true)) // as it is already
	wantError(t, r.SetPlugin(plugins.Management, false), "cannot remember")
	r.wantRunning("management management_agent prometheus web_dispatch")
}
