package mqtt

import (
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt/packet"
)

// will is a message to publish when its client is lost. It is a note from the
// CONNACK until it is withdrawn, or published in the same entry of the log.
type will struct {
	User         string `json:"user"`
	DelaySeconds uint32 `json:"delay"`
	Message      []byte `json:"message"`

	timer *time.Timer
}

func newWill(user string, p *packet.Publish, sessionExpiry uint32) *will {
	return &will{User: user, DelaySeconds: min(p.Properties.Number(packet.WillDelay, 0), sessionExpiry), Message: freeze(nil, *p)}
}

func (w *will) encode() string {
	text, _ := json.Marshal(w) // no field can fail
	return string(text)
}

// wills are those of a vhost's lost clients that are waiting out their delay.
type wills struct {
	server *Server
	home   *home

	mu      sync.Mutex // guards the fields below, and is held while a will is published; ranks above retained.mu
	pending map[string]*will
	stopped bool
}

func (ws *wills) schedule(clientID string, w *will) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.DelaySeconds == 0 {
		ws.endLocked(clientID, w, true)
		return
	}
	put(&ws.pending, clientID, w)
	w.timer = time.AfterFunc(time.Duration(w.DelaySeconds)*time.Second, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if ws.pending[clientID] == w && !ws.stopped {
			ws.endLocked(clientID, w, true)
		}
	})
}

// forestall deals with the waiting will of a client that is back: it is
// withdrawn if the session goes on, and due at once if that has ended.
func (ws *wills) forestall(clientID string, resumed bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.pending[clientID]; w != nil {
		w.timer.Stop()
		ws.endLocked(clientID, w, !resumed)
	}
}

func (ws *wills) stop() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.stopped = true
	for _, w := range ws.pending {
		w.timer.Stop()
	}
}

// endLocked publishes a will with the permissions that its user has now, or just removes it.
func (ws *wills) endLocked(clientID string, w *will, publish bool) {
	delete(ws.pending, clientID)
	if ws.server.broker.Catalog.VHost(ws.home.Name) != ws.home.VHost {
		return
	}
	if publish {
		err := ws.act(broker.Connection{User: w.User, ClientID: clientID}, w.Message)
		if err == nil || errors.Is(err, engine.ErrStopped) {
			return
		}
		ws.server.options.Logger.Warn("dropping a will", "vhost", ws.home.Name, "user", w.User, "client_id", clientID, "cause", err)
	}
	_ = ws.act(broker.Connection{Operator: true, ClientID: clientID}, nil) // fails only if the vhost or the broker is going
}

// act publishes a message, if there is one, and removes the will's note. It does not wait out an alarm.
func (ws *wills) act(as broker.Connection, message []byte) error {
	client, ch, err := ws.server.standIn(ws.home, as)
	if err != nil {
		return err
	}
	defer client.Close()
	if message != nil {
		p, err := thaw(message)
		if err != nil {
			return err
		}
		if p.Retain {
			defer ws.home.retained.hold(client)()
			if _, err := ws.home.retained.prepare(&p); err != nil { // nobody is left to try again
				ws.server.options.Logger.Warn("publishing a will without retaining it", "vhost", ws.home.Name, "client_id", as.ClientID, "cause", err)
				p.Retain = false
			}
		}
		var sender uint64 // its session may still be there, with a No Local subscription
		if q := ws.home.Queue(sessionQueue(as.ClientID)); q != nil {
			sender = q.ID
		}
		if _, err := ws.server.send(ws.home, ch, new(composer), &p, sender); err != nil {
			return err
		}
		var t tally
		t.published(ch)
		ws.server.options.Counters.drain(upkeep, &t)
	}
	ch.Note(nil, willNote+as.ClientID, "")
	return nil
}
