package mqtt_test

import "testing/synctest"

// The first bytes of packets.
const (
	connect     = 0x10
	connack     = 0x20
	publish     = 0x30
	puback      = 0x40
	pubrec      = 0x50
	pubrel      = 0x62
	pubcomp     = 0x70
	subscribe   = 0x82
	suback      = 0x90
	unsubscribe = 0xa2
	unsuback    = 0xb0
	pingreq     = 0xc0
	pingresp    = 0xd0
	disconnect  = 0xe0

	retain, qos1, qos2, dup = 1, 2, 4, 8
)

// Properties.
const (
	payloadFormat, messageExpiry, contentType, responseTopic, correlationData = 0x01, 0x02, 0x03, 0x08, 0x09
	subscriptionID, sessionExpiry, assignedID, willDelay                      = 0x0b, 0x11, 0x12, 0x18
	receiveMaximum, aliasMaximum, alias, userProperty, packetSize             = 0x21, 0x22, 0x23, 0x26, 0x27
)

// hello describes a CONNECT.
type hello struct {
	id, user   string
	resume     bool
	keepAlive  int
	properties props
	will       []any // its properties, topic and payload
	willFlags  int
}

// stored asks for a session that lasts ten minutes, or before 5.0 as long as it may.
func stored(id string) hello {
	return hello{id: id, resume: true, properties: props{sessionExpiry, u32(600)}}
}

func (h hello) withWill(topic string, properties ...any) hello {
	h.will = []any{props(properties), text(topic), text(h.id)}
	return h
}

func (r *rig) greet(h hello) *client {
	c, name, flags, login := r.dial(), text("MQTT"), h.willFlags, []any{}
	if r.version == 3 {
		name = "MQIsdp"
	}
	if !h.resume {
		flags |= 0x02
	}
	if h.will != nil {
		flags |= 0x04
	}
	if h.user != "" {
		flags, login = flags|0xc0, []any{text(h.user), text("secret")}
	}
	c.send(connect, name, r.version, flags, u16(h.keepAlive), h.properties, text(h.id), h.will, login)
	return c
}

// connect wants no session to be present.
func (r *rig) connect(h hello) *client {
	r.t.Helper()
	c := r.greet(h)
	c.expectPrefix(connack, 0, 0)
	return c
}

func (r *rig) resume(h hello) *client {
	r.t.Helper()
	c := r.greet(h)
	c.expectPrefix(connack, 1, 0)
	return c
}

func (r *rig) client(id string) *client {
	r.t.Helper()
	return r.connect(hello{id: id})
}

// expectRefused takes the code of 3.1.1, or 0 if that has none, and the reason of 5.0.
func (c *client) expectRefused(code, reason int) {
	c.t.Helper()
	if c.version == 5 {
		c.expectPrefix(connack, 0, reason)
	} else if code != 0 {
		c.expect(connack, 0, code)
	}
	c.expectEnd()
}

func (c *client) newID() u16 {
	c.lastID++
	return u16(c.lastID)
}

func (c *client) subscribe(filter string, options int, properties ...any) *client {
	c.t.Helper()
	id := c.newID()
	c.send(subscribe, id, props(properties), text(filter), options)
	c.expect(suback, id, props{}, options&3)
	return c
}

func (c *client) unsubscribe(filter string) {
	c.t.Helper()
	id := c.newID()
	c.send(unsubscribe, id, props{}, text(filter))
	c.expect(unsuback, id, only5{0, 0})
}

// publish completes the exchange that the flags call for.
func (c *client) publish(flags int, topic, payload string, properties ...any) {
	c.t.Helper()
	switch id := c.newID(); flags &^ retain {
	case qos1:
		c.send(publish|flags, text(topic), id, props(properties), payload)
		c.expectPrefix(puback, id)
	case qos2:
		c.send(publish|flags, text(topic), id, props(properties), payload)
		c.expectPrefix(pubrec, id)
		c.send(pubrel, id)
		c.expect(pubcomp, id)
	default:
		c.send(publish|flags, text(topic), props(properties), payload)
		synctest.Wait()
	}
}

// receive checks the next message, and returns its packet identifier without acknowledging it.
func (c *client) receive(flags int, topic, payload string, properties ...any) (id u16) {
	c.t.Helper()
	rest := c.expectPrefix(publish|flags, text(topic))
	if flags&(qos1|qos2) != 0 {
		if id, rest = u16(rest[0])<<8|u16(rest[1]), rest[2:]; id == 0 {
			c.t.Fatal("the packet identifier is 0") // [5: 2.2.1-4] [3: 2.3.1-4]
		}
	}
	if want := c.encode(props(properties), payload); string(rest) != string(want) {
		c.t.Fatalf("on %s: got %.200q, want %.200q", topic, rest, want)
	}
	return id
}

// leave disconnects in good order.
func (c *client) leave(parts ...any) {
	c.t.Helper()
	c.send(disconnect, parts)
	c.expectEnd()
}
