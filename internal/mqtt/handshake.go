package mqtt

import (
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
	var request packet.Connect
	info, err := c.Describe()
	if err == nil {
		err = c.readConnect(&request)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return frontend.HangUp{Cause: fmt.Errorf("the client has sent no CONNECT within %v", timeout)}
	} else if err != nil {
		return err
	}
	if err := c.describe(&info, &request); err != nil {
		return err
	}
	if err := c.logIn(ctx, &info, &request); err != nil {
		return err
	}
	client, err := c.server.broker.Connect(info, c)
	if err != nil {
		return err
	}
	c.Attach(client)
	if c.channel, err = c.Client.OpenChannel(1); err != nil {
		return err
	}
	c.home = c.server.homeOf(c.Client.Host())
	if err := cmp.Or(c.home.occupy(ctx, c), c.SetDeadline(time.Time{})); err != nil {
		return err
	}
	return c.accept(&request)
}

func (c *connection) readConnect(request *packet.Connect) error {
	o := &c.server.options
	for {
		if err := c.Socket.Fill(); err != nil {
			return err
		}
		first := c.Socket.Buffered()
		if len(first) > 0 && packet.Header(first[0]) != packet.TypeConnect.Header() {
			if o.Redirect != nil && c.web == nil && o.Redirect(c.Socket.Conn, first) {
				return io.EOF
			}
			// What follows may be a password.
			return frontend.HangUp{Cause: fmt.Errorf("the client does not begin with an MQTT CONNECT, but with the byte %#02x", first[0])}
		}
		_, body, size, err := packet.Split(first, o.MaxConnectBytes)
		if err != nil {
			return err
		}
		if size > 0 {
			c.Socket.Consume(size)
			err := request.Parse(body)
			c.version = request.Version
			c.maxPacketBytes = int(min(request.Properties.Number(packet.MaximumPacketSize, math.MaxUint32), packet.MaxLength))
			return err
		}
	}
}

// describe takes what the client says of itself.
func (c *connection) describe(info *broker.Connection, request *packet.Connect) error {
	o, properties := &c.server.options, request.Properties
	c.keepAlive = time.Duration(request.KeepAliveSeconds) * time.Second
	c.session.window = min(o.Prefetch, int(properties.Number(packet.ReceiveMaximum, math.MaxUint16)))
	c.encoder.maxAliases = min(o.TopicAliasMaximum, int(properties.Number(packet.TopicAliasMaximum, 0)))

	info.Heartbeat, info.ClientID = c.keepAlive, string(request.ClientID)
	info.Protocol = Versions()[c.version-packet.V31].Protocol
	conn := c.Socket.Conn
	if info.Node = o.Node; c.web != nil {
		info.Protocol, info.TLS, conn = "Web "+info.Protocol, c.web.tls, c.web.Conn
	}
	if t, ok := conn.(*frontend.Tunnel); ok {
		info.Node, info.TLS = t.Node, t.TLS.State()
	}
	switch _, extended := properties.Get(packet.AuthMethod); {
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
	case c.web != nil && c.web.foreign && o.LoginByCertificate && certs.Verified(info.TLS):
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
	for id := c.Client.ClientID; ; {
		h.mu.Lock()
		holder := h.holders[id]
		if holder == nil {
			h.holders[id], c.left = c, make(chan struct{})
		}
		if h.mu.Unlock(); holder == nil {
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
	if request.HasWill || c.session.stored {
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
