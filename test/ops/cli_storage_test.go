package ops

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func wantNothingAt(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is there, or cannot be looked for: %v", path, err)
	}
}

// backUp returns a backup of a broker whose queues each hold one persistent message, their name many times over.
func backUp(t *testing.T, queues ...string) string {
	t.Helper()
	b, dest := ownBroker(t), filepath.Join(t.TempDir(), "backups", "monday")
	b.addQueues(queues...)
	for _, q := range queues {
		must(t, confirm(b.channel(), "", q, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: bytes.Repeat([]byte(q), 100)}))
	}
	b.run("warren backup", dest)
	b.fails(1, "warren backup", dest).says("not empty")
	return dest
}

func TestCLIBackupOpens(t *testing.T) {
	t.Parallel()
	dest := backUp(t, "orders")
	stoppedBroker(t, dest).run("warren check").says("sound: 1 message in 1 queue")
	ownBrokerIn(t, dest).holds("orders", strings.Repeat("orders", 100))
}

func TestCLICheckAndRepair(t *testing.T) {
	t.Parallel()
	dir := backUp(t, "harmed", "spared")
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	for _, file := range files {
		contents, err := os.ReadFile(file)
		must(t, err)
		must(t, os.WriteFile(file, bytes.Replace(contents, []byte("harmedharmed"), []byte("harmedhXrmed"), 1), 0o600))
	}
	b := stoppedBroker(t, dir)
	const loss = `lost: 1 message of queue "harmed" in vhost "/"`
	b.fails(65, "warren check").hasRow(loss).says("--repair")
	b.run("warren check --repair").hasRow(loss).says("set aside: ").says("keeps 1 message in 2 queues")
	b.run("warren check", dir).says("is sound")
	ownBrokerIn(t, dir).holds("spared", strings.Repeat("spared", 100))
}

func TestCLIStorageCommandsCreateNothingByMistake(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "typo")
	b := stoppedBroker(t, dir)
	b.fails(1, "warren check --repair").says("not a Warren data directory")
	b.fails(69, "warren backup", dir).says("no broker is running")
	wantNothingAt(t, dir)
}

func TestCLIBackupThatGoesWrongLeavesNothing(t *testing.T) {
	t.Parallel()
	archive := func(names ...string) []byte {
		var b bytes.Buffer
		w := tar.NewWriter(&b)
		for _, name := range names {
			must(t, w.WriteHeader(&tar.Header{Name: name, Size: 600}))
			must(t, errorOf(w.Write(make([]byte, 600))))
		}
		must(t, w.Close())
		return b.Bytes()
	}
	streams := map[string][]byte{
		"a path":         archive("../outside", "manifest"),
		"early manifest": archive("manifest", "segment"),
		"no manifest":    archive("segment"),
	}
	whole := archive("segment", "manifest")
	for length := 0; length < 1536+512+600; length += 128 { // up to the manifest's last byte
		streams[fmt.Sprint("cut at ", length)] = whole[:length]
	}
	for name, stream := range streams {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(stream) }))
			defer server.Close()
			parent := t.TempDir()
			stoppedBroker(t, parent).fails(1, "warren backup --url", server.URL, filepath.Join(parent, "copy")).says("not kept")
			wantNothingAt(t, filepath.Join(parent, "copy"))
			wantNothingAt(t, filepath.Join(parent, "outside"))
		})
	}
}

func TestCLIListQueuesAsksOnlyForItsColumns(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI
		_, _ = w.Write([]byte("[]"))
	}))
	defer server.Close()
	stoppedBroker(t, t.TempDir()).run("rabbitmqctl list_queues name consumers --url", server.URL+"/prefix")
	equal(t, "request", <-asked, "/prefix/api/queues/%2F?columns=consumers,name")
	equal(t, "further requests", len(asked), 0)
}
