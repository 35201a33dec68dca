// Package packet is the codec of MQTT 3.1, 3.1.1 and 5.0, from the server's
// side. Parsing checks all that the standards call malformed, trusts no declared
// length, and does not allocate: what it returns borrows its input.
package packet

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// Version is a protocol level.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

// Type is the kind of a packet.
type Type uint8

// The types. Will stands for the will in a CONNECT, which has properties of its own.
const (
	Will Type = iota
	TypeConnect
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

func (t Type) String() string {
	return [...]string{
		"packet type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t&15]
}

// Reserved is the type that no client or server may send.
const Reserved = Will

// Header is the first byte of a packet: its type and its flags.
type Header uint8

const (
	flagRetain Header = 1 << 0
	flagDup    Header = 1 << 3
)

// Type returns the packet's type.
func (h Header) Type() Type { return Type(h >> 4) }

// QoS returns that of a PUBLISH.
func (h Header) QoS() uint8 { return uint8(h >> 1 & 3) }

// Header returns the first byte of any packet of the type but a PUBLISH.
func (t Type) Header() Header {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return Header(t<<4) | 2
	}
	return Header(t << 4)
}

// Check refuses reserved flags. It is not for a PUBLISH.
func (h Header) Check(v Version) error {
	// 3.1 marks any packet that it sends again.
	if want := h.Type().Header(); h != want && (v != V31 || h != want|flagDup) {
		return Errorf(Malformed, "%v has the reserved flags %04b", h.Type(), h&15)
	}
	return nil
}

// MaxLength is the most that a packet can hold after its fixed header.
const MaxLength = 1<<28 - 1

// Split cuts the first packet off b, and returns its whole size, or 0 if it is
// incomplete. One larger than limit is refused as soon as its length is known.
func Split(b []byte, limit int) (h Header, body []byte, size int, err error) {
	if len(b) < 2 {
		return 0, nil, 0, nil
	}
	length, n := int(b[1]), 1
	if length >= 0x80 {
		if length, n = varint(b[1:]); n == 0 {
			return 0, nil, 0, nil
		} else if n < 0 {
			return 0, nil, 0, Errorf(Malformed, "the remaining length is not a variable byte integer")
		}
	}
	switch size = 1 + n + length; {
	case size > limit:
		return 0, nil, 0, Errorf(PacketTooLarge, "%v has %d bytes, and the limit is %d", Header(b[0]).Type(), size, limit)
	case size > len(b):
		return 0, nil, 0, nil
	}
	return Header(b[0]), b[1+n : size : size], size, nil
}

// Measure returns where the body of the well-formed packet that b begins with
// starts, and its whole size, which is 0 if b is too short to tell.
func Measure(b []byte) (h Header, start, size int) {
	if len(b) == 0 {
		return 0, 0, 0
	}
	length, n := varint(b[1:])
	if n <= 0 {
		return 0, 0, 0
	}
	return Header(b[0]), 1 + n, 1 + n + length
}

// varint returns a size of 0 for an incomplete integer, and -1 for a bad one.
// Some 3.1.1 clients pad theirs, so it need not be the shortest.
func varint(b []byte) (value, size int) {
	for i, c := range b {
		if value |= int(c&0x7f) << (7 * i); c < 0x80 {
			return value, i + 1
		} else if i == 3 {
			return 0, -1
		}
	}
	return 0, 0
}

func varintSize(n int) int {
	size := 1
	for ; n >= 0x80; n >>= 7 {
		size++
	}
	return size
}

// AppendHeader appends the fixed header of a packet with length bytes to follow.
func AppendHeader(b []byte, h Header, length int) []byte {
	return binary.AppendUvarint(append(b, byte(h)), uint64(length))
}

// AppendString appends a string, or binary data, of at most 65,535 bytes.
func AppendString[S string | []byte](b []byte, s S) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(s))), s...)
}

// IsText reports whether s can be sent as a string.
func IsText(s []byte) bool {
	return len(s) <= 0xffff && bytes.IndexByte(s, 0) < 0 && utf8.Valid(s)
}

// reader takes fields off a packet. After its first error it returns zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(reason Reason, format string, args ...any) {
	if r.rest = nil; r.err == nil {
		r.err = Errorf(reason, format, args...)
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(Malformed, "the packet ends inside a field")
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func bigEndian(b []byte) (n uint32) {
	for _, c := range b {
		n = n<<8 | uint32(c)
	}
	return n
}

func (r *reader) uint8() uint8   { return uint8(bigEndian(r.take(1))) }
func (r *reader) uint16() uint16 { return uint16(bigEndian(r.take(2))) }
func (r *reader) data() []byte   { return r.take(int(r.uint16())) }

func (r *reader) varint() int {
	value, n := varint(r.rest)
	if n <= 0 {
		r.fail(Malformed, "a variable byte integer is cut short or too long")
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *reader) text() []byte {
	s := r.data()
	if !IsText(s) {
		r.fail(Malformed, "a string is not UTF-8, or has a null character")
	}
	return s
}

func (r *reader) packetID() uint16 {
	id := r.uint16()
	if id == 0 {
		r.fail(ProtocolError, "the packet identifier is 0")
	}
	return id
}

func (r *reader) end() error {
	if len(r.rest) > 0 {
		r.fail(Malformed, "the packet has %d bytes after its last field", len(r.rest))
	}
	return r.err
}
