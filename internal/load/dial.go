// Package load puts any AMQP 0-9-1 broker under load, for `warren bench` and
// the yardstick. Its client reads and writes in batches and allocates nothing
// for a message, so that the broker is what gets measured. It publishes only to
// queues that it has declared under a random name.
package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/wire"
)

const (
	// FrameMax is the largest frame that the client agrees to.
	FrameMax = 128 << 10
	// DefaultPatience is the [Broker.Patience] of a new broker.
	DefaultPatience = 30 * time.Second
)

// Broker says how to reach a broker.
type Broker struct {
	URI amqp.URI
	TLS *tls.Config // for amqps; nil trusts the system's authorities
	// Patience is how long the broker may take to answer, or to move a flow on.
	Patience time.Duration
}

// ParseURL reads an AMQP URL. Its error never quotes it, since it may hold a password.
func ParseURL(text string) (Broker, error) {
	uri, err := amqp.ParseURI(text)
	_, rest, found := strings.Cut(text, "://")
	// A password with a bare slash can parse as a host, a port and a vhost, which are not secret.
	if end := strings.IndexAny(rest, "/?#"); err != nil || !found || end >= 0 && strings.Contains(rest[end:], "@") {
		return Broker{}, errors.New("not of the form amqp://user:password@host:5672/vhost or amqps://...; percent-encode any of / ? # % @ and space in its parts")
	}
	return Broker{URI: uri, Patience: DefaultPatience}, nil
}

func (b Broker) address() string { return net.JoinHostPort(b.URI.Host, strconv.Itoa(b.URI.Port)) }

// String returns the URL without its login.
func (b Broker) String() string {
	return b.URI.Scheme + "://" + b.address() + "/" + strings.TrimPrefix(b.URI.Vhost, "/")
}

// Dial logs in and opens channel 1. The connection is cut when ctx ends.
func (b Broker) Dial(ctx context.Context) (*Conn, error) {
	dialer := &net.Dialer{Timeout: b.Patience}
	dial := dialer.DialContext
	if b.URI.Scheme == "amqps" {
		dial = (&tls.Dialer{NetDialer: dialer, Config: b.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", b.address())
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	c := &Conn{socket: socket, patience: b.Patience, frameMax: FrameMax, in: make([]byte, leastReadBytes)}
	c.release = context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := c.logIn(b.URI); err != nil {
		c.Abort()
		return nil, fmt.Errorf("cannot log in: %w", err)
	}
	return c, nil
}

func (c *Conn) logIn(uri amqp.URI) error {
	c.out = append(c.out, wire.ProtocolHeader...)
	start, err := Await[*wire.ConnectionStart](c)
	if err != nil {
		return fmt.Errorf("%w; check that the port is for AMQP 0-9-1, and whether it wants amqps", err)
	}
	c.Server = start.ServerProperties
	login := &wire.ConnectionStartOk{
		ClientProperties: clientProperties(), Locale: "en_US",
		Mechanism: "PLAIN", Response: "\x00" + uri.Username + "\x00" + uri.Password,
	}
	if slices.ContainsFunc(uri.AuthMechanism, func(name string) bool { return strings.EqualFold(name, "EXTERNAL") }) {
		login.Mechanism, login.Response = "EXTERNAL", ""
	}
	c.Send(0, login)
	tune, err := Await[*wire.ConnectionTune](c)
	if err != nil {
		return err
	}
	c.frameMax = int(max(wire.FrameMinSize, min(FrameMax, cmp.Or(tune.FrameMax, FrameMax))))
	// There are no heartbeats: whoever waits has a deadline.
	c.Send(0, &wire.ConnectionTuneOk{ChannelMax: tune.ChannelMax, FrameMax: uint32(c.frameMax)})
	if err := c.Call(0, &wire.ConnectionOpen{VirtualHost: uri.Vhost}); err != nil {
		return err
	}
	return c.Call(1, &wire.ChannelOpen{})
}

func clientProperties() wire.Table {
	var capabilities wire.Table
	for _, name := range []string{"authentication_failure_close", "connection.blocked", "consumer_cancel_notify"} {
		capabilities = wire.AppendField(capabilities, name, wire.BoolValue(true))
	}
	return wire.AppendField(wire.AppendField(nil, "connection_name", wire.TextValue("warren bench")), "capabilities", wire.TableValue(capabilities))
}
