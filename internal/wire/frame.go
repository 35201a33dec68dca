package wire

import (
	"encoding/binary"
	"slices"
)

// ProtocolHeader is what a client sends first.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// The frame types.
const (
	FrameMethod    = 1
	FrameHeader    = 2
	FrameBody      = 3
	FrameHeartbeat = 8
)

const (
	// FrameEnd is the last byte of every frame.
	FrameEnd = 0xCE
	// FrameOverhead is the number of bytes around a payload.
	FrameOverhead = frameStartSize + 1
	// FrameMinSize is the lowest frame_max that peers may agree on.
	FrameMinSize = 4096

	frameStartSize = 7
)

// Frame is the unit of the protocol:
//
//	| type 1 | channel 2 | size 4 | payload | FrameEnd 1 |
type Frame struct {
	Type    uint8
	Channel uint16
	Payload []byte
}

// ParseFrame returns the frame at the start of b and its length. The payload
// borrows b. If the frame is incomplete, n is 0 and err is nil; a bad type or
// size is reported without waiting for the payload.
//
// Some clients forget the overhead when they split a body, so, like RabbitMQ,
// it lets the payload alone reach frameMax. A frameMax of 0 sets no limit.
func ParseFrame(b []byte, frameMax int) (f Frame, n int, err error) {
	if len(b) < frameStartSize {
		return Frame{}, 0, nil
	}
	kind, size := b[0], uint64(binary.BigEndian.Uint32(b[3:]))
	if (kind < FrameMethod || kind > FrameBody) && (kind != FrameHeartbeat || size != 0) {
		return Frame{}, 0, Errorf(FrameError, "type %d, %d octets: unknown_frame", kind, size)
	}
	if size > uint64(frameMax) && frameMax != 0 {
		return Frame{}, 0, Errorf(FrameError, "type %d: {frame_too_large,%d,%d}", kind, size, frameMax-FrameOverhead)
	}
	end := frameStartSize + size
	if end >= uint64(len(b)) {
		return Frame{}, 0, nil
	}
	if b[end] != FrameEnd {
		return Frame{}, 0, Errorf(FrameError, "type %d, %d octets: {invalid_frame_end_marker,%d}", kind, size, b[end])
	}
	return Frame{kind, binary.BigEndian.Uint16(b[1:]), b[frameStartSize:end:end]}, int(end) + 1, nil
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(appendFrameStart(dst, FrameHeartbeat, 0, 0), FrameEnd)
}

func appendFrameStart(dst []byte, kind uint8, channel uint16, size int) []byte {
	return append(dst, kind, byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// putFrameStart writes a frame's first seven bytes with one store, and so
// clears the eighth.
func putFrameStart(b []byte, kind uint8, channel uint16, size int) {
	binary.BigEndian.PutUint64(b, uint64(kind)<<56|uint64(channel)<<40|uint64(uint32(size))<<8)
}

// extend lengthens dst by n bytes, which it also returns for the caller to fill.
func extend(dst []byte, n int) (whole, added []byte) {
	whole = slices.Grow(dst, n)[:len(dst)+n]
	return whole, whole[len(dst):]
}
