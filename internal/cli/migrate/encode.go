package migrate

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/wire"
)

// arrivalOf puts a delivery's properties back in AMQP's encoding, which unlike JSON keeps the type of every header.
func arrivalOf(d *amqp.Delivery) (admin.Arrival, error) {
	p := wire.NoProperties()
	for _, text := range []struct {
		which wire.Property
		value string
	}{
		{wire.ContentType, d.ContentType}, {wire.ContentEncoding, d.ContentEncoding}, {wire.CorrelationID, d.CorrelationId},
		{wire.ReplyTo, d.ReplyTo}, {wire.Expiration, d.Expiration}, {wire.MessageID, d.MessageId},
		{wire.MessageType, d.Type}, {wire.UserID, d.UserId}, {wire.AppID, d.AppId},
	} {
		if text.value != "" {
			p = p.With(text.which, []byte(text.value))
		}
	}
	if d.DeliveryMode != 0 {
		p = p.With(wire.DeliveryMode, []byte{d.DeliveryMode})
	}
	if d.Priority != 0 {
		p = p.With(wire.Priority, []byte{d.Priority})
	}
	if !d.Timestamp.IsZero() {
		p = p.With(wire.Timestamp, wire.TimestampValue(uint64(d.Timestamp.Unix())).Data)
	}
	if d.Headers != nil {
		headers, err := valueOf(d.Headers)
		if err != nil {
			return admin.Arrival{}, err
		}
		p = p.With(wire.Headers, headers.Data)
	}
	return admin.Arrival{Exchange: []byte(d.Exchange), RoutingKey: []byte(d.RoutingKey), Properties: p, Body: d.Body}, nil
}

// valueOf encodes whatever the AMQP client decodes a field as.
func valueOf(field any) (wire.Value, error) {
	var kind byte
	switch v := field.(type) {
	case nil:
		return wire.Value{Kind: 'V'}, nil
	case string:
		return wire.TextValue(v), nil
	case []byte:
		return wire.Value{Kind: 'x', Data: v}, nil
	case time.Time:
		return wire.TimestampValue(uint64(v.Unix())), nil
	case amqp.Table:
		return tableOf(v)
	case []any:
		return arrayOf(v)
	case bool:
		kind = 't'
	case int8:
		kind = 'b'
	case uint8:
		kind = 'B'
	case int16:
		kind = 's'
	case uint16:
		kind = 'u'
	case int32:
		kind = 'I'
	case uint32:
		kind = 'i'
	case int64:
		kind = 'l'
	case float32:
		kind = 'f'
	case float64:
		kind = 'd'
	case amqp.Decimal:
		kind = 'D'
	default:
		return wire.Value{}, fmt.Errorf("a header is of the unknown type %T", field)
	}
	data, err := binary.Append(nil, binary.BigEndian, field)
	return wire.Value{Kind: kind, Data: data}, err
}

func tableOf(fields amqp.Table) (wire.Value, error) {
	var table wire.Table
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		v, err := valueOf(fields[name])
		if err != nil {
			return v, err
		}
		table = wire.AppendField(table, name, v)
	}
	return wire.TableValue(table), nil
}

func arrayOf(fields []any) (_ wire.Value, err error) {
	items := make([]wire.Value, len(fields))
	for i, field := range fields {
		if items[i], err = valueOf(field); err != nil {
			return wire.Value{}, err
		}
	}
	return wire.ArrayValue(items...), nil
}
