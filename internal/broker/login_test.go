package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

var (
	afar      = netip.MustParseAddr("192.0.2.1")
	elsewhere = netip.MustParseAddr("192.0.2.2")
)

// userWith has a PBKDF2 hash of one round, which is treated as any other.
func userWith(name, password string) *catalog.User {
	prefix := make([]byte, pbkdf2Prefix)
	binary.BigEndian.PutUint32(prefix, 1)
	return &catalog.User{Name: name, HashingAlgorithm: PBKDF2, PasswordHash: rehash(PBKDF2, prefix, password)}
}

// withBroker runs a test on a fake clock, with users "app" and "local" whose password is "right".
func withBroker(t *testing.T, test func(t *testing.T, b *Broker)) {
	synctest.Test(t, func(t *testing.T) {
		e, err := engine.Open(vfs.NewMem(), engine.Options{FirstSettings: func() ([]catalog.Setting, error) {
			return []catalog.Setting{userWith("app", "right"), userWith("local", "right"), &catalog.User{Name: "passwordless", HashingAlgorithm: SHA256}}, nil
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer e.Close()
		test(t, New(e, Options{LoopbackUsers: []string{"local"}}))
	})
}

func wantLogin(t *testing.T, b *Broker, password string, from netip.Addr, want error, wantWait time.Duration) {
	t.Helper()
	start := time.Now()
	if _, err := b.Authenticate(t.Context(), "app", password, from); !errors.Is(err, want) || time.Since(start) != wantWait {
		t.Errorf("%q from %v: got %v after %v, want %v after %v", password, from, err, time.Since(start), want, wantWait)
	}
}

func TestUnknownAndPasswordlessUsersAreRefusedAlike(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		for _, name := range []string{"nobody", "passwordless", "app"} {
			if _, err := b.Authenticate(t.Context(), name, "", afar); !errors.Is(err, ErrInvalidCredentials) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestLoopbackUserCannotBeGuessedAtFromAfar(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		for _, from := range []string{"127.0.0.1", "127.0.0.2", "::1", "::ffff:127.0.0.1"} {
			if _, err := b.Authenticate(t.Context(), "local", "right", netip.MustParseAddr(from)); err != nil {
				t.Errorf("from %s: %v", from, err)
			}
		}
		for _, from := range []netip.Addr{afar, {}} {
			for _, password := range []string{"right", "wrong"} {
				if _, err := b.Authenticate(t.Context(), "local", password, from); err == nil || !strings.Contains(err.Error(), "localhost") {
					t.Errorf("%q from %v: got %v", password, from, err)
				}
			}
		}
	})
}

func TestKnownVerdictsNeedNoHash(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		wantLogin(t, b, "right", afar, nil, 0)
		wantLogin(t, b, "stale", afar, ErrInvalidCredentials, 0)
		b.logins.hashing <- struct{}{} // someone else's hash takes for ever
		wantLogin(t, b, "right", afar, nil, 0)
		wantLogin(t, b, "stale", elsewhere, ErrInvalidCredentials, 0)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := b.Authenticate(ctx, "app", "new", elsewhere); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a login that waits for its turn: got %v", err)
		}
	})
}

func TestGuessingSlowsOnlyTheGuessersAddress(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		wantLogin(t, b, "first", afar, ErrInvalidCredentials, 0)
		wantLogin(t, b, "second", afar, ErrInvalidCredentials, failurePause)
		wantLogin(t, b, "right", elsewhere, nil, 0)
	})
}

func TestGuessingInParallelIsNoQuicker(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		const guesses = 20
		start := time.Now()
		var guessers sync.WaitGroup
		for i := range guesses {
			guessers.Go(func() { _, _ = b.Authenticate(t.Context(), "app", fmt.Sprint(i), afar) })
		}
		guessers.Wait()
		if took := time.Since(start); took != (guesses-1)*failurePause {
			t.Errorf("%d guesses took %v", guesses, took)
		}
	})
}

// An address that is waiting out its pause must not learn from the cache which guess is right.
func TestRememberedPasswordDoesNotSpeedUpGuessing(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		wantLogin(t, b, "right", elsewhere, nil, 0)
		wantLogin(t, b, "guess", afar, ErrInvalidCredentials, 0)
		wantLogin(t, b, "right", afar, nil, failurePause)

		// A client that has logged in before is not held up by a guesser at its address.
		wantLogin(t, b, "other guess", elsewhere, ErrInvalidCredentials, 0)
		wantLogin(t, b, "right", elsewhere, nil, 0)
	})
}

func TestChangeOfPasswordForgetsTheVerdicts(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		wantLogin(t, b, "right", afar, nil, 0)
		wantLogin(t, b, "next", elsewhere, ErrInvalidCredentials, 0)
		if err := b.Define(engine.Definitions{Settings: []catalog.Setting{userWith("app", "next")}}); err != nil {
			t.Fatal(err)
		}
		wantLogin(t, b, "next", afar, nil, 0)
		wantLogin(t, b, "right", afar, ErrInvalidCredentials, 0)
	})
}

func TestVerdictsAreBounded(t *testing.T) {
	withBroker(t, func(t *testing.T, b *Broker) {
		from := afar
		for i := range maxVerdicts + 10 {
			from = from.Next()
			wantLogin(t, b, fmt.Sprint(i), from, ErrInvalidCredentials, 0)
		}
		if n := max(len(b.logins.wrong), len(b.logins.guessingAddress)); n > maxVerdicts {
			t.Errorf("%d are remembered", n)
		}
	})
}
