package broker

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/internal/catalog"
)

// ErrInvalidCredentials is all that a client learns of an unknown user or a wrong password.
var ErrInvalidCredentials = errors.New("invalid credentials")

const (
	maxVerdicts = 4096
	// After a new wrong password, the next slow hash for that address waits this long.
	failurePause = 500 * time.Millisecond
)

// logins makes slow hashes affordable. A verdict is remembered, so a storm of
// clients with one password costs one hash; hashes run one at a time, so they
// take at most one core; and an address that guesses has to wait between tries.
// Only an address that has shown the right password before skips that wait, or
// the speed of the answer would tell a guesser which of many tries was right.
type logins struct {
	secret  []byte
	hashing chan struct{}

	mu              sync.Mutex // guards the fields below; a leaf
	right, wrong    map[fingerprint]struct{}
	proven          map[attempt]struct{}
	guessingAddress map[netip.Addr]time.Time // when it may try again
}

// fingerprint stands for a stored hash and a password together, so a change of password forgets the verdict.
type fingerprint [sha256.Size]byte

type attempt struct {
	id   fingerprint
	from netip.Addr
}

func newLogins() logins {
	return logins{secret: []byte(rand.Text()), hashing: make(chan struct{}, 1)}
}

// Authenticate checks a password, and that the user may log in from an address.
// The error is for the log: tell the client no more than that it was refused.
func (b *Broker) Authenticate(ctx context.Context, name, password string, from netip.Addr) (*catalog.User, error) {
	user := catalog.Find(b.Catalog, &catalog.User{Name: name})
	if user == nil {
		return nil, ErrInvalidCredentials
	}
	// This comes first, so that a user who is kept to this machine cannot be guessed at from another.
	if _, err := b.Admit(name, from); err != nil {
		return nil, err
	}
	if err := b.logins.verify(ctx, user, password, from); err != nil {
		return nil, err
	}
	return user, nil
}

// Login is a request for Authenticate or, if the user is Identified, for Admit.
type Login struct {
	User       string
	Password   []byte
	From       netip.Addr
	Identified bool
}

// LogIn judges one.
func (b *Broker) LogIn(ctx context.Context, l Login) (err error) {
	if l.Identified {
		_, err = b.Admit(l.User, l.From)
	} else {
		_, err = b.Authenticate(ctx, l.User, string(l.Password), l.From)
	}
	return err
}

// Admit is Authenticate for a user who has been identified another way, as by a certificate.
func (b *Broker) Admit(name string, from netip.Addr) (*catalog.User, error) {
	user := catalog.Find(b.Catalog, &catalog.User{Name: name})
	switch {
	case user == nil:
		return nil, ErrInvalidCredentials
	case !from.Unmap().IsLoopback() && slices.Contains(b.options.LoopbackUsers, name):
		return nil, fmt.Errorf("user '%s' can only connect via localhost; add another user, or change loopback_users", name)
	}
	return user, nil
}

func (l *logins) verify(ctx context.Context, user *catalog.User, password string, from netip.Addr) error {
	if user.HashingAlgorithm != PBKDF2 {
		return verdict(passwordMatches(user.HashingAlgorithm, user.PasswordHash, password))
	}
	mac := hmac.New(sha256.New, l.secret)
	mac.Write(user.PasswordHash)
	mac.Write([]byte(password))
	id := fingerprint(mac.Sum(nil))
	for {
		right, known, pause := l.recall(id, from)
		if known {
			return verdict(right)
		}
		turn, later := l.hashing, (<-chan time.Time)(nil)
		if pause > 0 {
			turn, later = nil, time.After(pause)
		}
		select {
		case turn <- struct{}{}:
			if _, known, pause := l.recall(id, from); !known && pause <= 0 {
				l.remember(id, from, l.knownRight(id) || passwordMatches(PBKDF2, user.PasswordHash, password))
			}
			<-l.hashing
		case <-later:
		case <-ctx.Done():
			return fmt.Errorf("too many logins are waiting to be checked: %w", ctx.Err())
		}
	}
}

func verdict(right bool) error {
	if !right {
		return ErrInvalidCredentials
	}
	return nil
}

func (l *logins) recall(id fingerprint, from netip.Addr) (right, known bool, pause time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, right = l.proven[attempt{id, from}]
	_, wrong := l.wrong[id]
	if until, ok := l.guessingAddress[from]; ok {
		pause = time.Until(until)
	}
	return right, right || wrong, pause
}

func (l *logins) knownRight(id fingerprint) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, right := l.right[id]
	return right
}

func (l *logins) remember(id fingerprint, from netip.Addr, right bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if right {
		bounded(&l.right)[id] = struct{}{}
		bounded(&l.proven)[attempt{id, from}] = struct{}{}
		return
	}
	bounded(&l.wrong)[id] = struct{}{}
	bounded(&l.guessingAddress)[from] = time.Now().Add(failurePause)
}

// bounded returns the map with room for one more, which it makes by starting afresh.
func bounded[K comparable, V any](m *map[K]V) map[K]V {
	if *m == nil || len(*m) >= maxVerdicts {
		*m = map[K]V{}
	}
	return *m
}
