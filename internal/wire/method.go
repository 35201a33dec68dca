package wire

import (
	"encoding/binary"
	"fmt"
)

// MethodID is a class id in the high half and a method id in the low half, as
// they open a method frame.
type MethodID uint32

const methodIDSize = 4

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// String returns the specification's name, such as "basic.publish".
func (id MethodID) String() string {
	if row, ok := methods[id]; ok {
		return row.name
	}
	return fmt.Sprintf("method %d.%d", id.Class(), uint16(id))
}

// Method is a pointer to one of this package's method structs.
type Method interface {
	ID() MethodID
	// walk shows c every field in wire order, reserved ones included.
	walk(c *codec)
}

// PeekMethod returns the id in a method frame's payload, or 0 if it is too short.
func PeekMethod(payload []byte) MethodID {
	if len(payload) < methodIDSize {
		return 0
	}
	return MethodID(binary.BigEndian.Uint32(payload))
}

// ParseMethod decodes a method frame's payload. The result shares nothing with
// it, and its tables are valid.
func ParseMethod(payload []byte) (Method, error) {
	if len(payload) < methodIDSize {
		return nil, Errorf(FrameError, "method frame of %d octets is too short", len(payload))
	}
	id := PeekMethod(payload)
	row, ok := methods[id]
	if !ok {
		return nil, Errorf(FrameError, "cannot decode unknown %v", id)
	}
	m := row.create()
	c := codec{decoding: true, buf: payload[methodIDSize:], id: id}
	m.walk(&c)
	if c.err != nil {
		return nil, c.err
	}
	if len(c.buf) > 0 {
		return nil, lengthError(payload)
	}
	return m, nil
}

// AppendMethod appends m as a whole frame. Short strings are cut to 255 bytes,
// and a reply text that was cut ends in "...".
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	c := codec{buf: appendFrameStart(dst, FrameMethod, channel, 0), id: m.ID()}
	payload := len(c.buf)
	c.methodID(&c.id)
	m.walk(&c)
	binary.BigEndian.PutUint32(c.buf[payload-4:], uint32(len(c.buf)-payload))
	return append(c.buf, FrameEnd)
}
