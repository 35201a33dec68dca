package admin

import (
	"errors"
	"log/slog"
	"net/netip"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

// fakeHost stands in for a node.
type fakeHost struct {
	Host
	listeners []Listener
	usage     Usage
	asked     atomic.Int64 // how often for its usage
}

func (h *fakeHost) Info() HostInfo        { return HostInfo{Name: "test@host"} }
func (h *fakeHost) Listeners() []Listener { return h.listeners }

func (h *fakeHost) Usage() Usage {
	h.asked.Add(1)
	return h.usage
}

// start returns the operator of a broker in memory, which has the queue q in the vhost v.
func start(t *testing.T) (*Actor, *fakeHost) {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	e, err := engine.Open(vfs.NewMem(), engine.Options{Logger: logger, FirstSettings: func() ([]catalog.Setting, error) { return nil, nil }})
	must(t, err)
	host := new(fakeHost)
	a := New(broker.New(e, broker.Options{Logger: logger, MaxMessageBytes: 1 << 20}), host, Options{})
	t.Cleanup(func() {
		a.Close()
		must(t, e.Close())
	})
	must(t, a.ImportDefinitions([]byte(`{"vhosts":[{"name":"v"}]}`), []byte(`{"queues":[{"vhost":"v","name":"q"}]}`)))
	return a.Operator(), host
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func TestNewPasswordsGetTheSlowHash(t *testing.T) {
	u, _ := start(t)
	_, err := u.PutUser("ann", UserSettings{Password: new("secret"), Tags: &Tags{"management"}}, Replace)
	must(t, err)
	ann, err := u.User("ann")
	must(t, err)
	equal(t, "algorithm", ann.HashingAlgorithm, broker.PBKDF2)

	// A client may send the hash back without saying what made it.
	_, err = u.PutUser("bo", UserSettings{PasswordHash: &ann.PasswordHash, Tags: &Tags{"management"}}, Replace)
	must(t, err)
	_, err = u.admin.Login(t.Context(), "bo", "secret", netip.IPv6Loopback())
	must(t, err)
}

func TestCertificateCheck(t *testing.T) {
	u, host := start(t)
	host.listeners = []Listener{{Protocol: "amqp"}, {Protocol: "amqp/ssl", TLS: true, CertificateExpiry: time.Now().Add(48 * time.Hour)}}
	equal(t, "within a day", u.CheckCertificates(24*time.Hour).OK(), true)
	equal(t, "expiring within three days", len(u.CheckCertificates(72*time.Hour).Expired), 1)
	equal(t, "listener under another name", u.CheckProtocols([]string{"AMQPS", "amqp091"}).OK(), true)
}

func TestReadinessNeedsAListenerAndRoom(t *testing.T) {
	u, host := start(t)
	equal(t, "with no listener", u.CheckReady().OK(), false)
	host.listeners, host.usage = []Listener{{Protocol: "amqp"}}, Usage{Connections: 1, ConnectionLimit: 2}
	equal(t, "with room", u.CheckReady().OK(), true)
	host.usage.Connections = 2
	equal(t, "when full", u.CheckReady().OK(), false)
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	u, _ := start(t)
	var edits sync.WaitGroup
	var errs [3]error
	edits.Go(func() { errs[0] = u.SetVHostLimit("v", catalog.MaxQueues, new(int64(7))) })
	edits.Go(func() { errs[1] = u.SetVHostLimit("v", catalog.MaxConnections, new(int64(8))) })
	edits.Go(func() { _, errs[2] = u.PutVHost("v", VHostSettings{Description: "d"}, Replace) })
	edits.Wait()
	must(t, errors.Join(errs[:]...))
	d, err := u.Export("v")
	must(t, err)
	equal(t, "limits", d.Limits, Limits{catalog.MaxQueues: 7, catalog.MaxConnections: 8})
	equal(t, "description", *d.Description, "d")
}
