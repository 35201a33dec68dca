package httpapi

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

// failingDisk has files that cannot be read beyond their start while it is failing.
type failingDisk struct {
	vfs.FS
	failing atomic.Bool
}

type failingFile struct{ vfs.File }

func (d *failingDisk) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	if err == nil && d.failing.Load() {
		f = failingFile{f}
	}
	return f, err
}

func (f failingFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset > 64<<10 {
		return 0, errors.New("bad sector")
	}
	return f.File.ReadAt(p, offset)
}

type idleHost struct{ admin.Host }

func (idleHost) Usage() admin.Usage { return admin.Usage{} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBackupThatFailsMidwayIsNoWholeAnswer(t *testing.T) {
	disk, logger := &failingDisk{FS: vfs.NewMem()}, slog.New(slog.DiscardHandler)
	e, err := engine.Open(disk, engine.Options{Logger: logger, FirstSettings: func() ([]catalog.Setting, error) { return nil, nil }})
	must(t, err)
	defer func() { must(t, e.Close()) }()
	a := admin.New(broker.New(e, broker.Options{Logger: logger, MaxMessageBytes: 1 << 20}), idleHost{}, admin.Options{})
	defer a.Close()
	server := httptest.NewServer(NewLocal(a))
	defer server.Close()
	call := func(method, path, body string) error {
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL+"/api"+path, strings.NewReader(body))
		must(t, err)
		response, err := server.Client().Do(request)
		must(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatal(path, response.Status)
		}
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	must(t, a.ImportDefinitions([]byte(`{"vhosts":[{"name":"v"}],"queues":[{"vhost":"v","name":"q"}]}`)))
	must(t, call(http.MethodPost, "/exchanges/v/amq.default/publish",
		`{"routing_key":"q","properties":{"delivery_mode":2},"payload_encoding":"string","payload":"`+strings.Repeat("x", 500_000)+`"}`))
	must(t, call(http.MethodGet, "/warren/backup", ""))

	disk.failing.Store(true)
	if err := call(http.MethodGet, "/warren/backup", ""); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("reading a backup that failed gives %v, want an unexpected end", err)
	}
	disk.failing.Store(false)
	must(t, call(http.MethodGet, "/warren/backup", ""))
}
