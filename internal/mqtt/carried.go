package mqtt

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt/packet"
)

// carried is what a connection's half at a cluster's leader has besides.
type carried struct {
	ticket   uint64
	greeting *greeting // if an earlier leader had the connection
	noted    standing  // zero until the connection has a note
	doubt    uint64    // as its doubtNote was found
	stranded bool      // it has a subscription that no note tells of

	unreported bool // some publish of QoS 0 has come since the last asideCommitted
}

// standing is the note that lets another leader take a connection up. It goes with each batch that changes it.
//
//	| ticket 8 | publishes 8 | the session's queue 8 | whether that ends with the connection 1 | or was there before it 1 |
type standing struct {
	Ticket, Published, Queue uint64
	Transient, Present       bool
}

func (s standing) encode() string {
	b, _ := binary.Append(nil, binary.BigEndian, s) // its size is fixed
	return string(b)
}

// Carry serves a client that a node of the cluster forwards, until it is gone or the node has lost this leader.
func (s *Server) Carry(leg net.Conn) {
	c := s.newConnection(leg, netip.Addr{})
	c.carried = &carried{}
	s.group.Run(&c.Link, c.run)
}

// readGreeting is meet, for a client that its node has met.
func (c *connection) readGreeting(request *packet.Connect) (info broker.Connection, body []byte, err error) {
	var g greeting
	if body, err = c.readFirst(asideGreeting, packet.MaxLength); err != nil {
		return info, nil, err
	}
	if err := json.Unmarshal(body, &g); err != nil {
		return info, nil, err
	}
	if c.from, c.foreign, c.carried.ticket = g.From, g.Foreign, g.Ticket; g.Terms != nil {
		c.carried.greeting = &g
	}
	info, err = broker.DecodeConnection(g.Connection)
	c.Forward(new(info), nil) // for the log
	return info, g.Connect, errors.Join(err, c.agree(request, g.Connect))
}

func (k *carried) isResumed() bool { return k != nil && k.greeting != nil }

// takeUp goes on with a connection where an earlier leader has left it.
func (c *connection) takeUp(info broker.Connection) error {
	k, g := c.carried, c.carried.greeting
	info.User, info.VHost, info.Mechanism, info.Returning = g.Terms.User, g.Terms.VHost, g.Terms.Mechanism, true
	c.accepted, c.session.expiry, c.session.window = true, g.Terms.Expiry, g.Terms.Window
	c.encoder.maxAliases = 0 // one might be set by a repeat, which the client never sees
	if err := errors.Join(c.enter(info), c.SetDeadline(time.Time{})); err != nil {
		return err
	}
	found := c.server.absentees.claim(c)
	if found == nil {
		return packet.Errorf(packet.Unspecified, "the connection has not outlasted a break between the cluster's nodes; connect again")
	}
	k.noted, k.doubt, c.will = found.standing, found.doubt, found.will
	c.inbound.published, c.inbound.aliases = g.Published, g.Aliases

	name := sessionQueue(info.ClientID)
	if _, err := c.Client.InspectQueue(name); err == nil {
		if err := c.resume(name); err != nil {
			return err
		}
	}
	if found.Queue != 0 && found.Queue != c.subscriptions.queueID {
		return packet.Errorf(packet.Unspecified, "the session has not outlasted a change of the cluster's leader; connect again")
	}
	c.hold(g.Held)
	c.session.releasing += g.Reserved
	c.Client.Post(c.appendUnfinished(c.welcome()))
	c.adjustWindow()
	return nil
}

// hold sets aside the identifiers, and the room, of deliveries that have gone back to a shared subscription.
func (c *connection) hold(ids []uint16) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if _, known := c.flights.byID[id]; !known {
			put(&c.flights.byID, id, flight{awaits: packet.TypePuback})
			c.session.releasing++
		}
	}
}

// welcome starts to keep the connection's standing, and returns the aside that says so.
func (c *connection) welcome() []byte {
	c.Client.BeforeSubmit = c.noteStanding
	c.noteStanding()
	who := c.Client
	return jsonAside(asideWelcome, &terms{User: who.User, VHost: who.VHost, Mechanism: who.Mechanism, Expiry: c.session.expiry, Window: c.session.window})
}

func (c *connection) noteStanding() {
	k, in, id := c.carried, &c.inbound, c.Client.ClientID
	now := standing{k.ticket, max(in.published, k.noted.Published), c.subscriptions.queueID, c.session.expiry == 0, c.session.resumed}
	if k.stranded {
		now.Queue = math.MaxUint64
	}
	if now == k.noted {
		return
	}
	if now.Published > k.noted.Published && in.confirming != nil {
		when := engine.IfNacked
		if in.excused {
			when, in.excused = engine.Always, false
		}
		c.channel.NoteIf(when, nil, doubtNote+id, string(binary.BigEndian.AppendUint64(nil, now.Published)))
	}
	k.noted = now
	c.channel.Note(nil, standingNote+id, now.encode())
}

func (c *connection) forgetStanding() {
	if c.carried != nil && c.carried.noted != (standing{}) {
		c.Client.Submit()
		c.Client.BeforeSubmit = nil
		strikeStanding(c.channel, c.Client.ClientID)
	}
}

func strikeStanding(ch *broker.Channel, clientID string) {
	ch.Note(nil, standingNote+clientID, "")
	ch.Note(nil, doubtNote+clientID, "")
}

// rehearses reports whether an earlier leader has committed the publish that has just been read.
func (c *connection) rehearses(p *packet.Publish) bool {
	c.carried.unreported = c.carried.unreported || p.QoS == 0
	return c.inbound.published < c.carried.noted.Published
}

// rehearse only answers a publish. The log does not say which ones of a batch were refused, so then all are.
func (c *connection) rehearse(p *packet.Publish) error {
	if c.inbound.published++; p.QoS == 0 {
		return nil
	}
	a, accepted := answer{Ack: packet.Ack{Type: packet.TypePuback, ID: p.ID}}, c.inbound.published > c.carried.doubt
	if p.QoS == 2 {
		c.mu.Lock()
		if _, receipt := c.received[p.ID]; accepted || receipt {
			put(&c.received, p.ID, struct{}{})
			accepted = true
		}
		c.mu.Unlock()
		a.Type = packet.TypePubrec
	}
	if !accepted && c.version != packet.V5 {
		return packet.Errorf(packet.QuotaExceeded, "a message may have been refused as the cluster's leader changed, which only MQTT 5.0 can be told")
	} else if !accepted {
		a.Reason = packet.Unspecified
	}
	c.answer(a)
	return nil
}

// resubscribes reports whether the SUBSCRIBE that has just been read was sent to an earlier leader too.
func (k *carried) resubscribes() bool {
	if !k.isResumed() || k.greeting.Resubscribes == 0 {
		return false
	}
	k.greeting.Resubscribes--
	return true
}

// reportCommitted lets the client's node forget the publishes that get no answer. It follows a Submit.
func (c *connection) reportCommitted() {
	if c.carried != nil && c.carried.unreported {
		c.carried.unreported = false
		c.Client.Post(appendNumberAside(nil, asideCommitted, c.inbound.published))
	}
}

func (c *connection) takeAside(h packet.Header, body []byte) error {
	if h != asideRoom {
		return io.EOF
	}
	c.session.releasing -= int(binary.BigEndian.Uint64(body))
	c.adjustWindow()
	return nil
}

// deposed reports whether the connection has ended only here, and may go on under another leader.
func (c *connection) deposed(reason error) bool {
	return errors.Is(reason, engine.ErrStopped) || c.server.group.Closed() || c.Client != nil && c.Client.AwaitDurable() != nil
}
