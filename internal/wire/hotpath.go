package wire

import "encoding/binary"

// Publish is a basic.publish read in place.
type Publish struct {
	Address              []byte // see [AppendAddress]
	Mandatory, Immediate bool
}

// ParsePublish reads a payload that [PeekMethod] found to be a basic.publish.
// The address borrows it.
func ParsePublish(payload []byte) (Publish, error) {
	const address = methodIDSize + 2 // after the reserved short
	if len(payload) > address {
		if key := address + 1 + int(payload[address]); key < len(payload) {
			if end := key + 1 + int(payload[key]); end == len(payload)-1 {
				bits := payload[end]
				return Publish{payload[address:end:end], bits&1 != 0, bits&2 != 0}, nil
			}
		}
	}
	return Publish{}, lengthError(payload)
}

// Settle is a basic.ack, basic.nack or basic.reject.
type Settle struct {
	Tag               uint64
	Multiple, Requeue bool
}

// The three settling methods are all | id 4 | delivery tag 8 | bits 1 |.
const settleSize = methodIDSize + 8 + 1

// ParseSettle reads the payload of a basic.ack, basic.nack or basic.reject.
func ParseSettle(payload []byte) (Settle, error) {
	if len(payload) != settleSize {
		return Settle{}, lengthError(payload)
	}
	tag, bits := binary.BigEndian.Uint64(payload[methodIDSize:]), payload[settleSize-1]
	switch id := PeekMethod(payload); id {
	case IDBasicAck:
		return Settle{Tag: tag, Multiple: bits&1 != 0}, nil
	case IDBasicNack:
		return Settle{Tag: tag, Multiple: bits&1 != 0, Requeue: bits&2 != 0}, nil
	case IDBasicReject:
		return Settle{Tag: tag, Requeue: bits&1 != 0}, nil
	default:
		return Settle{}, Errorf(CommandInvalid, "%v settles no delivery", id)
	}
}

func lengthError(payload []byte) error {
	return Errorf(FrameError, "cannot decode %v: its fields do not add up to %d octets", PeekMethod(payload), len(payload))
}

// AppendDeliver appends a basic.deliver frame.
func AppendDeliver(dst []byte, channel uint16, consumerTag string, deliveryTag uint64, redelivered bool, address []byte) []byte {
	consumerTag = consumerTag[:min(len(consumerTag), maxShortString)]
	size := methodIDSize + 1 + len(consumerTag) + 8 + 1 + len(address)
	dst, b := extend(dst, size+FrameOverhead)
	_ = b[11]
	putFrameStart(b, FrameMethod, channel, size)
	binary.BigEndian.PutUint32(b[7:], uint32(IDBasicDeliver))
	b[11] = byte(len(consumerTag))
	rest := b[12+len(consumerTag):]
	rest[8] = bit(redelivered)
	binary.BigEndian.PutUint64(rest, deliveryTag)
	rest[len(rest)-1] = FrameEnd
	copy(b[12:], consumerTag)
	copy(rest[9:], address)
	return dst
}

// AppendConfirm appends a basic.ack frame, or a basic.nack if ack is false.
func AppendConfirm(dst []byte, channel uint16, tag uint64, multiple, ack bool) []byte {
	id := IDBasicNack
	if ack {
		id = IDBasicAck
	}
	dst, b := extend(dst, settleSize+FrameOverhead)
	b[20] = FrameEnd
	putFrameStart(b, FrameMethod, channel, settleSize)
	binary.BigEndian.PutUint32(b[7:], uint32(id))
	binary.BigEndian.PutUint64(b[11:], tag)
	b[19] = bit(multiple)
	return dst
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
