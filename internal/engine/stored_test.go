package engine_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// storedBroker is a rig for the tests of what lies in a data directory.
type storedBroker struct {
	*rig
	t   *testing.T
	ch  *broker.Channel
	log storedLog
	// stop may be called again.
	stop func()
}

type storedLog struct {
	mu   sync.Mutex
	text []byte
}

func (l *storedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, line...)
	return len(line), nil
}

func (l *storedLog) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Contains(l.text, []byte(text))
}

func storedMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func storedOpen(t *testing.T, disk vfs.FS) *storedBroker {
	t.Helper()
	b := &storedBroker{t: t}
	e, err := engine.Open(disk, engine.Options{
		Logger:        slog.New(slog.NewTextHandler(&b.log, nil)),
		FirstSettings: func() ([]catalog.Setting, error) { return []catalog.Setting{&catalog.VHostSettings{Name: "/"}}, nil },
		Sizes:         engine.Sizes{Reserve: 1},
	})
	storedMust(t, err)
	b.rig = &rig{engine: e, broker: broker.New(e, broker.Options{MaxMessageBytes: 1 << 20})}
	b.enter("/")
	b.stop = sync.OnceFunc(func() {
		if err := b.close(); err != nil && !b.failed() {
			t.Error(err)
		}
	})
	t.Cleanup(b.stop)
	return b
}

func (b *storedBroker) failed() bool {
	select {
	case <-b.engine.Failed():
		return true
	default:
		return false
	}
}

// enter replaces the client with one in a vhost.
func (b *storedBroker) enter(vhost string) {
	if b.client != nil {
		b.client.Close()
	}
	var err error
	b.client, err = b.broker.Connect(broker.Connection{VHost: vhost, Operator: true}, b.rig)
	storedMust(b.t, err)
	b.ch = b.channel()
}

func (b *storedBroker) declareJobs() {
	b.t.Helper()
	_, _, err := b.client.DeclareQueue(broker.QueueDeclaration{Name: "jobs", Durable: true}, true)
	storedMust(b.t, err)
}

func storedPersistent() wire.Properties {
	return wire.NoProperties().With(wire.DeliveryMode, []byte{2})
}

// send returns when the messages are durable.
func (b *storedBroker) send(exchange, key string, properties wire.Properties, bodies ...string) {
	b.t.Helper()
	for _, body := range bodies {
		storedMust(b.t, b.ch.Publish(wire.AppendAddress(nil, exchange, key), properties, []byte(body), false))
	}
	storedMust(b.t, b.client.Sync())
}

func (b *storedBroker) publish(name string, bodies ...string) {
	b.t.Helper()
	b.send("", name, storedPersistent(), bodies...)
}

type storedDelivery struct {
	queue.Event
	body       string
	properties wire.Properties
}

func (b *storedBroker) get(name string, noAck bool) (d storedDelivery, ok bool) {
	b.t.Helper()
	ok, err := b.ch.Get(name, noAck)
	storedMust(b.t, err)
	b.collect(func(e *queue.Event) {
		if e.Kind == queue.GetOk {
			_, properties, body := e.Message.Message().Parts()
			d = storedDelivery{*e, string(body), slices.Clone(properties)}
		}
	})
	return d, ok
}

func (b *storedBroker) drain(name string) (bodies []string) {
	b.t.Helper()
	for d, ok := b.get(name, true); ok; d, ok = b.get(name, true) {
		bodies = append(bodies, d.body)
	}
	return bodies
}

func (b *storedBroker) wantMessages(name string, want ...string) {
	b.t.Helper()
	if got := b.drain(name); !slices.Equal(got, want) {
		b.t.Errorf("%s holds %.12q, want %.12q", name, got, want)
	}
}

func (b *storedBroker) stats(name string) queue.Stats {
	return b.engine.QueueStats([]*catalog.Queue{b.engine.Catalog.VHost(b.client.VHost).Queue(name)})[0].Stats
}

// storedBodies returns bodies that begin with <first>, <first+1> and so on.
func storedBodies(first, count, padding int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprintf("<%d>%s", first+i, strings.Repeat(".", padding)))
	}
	return bodies
}

func storedFiles(t *testing.T, disk vfs.FS) map[string][]byte {
	t.Helper()
	names, err := disk.List()
	storedMust(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		files[name], err = vfs.ReadFile(disk, name)
		storedMust(t, err)
	}
	return files
}

func storedDisk(t *testing.T, files map[string][]byte) *vfs.Mem {
	t.Helper()
	disk := vfs.NewMem()
	for name, contents := range files {
		storedMust(t, vfs.WriteFile(disk, name, bytes.NewReader(contents)))
	}
	storedMust(t, disk.SyncDir())
	return disk
}
