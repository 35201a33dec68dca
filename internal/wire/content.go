package wire

import "encoding/binary"

const (
	classBasic = 60

	// A content header is | class 2 | weight 2 | body size 8 | properties |.
	contentHeaderSize = 12
)

// ParseContentHeader reads the payload of a header frame. The properties
// borrow it and are not yet validated; see [Properties.Scan].
func ParseContentHeader(payload []byte) (bodySize uint64, props Properties, err error) {
	if len(payload) < contentHeaderSize || binary.BigEndian.Uint32(payload) != classBasic<<16 {
		return 0, nil, contentHeaderError(payload)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[contentHeaderSize:], nil
}

func contentHeaderError(payload []byte) error {
	if len(payload) < contentHeaderSize {
		return Errorf(FrameError, "content header of %d octets is too short", len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != classBasic {
		return Errorf(UnexpectedFrame, "expected content header for class %d, got one for class %d instead", classBasic, class)
	}
	return Errorf(UnexpectedFrame, "expected content header for class %d, got one with a weight instead", classBasic)
}

// AppendContentHeader appends a header frame. Empty props stand for [NoProperties].
func AppendContentHeader(dst []byte, channel uint16, bodySize int, props Properties) []byte {
	size := contentHeaderSize + max(len(props), propertyFlagsSize)
	dst, b := extend(dst, size+FrameOverhead)
	_ = b[20]
	putFrameStart(b, FrameHeader, channel, size)
	binary.BigEndian.PutUint32(b[7:], classBasic<<16)
	binary.BigEndian.PutUint64(b[11:], uint64(bodySize))
	b[19], b[20] = 0, 0
	b[len(b)-1] = FrameEnd
	copy(b[19:], props)
	return dst
}

// AppendBody appends body as frames of at most frameMax bytes, overhead
// included. An empty body takes no frame. A frameMax of 0 sets no limit.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	room := frameMax - FrameOverhead
	if room <= 0 {
		room = len(body)
	}
	for len(body) > 0 {
		size := min(len(body), room)
		dst = appendFrameStart(dst, FrameBody, channel, size)
		dst = append(append(dst, body[:size]...), FrameEnd)
		body = body[size:]
	}
	return dst
}

// AppendBodyFrameStart appends the start of a body frame. The caller follows
// it with size bytes and [FrameEnd].
func AppendBodyFrameStart(dst []byte, channel uint16, size int) []byte {
	return appendFrameStart(dst, FrameBody, channel, size)
}
