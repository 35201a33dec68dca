package message

import "github.com/warren/warren/internal/wire"

// The headers that add routing keys. Consumers see CC, but never BCC.
const (
	HeaderCC  = "CC"
	HeaderBCC = "BCC"
)

// copyKeys appends the routing keys that one of the headers CC and BCC lists.
func copyKeys(keys [][]byte, headers wire.Table, header string) [][]byte {
	value, _ := headers.Get(header)
	if items, ok := value.Array(); ok {
		for item := range items {
			if item.Kind == 'S' {
				keys = append(keys, item.Data)
			}
		}
	}
	return keys
}

// RoutingKeys appends the message's routing key, and those of CC and BCC.
func (m Message) RoutingKeys(keys [][]byte) [][]byte {
	address, properties, _ := m.Parts()
	_, key := wire.SplitAddress(address)
	if keys = append(keys, key); !m.Is(Copied) {
		return keys
	}
	headers := properties.Headers()
	return copyKeys(copyKeys(keys, headers, HeaderCC), headers, HeaderBCC)
}

// Shown returns the properties as a consumer sees them: without BCC, and with
// x-delivery-count if the message has come back a counted number of times.
func (m Message) Shown(returns uint32) wire.Properties {
	_, properties, _ := m.Parts()
	headers := properties.Headers()
	if m.Is(Blind) {
		headers = headers.Without(HeaderBCC)
	} else if returns == 0 {
		return properties
	}
	if returns > 0 {
		headers = headers.With("x-delivery-count", wire.Int64Value(int64(returns)))
	}
	return properties.With(wire.Headers, headers)
}
