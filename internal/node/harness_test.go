package node_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/vfs"
)

const patience = 20 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// running is a node on free ports of 127.0.0.1, with its log.
type running struct {
	*node.Node
	t *testing.T

	mu     sync.Mutex
	log    strings.Builder
	logged chan struct{}
}

// launch starts a node on a data directory. The settings are lines of a rabbitmq.conf.
func launch(t *testing.T, dir string, settings ...string) (*running, error) {
	t.Helper()
	const freePorts = `listeners.tcp.default = 127.0.0.1:0
		management.tcp.ip = 127.0.0.1
		management.tcp.port = 0
		prometheus.tcp.port = 0
		password_hashing_module = rabbit_password_hashing_sha256
		`
	cfg, warnings, err := config.Parse("settings", []byte(freePorts+strings.Join(settings, "\n")), func(string) string { return "" })
	if err != nil || warnings != nil {
		t.Fatal(err, warnings)
	}
	disk, err := vfs.Dir(dir)
	must(t, err)
	r := &running{t: t, logged: make(chan struct{}, 1)}
	r.Node, err = node.Start(node.Options{
		Config: cfg, Disk: disk, Logger: slog.New(slog.NewTextHandler(r, nil)), DataDir: dir, PluginsFile: plugins.File("", dir),
	})
	if err == nil {
		t.Cleanup(func() { must(t, r.Close()) })
	}
	return r, err
}

func startIn(t *testing.T, dir string, settings ...string) *running {
	t.Helper()
	r, err := launch(t, dir, settings...)
	must(t, err)
	return r
}

func start(t *testing.T, settings ...string) *running {
	t.Helper()
	return startIn(t, t.TempDir(), settings...)
}

func (r *running) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case r.logged <- struct{}{}:
	default:
	}
	return r.log.Write(line)
}

func (r *running) awaitLog(part string) {
	r.t.Helper()
	for timeout := time.After(patience); ; {
		r.mu.Lock()
		log := r.log.String()
		r.mu.Unlock()
		if strings.Contains(log, part) {
			return
		}
		select {
		case <-r.logged:
		case <-timeout:
			r.t.Fatalf("the log lacks %q:\n%s", part, log)
		}
	}
}

// address returns where the node listens for a protocol, or "".
func (r *running) address(protocol string) string {
	for _, l := range r.Listeners() {
		if l.Protocol == protocol {
			return l.Address.String()
		}
	}
	return ""
}

func (r *running) port(protocol string) string {
	return strings.TrimPrefix(r.address(protocol), "127.0.0.1:")
}

// connect opens and closes an AMQP connection.
func connect(url string, c amqp.Config) error {
	conn, err := amqp.DialConfig(url, c)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (r *running) logIn(userAndPassword string) error {
	return connect("amqp://"+userAndPassword+"@"+r.address("amqp"), amqp.Config{})
}

// get makes a request on a connection of its own.
func get(transport *http.Transport, url string) (*http.Response, string, error) {
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Get(url)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, string(body), err
}

func wantStatus(t *testing.T, url string, status int) (http.Header, string) {
	t.Helper()
	response, body, err := get(&http.Transport{}, url)
	must(t, err)
	if response.StatusCode != status {
		t.Fatalf("GET %s: %s %.200s, want %d", url, response.Status, body, status)
	}
	return response.Header, body
}
