package wire

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// Properties is a message's encoded property list: a 16-bit word with a flag
// for each [Property], from the top bit down, and then the flagged values.
//
// Methods other than Scan expect a list that Scan accepted, or an empty one.
type Properties []byte

// Property names one property of the basic class.
type Property uint8

// The properties, in wire order.
const (
	ContentType Property = iota
	ContentEncoding
	Headers
	DeliveryMode
	Priority
	CorrelationID
	ReplyTo
	Expiration
	MessageID
	Timestamp
	MessageType
	UserID
	AppID
	ClusterID
)

const (
	propertyFlagsSize = 2

	// RabbitMQ ignores both spare flags. The lower one announces a second flag
	// word, though, and would make consumers misread the message.
	unusedFlag       = 1 << 1
	continuationFlag = 1 << 0
)

func (p Property) flag() uint16 { return 0x8000 >> p }

// layout returns the size of p's length prefix or, if it has none, of its value.
func (p Property) layout() (prefix, fixed int) {
	switch p {
	case Headers:
		return 4, 0
	case DeliveryMode, Priority:
		return 0, 1
	case Timestamp:
		return 0, 8
	}
	return 1, 0
}

// NoProperties returns the list of a message that sets none.
func NoProperties() Properties { return Properties{0, 0} }

// Summary holds the properties that the broker acts on. Its slices borrow the
// list and are nil only if the property is absent.
type Summary struct {
	Headers                     Table
	DeliveryMode, Priority      uint8
	ReplyTo, Expiration, UserID []byte
}

// Scan validates p, headers included, and overwrites *s.
func (p Properties) Scan(s *Summary) error {
	*s = Summary{}
	if len(p) < propertyFlagsSize {
		return Errorf(FrameError, "content header has no property flags")
	}
	flags := binary.BigEndian.Uint16(p)
	if flags&continuationFlag != 0 {
		return Errorf(FrameError, "content header has more property flags than class %d defines", classBasic)
	}
	at := propertyFlagsSize
	for flags &^= unusedFlag; flags != 0; {
		which := Property(bits.LeadingZeros16(flags))
		flags &^= which.flag()
		start, end := p.span(which, at)
		if end > uint64(len(p)) {
			return Errorf(FrameError, "content header ends inside a property")
		}
		at = int(end)
		switch which {
		case Headers:
			s.Headers = Table(p[start:end:end])
			if err := s.Headers.Validate(); err != nil {
				return err
			}
		case DeliveryMode:
			s.DeliveryMode = p[start]
		case Priority:
			s.Priority = p[start]
		case ReplyTo:
			s.ReplyTo = p[start:end:end]
		case Expiration:
			s.Expiration = p[start:end:end]
		case UserID:
			s.UserID = p[start:end:end]
		}
	}
	if at != len(p) {
		return Errorf(FrameError, "content header has %d octets after its last property", len(p)-at)
	}
	return nil
}

// span returns the bounds of the value of the property encoded at an offset.
// The end lies beyond p if the property is truncated.
func (p Properties) span(which Property, at int) (start int, end uint64) {
	prefix, size := which.layout()
	start = at + prefix
	end = uint64(start + size)
	if start <= len(p) {
		end += bigEndian(p[at:start])
	}
	return start, end
}

func (p Properties) flags() uint16 {
	if len(p) < propertyFlagsSize {
		return 0
	}
	return binary.BigEndian.Uint16(p)
}

// locate returns where a property's prefix and value start and where it ends.
// All three are the place it would take if it is absent.
func (p Properties) locate(want Property) (at, start, end int) {
	at = min(propertyFlagsSize, len(p))
	for flags := p.flags(); flags != 0; {
		which := Property(bits.LeadingZeros16(flags))
		flags &^= which.flag()
		start, end := p.span(which, at)
		if which > want || end > uint64(len(p)) {
			break
		}
		if which == want {
			return at, start, int(end)
		}
		at = int(end)
	}
	return at, at, at
}

// Get returns a property's value without its length prefix. It borrows p.
func (p Properties) Get(which Property) ([]byte, bool) {
	if p.flags()&which.flag() == 0 {
		return nil, false
	}
	at, start, end := p.locate(which)
	return p[start:end:end], end > at
}

// Headers returns the headers, or nil if there are none. They borrow p.
func (p Properties) Headers() Table {
	t, _ := p.Get(Headers)
	return t
}

// With returns a copy of p with a property set. The value has no length
// prefix. A string is cut to 255 bytes; a number must have its exact size, one
// byte or, for Timestamp, eight.
func (p Properties) With(which Property, value []byte) Properties {
	at, _, end := p.locate(which)
	out := p.copyUpTo(at, p.flags()|which.flag(), 4+len(value))
	switch prefix, fixed := which.layout(); {
	case prefix == 1:
		out = appendShortString(out, value)
	case prefix == 4:
		out = appendLongString(out, value)
	case len(value) == fixed:
		out = append(out, value...)
	default:
		panic(fmt.Sprintf("wire: property %d takes %d bytes, not %d", which, fixed, len(value)))
	}
	return append(out, p[end:]...)
}

// Without returns a copy of p that lacks a property.
func (p Properties) Without(which Property) Properties {
	at, _, end := p.locate(which)
	return append(p.copyUpTo(at, p.flags()&^which.flag(), 0), p[end:]...)
}

// copyUpTo starts a copy of p under new flags, with room for all of it and extra.
func (p Properties) copyUpTo(at int, flags uint16, extra int) Properties {
	out := make(Properties, max(at, propertyFlagsSize), max(len(p), propertyFlagsSize)+extra)
	copy(out, p[:at])
	binary.BigEndian.PutUint16(out, flags)
	return out
}
