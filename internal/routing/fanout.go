package routing

import "github.com/warren/warren/internal/wire"

// fanout matches every binding.
type fanout[D comparable] struct {
	anyKey
	bound destinations[D]
}

func (m *fanout[D]) Add(b Binding[D])    { m.bound.add(b.Destination) }
func (m *fanout[D]) Remove(b Binding[D]) { m.bound.remove(b.Destination) }

func (m *fanout[D]) Match(dst []D, _ []byte, _ wire.Properties) []D { return m.bound.appendTo(dst) }
