package packet

import "encoding/binary"

// Publish is a PUBLISH, or a will.
type Publish struct {
	Topic       []byte // in 5.0, empty if an alias stands for it
	Properties  Properties
	Payload     []byte
	ID          uint16
	QoS         uint8
	Retain, Dup bool
}

// IsTopic reports whether a message can be published to name.
func IsTopic(name []byte) bool {
	plain := true
	for _, c := range name {
		if c == '+' || c == '#' {
			return false
		}
		plain = plain && c-1 < 0x7f
	}
	return len(name) > 0 && (plain && len(name) <= 0xffff || IsText(name))
}

// Parse overwrites p.
func (p *Publish) Parse(h Header, body []byte, v Version) error {
	r := reader{rest: body}
	p.QoS, p.Retain, p.Dup, p.ID = h.QoS(), h&flagRetain != 0, h&flagDup != 0, 0
	switch p.Topic = r.data(); {
	case p.QoS > 2:
		r.fail(Malformed, "there is no QoS 3")
	case p.QoS == 0 && p.Dup && v != V31:
		r.fail(Malformed, "a message of QoS 0 cannot be a duplicate")
	case IsTopic(p.Topic) || len(p.Topic) == 0 && v == V5:
	case IsText(p.Topic):
		r.fail(BadTopic, "the topic %.100q is empty or has a wildcard", p.Topic)
	default:
		r.fail(Malformed, "the topic is not UTF-8, or has a null character")
	}
	if p.QoS > 0 {
		p.ID = r.packetID()
	}
	p.Properties = r.properties(v, TypePublish)
	p.Payload = r.rest
	return r.err
}

// Glance returns only the QoS, identifier and DUP flag of a well-formed PUBLISH whose QoS is not 0.
func Glance(h Header, body []byte) Publish {
	r := reader{rest: body}
	r.data()
	return Publish{QoS: h.QoS(), Dup: h&flagDup != 0, ID: r.uint16()}
}

func (p *Publish) length(v Version) int {
	n := 2 + len(p.Topic) + len(p.Payload)
	if p.QoS > 0 {
		n += 2
	}
	if v == V5 {
		n += p.Properties.size()
	}
	return n
}

// Size returns the size of the whole packet.
func (p *Publish) Size(v Version) int {
	n := p.length(v)
	return 1 + varintSize(n) + n
}

// AppendHead appends all of the packet but its payload.
func (p *Publish) AppendHead(b []byte, v Version) []byte {
	h := TypePublish.Header() | Header(p.QoS<<1)
	if p.Retain {
		h |= flagRetain
	}
	if p.Dup {
		h |= flagDup
	}
	if b = AppendString(AppendHeader(b, h, p.length(v)), p.Topic); p.QoS > 0 {
		b = binary.BigEndian.AppendUint16(b, p.ID)
	}
	if v == V5 {
		b = p.Properties.appendTo(b)
	}
	return b
}

// Ack is a PUBACK, PUBREC, PUBREL or PUBCOMP.
type Ack struct {
	Type   Type
	Reason Reason
	ID     uint16
}

// ParseAck parses a packet of one of Ack's types.
func ParseAck(t Type, body []byte, v Version) (Ack, error) {
	r := reader{rest: body}
	a := Ack{Type: t, ID: r.packetID()}
	a.Reason, _ = r.outcome(v, t)
	return a, r.end()
}

// Append appends the packet.
func (a Ack) Append(b []byte, v Version) []byte {
	if v == V5 && a.Reason != Success {
		return append(b, byte(a.Type.Header()), 3, byte(a.ID>>8), byte(a.ID), byte(a.Reason))
	}
	return append(b, byte(a.Type.Header()), 2, byte(a.ID>>8), byte(a.ID))
}
