package amqp

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/certs"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/internal/wire"
)

// handshakeFrameMax bounds frames until the client has logged in and agreed on a limit.
const handshakeFrameMax = 32 << 10

// greeting is the server's properties, encoded once for each cluster name.
type greeting struct {
	clusterName string
	properties  wire.Table
}

func (s *Server) start(mechanisms []string) []byte {
	name := s.options.ClusterName()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.greeting.properties) == 0 || s.greeting.clusterName != name {
		s.greeting = greeting{name, serverProperties(name)}
	}
	return wire.AppendMethod(nil, 0, &wire.ConnectionStart{
		VersionMinor: 9, ServerProperties: s.greeting.properties, Mechanisms: strings.Join(mechanisms, " "), Locales: "en_US",
	})
}

// mechanisms returns those that a client is offered. EXTERNAL is only for one
// with a certificate, since some clients take the first that they know.
func (s *Server) mechanisms(secured *tls.ConnectionState) []string {
	return slices.DeleteFunc(slices.Clone(s.options.Mechanisms), func(name string) bool {
		return name == "EXTERNAL" && !certs.Verified(secured) && len(s.options.Mechanisms) > 1
	})
}

// serverProperties gives RabbitMQ's product and version, because clients
// branch on them, and says what this really is in the fields that are for people.
func serverProperties(clusterName string) wire.Table {
	var capabilities, t wire.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = wire.AppendField(capabilities, name, wire.BoolValue(true))
	}
	t = wire.AppendField(t, "capabilities", wire.TableValue(capabilities))
	for _, field := range [][2]string{
		{"cluster_name", clusterName},
		{"copyright", "Copyright the Warren authors"},
		{"information", "Warren " + version.Warren() + ", a RabbitMQ-compatible broker. Licensed under the Apache License 2.0."},
		{"platform", "Warren " + version.Warren() + " (" + runtime.Version() + ")"},
		{"product", "RabbitMQ"},
		{"version", version.RabbitMQ},
	} {
		t = wire.AppendField(t, field[0], wire.TextValue(field[1]))
	}
	return t
}

// capabilities are what a client says that it understands.
type capabilities struct{ cancel, blocked, loginRefusal bool }

func readCapabilities(properties wire.Table) capabilities {
	value, _ := properties.Get("capabilities")
	table, _ := value.Table()
	has := func(name string) bool {
		value, _ := table.Get(name)
		set, _ := value.Bool()
		return set
	}
	return capabilities{has("consumer_cancel_notify"), has("connection.blocked"), has("authentication_failure_close")}
}

func (c *connection) handshake() error {
	o := &c.server.options
	deadline := time.Now().Add(o.HandshakeTimeout)
	if err := c.SetDeadline(deadline); err != nil {
		return err
	}
	info, err := c.Describe()
	if err != nil {
		return err
	}
	if err := c.readProtocolHeader(); err != nil {
		return err
	}
	info.Protocol = "AMQP 0-9-1"
	ctx, cancel := context.WithDeadline(c.Context, deadline)
	defer cancel()
	if o.Ready != nil && o.Ready(ctx) != nil {
		return io.EOF // clients take a hang-up before the greeting as a reason to try another node
	}

	started, err := exchange[*wire.ConnectionStartOk](c, c.server.start(c.server.mechanisms(info.TLS)))
	if err != nil {
		return err
	}
	c.capabilities = readCapabilities(started.ClientProperties)
	info.Properties, info.Mechanism = started.ClientProperties, started.Mechanism
	if info.User, err = c.logIn(ctx, started, info.TLS); err != nil {
		return err
	}

	tuned, err := exchange[*wire.ConnectionTuneOk](c, wire.AppendMethod(nil, 0, &wire.ConnectionTune{
		ChannelMax: uint16(o.ChannelMax), FrameMax: uint32(o.FrameMax), Heartbeat: uint16(o.Heartbeat / time.Second),
	}))
	if err != nil {
		return err
	}
	info.FrameMax, info.ChannelMax = cmp.Or(int(tuned.FrameMax), o.FrameMax), cmp.Or(int(tuned.ChannelMax), o.ChannelMax)
	info.Heartbeat = time.Duration(tuned.Heartbeat) * time.Second
	if info.FrameMax < wire.FrameMinSize || info.FrameMax > o.FrameMax || info.ChannelMax > o.ChannelMax {
		return frontend.HangUp{Cause: fmt.Errorf("the client asks for frame_max %d and channel_max %d, but the limits are %d to %d and at most %d",
			info.FrameMax, info.ChannelMax, wire.FrameMinSize, o.FrameMax, o.ChannelMax)}
	}
	c.frameMax = info.FrameMax

	opened, err := exchange[*wire.ConnectionOpen](c, nil)
	if err != nil {
		return err
	}
	if info.VHost = opened.VirtualHost; c.server.gateway != nil {
		err = c.openForwarded(ctx, info)
	} else {
		err = c.open(info)
	}
	if err != nil {
		return err
	}
	return c.SetDeadline(time.Time{})
}

func (c *connection) open(info broker.Connection) error {
	client, err := c.server.broker.Connect(info, c)
	if err != nil {
		return blame(err, wire.IDConnectionOpen)
	}
	c.Attach(client)
	c.post(0, &wire.ConnectionOpenOk{})
	return nil
}

func (c *connection) readProtocolHeader() error {
	for len(c.Socket.Buffered()) < len(wire.ProtocolHeader) {
		if err := c.Socket.Fill(); err != nil {
			return err
		}
	}
	header := string(c.Socket.Buffered()[:len(wire.ProtocolHeader)])
	c.Socket.Consume(len(header))
	// Older clients name the same protocol 1-1-0-9.
	if header == wire.ProtocolHeader || header == "AMQP\x01\x01\x00\x09" {
		return nil
	}
	if redirect := c.server.options.Redirect; redirect != nil && !strings.HasPrefix(header, "AMQP") && redirect(c.Socket.Conn, []byte(header)) {
		return io.EOF
	}
	_, _ = c.Socket.Write([]byte(wire.ProtocolHeader))
	return frontend.HangUp{Cause: fmt.Errorf("the client does not speak AMQP 0-9-1: it began with %q", header)}
}

// exchange sends a frame of the handshake, if there is one, and reads the answer.
func exchange[M wire.Method](c *connection, frame []byte) (answer M, err error) {
	if frame != nil {
		if _, err := c.Socket.Write(frame); err != nil {
			return answer, err
		}
	}
	for {
		f, err := c.nextFrame()
		switch {
		case err != nil:
			return answer, err
		case f.Type == wire.FrameHeartbeat:
			continue
		case f.Type != wire.FrameMethod || f.Channel != 0:
			return answer, wire.Errorf(wire.UnexpectedFrame, "expected '%v', got a frame of type %d on channel %d", answer.ID(), f.Type, f.Channel)
		}
		m, err := wire.ParseMethod(f.Payload)
		if err != nil {
			return answer, err
		}
		if m.ID() == wire.IDConnectionClose {
			return answer, errClientClosed
		}
		if wanted, ok := m.(M); ok {
			return wanted, nil
		}
		return answer, blame(wire.Errorf(wire.CommandInvalid, "expected '%v'", answer.ID()), m.ID())
	}
}

func (c *connection) logIn(ctx context.Context, m *wire.ConnectionStartOk, secured *tls.ConnectionState) (string, error) {
	name, err := c.identify(ctx, m, secured)
	if err == nil || refusalOf(err) != nil { // which is no verdict on the login
		return name, err
	}
	c.server.options.Logger.Warn("login refused", "peer", c.Socket.RemoteAddr(), "user", name, "cause", err)
	refusal := wire.Errorf(wire.AccessRefused,
		"Login was refused using authentication mechanism %.20s. For details see the broker logfile.", m.Mechanism)
	if !c.capabilities.loginRefusal {
		return "", frontend.HangUp{Cause: refusal}
	}
	return "", refusal
}

// identify returns the name that the client claims, even with an error.
func (c *connection) identify(ctx context.Context, m *wire.ConnectionStartOk, secured *tls.ConnectionState) (name string, err error) {
	o, from := &c.server.options, socket.AddrPort(c.Socket.RemoteAddr()).Addr()
	switch {
	case !slices.Contains(o.Mechanisms, m.Mechanism):
		return "", fmt.Errorf("the mechanism %.20q is not offered; see auth_mechanisms", m.Mechanism)
	case m.Mechanism == "EXTERNAL":
		if name, err = certs.UserName(secured, o.CertificateLogin); err == nil {
			err = c.server.logIn(ctx, broker.Login{User: name, From: from, Identified: true})
		}
		return name, err
	}
	name, password, err := credentials(m)
	if err == nil {
		err = c.server.logIn(ctx, broker.Login{User: name, Password: []byte(password), From: from})
	}
	return name, err
}

func credentials(m *wire.ConnectionStartOk) (name, password string, err error) {
	switch m.Mechanism {
	case "PLAIN":
		if parts := strings.SplitN(m.Response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		if table := wire.Table(m.Response); table.Validate() == nil {
			login, hasLogin := table.Get("LOGIN")
			secret, hasSecret := table.Get("PASSWORD")
			if hasLogin && hasSecret {
				return string(login.Data), string(secret.Data), nil
			}
		}
	}
	return "", "", errors.New("the credentials are malformed")
}
