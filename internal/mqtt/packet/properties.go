package packet

import (
	"encoding/binary"
	"iter"
)

// MaxUserProperties is the most user properties that one packet may have.
const MaxUserProperties = 128

// Property identifies a property of 5.0.
type Property uint8

// The properties that a client may send, and those that Warren does.
const (
	PayloadFormat       Property = 0x01
	MessageExpiry       Property = 0x02
	ContentType         Property = 0x03
	ResponseTopic       Property = 0x08
	CorrelationData     Property = 0x09
	SubscriptionID      Property = 0x0b
	SessionExpiry       Property = 0x11
	AssignedClientID    Property = 0x12
	AuthMethod          Property = 0x15
	AuthData            Property = 0x16
	RequestProblemInfo  Property = 0x17
	WillDelay           Property = 0x18
	RequestResponseInfo Property = 0x19
	ServerReference     Property = 0x1c
	ReasonString        Property = 0x1f
	ReceiveMaximum      Property = 0x21
	TopicAliasMaximum   Property = 0x22
	TopicAlias          Property = 0x23
	UserProperty        Property = 0x26
	MaximumPacketSize   Property = 0x27
)

type encoding uint8

// A number's encoding is its size.
const (
	asFlag   encoding = 1
	asUint16 encoding = 2
	asUint32 encoding = 4
	asVarint encoding = 5
	asText   encoding = 6
	asData   encoding = 7
	asPair   encoding = 8
)

const (
	inMessages = 1<<TypePublish | 1<<Will
	inAcks     = 1<<TypePuback | 1<<TypePubrec | 1<<TypePubrel | 1<<TypePubcomp
)

var propertyRules = [256]struct {
	encoding encoding
	in       uint16 // the types that a client may send it in
	positive bool
}{
	PayloadFormat:       {encoding: asFlag, in: inMessages},
	MessageExpiry:       {encoding: asUint32, in: inMessages},
	ContentType:         {encoding: asText, in: inMessages},
	ResponseTopic:       {encoding: asText, in: inMessages},
	CorrelationData:     {encoding: asData, in: inMessages},
	SubscriptionID:      {encoding: asVarint, in: 1 << TypeSubscribe, positive: true},
	SessionExpiry:       {encoding: asUint32, in: 1<<TypeConnect | 1<<TypeDisconnect},
	AssignedClientID:    {encoding: asText},
	AuthMethod:          {encoding: asText, in: 1 << TypeConnect},
	AuthData:            {encoding: asData, in: 1 << TypeConnect},
	RequestProblemInfo:  {encoding: asFlag, in: 1 << TypeConnect},
	WillDelay:           {encoding: asUint32, in: 1 << Will},
	RequestResponseInfo: {encoding: asFlag, in: 1 << TypeConnect},
	ServerReference:     {encoding: asText, in: 1 << TypeDisconnect},
	ReasonString:        {encoding: asText, in: inAcks | 1<<TypeDisconnect},
	ReceiveMaximum:      {encoding: asUint16, in: 1 << TypeConnect, positive: true},
	TopicAliasMaximum:   {encoding: asUint16, in: 1 << TypeConnect},
	TopicAlias:          {encoding: asUint16, in: 1 << TypePublish},
	UserProperty:        {encoding: asPair, in: 0xffff},
	MaximumPacketSize:   {encoding: asUint32, in: 1 << TypeConnect, positive: true},
}

// Properties is an encoded list of properties, without its length. Methods
// other than Check expect one that Check accepts.
type Properties []byte

// Field is one property. Which parts are set depends on its encoding.
type Field struct {
	ID         Property
	Number     uint32
	Name, Data []byte // only a user property has a name
}

func (r *reader) field() (f Field) {
	f.ID = Property(r.uint8())
	switch e := propertyRules[f.ID].encoding; e {
	case asFlag, asUint16, asUint32:
		f.Number = bigEndian(r.take(int(e)))
	case asVarint:
		f.Number = uint32(r.varint())
	case asPair:
		f.Name, f.Data = r.data(), r.data()
	case asText, asData:
		f.Data = r.data()
	default:
		r.fail(Malformed, "there is no property %#02x", uint8(f.ID))
	}
	return f
}

// Check validates the list as part of a client's packet.
func (p Properties) Check(in Type) error {
	r := reader{rest: p}
	var seen uint64
	for users := 0; len(r.rest) > 0; {
		f := r.field()
		switch rule := &propertyRules[f.ID]; {
		case r.err != nil:
		case f.ID == SubscriptionID && in == TypePublish:
			r.fail(ProtocolError, "a client may not publish with a subscription identifier")
		case rule.in&(1<<in) == 0:
			r.fail(Malformed, "property %#02x does not belong here", uint8(f.ID))
		case rule.encoding != asData && (!IsText(f.Name) || !IsText(f.Data)):
			r.fail(Malformed, "property %#02x is not UTF-8, or has a null character", uint8(f.ID))
		case f.ID == UserProperty:
			if users++; users > MaxUserProperties {
				r.fail(QuotaExceeded, "a packet may have at most %d user properties", MaxUserProperties)
			}
		case seen&(1<<f.ID) != 0:
			r.fail(ProtocolError, "property %#02x is given twice", uint8(f.ID))
		case rule.positive && f.Number == 0 || rule.encoding == asFlag && f.Number > 1:
			r.fail(ProtocolError, "property %#02x cannot be %d", uint8(f.ID), f.Number)
		case f.ID == ResponseTopic && !IsTopic(f.Data):
			r.fail(ProtocolError, "the response topic is empty or has a wildcard")
		}
		seen |= 1 << f.ID
	}
	return r.err
}

func (r *reader) properties(v Version, in Type) Properties {
	if v != V5 {
		return nil
	}
	p := Properties(r.take(r.varint()))
	if err := p.Check(in); err != nil {
		r.rest, r.err = nil, err
		return nil
	}
	return p
}

// All returns the properties in order.
func (p Properties) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for r := (reader{rest: p}); len(r.rest) > 0 && yield(r.field()); {
		}
	}
}

// Get returns a property.
func (p Properties) Get(id Property) (Field, bool) {
	for f := range p.All() {
		if f.ID == id {
			return f, true
		}
	}
	return Field{}, false
}

// Number returns a numeric property, or the given value if it is absent.
func (p Properties) Number(id Property, absent uint32) uint32 {
	if f, ok := p.Get(id); ok {
		return f.Number
	}
	return absent
}

// Append adds a property, as append does.
func (p Properties) Append(f Field) Properties {
	p = append(p, byte(f.ID))
	switch propertyRules[f.ID].encoding {
	case asFlag:
		return append(p, byte(f.Number))
	case asUint16:
		return binary.BigEndian.AppendUint16(p, uint16(f.Number))
	case asUint32:
		return binary.BigEndian.AppendUint32(p, f.Number)
	case asVarint:
		return binary.AppendUvarint(p, uint64(f.Number))
	case asPair:
		p = AppendString(p, f.Name)
	}
	return AppendString(p, f.Data)
}

func (p Properties) size() int { return varintSize(len(p)) + len(p) }

func (p Properties) appendTo(b []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(p))), p...)
}
