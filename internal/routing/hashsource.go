package routing

import "github.com/warren/warren/internal/wire"

// hashSource is the part of a message that a consistent-hash exchange hashes.
type hashSource struct {
	part     hashPart
	header   string
	property wire.Property
}

type hashPart uint8

const (
	hashKey hashPart = iota
	hashHeader
	hashProperty
)

func parseHashSource(arguments wire.Table) (hashSource, error) {
	header, byHeader := arguments.Get("hash-header")
	property, byProperty := arguments.Get("hash-property")
	switch {
	case byHeader && byProperty:
		return hashSource{}, wire.Errorf(wire.PreconditionFailed, "hash-header and hash-property are mutually exclusive")
	case byHeader:
		name, ok := header.Text()
		if !ok {
			return hashSource{}, wire.Errorf(wire.PreconditionFailed,
				"Invalid hash-header field type %s (value %v); expected longstr", header.TypeName(), header)
		}
		return hashSource{part: hashHeader, header: name}, nil
	case byProperty:
		switch name, _ := property.Text(); name {
		case "message_id":
			return hashSource{part: hashProperty, property: wire.MessageID}, nil
		case "correlation_id":
			return hashSource{part: hashProperty, property: wire.CorrelationID}, nil
		case "timestamp":
			return hashSource{part: hashProperty, property: wire.Timestamp}, nil
		}
		return hashSource{}, wire.Errorf(wire.PreconditionFailed, "Unsupported property: %v", property)
	}
	return hashSource{part: hashKey}, nil
}

// hash gives all messages that lack the header or property the same value, so
// they go to one destination, as in RabbitMQ.
func (s *hashSource) hash(key []byte, props wire.Properties) uint64 {
	switch s.part {
	case hashHeader:
		v, _ := props.Headers().Get(s.header)
		_, number, data := v.Identity()
		return stableHash(data) ^ mix(number)
	case hashProperty:
		value, _ := props.Get(s.property)
		return stableHash(value)
	default:
		return stableHash(key)
	}
}
