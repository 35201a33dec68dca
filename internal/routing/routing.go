// Package routing finds the bindings that a message matches, for each type of
// exchange. It does no I/O and takes no lock.
//
// What a matcher returns depends only on the bindings it holds, never on the
// order in which they came and went, and its memory follows their number down
// as well as up.
package routing

import (
	"fmt"

	"github.com/warren/warren/internal/wire"
)

// Binding leads from an exchange to a destination.
type Binding[D comparable] struct {
	Key         string
	Arguments   wire.Table
	Destination D
}

// Matcher holds the bindings of one exchange. Calls to Match may overlap one
// another, but not Add or Remove.
type Matcher[D comparable] interface {
	// Check returns a [*wire.Error] if such a binding must be refused.
	Check(key string, arguments wire.Table) error
	// Add takes a binding that passed Check and is not held already. It keeps
	// no reference to the arguments.
	Add(b Binding[D])
	// Remove takes a binding that was added.
	Remove(b Binding[D])
	// Match appends the destinations of the matching bindings, in no particular
	// order and possibly more than once. It allocates only to grow dst.
	Match(dst []D, key []byte, props wire.Properties) []D
	// KeyOnly reports whether Match ignores the properties, so that its result
	// may be cached by routing key.
	KeyOnly() bool
}

// New returns an empty matcher for an exchange with this type and these
// arguments, or a [*wire.Error] if they must be refused.
//
// A consistent-hash exchange places messages by the names of its destinations.
// The function name must give each its own, the same after a restart.
func New[D comparable](kind string, arguments wire.Table, name func(D) string) (Matcher[D], error) {
	switch kind {
	case "direct":
		return new(direct[D]), nil
	case "fanout":
		return new(fanout[D]), nil
	case "topic":
		return new(topic[D]), nil
	case "headers":
		return new(headers[D]), nil
	case "x-consistent-hash":
		source, err := parseHashSource(arguments)
		if err != nil {
			return nil, err
		}
		return &consistentHash[D]{source: source, name: name}, nil
	case "":
		return nil, wire.Errorf(wire.PreconditionFailed, "invalid exchange type ''")
	}
	return nil, wire.Errorf(wire.PreconditionFailed, "unknown exchange type '%s'", kind)
}

// anyKey is embedded by the matchers that accept every binding and look at
// nothing but the routing key.
type anyKey struct{}

func (anyKey) Check(string, wire.Table) error { return nil }
func (anyKey) KeyOnly() bool                  { return true }

// erlangBinary quotes s the way RabbitMQ's error texts do.
func erlangBinary(s string) string {
	if s == "" {
		return "<<>>"
	}
	return fmt.Sprintf("<<%q>>", s)
}
