package admin

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"

	"github.com/warren/warren/internal/wire"
)

// Properties are those of a message. One that is not set is nil.
type Properties struct {
	ContentType     *string `json:"content_type,omitempty"`
	ContentEncoding *string `json:"content_encoding,omitempty"`
	Headers         *Table  `json:"headers,omitempty"`
	DeliveryMode    *Number `json:"delivery_mode,omitempty"`
	Priority        *Number `json:"priority,omitempty"`
	CorrelationID   *string `json:"correlation_id,omitempty"`
	ReplyTo         *string `json:"reply_to,omitempty"`
	Expiration      *string `json:"expiration,omitempty"`
	MessageID       *string `json:"message_id,omitempty"`
	Timestamp       *Number `json:"timestamp,omitempty"`
	Type            *string `json:"type,omitempty"`
	UserID          *string `json:"user_id,omitempty"`
	AppID           *string `json:"app_id,omitempty"`
	ClusterID       *string `json:"cluster_id,omitempty"`
}

// UnmarshalJSON also takes the [] that RabbitMQ writes for no properties.
func (p *Properties) UnmarshalJSON(b []byte) error {
	type plain Properties
	if isEmpty(b) {
		return nil
	}
	return json.Unmarshal(b, (*plain)(p))
}

type property[T any] struct {
	name  string
	which wire.Property
	field **T
}

func (p *Properties) texts() []property[string] {
	return []property[string]{
		{"content_type", wire.ContentType, &p.ContentType}, {"content_encoding", wire.ContentEncoding, &p.ContentEncoding},
		{"correlation_id", wire.CorrelationID, &p.CorrelationID}, {"reply_to", wire.ReplyTo, &p.ReplyTo},
		{"expiration", wire.Expiration, &p.Expiration}, {"message_id", wire.MessageID, &p.MessageID},
		{"type", wire.MessageType, &p.Type}, {"user_id", wire.UserID, &p.UserID},
		{"app_id", wire.AppID, &p.AppID}, {"cluster_id", wire.ClusterID, &p.ClusterID},
	}
}

func (p *Properties) octets() []property[Number] {
	return []property[Number]{{"delivery_mode", wire.DeliveryMode, &p.DeliveryMode}, {"priority", wire.Priority, &p.Priority}}
}

func (p *Properties) encode() (wire.Properties, error) {
	encoded := wire.NoProperties()
	for _, text := range p.texts() {
		if s := *text.field; s != nil {
			if err := checkShort("property "+text.name, *s); err != nil {
				return nil, err
			}
			encoded = encoded.With(text.which, []byte(*s))
		}
	}
	for _, octet := range p.octets() {
		if n := *octet.field; n != nil {
			if *n < 0 || *n > math.MaxUint8 {
				return nil, invalid("the property %s is %d, and must be from 0 to %d", octet.name, *n, math.MaxUint8)
			}
			encoded = encoded.With(octet.which, []byte{byte(*n)})
		}
	}
	if p.Timestamp != nil {
		encoded = encoded.With(wire.Timestamp, binary.BigEndian.AppendUint64(nil, uint64(*p.Timestamp)))
	}
	if p.Headers != nil {
		encoded = encoded.With(wire.Headers, *p.Headers)
	}
	if len(encoded) > maxPropertyBytes {
		return nil, invalid("the properties and headers take %d bytes, and the limit is %d", len(encoded), maxPropertyBytes)
	}
	return encoded, nil
}

// maxPropertyBytes is what fits in a content header under the usual frame_max,
// since a header cannot be split and consumers would refuse a larger frame.
const maxPropertyBytes = 128<<10 - wire.FrameOverhead - 12

// propertiesOf copies what it returns.
func propertiesOf(encoded wire.Properties) (p Properties) {
	for _, text := range p.texts() {
		if value, ok := encoded.Get(text.which); ok {
			*text.field = new(string(value))
		}
	}
	for _, octet := range p.octets() {
		if value, ok := encoded.Get(octet.which); ok {
			*octet.field = new(Number(value[0]))
		}
	}
	if value, ok := encoded.Get(wire.Timestamp); ok {
		p.Timestamp = new(Number(binary.BigEndian.Uint64(value)))
	}
	if value, ok := encoded.Get(wire.Headers); ok {
		p.Headers = new(Table(bytes.Clone(value)))
	}
	return p
}
