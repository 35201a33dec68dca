package mqtt

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/wire"
)

const (
	// minSendTimeout is the least time that a client may read nothing while its packets are held back.
	minSendTimeout = 30 * time.Second
	// From this size on, a packet that is still arriving is held to the memory limit.
	largePacketBytes = 256 << 10
)

// errClientClosed ends a connection in good order.
var errClientClosed = errors.New("closed by the client")

var errNotReading = errors.New("the client does not read what it is sent")

// connection is one client. Its goroutine owns whatever is not marked otherwise.
type connection struct {
	frontend.Link
	server  *Server
	from    netip.Addr // where its login counts as coming from
	web     *webConn   // or nil
	foreign bool       // a page that is not trusted has opened it
	carried *carried   // nil unless this is its half at a cluster's leader

	// These are fixed by the time of the CONNACK.
	version        packet.Version
	keepAlive      time.Duration
	maxPacketBytes int // that the client takes
	home           *home
	left           chan struct{}   // closed when it has let go of its client identifier
	channel        *broker.Channel // for deliveries, and all that needs no confirm
	accepted       bool

	will    *will
	session session
	inbound inbound
	encoder encoder // the writer's

	mu            sync.Mutex // guards the fields below, which the writer shares; a leaf
	subscriptions subscriptions
	flights       flights
	answers       answers
	received      map[uint16]struct{} // messages of QoS 2 that await their PUBREL
}

func (c *connection) run() {
	err := c.converse()
	if cause := context.Cause(c.Context); cause != nil && !errors.Is(err, errClientClosed) {
		err = cause
	}
	c.Cancel(err)
	c.leave(err)
	c.hangUp(err)
}

func (c *connection) converse() (err error) {
	defer c.Survive(&err)
	if err := c.handshake(); err != nil {
		return err
	}
	c.Log(slog.LevelDebug, "connection opened", nil)
	for {
		err := c.handleBuffered()
		c.server.options.Counters.drain(c.version, &c.inbound.tally)
		if c.Client.Submit(); err != nil {
			return err
		}
		c.reportCommitted()
		c.inbound.admitted = false
		if err := c.fill(); err != nil {
			return err
		}
	}
}

// fill waits for more. The keep-alive runs only here: while it is the broker
// that does not read, silence says nothing about the client.
func (c *connection) fill() error {
	if c.Client.Clogged() {
		if err := c.awaitWriter(c.Client.Clogged); err != nil {
			return err
		}
	}
	if len(c.Socket.Buffered()) > largePacketBytes {
		if err := c.channel.CheckMemory(); err != nil {
			return packet.Errorf(packet.QuotaExceeded, "%v", err)
		}
	}
	if c.keepAlive > 0 && c.carried == nil { // or its node sees to that
		_ = c.Socket.SetReadDeadline(time.Now().Add(c.keepAlive * 3 / 2))
		if err := context.Cause(c.Context); err != nil { // a Disconnect's deadline may just have been undone
			return err
		}
	}
	err := c.Socket.Fill()
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		return c.silence()
	}
	return err
}

func (c *connection) silence() error {
	return packet.Errorf(packet.KeepAliveTimeout, "the client has been silent for one and a half times its keep alive of %v", c.keepAlive)
}

// awaitWriter holds back a client that asks for more than it reads.
func (c *connection) awaitWriter(condition func() bool) error {
	stuck := time.AfterFunc(c.sendTimeout(), func() { c.Disconnect(errNotReading) })
	defer stuck.Stop()
	c.AwaitWriter(condition)
	return context.Cause(c.Context)
}

func (c *connection) sendTimeout() time.Duration { return max(minSendTimeout, 2*c.keepAlive) }

// handleBuffered handles every complete packet that has been read.
func (c *connection) handleBuffered() error {
	for limit := c.server.options.MaxPacketBytes; ; {
		h, body, size, err := packet.Split(c.Socket.Buffered(), limit)
		if size == 0 {
			return err
		}
		c.Socket.Consume(size)
		if h.Type() == packet.TypePublish {
			err = c.publish(h, body)
		} else if c.carried != nil && h.Type() == packet.Reserved {
			err = c.takeAside(h, body)
		} else if err = h.Check(c.version); err == nil {
			err = c.handle(h.Type(), body)
		}
		if c.Client.Heavy() { // only between packets, so that a publish and its notes stay together
			c.Client.Submit()
			c.inbound.admitted = false
			c.Socket.Meter.Look()
		}
		if err == nil && c.inbound.overrun {
			err = c.catchUp()
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) handle(t packet.Type, body []byte) error {
	switch t {
	case packet.TypePuback, packet.TypePubrec, packet.TypePubrel, packet.TypePubcomp:
		ack, err := packet.ParseAck(t, body, c.version)
		switch {
		case err != nil:
			return err
		case t == packet.TypePubrel:
			return c.release(ack.ID)
		}
		return c.acknowledge(ack)
	case packet.TypeSubscribe, packet.TypeUnsubscribe:
		request, err := packet.ParseSubscribe(t, body, c.version)
		if err != nil {
			return err
		}
		return c.changeSubscriptions(request)
	case packet.TypePingreq:
		if len(body) > 0 {
			return packet.Errorf(packet.Malformed, "PINGREQ has a body")
		}
		c.Client.Submit()
		c.Client.Post([]byte{byte(packet.TypePingresp.Header()), 0})
		return nil
	case packet.TypeDisconnect:
		return c.disconnect(body)
	}
	return notFromClient(t)
}

func notFromClient(t packet.Type) error {
	return packet.Errorf(packet.ProtocolError, "a client that is connected may not send %v", t)
}

func (c *connection) disconnect(body []byte) error {
	reason, properties, err := packet.ParseDisconnect(body, c.version)
	if err != nil {
		return err
	}
	if expiry, ok := properties.Get(packet.SessionExpiry); ok {
		if err := c.changeExpiry(expiry.Number); err != nil {
			return err
		}
	}
	if reason == packet.Success && c.will != nil {
		c.channel.Note(nil, willNote+c.Client.ClientID, "")
		c.will = nil
		_ = c.Client.Sync() // or a crash would publish it
	}
	return errClientClosed
}

// leave ends the client's stay in the broker, and only then lets a successor have its identifier.
func (c *connection) leave(reason error) {
	if c.Client == nil {
		return
	}
	if c.left != nil {
		defer c.home.vacate(c)
	}
	if refusal := c.refusalOf(reason); refusal != nil && c.accepted {
		_ = c.Client.Sync() // so that it has every acknowledgement that it is owed
	}
	c.closeSession()
	c.forgetStanding()
	c.Client.Close()
	if c.will != nil && !c.server.group.Closed() {
		c.will.DelaySeconds = min(c.will.DelaySeconds, c.session.expiry)
		c.home.wills.schedule(c.Client.ClientID, c.will)
	}
}

// hangUp tells the client why the connection ends, if it can.
func (c *connection) hangUp(reason error) {
	var last []byte
	if c.carried == nil || !c.deposed(reason) {
		last = c.farewell(reason)
	}
	_ = c.Socket.SetDeadline(time.Now().Add(frontend.CloseTimeout))
	if c.Flush(); len(last) > 0 {
		_, _ = c.Socket.Write(last)
	} else if c.carried == nil && !errors.Is(reason, errEnded) {
		return
	}
	// Closing with bytes unread would reset the connection, and the client might never see why.
	if half, ok := c.Socket.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.Socket.Conn)
	}
}

// farewell logs the end of the connection, and returns what to send last.
func (c *connection) farewell(reason error) (last []byte) {
	refusal := c.refusalOf(reason)
	switch _, noteworthy := errors.AsType[frontend.HangUp](reason); {
	case errors.Is(reason, errEnded):
	case errors.Is(reason, errClientClosed):
		c.Log(slog.LevelDebug, "connection closed", nil)
	case refusal != nil && (refusal.Reason == packet.ShuttingDown || refusal.Reason == packet.Administrative):
		c.Log(slog.LevelDebug, "connection closed", reason)
	case refusal != nil:
		c.Log(slog.LevelWarn, "closing a connection", reason)
	case noteworthy || c.accepted:
		c.Log(slog.LevelWarn, "connection lost", reason)
	}
	if refusal != nil && c.version != 0 {
		last = c.lastPacket(refusal)
	}
	if c.carried != nil {
		last = appendAside(last, asideEnd, nil)
	}
	return last
}

func (c *connection) lastPacket(refusal *packet.Error) []byte {
	encode := func(p packet.Properties) []byte {
		if c.accepted {
			return packet.AppendDisconnect(nil, c.version, refusal.Reason, p)
		}
		return packet.AppendConnack(nil, c.version, false, connackReason(refusal.Reason), p)
	}
	if text := []byte(refusal.Text); packet.IsText(text) {
		if last := encode(packet.Properties{}.Append(packet.Field{ID: packet.ReasonString, Data: text})); len(last) <= c.maxPacketBytes {
			return last
		}
	}
	return encode(nil)
}

// connackReason replaces the reasons that only a DISCONNECT may have.
func connackReason(reason packet.Reason) packet.Reason {
	if reason == packet.ShuttingDown || reason == packet.TakenOver || reason == packet.Administrative {
		return packet.Unavailable
	}
	return reason
}

// refusalOf returns what to tell the client about an error, or nil if there is nobody to tell.
func (c *connection) refusalOf(err error) *packet.Error {
	if refusal, ok := errors.AsType[*packet.Error](err); ok {
		return refusal
	}
	if errors.Is(err, engine.ErrStopped) {
		return &packet.Error{Reason: packet.ShuttingDown, Text: err.Error()}
	}
	cause, ok := errors.AsType[*wire.Error](err)
	if !ok {
		return nil
	}
	reason := packet.ImplementationError
	switch {
	case cause.Code == wire.ConnectionForced && c.server.group.Closed():
		reason = packet.ShuttingDown
	case cause.Code == wire.ConnectionForced:
		reason = packet.Administrative
	case cause.Code == wire.AccessRefused:
		reason = packet.NotAuthorized
	case strings.Contains(cause.Text, " limit "): // AMQP has no code for a limit, only RabbitMQ's wording
		reason = packet.QuotaExceeded
	case cause.Code == wire.NotAllowed:
		reason = packet.NotAuthorized
	}
	return &packet.Error{Reason: reason, Text: cause.Text}
}
