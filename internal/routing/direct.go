package routing

import "github.com/warren/warren/internal/wire"

// direct matches the bindings whose key equals the routing key.
type direct[D comparable] struct {
	anyKey
	byKey shrinkingMap[string, *destinations[D]]
}

func (m *direct[D]) Add(b Binding[D]) {
	bound := m.byKey.items[b.Key]
	if bound == nil {
		bound = new(destinations[D])
		m.byKey.put(b.Key, bound)
	}
	bound.add(b.Destination)
}

func (m *direct[D]) Remove(b Binding[D]) {
	bound := m.byKey.items[b.Key]
	if bound.remove(b.Destination); bound.empty() {
		m.byKey.remove(b.Key)
	}
}

func (m *direct[D]) Match(dst []D, key []byte, _ wire.Properties) []D {
	if bound := m.byKey.items[string(key)]; bound != nil {
		return bound.appendTo(dst)
	}
	return dst
}
