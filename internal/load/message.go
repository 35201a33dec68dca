package load

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/warren/warren/internal/wire"
)

// StampSize is the size of a [Stamp], and so of the smallest body.
const StampSize = 16

// Stamp opens every body:
//
//	| publisher 2 | sequence 6 | sent 8 |
type Stamp struct {
	Publisher uint16
	Sequence  uint64
	Sent      time.Duration // since the flow began
}

const sequenceBits = 48

// Put writes the stamp at the start of a body.
func (s Stamp) Put(body []byte) {
	binary.BigEndian.PutUint64(body[8:], uint64(s.Sent))
	binary.BigEndian.PutUint64(body, uint64(s.Publisher)<<sequenceBits|s.Sequence)
}

func parseStamp(body []byte) Stamp {
	sent, id := binary.BigEndian.Uint64(body[8:]), binary.BigEndian.Uint64(body)
	return Stamp{uint16(id >> sequenceBits), id & (1<<sequenceBits - 1), time.Duration(sent)}
}

// Properties returns those of a message. With headers it also has a content type and an id, as an application's would.
func Properties(persistent bool, headers int) wire.Properties {
	mode := byte(1)
	if persistent {
		mode = 2
	}
	p := wire.NoProperties().With(wire.DeliveryMode, []byte{mode})
	if headers == 0 {
		return p
	}
	var table wire.Table
	for i := range headers {
		table = wire.AppendField(table, fmt.Sprint("header-", i), wire.TextValue("abcdefgh"))
	}
	return p.With(wire.ContentType, []byte("application/json")).With(wire.Headers, table).With(wire.MessageID, []byte(rand.Text()))
}

// Content describes a message, whose body is random.
type Content struct {
	Size       int // at least StampSize
	Properties wire.Properties
	Channel    uint16 // 0 means 1
	FrameMax   int    // 0 means FrameMax
	// Vary, if set, changes each copy: its header frame, and the start of its body.
	Vary func(header, body []byte, s Stamp)
}

// Template is an encoded publish, to be sent many times with a fresh stamp.
type Template struct {
	method, content []byte
	body            int // offset of its first byte in content
	channel         uint16
	vary            func(header, body []byte, s Stamp)
}

// To encodes the message for an address.
func (c Content) To(exchange, key string) *Template {
	t := Template{channel: cmp.Or(c.Channel, 1), vary: c.Vary}
	t.content = wire.AppendContentHeader(nil, t.channel, c.Size, c.Properties)
	t.body = len(t.content) + wire.FrameOverhead - 1
	body := make([]byte, c.Size)
	_, _ = rand.Read(body) // never fails
	t.content = wire.AppendBody(t.content, t.channel, body, cmp.Or(c.FrameMax, FrameMax))
	return t.To(exchange, key)
}

// To returns the same message for another address. They share their content.
func (t Template) To(exchange, key string) *Template {
	t.method = wire.AppendMethod(nil, t.channel, &wire.BasicPublish{Exchange: exchange, RoutingKey: key})
	return &t
}

// Publish adds a message to what is held.
func (c *Conn) Publish(t *Template, s Stamp) {
	c.out = append(append(c.out, t.method...), t.content...)
	content := c.out[len(c.out)-len(t.content):]
	if s.Put(content[t.body:]); t.vary != nil {
		t.vary(content[:t.body], content[t.body:], s)
	}
}
