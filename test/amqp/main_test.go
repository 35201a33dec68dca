// Package amqp_test holds Warren to what AMQP 0-9-1 clients rely on, through its port.
//
// Tests named TestCore and TestExt share one broker and state RabbitMQ 4.2's
// behaviour, in the base protocol and in its extensions. Check a new one against
// RabbitMQ, with the consistent-hash plugin enabled:
//
//	AMQP_URL=amqp://guest:guest@HOST:PORT/ go test -count=1 ./test/amqp
//
// The other tests are about what Warren does differently, or need a broker of
// their own to restart, starve or look into; AMQP_URL skips them.
//
// Use connect, and openWire only for what amqp091-go cannot send or show. Wait
// for an event: a sleep may let a deadline pass, but a slow machine must never
// fail a test. Of an error, check the code, the method and a few key words.
package amqp_test

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/warren/warren"
)

const (
	// patience bounds every wait for something that must happen. Only a failing test waits this long.
	patience = 20 * time.Second
	// quietPeriod is how long a test watches for something that must not happen.
	quietPeriod = 200 * time.Millisecond
	// connectionLifetime unblocks a test whose broker has stopped answering.
	connectionLifetime = 3 * patience
)

// endpoint is where a broker listens, and how to log in there.
type endpoint struct{ amqp.URI }

// broker is the one that tests share: a Warren in this process, or the one at AMQP_URL.
var broker endpoint

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The tests mostly wait, so run more of them than there are CPUs. The -parallel flag still wins.
	if err := flag.Set("test.parallel", "32"); err != nil {
		return err
	}
	if url := os.Getenv("AMQP_URL"); url != "" {
		return runAgainst(m, url)
	}
	dir, err := os.MkdirTemp("", "warren-test")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := warren.Start(warren.Options{DataDir: dir})
	if err != nil {
		return err
	}
	if err := errors.Join(runAgainst(m, b.URL()), b.Close()); err != nil {
		return err
	}
	return goleak.Find()
}

func runAgainst(m *testing.M, url string) (err error) {
	if broker.URI, err = amqp.ParseURI(url); err != nil {
		return fmt.Errorf("AMQP_URL: %w", err)
	}
	m.Run()
	return nil
}

// dial opens a socket that is closed when the test ends or overstays connectionLifetime.
func (e endpoint) dial(t *testing.T) net.Conn {
	t.Helper()
	socket, err := net.DialTimeout("tcp", net.JoinHostPort(e.Host, strconv.Itoa(e.Port)), patience)
	must(t, err)
	watchdog := time.AfterFunc(connectionLifetime, func() { socket.Close() })
	t.Cleanup(func() {
		watchdog.Stop()
		socket.Close()
	})
	return socket
}

func randomName() string {
	return "test-" + strings.ToLower(rand.Text()[:12])
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// eventually polls until get returns want.
func eventually[T comparable](t *testing.T, what string, get func() T, want T) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for got := get(); got != want; got = get() {
		if time.Now().After(deadline) {
			t.Fatalf("%s: still %v after %v, want %v", what, got, patience, want)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// receive waits for the next value on a channel that must stay open.
func receive[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case v, ok := <-from:
		if ok {
			return v
		}
		t.Fatalf("closed while waiting for %s", what)
	case <-time.After(patience):
		t.Fatalf("timed out waiting for %s", what)
	}
	panic("unreachable")
}

// receiveNothing checks that a channel stays open and silent for quietPeriod.
func receiveNothing[T any](t *testing.T, what string, from <-chan T) {
	t.Helper()
	select {
	case v, ok := <-from:
		if !ok {
			t.Fatalf("closed while checking that no %s arrives", what)
		}
		t.Fatalf("unexpected %s: %+v", what, v)
	case <-time.After(quietPeriod):
	}
}
