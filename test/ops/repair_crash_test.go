package ops

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/vfs"
)

// brokerOn is ownBroker on a disk whose power can be cut.
func brokerOn(t *testing.T, disk *vfs.Mem, logger *slog.Logger) box {
	t.Helper()
	b, err := launchWith(node.Options{Disk: disk, Logger: logger, Plugins: []string{plugins.Management}})
	must(t, err)
	t.Cleanup(func() { must(t, b.node.Close()) })
	return box{t: t, broker: b, vhost: "/", login: "guest", secret: "guest"}
}

func TestRepairsSurviveAPowerCut(t *testing.T) {
	t.Parallel()
	disk, quiet := vfs.NewMem(), slog.New(slog.DiscardHandler)
	b := brokerOn(t, disk, quiet)
	b.addDeadLetters("a", "b", "c", "d", "e")
	b.addQueues("to")
	id := b.browse("dead", `{"body":"e"}`).Messages[0].ID
	for seed, step := range []struct{ queue, operation, body, work, dead, to string }{
		{"dead", "replay", `{"body":"a"}`, "a", "b c d e", ""},
		{"dead", "move", `{"body":"b","destination":"to"}`, "a", "c d e", "b"},
		{"dead", "delete", `{"ids":["` + id + `"]}`, "a", "c d", "b"},
		{"to", "import", `{"payload":"f","properties":{"delivery_mode":2}}`, "a", "c d", "b f"},
		{"dead", "edit", `{"set":{"x-max-length":1}}`, "a", "d", "b f"},
	} {
		if r := b.do("POST /warren/queues/$v/"+step.queue+"/"+step.operation, step.body); r.status >= 300 {
			t.Fatal(r)
		}
		disk = disk.Crash(uint64(seed))
		b = brokerOn(t, disk, quiet)
		b.await("/queues/$v/dead", encode(map[string]int{"messages": len(strings.Fields(step.dead))}))
		b.shows("work", `{}`, step.work)
		b.shows("dead", `{}`, step.dead)
		b.shows("to", `{}`, step.to)
	}
	b.hold("to", 2)
	b.operate(200, "to", "release", `{"all":true}`).is(`{"released":2}`)
	brokerOn(t, disk.Crash(9), quiet).holds("to", "b", "f")
}

func TestRepairsOfDelayedMessagesSurviveAPowerCut(t *testing.T) {
	t.Parallel()
	disk, quiet := vfs.NewMem(), slog.New(slog.DiscardHandler)
	b := brokerOn(t, disk, quiet)
	b.create("/exchanges/$v/later", `{"type":"x-delayed-message","durable":true,"arguments":{"x-delayed-type":"fanout"}}`)
	b.addQueues("aside")
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-max-length":0,"x-overflow":"reject-publish"}}`)
	b.bind("later", "q", "")
	ch := b.channel()
	for body, delay := range map[string]int{"parked": 1, "early": 3_600_000, "moved": 3_600_000, "deleted": 3_600_000, "left": 3_600_000} {
		must(t, confirm(ch, "later", "", amqp.Publishing{Body: []byte(body), Headers: amqp.Table{"x-delay": delay}})) // transient, and kept all the same
	}
	b.await("/warren/findings", `[{"kind":"parked_messages","exchange":"later"}]`)
	b.operate(204, "q", "edit", `{"unset":["x-max-length"]}`)
	for seed, step := range []struct{ operation, body, counts, q, aside string }{
		{"replay", `{"body":"early"}`, `{"delayed":3,"parked":1}`, "early", ""},
		{"replay", `{"statuses":["parked"]}`, `{"delayed":3,"parked":0}`, "early parked", ""},
		{"move", `{"body":"moved","destination":"aside"}`, `{"delayed":2,"parked":0}`, "early parked", "moved"},
		{"delete", `{"body":"deleted"}`, `{"delayed":1,"parked":0}`, "early parked", "moved"},
	} {
		b.expect(200, "POST /warren/exchanges/$v/later/"+step.operation, step.body).is(`{"done":1}`)
		disk = disk.Crash(uint64(seed))
		b = brokerOn(t, disk, quiet)
		b.expect(200, "POST /warren/exchanges/$v/later/browse", "").is(`{"counts":` + step.counts + `}`)
		b.shows("q", `{}`, step.q)
		b.shows("aside", `{}`, step.aside)
	}
	b.expect(200, "POST /warren/exchanges/$v/later/browse", "").is(`{"messages":[{"payload":"left"}]}`)
}

func TestAPowerCutDuringAMoveLeavesEachMessageInOnePlace(t *testing.T) {
	t.Parallel()
	const total = 5000
	disk, quiet := vfs.NewMem(), slog.New(slog.DiscardHandler)
	b := brokerOn(t, disk, quiet)
	b.addQueues("from", "to")
	b.stock("from", total, numberedBody)
	deliveries, err := b.channel().Consume("to", "", false, false, false, false, nil)
	must(t, err)
	moved := make(chan reply, 1)
	go func() {
		r, _ := b.send("POST /warren/queues/$v/from/move", `{"all":true,"destination":"to"}`)
		moved <- r
	}()
	receive(t, "moved message", deliveries)
	after := brokerOn(t, disk.Crash(1), quiet)
	equal(t, "the status of the move", receive(t, "answer", moved).status, http.StatusOK)

	after.operate(200, "from", "move", `{"all":true,"destination":"to"}`)
	ch := after.channel()
	deliveries, err = ch.Consume("to", "", true, false, false, false, nil)
	must(t, err)
	for i := range total {
		equal(t, "a body", receive(t, "delivery", deliveries).Body, numberedBody(i).Body)
	}
	after.get("/queues/$v/to").is(`{"messages":0,"message_stats":{"deliver_no_ack":5000}}`)
}

// loggingBroker also returns what reads its log so far.
func loggingBroker(t *testing.T) (box, func() string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { log.Close() })
	return brokerOn(t, vfs.NewMem(), slog.New(slog.NewTextHandler(log, nil))), func() string {
		text, err := os.ReadFile(log.Name())
		must(t, err)
		return string(text)
	}
}

func TestTheLogSaysWhatAPolicyDiscards(t *testing.T) {
	t.Parallel()
	b, logged := loggingBroker(t)
	b.addQueues("long", "short")
	b.stock("long", 100, numberedBody)
	b.create("/policies/$v/cap", `{"pattern":".*","definition":{"max-length":10}}`)
	if text := logged(); !strings.Contains(text, "policy=cap queue=long dropped=90 ") || strings.Contains(text, "queue=short") {
		t.Fatalf("the log is %s", text)
	}
}

func TestTheLogOfA406ListsEveryDifference(t *testing.T) {
	t.Parallel()
	b, logged := loggingBroker(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-max-length":5,"x-message-ttl":7}}`)
	_, err := b.channel().QueueDeclare("q", true, true, false, false, amqp.Table{"x-max-length": 6, "x-expires": 8})
	equal(t, "the reply code", replyCode(err), 406)
	text := logged()
	_, line, _ := strings.Cut(text, "inequivalent arg")
	line, _, _ = strings.Cut(line, "\n")
	for _, name := range []string{"auto_delete", "x-max-length", "x-message-ttl", "x-expires"} {
		if !strings.Contains(line, "'"+name+"'") {
			t.Errorf("%s is not in the line: %s", name, text)
		}
	}
}
