package routing

import (
	"bytes"

	"github.com/warren/warren/internal/wire"
)

// headers matches a binding's arguments against a message's headers. A void
// argument asks only that the header be present. Equal timestamps match, which
// they fail to in RabbitMQ 4.2 because it turns one side into milliseconds.
//
// Bindings form a trie of conditions: one that needs all of its arguments is a
// single path, and one that needs any is a path of one step for each. A match
// follows only the steps that the message satisfies, so other bindings cost it
// nothing.
type headers[D comparable] struct {
	root  headersNode[D]
	steps shrinkingMap[step[D], *headersNode[D]] // one map for the whole trie, as most nodes have few children
}

type headersNode[D comparable] struct {
	// Masks of the nameBit of each child that tests a value or only presence.
	// They save lookups, and a bit that outlives its child is harmless.
	valueNames, presenceNames uint64

	children int
	bound    destinations[D]
}

// A step is a condition under a node. The last three fields are the value's
// [wire.Value.Identity].
type step[D comparable] struct {
	from   *headersNode[D]
	name   string
	kind   byte
	number uint64
	data   string
}

const void = 'V'

func nameBit[S string | []byte](name S) uint64 {
	if len(name) == 0 {
		return 1
	}
	return 1 << ((uint(len(name))*7 + uint(name[0])*3 + uint(name[len(name)-1])) % 64)
}

// matchMode is the meaning of a binding's x-match argument.
type matchMode struct {
	anyOne bool // one condition is enough
	withX  bool // arguments that start with "x-" are conditions too
}

func parseMatchMode(arguments wire.Table) (matchMode, error) {
	v, ok := arguments.Get("x-match")
	if !ok {
		return matchMode{}, nil
	}
	text, ok := v.Text()
	if !ok {
		return matchMode{}, wire.Errorf(wire.PreconditionFailed,
			"Invalid x-match field type %s (value %v); expected longstr", v.TypeName(), v)
	}
	switch text {
	case "all":
		return matchMode{}, nil
	case "any":
		return matchMode{anyOne: true}, nil
	case "all-with-x":
		return matchMode{withX: true}, nil
	case "any-with-x":
		return matchMode{anyOne: true, withX: true}, nil
	}
	return matchMode{}, wire.Errorf(wire.PreconditionFailed,
		"Invalid x-match field value %s; expected all, any, all-with-x, or any-with-x", erlangBinary(text))
}

// paths returns a binding's paths, with their steps not yet tied to nodes.
// Conditions are sorted by name so that similar bindings share nodes.
func (*headers[D]) paths(arguments wire.Table) [][]step[D] {
	mode, _ := parseMatchMode(arguments) // Check has accepted it
	var conditions []step[D]
	for name, v := range wire.Table(arguments.Canonical()).All() {
		if string(name) == "x-match" || !mode.withX && bytes.HasPrefix(name, []byte("x-")) {
			continue
		}
		kind, number, data := v.Identity()
		conditions = append(conditions, step[D]{name: string(name), kind: kind, number: number, data: string(data)})
	}
	if !mode.anyOne {
		return [][]step[D]{conditions}
	}
	paths := make([][]step[D], len(conditions))
	for i := range conditions {
		paths[i] = conditions[i : i+1]
	}
	return paths
}

func (*headers[D]) KeyOnly() bool { return false }

func (*headers[D]) Check(_ string, arguments wire.Table) error {
	_, err := parseMatchMode(arguments)
	return err
}

func (m *headers[D]) Add(b Binding[D]) {
	for _, path := range m.paths(b.Arguments) {
		n := &m.root
		for _, s := range path {
			s.from = n
			if n = m.steps.items[s]; n == nil {
				n = m.attach(s)
			}
		}
		n.bound.add(b.Destination)
	}
}

func (m *headers[D]) attach(s step[D]) *headersNode[D] {
	if s.kind == void {
		s.from.presenceNames |= nameBit(s.name)
	} else {
		s.from.valueNames |= nameBit(s.name)
	}
	s.from.children++
	child := new(headersNode[D])
	m.steps.put(s, child)
	return child
}

func (m *headers[D]) Remove(b Binding[D]) {
	for _, path := range m.paths(b.Arguments) {
		n := &m.root
		for i := range path {
			path[i].from = n
			n = m.steps.items[path[i]]
		}
		n.bound.remove(b.Destination)
		for i := len(path) - 1; i >= 0 && n.children == 0 && n.bound.empty(); i-- {
			m.steps.remove(path[i])
			n = path[i].from
			if n.children--; n.children == 0 {
				n.valueNames, n.presenceNames = 0, 0
			}
		}
	}
}

func (m *headers[D]) Match(dst []D, _ []byte, props wire.Properties) []D {
	return m.match(dst, &m.root, props.Headers())
}

func (m *headers[D]) match(dst []D, n *headersNode[D], table wire.Table) []D {
	dst = n.bound.appendTo(dst)
	if n.children == 0 {
		return dst
	}
	for rest := table; ; {
		name, v, after, ok := rest.Cut()
		if !ok {
			return dst
		}
		rest = after
		var byValue, byPresence *headersNode[D]
		bit := nameBit(name)
		if n.valueNames&bit != 0 && v.Kind != void {
			kind, number, data := v.Identity()
			byValue = m.steps.items[step[D]{n, string(name), kind, number, string(data)}]
		}
		if n.presenceNames&bit != 0 {
			byPresence = m.steps.items[step[D]{from: n, name: string(name), kind: void}]
		}
		// Only the last header of a name counts, as in RabbitMQ. That also keeps
		// any node from being visited twice.
		if byValue == nil && byPresence == nil || hasField(rest, name) {
			continue
		}
		if byValue != nil {
			dst = m.match(dst, byValue, table)
		}
		if byPresence != nil {
			dst = m.match(dst, byPresence, table)
		}
	}
}

func hasField(t wire.Table, name []byte) bool {
	for field := range t.All() {
		if bytes.Equal(field, name) {
			return true
		}
	}
	return false
}
