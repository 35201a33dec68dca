package broker

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// Connection describes a client. It never changes.
type Connection struct {
	Name        string // unique among the open ones, such as "127.0.0.1:50000 -> 127.0.0.1:5672"
	Protocol    string
	User, VHost string
	Mechanism   string
	ClientID    string // fills {client_id} in topic permissions
	Local, Peer netip.AddrPort
	TLS         *tls.ConnectionState `json:"-"`
	Properties  wire.Table
	Node        string // the name of the node that it is on; empty on a single broker

	FrameMax, ChannelMax int
	Heartbeat            time.Duration
	ConnectedAt          time.Time

	// Unlisted marks a short stay for one request of the management API. It
	// is not shown, and counts against no limit.
	Unlisted bool
	// Returning marks one that a cluster's last leader has let in, so no limit turns it away.
	Returning bool `json:"-"`
	// Operator passes every permission check. It is for the owner of the data directory.
	Operator bool
}

// Frontend is the protocol's side of a client. Any goroutine may call it.
type Frontend interface {
	// Wake says that Collect has something, as queue.Outbox describes.
	Wake(inline bool)
	// Disconnect asks for the client to be told a reason and closed, and does not wait.
	Disconnect(reason error)
	// Traffic returns the bytes received and sent so far.
	Traffic() (received, sent uint64)
}

// Client is a logged-in connection to a vhost. One goroutine at a time makes
// its requests. Publishes and settlements gather until Submit, which every
// other request does first.
type Client struct {
	Connection
	Frontend
	// BeforeSubmit, if set, may add notes to each batch.
	BeforeSubmit func()

	broker   *Broker
	session  *engine.Session
	batch    *engine.Batch // nil between reads
	channels int
	reviewed atomic.Pointer[catalog.Permission] // what its consumers were last held to
}

// Connect lets an authenticated user into a vhost.
func (b *Broker) Connect(connection Connection, frontend Frontend) (*Client, error) {
	c := &Client{Connection: connection, Frontend: frontend, broker: b}
	// The lock spans the checks, so that a change of settings either is seen here or sees this client.
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := c.checkEntry(); err != nil {
		return nil, err
	}
	var err error
	if c.session, err = b.Engine.NewSession(c.VHost, frontend.Wake); err != nil {
		return nil, err
	}
	if !c.Unlisted {
		b.listLocked(c)
	}
	return c, nil
}

func (b *Broker) listLocked(c *Client) {
	b.clients[c] = struct{}{}
	b.byUser.add(c.User, 1)
	b.byVHost.add(c.VHost, 1)
	b.churn.ConnectionsOpened++
}

func (c *Client) checkEntry() error {
	b := c.broker
	vhost, user := catalog.Find(b.Catalog, &catalog.VHostSettings{Name: c.VHost}), c.user()
	refusal := func(format string, limit int64) error {
		return wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s': "+format, c.VHost, c.User, limit)
	}
	switch {
	case vhost == nil:
		return catalog.NoVHost(c.VHost)
	case c.Operator:
	case user == nil || c.permission() == nil:
		return wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s'", c.VHost, c.User)
	case c.Unlisted || c.Returning:
	case vhost.Limits.Reached(catalog.MaxConnections, b.byVHost[c.VHost]):
		return refusal("connection limit (%d) is reached", vhost.Limits[catalog.MaxConnections])
	case user.Limits.Reached(catalog.MaxConnections, b.byUser[c.User]):
		return refusal("user connection limit (%d) is reached", user.Limits[catalog.MaxConnections])
	}
	return nil
}

// Close ends the client's stay. Its last events can still be collected, and Post still works.
func (c *Client) Close() {
	c.Submit()
	c.session.Close()
	if b := c.broker; !c.Unlisted {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.clients, c)
		b.byUser.add(c.User, -1)
		b.byVHost.add(c.VHost, -1)
		b.channels.add(c.User, -c.channels)
		b.churn.ConnectionsClosed++
		b.churn.ChannelsClosed += uint64(c.channels)
	}
}

// Host returns the client's vhost, even if that has been deleted since.
func (c *Client) Host() *catalog.VHost { return c.session.VHost }

// SessionID identifies the client in the engine's statistics, and as the owner of queues.
func (c *Client) SessionID() uint64 { return c.session.ID() }

// Collect returns the events that wait, or nil. Any goroutine may call it, and must release them.
func (c *Client) Collect() *queue.Events { return c.session.Collect() }

// Post has bytes go out in order with the events. Any goroutine may call it.
func (c *Client) Post(bytes []byte) { c.session.Post(nil, bytes) }

// Clogged reports that the client is not collecting its answers, so its requests should wait.
func (c *Client) Clogged() bool { return c.session.Clogged() }

// Admit returns true when the client may publish, or false if done is closed first.
func (c *Client) Admit(done <-chan struct{}) bool {
	if !c.session.MustWait() {
		return true
	}
	c.Submit() // its acknowledgements may be what relieves the pressure
	return c.session.Wait(done)
}

// Sync returns when all that the client has done is durable, and its confirms are among its events.
func (c *Client) Sync() error {
	c.Submit()
	return c.AwaitDurable()
}

// Replicated reports whether the client must be told nothing before AwaitDurable, since another leader might not know of it.
func (c *Client) Replicated() bool { return c.broker.Engine.Replicated() }

// AwaitDurable is Sync for what has been submitted already. Any goroutine may call it.
func (c *Client) AwaitDurable() error { return c.session.Flush() }

func (c *Client) openBatch() *engine.Batch {
	if c.batch == nil {
		c.batch = c.broker.newBatch()
	}
	return c.batch
}

func (b *Broker) newBatch() *engine.Batch {
	batch, _ := b.batches.Get().(*engine.Batch)
	if batch == nil {
		batch = &engine.Batch{}
		batch.Arena.Pool = b.Engine.Pool
	}
	batch.NowMillis = time.Now().UnixMilli()
	return batch
}

func (b *Broker) recycle(batch *engine.Batch) {
	batch.Reset()
	b.batches.Put(batch)
}

// Heavy reports that what has gathered should be submitted now, since more would hold other clients up.
func (c *Client) Heavy() bool { return c.batch != nil && c.batch.Heavy() }

// Submit hands the engine the publishes and settlements gathered so far.
func (c *Client) Submit() {
	batch := c.batch
	if batch == nil {
		return
	}
	if c.BeforeSubmit != nil {
		c.BeforeSubmit()
	}
	if c.batch = nil; !batch.Empty() {
		c.session.Submit(batch)
	}
	c.broker.recycle(batch)
}

func (c *Client) user() *catalog.User {
	return catalog.Find(c.broker.Catalog, &catalog.User{Name: c.User})
}

func (c *Client) hasTag(tag string) bool {
	user := c.user()
	return user != nil && slices.Contains(user.Tags, tag)
}

func (c *Client) permission() *catalog.Permission {
	return catalog.Find(c.broker.Catalog, &catalog.Permission{VHost: c.VHost, User: c.User})
}

// check asks for a right on a queue or an exchange.
func (c *Client) check(right catalog.Right, kind, name string) error {
	if kind == "exchange" && name == "" {
		name = "amq.default"
	}
	if c.Operator || c.permission().Allows(right, name) {
		return nil
	}
	return wire.Errorf(wire.AccessRefused, "%v access to %s '%s' in vhost '%s' refused for user '%s'", right, kind, name, c.VHost, c.User)
}

// keyPermission returns what limits the client's routing keys on an exchange, or nil.
func (c *Client) keyPermission(x *catalog.Exchange) (*catalog.Permission, error) {
	if x == nil || x.RoutesAs != "topic" || c.Operator {
		return nil, nil
	}
	p := catalog.Find(c.broker.Catalog, &catalog.TopicPermission{VHost: c.VHost, User: c.User, Exchange: x.Name})
	if p == nil {
		return nil, nil
	}
	return p.For(c.ClientID)
}

func (c *Client) checkKey(p *catalog.Permission, right catalog.Right, x *catalog.Exchange, key string) error {
	if p == nil || p.Allows(right, key) {
		return nil
	}
	return wire.Errorf(wire.AccessRefused, "%v access to topic '%s' in %v refused for user '%s'", right, key, x, c.User)
}
