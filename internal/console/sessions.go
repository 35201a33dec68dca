package console

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/admin"
)

const (
	sessionLifetime    = 8 * time.Hour
	maxSessions        = 4096
	maxSessionsPerUser = 64 // so that one user's logins cannot push out everyone else's
)

type session struct {
	user    string
	ticket  admin.Ticket
	token   string // that its forms carry
	started time.Time
	notice  atomic.Pointer[string] // for the next page to show
	// offer names the last repair that was asked about, until it is confirmed.
	offer    atomic.Pointer[string]
	progress atomic.Pointer[string] // of the repair that is running
}

// accept reports whether an offer is open, and closes it.
func (s *session) accept(offer string) bool {
	open := s.offer.Load()
	return open != nil && *open == offer && s.offer.CompareAndSwap(open, nil)
}

func (s *session) expired() bool { return time.Since(s.started) >= sessionLifetime }

// sessionKey is a cookie's hash, so that the time of a look-up tells nothing about cookies.
type sessionKey [sha256.Size]byte

func keyOf(cookie string) sessionKey { return sha256.Sum256([]byte(cookie)) }

// sessions are swept at each login, so they need no timer.
type sessions struct {
	mu   sync.Mutex // guards open; a leaf
	open map[sessionKey]*session
}

// start returns a new session's cookie. At a limit, the oldest session makes room.
func (ss *sessions) start(user string, ticket admin.Ticket) string {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.open == nil {
		ss.open = map[sessionKey]*session{}
	}
	maps.DeleteFunc(ss.open, func(_ sessionKey, s *session) bool { return s.expired() })
	ss.makeRoomLocked(maxSessionsPerUser, func(s *session) bool { return s.user == user })
	ss.makeRoomLocked(maxSessions, func(*session) bool { return true })
	cookie := rand.Text()
	ss.open[keyOf(cookie)] = &session{user: user, ticket: ticket, token: rand.Text(), started: time.Now()}
	return cookie
}

func (ss *sessions) makeRoomLocked(limit int, counts func(*session) bool) {
	var oldest sessionKey
	count := 0
	for key, s := range ss.open {
		if !counts(s) {
			continue
		}
		if count++; count == 1 || s.started.Before(ss.open[oldest].started) {
			oldest = key
		}
	}
	if count >= limit {
		delete(ss.open, oldest)
	}
}

func (ss *sessions) find(cookie string) *session {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s := ss.open[keyOf(cookie)]; s != nil && !s.expired() {
		return s
	}
	return nil
}

func (ss *sessions) end(cookie string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.open, keyOf(cookie))
}
