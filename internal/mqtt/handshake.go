package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/certs"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/wire"
)

// maxClientIDBytes is what a queue's name has room for.
const maxClientIDBytes = math.MaxUint8 - len(queuePrefix) - len(sessionSuffix)

func (c *connection) handshake() error {
	timeout := c.server.options.HandshakeTimeout
	ctx, cancel := context.WithTimeout(c.Context, timeout)
	defer cancel()
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	meet := c.meet
	if c.carried != nil {
		meet = c.readGreeting
	}
	var request packet.Connect
	info, body, err := meet(&request)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return frontend.HangUp{Cause: fmt.Errorf("the client has sent no CONNECT within %v", timeout)}
	case err != nil:
		return err
	case c.server.cluster != nil:
		return c.forward(&info, body, request.Password)
	case c.carried.isResumed():
		return c.takeUp(info)
	}
	if err := c.logIn(ctx, &info, &request); err != nil {
		return err
	}
	if err := c.enter(info); err != nil {
		return err
	}
	if err := cmp.Or(c.home.occupy(ctx, c), c.SetDeadline(time.Time{})); err != nil {
		return err
	}
	return c.accept(&request)
}

// meet returns what is known of a client by its CONNECT, and a copy of that packet's body, which the request borrows.
func (c *connection) meet(request *packet.Connect) (info broker.Connection, body []byte, err error) {
	if info, err = c.Describe(); err != nil {
		return info, nil, err
	}
	if body, err = c.readFirst(packet.TypeConnect.Header(), c.server.options.MaxConnectBytes); err != nil {
		return info, nil, err
	}
	if err := c.agree(request, body); err != nil {
		return info, nil, err
	}
	err = c.describe(&info, request)
	return info, body, err
}

func (c *connection) readFirst(want packet.Header, limit int) (body []byte, err error) {
	o := &c.server.options
	for {
		if err := c.Socket.Fill(); err != nil {
			return nil, err
		}
		first := c.Socket.Buffered()
		if len(first) > 0 && packet.Header(first[0]) != want {
			if o.Redirect != nil && c.web == nil && o.Redirect(c.Socket.Conn, first) {
				return nil, io.EOF
			}
			// What follows may be a password.
			return nil, frontend.HangUp{Cause: fmt.Errorf("the client does not begin with an MQTT CONNECT, but with the byte %#02x", first[0])}
		}
		if _, body, size, err := packet.Split(first, limit); size > 0 || err != nil {
			c.Socket.Consume(size)
			return bytes.Clone(body), err
		}
	}
}

// agree parses a CONNECT, and takes the limits that it sets.
func (c *connection) agree(request *packet.Connect, body []byte) error {
	err := request.Parse(body)
	o, properties := &c.server.options, request.Properties
	c.version, c.keepAlive = request.Version, time.Duration(request.KeepAliveSeconds)*time.Second
	c.maxPacketBytes = int(min(properties.Number(packet.MaximumPacketSize, math.MaxUint32), packet.MaxLength))
	c.session.window = min(o.Prefetch, int(properties.Number(packet.ReceiveMaximum, math.MaxUint16)))
	c.encoder.maxAliases = min(o.TopicAliasMaximum, int(properties.Number(packet.TopicAliasMaximum, 0)))
	return err
}

// enter lets a client that has logged in into its vhost.
func (c *connection) enter(info broker.Connection) error {
	client, err := c.server.broker.Connect(info, c)
	if err != nil {
		return err
	}
	c.Attach(client)
	c.home = c.server.homeOf(client.Host())
	c.channel, err = client.OpenChannel(1)
	return err
}

// describe takes what the client says of itself.
func (c *connection) describe(info *broker.Connection, request *packet.Connect) error {
	info.Heartbeat, info.ClientID = c.keepAlive, string(request.ClientID)
	if info.Protocol = Versions()[c.version-packet.V31].Protocol; c.web != nil {
		info.Protocol, info.TLS = "Web "+info.Protocol, c.web.tls
	}
	if c.server.cluster != nil {
		info.Node = c.server.cluster.Node
	}
	switch _, extended := request.Properties.Get(packet.AuthMethod); {
	case extended:
		return packet.Errorf(packet.BadAuthMethod, "there is no extended authentication; log in with a password or a certificate")
	case len(info.ClientID) > maxClientIDBytes:
		return packet.Errorf(packet.BadClientID, "the client identifier has %d bytes, and the limit is %d", len(info.ClientID), maxClientIDBytes)
	case info.ClientID != "":
	case c.version == packet.V31 || c.version == packet.V311 && !request.CleanStart:
		return packet.Errorf(packet.BadClientID, "this session needs a client identifier")
	default:
		info.ClientID = broker.NewName("")
	}
	info.Properties = wire.AppendField(nil, "client_id", wire.TextValue(info.ClientID))
	if request.HasWill {
		return checkTopicLength(request.Will.Topic)
	}
	return nil
}

func (c *connection) logIn(ctx context.Context, info *broker.Connection, request *packet.Connect) error {
	o := &c.server.options
	info.VHost, info.User = o.VHost, string(request.User)
	if colon := strings.LastIndexByte(info.User, ':'); colon >= 0 {
		info.VHost, info.User = info.User[:colon], info.User[colon+1:]
	}
	if err := c.identify(ctx, info, request); err != nil {
		o.Logger.Warn("login refused", "peer", info.Peer, "user", fmt.Sprintf("%.255s", info.User), "cause", err)
		return packet.Errorf(packet.BadCredentials, "the login was refused; the broker's log says why")
	}
	return c.checkCertifiedID(info.ClientID, info.TLS)
}

// identify sets the user and the mechanism, even with an error.
func (c *connection) identify(ctx context.Context, info *broker.Connection, request *packet.Connect) (err error) {
	o, b, password := &c.server.options, c.server.broker, string(request.Password)
	switch {
	case request.HasUser || request.HasPassword:
		info.Mechanism = "PLAIN"
	case c.foreign && o.LoginByCertificate && certs.Verified(info.TLS):
		return errors.New("a browser shows its certificate for any page; to trust this one, list it in web_mqtt.allow_origins")
	case o.LoginByCertificate && certs.Verified(info.TLS):
		info.Mechanism = "EXTERNAL"
		if info.User, err = certs.UserName(info.TLS, o.CertificateLogin); err == nil {
			_, err = b.Admit(info.User, c.from)
		}
		return err
	case !o.AllowAnonymous || o.AnonymousUser == "none":
		return errors.New("the client gave no user name, and anonymous logins are off")
	case o.AnonymousUser == "" && !c.from.IsLoopback():
		return errors.New("the client gave no user name, which works only from this machine and its own pages; to allow it, set anonymous_login_user")
	default:
		info.Mechanism, info.User, password = "ANONYMOUS", cmp.Or(o.AnonymousUser, "guest"), o.AnonymousPass
	}
	_, err = b.Authenticate(ctx, info.User, password, c.from)
	return err
}

func (c *connection) checkCertifiedID(id string, secured *tls.ConnectionState) error {
	source := c.server.options.CertifiedID
	if source.From == "" || !certs.Verified(secured) {
		return nil
	}
	if certified, err := certs.UserName(secured, source); err != nil || certified != id {
		return packet.Errorf(packet.BadClientID, "the client identifier %q is not the %s of the certificate", id, source.From)
	}
	return nil
}

// occupy makes c the one connection with its client identifier, once any other has left.
func (h *home) occupy(ctx context.Context, c *connection) error {
	for {
		holder := h.tryOccupy(c)
		if holder == nil {
			return nil
		}
		holder.Disconnect(packet.Errorf(packet.TakenOver, "another client has connected with the same identifier"))
		select {
		case <-holder.left:
		case <-ctx.Done():
			return packet.Errorf(packet.Unavailable, "the last client with this identifier has not left in time")
		}
	}
}

// tryOccupy returns the connection that has c's client identifier, or else nil and gives it to c.
func (h *home) tryOccupy(c *connection) (holder *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if holder = h.holders[c.Client.ClientID]; holder == nil {
		h.holders[c.Client.ClientID], c.left = c, make(chan struct{})
	}
	return holder
}

func (h *home) vacate(c *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.holders, c.Client.ClientID)
	close(c.left)
}

// accept opens the session, and sends the CONNACK when that and the will are durable.
func (c *connection) accept(request *packet.Connect) error {
	asked := request.Properties.Number(packet.SessionExpiry, 0)
	if c.version != packet.V5 && !request.CleanStart {
		asked = forever
	}
	if c.carried != nil {
		c.server.absentees.dismiss(seat{c.home, c.Client.ClientID}, c.carried.ticket)
	}
	present, err := c.openSession(request.CleanStart, asked)
	if err != nil {
		return err
	}
	connack := c.connack(present, asked, len(request.ClientID) == 0)
	if len(connack) > c.maxPacketBytes {
		return packet.Errorf(packet.ImplementationError, "the client's maximum packet size is too small for a CONNACK")
	}
	c.home.wills.forestall(c.Client.ClientID, present)
	if request.HasWill {
		c.will = newWill(c.Client.User, &request.Will, c.session.expiry)
		c.channel.Note(nil, willNote+c.Client.ClientID, c.will.encode())
	}
	if c.carried != nil {
		connack = append(c.welcome(), connack...)
	}
	if request.HasWill || c.session.stored || c.carried != nil {
		if err := c.Client.Sync(); err != nil {
			return err
		}
	}
	c.accepted = true
	c.Client.Post(c.appendUnfinished(connack))
	c.adjustWindow()
	return nil
}

func (c *connection) connack(present bool, askedExpiry uint32, assigned bool) []byte {
	o := &c.server.options
	p := packet.Properties{}.Append(packet.Field{ID: packet.MaximumPacketSize, Number: uint32(o.MaxPacketBytes)}).
		Append(packet.Field{ID: packet.TopicAliasMaximum, Number: uint32(o.TopicAliasMaximum)})
	if c.session.expiry != askedExpiry {
		p = p.Append(packet.Field{ID: packet.SessionExpiry, Number: c.session.expiry})
	}
	if assigned {
		p = p.Append(packet.Field{ID: packet.AssignedClientID, Data: []byte(c.Client.ClientID)})
	}
	return packet.AppendConnack(nil, c.version, present, packet.Success, p)
}
