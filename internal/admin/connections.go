package admin

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/wire"
)

// ConnectionLink names a connection.
type ConnectionLink struct {
	Name     string `json:"name"`
	PeerHost string `json:"peer_host"`
	PeerPort uint16 `json:"peer_port"`
}

func linkTo(c *broker.Client) ConnectionLink {
	return ConnectionLink{c.Name, c.Peer.Addr().String(), c.Peer.Port()}
}

// connectionLinks returns a link to every connection, by its session.
func (a *Admin) connectionLinks() map[uint64]*ConnectionLink {
	links := map[uint64]*ConnectionLink{}
	for _, c := range a.broker.Clients() {
		links[c.SessionID()] = new(linkTo(c))
	}
	return links
}

// Connection is a connection at one moment.
type Connection struct {
	ConnectionLink
	VHost             string `json:"vhost"`
	User              string `json:"user"`
	Node              string `json:"node"`
	Type              string `json:"type"`
	State             string `json:"state"`
	Protocol          string `json:"protocol"`
	Mechanism         Text   `json:"auth_mechanism"`
	Host              string `json:"host"`
	Port              uint16 `json:"port"`
	ConnectedAtMillis int64  `json:"connected_at"`
	Channels          int    `json:"channels"`
	ChannelMax        int    `json:"channel_max"`
	FrameMax          int    `json:"frame_max"`
	HeartbeatSeconds  int    `json:"timeout"`
	ClientProperties  Table  `json:"client_properties"`
	GivenName         string `json:"user_provided_name,omitempty"`
	ClientID          string `json:"client_id,omitempty"`
	Encryption
	Traffic
}

// Encryption describes a connection's TLS.
type Encryption struct {
	TLS         bool `json:"ssl"`
	TLSVersion  Text `json:"ssl_protocol"`
	Cipher      Text `json:"ssl_cipher"`
	KeyExchange Text `json:"ssl_key_exchange"`
	Hash        Text `json:"ssl_hash"`
	Subject     Text `json:"peer_cert_subject"`
	Issuer      Text `json:"peer_cert_issuer"`
	Validity    Text `json:"peer_cert_validity"`
}

func encryptionOf(state *tls.ConnectionState) Encryption {
	if state == nil {
		return Encryption{}
	}
	// A suite is named as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 is, and from TLS 1.3 on has no key exchange.
	suite := strings.TrimPrefix(strings.ToLower(tls.CipherSuiteName(state.CipherSuite)), "tls_")
	exchange, rest, found := strings.Cut(suite, "_with_")
	if !found {
		exchange, rest = "any", suite
	}
	last := strings.LastIndexByte(rest, '_')
	e := Encryption{
		TLS: true, TLSVersion: Text(strings.Replace(tls.VersionName(state.Version), "TLS ", "tlsv", 1)),
		KeyExchange: Text(exchange), Cipher: Text(rest[:max(last, 0)]), Hash: Text(rest[last+1:]),
	}
	if len(state.PeerCertificates) > 0 {
		c := state.PeerCertificates[0]
		e.Subject, e.Issuer = Text(c.Subject.String()), Text(c.Issuer.String())
		e.Validity = Text(c.NotBefore.UTC().Format(time.RFC3339) + " - " + c.NotAfter.UTC().Format(time.RFC3339))
	}
	return e
}

// client is a connection with the engine's figures for it.
type client struct {
	*broker.Client
	stats engine.SessionStats
}

// clients returns the wanted connections, by vhost and name.
func (a *Admin) clients(wanted func(*broker.Client) bool) (all []client) {
	open := keep(a.broker.Clients(), wanted)
	slices.SortFunc(open, func(a, b *broker.Client) int {
		return cmp.Or(strings.Compare(a.VHost, b.VHost), strings.Compare(a.Name, b.Name))
	})
	sessions := a.engine.SessionStats(convert(open, (*broker.Client).SessionID))
	all = slices.Grow(all, len(open))
	for _, c := range open {
		if stats, ok := sessions[c.SessionID()]; ok {
			all = append(all, client{c, stats})
		}
	}
	return all
}

// watches reports whether the actor may see a connection: their own, or with the right tag anyone's.
func (u *Actor) watches(c *broker.Client) bool { return u.is(c.User) || u.Has(Monitoring) }

func (u *Actor) clientsIn(vhost string) ([]client, error) {
	if _, err := u.covers(vhost); err != nil {
		return nil, err
	}
	return u.admin.clients(func(c *broker.Client) bool { return matches(vhost, c.VHost) && u.watches(c) }), nil
}

func (u *Actor) findClient(name string) (client, error) {
	found := u.admin.clients(func(c *broker.Client) bool { return c.Name == name })
	switch {
	case len(found) == 0:
		return client{}, missing("connection", name)
	case !u.watches(found[0].Client):
		return client{}, u.Require(Monitoring)
	}
	return found[0], nil
}

// Connections lists connections, by vhost and name.
func (u *Actor) Connections(vhost string, r Ranges) ([]Connection, error) {
	clients, err := u.clientsIn(vhost)
	if err != nil {
		return nil, err
	}
	return u.admin.connectionViews(clients, r)
}

// ConnectionsOf lists a user's connections.
func (u *Actor) ConnectionsOf(user string, r Ranges) ([]Connection, error) {
	if err := u.Require(Monitoring); err != nil && !u.is(user) {
		return nil, err
	}
	return u.admin.connectionViews(u.admin.clients(func(c *broker.Client) bool { return c.User == user }), r)
}

// Connection returns a connection.
func (u *Actor) Connection(name string, r Ranges) (Connection, error) {
	c, err := u.findClient(name)
	if err != nil {
		return Connection{}, err
	}
	views, err := u.admin.connectionViews([]client{c}, r)
	if err != nil {
		return Connection{}, err
	}
	return views[0], nil
}

func (a *Admin) connectionViews(clients []client, ranges Ranges) ([]Connection, error) {
	r, err := a.read(ranges, len(clients))
	if err != nil {
		return nil, err
	}
	node, alarmed := a.host.Info().Name, len(a.clusterAlarms()) > 0
	return convert(clients, func(c client) Connection {
		v := Connection{
			ConnectionLink: linkTo(c.Client), VHost: c.VHost, User: c.User, Node: cmp.Or(c.Node, node), Type: "network", State: "running",
			Protocol: c.Protocol, Mechanism: Text(c.Mechanism), Host: c.Local.Addr().String(), Port: c.Local.Port(),
			ConnectedAtMillis: c.ConnectedAt.UnixMilli(), Channels: len(c.stats.Channels), ChannelMax: c.ChannelMax,
			FrameMax: c.FrameMax, HeartbeatSeconds: int(c.Heartbeat.Seconds()), ClientProperties: Table(c.Properties), ClientID: c.ClientID,
			Encryption: encryptionOf(c.TLS), Traffic: r.meter(clientFigures(c.Client), subject{session: c.SessionID()}).traffic(),
		}
		name, _ := c.Properties.Get("connection_name")
		if v.GivenName, _ = name.Text(); c.stats.Blocked {
			v.State = "blocked"
		} else if alarmed {
			v.State = "blocking"
		}
		return v
	}), nil
}

// CloseConnection tells a client a reason and disconnects it. It does not wait.
func (u *Actor) CloseConnection(name, reason string) error {
	c, err := u.findClient(name)
	if err != nil {
		return err
	}
	return u.disconnect(c.User, []*broker.Client{c.Client}, reason)
}

// CloseConnectionsOf is CloseConnection for all that a user has.
func (u *Actor) CloseConnectionsOf(user, reason string) error {
	return u.disconnect(user, keep(u.admin.broker.Clients(), func(c *broker.Client) bool { return c.User == user }), reason)
}

func (u *Actor) disconnect(owner string, clients []*broker.Client, reason string) error {
	if err := u.Require(Administrator); err != nil && !u.is(owner) {
		return err
	}
	for _, c := range clients {
		c.Disconnect(wire.Errorf(wire.ConnectionForced, "%s", cmp.Or(reason, "Closed via management plugin")))
		u.audit("closed a connection", "connection", c.Name)
	}
	return nil
}
