// Package broker is what every protocol shares: logging in, permissions and
// limits, publishing and subscribing, and the registry of connections. A front
// end reaches the engine only through it, so each rule is enforced in one place.
package broker

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Options configure a broker.
type Options struct {
	Logger        *slog.Logger
	LoopbackUsers []string

	MaxMessageBytes       int
	ConsumerMaxPerChannel int // 0 is no limit
	// MemoryBytes bounds the messages in memory while bodies are still
	// arriving, which no alarm can pause. 0 is no limit.
	MemoryBytes int64
}

// Broker serves clients from one engine.
type Broker struct {
	Engine  *engine.Engine
	Catalog *catalog.Catalog

	options Options
	logins  logins
	batches sync.Pool

	mu       sync.Mutex // guards the fields below; ranks above the engine's lock
	clients  map[*Client]struct{}
	byUser   tally
	byVHost  tally
	channels tally // by user
	churn    Churn
}

// Churn counts connections and channels since the broker started.
type Churn struct{ ConnectionsOpened, ConnectionsClosed, ChannelsOpened, ChannelsClosed uint64 }

type tally map[string]int

func (t tally) add(name string, n int) {
	if t[name] += n; t[name] == 0 {
		delete(t, name)
	}
}

// New returns a broker on an engine.
func New(e *engine.Engine, o Options) *Broker {
	return &Broker{
		Engine: e, Catalog: e.Catalog, options: o, logins: newLogins(),
		clients: map[*Client]struct{}{}, byUser: tally{}, byVHost: tally{}, channels: tally{},
	}
}

// Clients returns the connected clients, in no order.
func (b *Broker) Clients() []*Client {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.clients))
}

// Churn returns the counts so far.
func (b *Broker) Churn() Churn {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.churn
}

// Define is engine.Define, and holds connected clients to the new settings at once.
func (b *Broker) Define(d engine.Definitions) error {
	defer b.reviewAccess()
	return b.Engine.Define(d)
}

// Undefine is engine.Undefine, and holds connected clients to what is left at once.
func (b *Broker) Undefine(key record.SettingKey) (bool, error) {
	defer b.reviewAccess()
	return b.Engine.Undefine(key)
}

// reviewAccess ends what a change of settings has made forbidden. Requests
// are checked as they come, so this is about connections and consumers.
func (b *Broker) reviewAccess() {
	for _, c := range b.Clients() {
		c.reviewAccess()
	}
}

func (c *Client) reviewAccess() {
	switch permission := c.permission(); {
	case c.broker.Catalog.VHost(c.VHost) != c.session.VHost:
		c.Disconnect(wire.Errorf(wire.ConnectionForced, "vhost '%s' is deleted", c.VHost))
	case c.user() == nil:
		c.Disconnect(wire.Errorf(wire.ConnectionForced, "user '%s' is deleted", c.User))
	case permission == nil:
		c.Disconnect(wire.Errorf(wire.ConnectionForced, "user '%s' no longer has access to vhost '%s'", c.User, c.VHost))
	case c.reviewed.Swap(permission) != permission:
		c.session.Revoke(func(queue string) error { return c.check(catalog.Read, "queue", queue) })
	}
}
