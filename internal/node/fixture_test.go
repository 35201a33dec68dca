package node_test

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/socket/sockettest"
	"github.com/warren/warren/internal/vfs"
)

// testdata/format-2 was written by the first version with that format, and never changes.
const memberFixture = "testdata/format-2"

var writeFixture = flag.Bool("write-fixture", false, "write the data directory of a new format version to testdata")

func TestFormat2Opens(t *testing.T) {
	entries, err := os.ReadDir(memberFixture)
	must(t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		files[entry.Name()], err = os.ReadFile(filepath.Join(memberFixture, entry.Name()))
		must(t, err)
	}
	verifyMember(t, files)
}

// TestWriteMemberFixture also shows, on every run, that today's code reads what it writes.
func TestWriteMemberFixture(t *testing.T) {
	files := map[string][]byte{}
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		dial := startInMemory(t, disk, true)
		populate(t, dial(), "early")
		time.Sleep(time.Minute) // for a checkpoint
		populate(t, dial(), "late")
		time.Sleep(time.Second)
		names, err := disk.List()
		must(t, err)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "reserve" }) {
			file, err := vfs.ReadFile(disk, name)
			must(t, err)
			if files[name] = file; strings.HasPrefix(name, "journal") { // most of the zero fill can go
				files[name] = file[:min(len(file), len(bytes.TrimRight(file, "\x00"))+64)]
			}
		}
	})
	if verifyMember(t, files); *writeFixture && !t.Failed() {
		must(t, os.Mkdir(memberFixture, 0o755)) // which refuses a format that has its fixture
		for name, file := range files {
			must(t, os.WriteFile(filepath.Join(memberFixture, name), file, 0o644))
		}
	}
}

// startInMemory starts a cluster of one, or a single broker, and returns how to get a channel to it.
func startInMemory(t *testing.T, disk vfs.FS, member bool) (dial func() *amqp.Channel) {
	cfg, clients := config.Default(), sockettest.NewListener()
	if cfg.Listeners, cfg.NodeName = nil, "rabbit@one"; member {
		cfg.Cluster = config.Cluster{Address: "one:1", Peers: []string{"one:1"}, Secret: "secret"}
	}
	n, err := node.Start(node.Options{Config: cfg, Disk: disk, Sizes: engine.Sizes{Slack: 32}, Cluster: cluster.Seams{Listener: sockettest.NewListener()}})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	n.Serve(clients)
	return func() *amqp.Channel {
		near, far := net.Pipe()
		clients.Conns <- far
		conn, err := amqp.Open(near, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}, Vhost: "/", Heartbeat: time.Hour})
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		ch, err := conn.Channel()
		must(t, err)
		return ch
	}
}

// populate leaves three queues of three messages: one acknowledged, one held, and one never delivered.
func populate(t *testing.T, ch *amqp.Channel, name string) {
	must(t, ch.ExchangeDeclare(name, "fanout", false, false, false, false, nil))
	must(t, ch.Confirm(false))
	must(t, ch.Qos(1, 0, false))
	kinds := []string{"durable", "transient", "exclusive"}
	for _, kind := range kinds {
		_, err := ch.QueueDeclare(name+"-"+kind, kind == "durable", false, kind == "exclusive", false, nil)
		must(t, err)
		must(t, ch.QueueBind(name+"-"+kind, "", name, false, nil))
	}
	for i := range 3 {
		confirm, err := ch.PublishWithDeferredConfirm(name, "", false, false, amqp.Publishing{Body: fmt.Append(nil, i)})
		must(t, err)
		confirm.Wait()
	}
	for _, kind := range kinds {
		deliveries, err := ch.Consume(name+"-"+kind, kind, false, false, false, false, nil)
		must(t, err)
		must(t, (<-deliveries).Ack(false))
		<-deliveries
	}
}

// contents takes a queue's messages, and marks redeliveries with a star.
func contents(ch *amqp.Channel, queue string) (text string) {
	for {
		switch d, ok, err := ch.Get(queue, true); {
		case err != nil:
			return "none"
		case !ok:
			return text
		case d.Redelivered:
			text += string(d.Body) + "*"
		default:
			text += string(d.Body)
		}
	}
}

func verifyMember(t *testing.T, files map[string][]byte) {
	if len(files) < 3 {
		t.Fatalf("there are %d files, want a manifest, a segment and a journal", len(files))
	}
	for _, recovered := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			disk, want := vfs.NewMem(), map[string]string{"durable": "1*2", "transient": "1*2", "exclusive": "none"}
			for name, file := range files {
				must(t, vfs.WriteFile(disk, name, bytes.NewReader(file)))
			}
			if recovered {
				_, err := node.Start(node.Options{Config: config.Default(), Disk: disk})
				wantError(t, err, "belongs to a node of a cluster")
				must(t, cluster.Recover(disk, slog.New(slog.DiscardHandler)))
				want["transient"] = "none"
			}
			dial := startInMemory(t, disk, !recovered)
			time.Sleep(time.Second) // the sessions of the node's last run are closed
			for kind, want := range want {
				for _, queue := range []string{"early-" + kind, "late-" + kind} {
					if got := contents(dial(), queue); got != want {
						t.Errorf("recovered %v: %s has %s, want %s", recovered, queue, got, want)
					}
				}
			}
		})
	}
}
