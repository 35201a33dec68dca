package amqp_test

import (
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/vfs"
)

// server is a Warren that one test has to itself, on a disk in memory.
type server struct {
	endpoint
	t       *testing.T
	node    *node.Node
	engine  *engine.Engine
	disk    *vfs.Mem
	log     *logBook
	options node.Options
}

// tinySizes send every message to a segment at once, and keep none that is read back.
var tinySizes = engine.Sizes{Spill: 1, SpillFlowing: 1, Cache: 1, Journal: 8 << 10, JournalFile: 64 << 10, Slack: 1, Reserve: 64 << 10}

// configured returns the options for some lines of a rabbitmq.conf and some variables.
func configured(t *testing.T, variables map[string]string, settings ...string) node.Options {
	t.Helper()
	cfg, warnings, err := config.Parse("test.conf", []byte(strings.Join(settings, "\n")), func(name string) string { return variables[name] })
	must(t, err)
	equal(t, "warnings about the settings", len(warnings), 0)
	cfg.Listeners = []string{"127.0.0.1:0"}
	return node.Options{Config: cfg, Sizes: engine.Sizes{JournalFile: 256 << 10, Reserve: 64 << 10}}
}

func startServer(t *testing.T, settings ...string) *server {
	t.Helper()
	return startServerOn(t, vfs.NewMem(), configured(t, nil, settings...))
}

func startServerOn(t *testing.T, disk *vfs.Mem, o node.Options) *server {
	t.Helper()
	if os.Getenv("AMQP_URL") != "" {
		t.Skip("needs a Warren of its own")
	}
	s := &server{t: t, disk: disk, log: &logBook{}}
	o.Disk, o.Logger = disk, slog.New(slog.NewTextHandler(s.log, nil))
	n, err := node.Start(o)
	must(t, err)
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Errorf("stop the broker: %v", err)
		}
		if t.Failed() {
			t.Logf("the broker's log:\n%s", strings.Join(s.log.matching(), ""))
		}
	})
	s.node, s.engine, s.options = n, n.Broker.Engine, o
	s.endpoint = endpoint{amqp.URI{
		Host: "127.0.0.1", Port: int(socket.AddrPort(n.Addrs[0]).Port()),
		Username: o.Config.DefaultUser, Password: o.Config.DefaultPass, Vhost: o.Config.DefaultVhost,
	}}
	return s
}

// restart stops the server in good order, and returns its successor.
func (s *server) restart() *server {
	s.t.Helper()
	must(s.t, s.node.Close())
	return startServerOn(s.t, s.disk, s.options)
}

// cutPower returns a server on what a power cut would leave of the disk now.
func (s *server) cutPower(seed uint64) *server {
	s.t.Helper()
	disk := s.disk.Crash(seed)
	must(s.t, s.node.Close())
	return startServerOn(s.t, disk, s.options)
}

// sync returns when all that the client has sent is durable: the log has one
// order, and the answer to a durable declare waits for it.
func (c *client) sync() {
	c.t.Helper()
	c.exchange("fanout")
}

func (s *server) stats(name string) queue.Stats {
	s.t.Helper()
	q := s.engine.Catalog.VHost(s.Vhost).Queue(name)
	if q == nil {
		s.t.Fatalf("there is no queue %s", name)
	}
	return s.engine.QueueStats([]*catalog.Queue{q})[0].Stats
}

func (s *server) hasFile(partOfName string) bool {
	s.t.Helper()
	names, err := s.disk.List()
	must(s.t, err)
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, partOfName) })
}

func (s *server) define(settings ...catalog.Setting) {
	s.t.Helper()
	must(s.t, s.node.Broker.Define(engine.Definitions{Settings: settings}))
}

// serveThrough adds a listener whose Accept passes through a filter.
func (s *server) serveThrough(filter func(net.Conn) (net.Conn, error)) endpoint {
	s.t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	s.node.Serve(filteredListener{l, filter})
	e := s.endpoint
	e.Port = int(socket.AddrPort(l.Addr()).Port())
	return e
}

type filteredListener struct {
	net.Listener
	filter func(net.Conn) (net.Conn, error)
}

func (l filteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.filter(conn)
}

// expectLogged waits until exactly n lines of the log have all the words.
func (s *server) expectLogged(n int, words ...string) {
	s.t.Helper()
	eventually(s.t, "log lines with "+strings.Join(words, ", "), func() int { return len(s.log.matching(words...)) }, n)
}

type logBook struct {
	mu    sync.Mutex
	lines []string
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func (l *logBook) matching(words ...string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.lines), func(line string) bool { return !containsAll(line, words...) })
}

func containsAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func persistent(msg amqp.Publishing) amqp.Publishing {
	msg.DeliveryMode = amqp.Persistent
	return msg
}

// store is send for persistent messages.
func (f *fixtures) store(queue string, bodies ...string) {
	f.t.Helper()
	for _, body := range bodies {
		f.publish("", queue, persistent(text(body)))
	}
}

// named declares a durable queue under a name of the test's choice.
func (c *client) named(name string, args amqp.Table) string {
	c.t.Helper()
	must(c.t, c.declareQueue(name, queueOptions{args: args}))
	return name
}
