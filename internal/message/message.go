// Package message is the stored form of a message and the pooled memory that
// holds it. A message is encoded once, when it arrives; memory, the journal
// and segments all hold those same bytes, and nothing changes them afterwards.
package message

import (
	"encoding/binary"

	"github.com/warren/warren/internal/wire"
)

// Message is an encoded message. Integers are little-endian.
//
//	0       4          8       9          10       16
//	| size | body size | flags | priority | time   | [ttl] | address | properties | body |
//	  u32    u32         u8      u8         u48      u64
//
// size counts the whole message. time is when the broker took it, in Unix
// milliseconds. ttl, in milliseconds, is there only with the flag Expires.
// address is the exchange and the routing key, as two AMQP short strings, and
// properties are those of the AMQP content header.
type Message []byte

// Flags say what the broker needs to know without decoding the properties.
type Flags uint8

// The flags of a message.
const (
	Persistent Flags = 1 << iota // delivery mode 2
	Expires                      // it has a time to live of its own
	Copied                       // a CC or BCC header adds routing keys
	Blind                        // it has a BCC header, which consumers must not see
	Shared                       // it went to several queues, so a segment may hold it once for all
)

const (
	fixedBytes = 16
	ttlBytes   = 8
	// MinSize is the size of a message with no address, properties or body.
	MinSize = fixedBytes + 2 + 2
)

// Envelope is everything about a message but its body.
type Envelope struct {
	Flags      Flags
	Priority   uint8
	TimeMillis int64
	TTLMillis  int64 // meaningful with the flag Expires
	Address    []byte
	Properties wire.Properties
}

func (e *Envelope) size() int {
	n := fixedBytes + len(e.Address) + len(e.Properties)
	if e.Flags&Expires != 0 {
		n += ttlBytes
	}
	return n
}

// put writes the envelope to the start of dst and returns its length.
func (e *Envelope) put(dst []byte, size, bodySize int) int {
	binary.LittleEndian.PutUint64(dst, uint64(size)|uint64(bodySize)<<32)
	binary.LittleEndian.PutUint64(dst[8:], uint64(e.Flags)|uint64(e.Priority)<<8|uint64(e.TimeMillis)<<16)
	n := fixedBytes
	if e.Flags&Expires != 0 {
		binary.LittleEndian.PutUint64(dst[n:], uint64(e.TTLMillis))
		n += ttlBytes
	}
	n += copy(dst[n:], e.Address)
	return n + copy(dst[n:], e.Properties)
}

// First returns the message at the start of b, which must hold whole messages.
func First(b []byte) Message {
	return Message(b[:binary.LittleEndian.Uint32(b)])
}

// Count returns how many messages b holds, and false if it holds anything
// but whole, well-formed messages. It is for bytes that come from disk.
func Count(b []byte) (n int, ok bool) {
	for ; len(b) > 0; n++ {
		if len(b) < MinSize {
			return 0, false
		}
		size := uint64(binary.LittleEndian.Uint32(b))
		if size < MinSize || size > uint64(len(b)) || !Message(b[:size]).wellFormed() {
			return 0, false
		}
		b = b[size:]
	}
	return n, true
}

func (m Message) wellFormed() bool {
	body, at := len(m)-m.BodySize(), m.addressStart()
	for range 2 {
		if at >= body {
			return false
		}
		at += 1 + int(m[at])
	}
	return at+2 <= body
}

// BodySize returns the length of the body.
func (m Message) BodySize() int { return int(binary.LittleEndian.Uint32(m[4:])) }

// Is reports whether the message has any of the flags.
func (m Message) Is(f Flags) bool { return Flags(m[8])&f != 0 }

// Mark sets flags. Only the message's maker calls it, before anyone else can see it.
func (m Message) Mark(f Flags) { m[8] |= byte(f) }

// Stamp sets the time, on the same terms as Mark.
func (m Message) Stamp(timeMillis int64) {
	binary.LittleEndian.PutUint64(m[8:], uint64(m.Traits())|uint64(timeMillis)<<16)
}

// Traits returns the flags and the priority. Queues treat messages alike if these are equal.
func (m Message) Traits() uint16 { return binary.LittleEndian.Uint16(m[8:]) }

// Priority returns the priority property, or 0.
func (m Message) Priority() uint8 { return m[9] }

// TimeMillis returns when the broker took the message.
func (m Message) TimeMillis() int64 { return int64(binary.LittleEndian.Uint64(m[8:]) >> 16) }

// TTLMillis returns the message's own time to live. It needs the flag Expires.
func (m Message) TTLMillis() int64 { return int64(binary.LittleEndian.Uint64(m[fixedBytes:])) }

func (m Message) addressStart() int {
	if m.Is(Expires) {
		return fixedBytes + ttlBytes
	}
	return fixedBytes
}

// Parts returns the address, properties and body, which borrow the message.
func (m Message) Parts() (address []byte, properties wire.Properties, body []byte) {
	start := m.addressStart()
	key := start + 1 + int(m[start])
	end := key + 1 + int(m[key])
	bodyStart := len(m) - m.BodySize()
	return m[start:end], wire.Properties(m[end:bodyStart]), m[bodyStart:]
}
