package mqtt

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
)

// patience is how long a new leader waits for the next of the last one's clients to be resumed.
const patience = 5 * time.Second

// absentees are the clients that were connected when a cluster's last leader
// ended. Their wills and sessions wait, in case their nodes resume them.
type absentees struct {
	server *Server

	mu      sync.Mutex // guards the fields below, and is held while one is dismissed; ranks above wills.mu
	waiting map[seat]*absentee
	timer   *time.Timer
}

type seat struct {
	home     *home
	clientID string
}

type absentee struct {
	standing
	doubt uint64
	will  *will
}

// recall finds who was connected. The delay of a will starts afresh, since no client could come back meanwhile.
func (as *absentees) recall(s *Server) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.server, as.waiting = s, map[seat]*absentee{}
	for _, v := range s.broker.Catalog.VHosts() {
		for _, n := range v.Notes() {
			of := func(clientID string) *absentee {
				at := seat{s.homeOf(v), clientID}
				if as.waiting[at] == nil {
					as.waiting[at] = &absentee{}
				}
				return as.waiting[at]
			}
			if id, ok := strings.CutPrefix(n.Key, standingNote); ok {
				_, _ = binary.Decode([]byte(n.Value), binary.BigEndian, &of(id).standing) // or it cannot be resumed
			} else if id, ok := strings.CutPrefix(n.Key, doubtNote); ok {
				_, _ = binary.Decode([]byte(n.Value), binary.BigEndian, &of(id).doubt)
			} else if id, ok := strings.CutPrefix(n.Key, willNote); ok {
				if w := new(will); json.Unmarshal([]byte(n.Value), w) == nil {
					of(id).will = w
				}
			}
		}
	}
	for at, a := range as.waiting {
		if a.Ticket == 0 || !s.broker.Engine.Replicated() {
			as.dismissLocked(at, 0)
		}
	}
	if len(as.waiting) > 0 {
		as.timer = time.AfterFunc(patience, as.dismissAll)
	}
}

// claim gives a resumed connection its client identifier and returns what it has left, or nil if it is too late.
func (as *absentees) claim(c *connection) *absentee {
	as.mu.Lock()
	defer as.mu.Unlock()
	at := seat{c.home, c.Client.ClientID}
	a := as.waiting[at]
	if a == nil || a.Ticket != c.carried.ticket || c.home.tryOccupy(c) != nil {
		return nil
	}
	delete(as.waiting, at)
	as.timer.Reset(patience)
	return a
}

// dismiss ends the connection of the client that another, with a ticket, has come to replace.
func (as *absentees) dismiss(at seat, ticket uint64) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.dismissLocked(at, ticket)
}

// dismissAll lets new clients in between.
func (as *absentees) dismissAll() {
	as.mu.Lock()
	seats := slices.Collect(maps.Keys(as.waiting))
	as.mu.Unlock()
	for _, at := range seats {
		as.dismiss(at, 0)
	}
}

func (as *absentees) dismissLocked(at seat, ticket uint64) {
	a := as.waiting[at]
	if a == nil {
		return
	}
	retried := ticket != 0 && ticket == a.Ticket // it is the same connection, whose CONNACK was lost
	if delete(as.waiting, at); a.Ticket != 0 {
		client, ch, err := as.server.standIn(at.home, broker.Connection{Operator: true})
		if err != nil { // the vhost or the broker is going
			return
		}
		if q := at.home.Queue(sessionQueue(at.clientID)); q != nil && (retried && !a.Present || !retried && a.Transient) {
			_, _ = client.DeleteQueue(q.Name, engine.Conditions{}, false) // or it expires
		}
		strikeStanding(ch, at.clientID)
		client.Close()
	}
	if a.will != nil && !retried {
		at.home.wills.schedule(at.clientID, a.will)
	}
}

func (as *absentees) stop() {
	as.mu.Lock()
	defer as.mu.Unlock()
	if as.waiting = nil; as.timer != nil {
		as.timer.Stop()
	}
}

// standIn returns a client to act for one that has gone. The caller must close it.
func (s *Server) standIn(h *home, as broker.Connection) (*broker.Client, *broker.Channel, error) {
	as.VHost, as.Unlisted = h.Name, true
	client, err := s.broker.Connect(as, absent{})
	if err != nil {
		return nil, nil, err
	}
	ch, err := client.OpenChannel(1)
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, ch, nil
}

// absent is the front end of a client that has gone.
type absent struct{}

func (absent) Wake(bool)                        {}
func (absent) Disconnect(error)                 {}
func (absent) Traffic() (received, sent uint64) { return 0, 0 }
