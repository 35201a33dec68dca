package queue

import (
	"fmt"

	"github.com/warren/warren/internal/wire"
)

// Differences lists how a redeclare departs from the queue or exchange that exists.
type Differences []Difference

// Difference is one attribute or argument, with both values in RabbitMQ's words.
type Difference struct{ Name, Received, Current string }

// Compare adds an attribute if it differs.
func (d *Differences) Compare(name, received, current string) {
	if received != current {
		*d = append(*d, Difference{name, "'" + received + "'", "'" + current + "'"})
	}
}

// CompareArgument adds an argument if it differs between two tables.
func (d *Differences) CompareArgument(name string, received, current wire.Table) {
	a, hasA := received.Get(name)
	b, hasB := current.Get(name)
	switch {
	case hasA == hasB && (!hasA || a.Equal(b)):
	case hasA && hasB && a.Kind == b.Kind:
		d.Compare(name, a.String(), b.String())
	default:
		*d = append(*d, Difference{name, describeValue(a, hasA), describeValue(b, hasB)})
	}
}

func describeValue(v wire.Value, present bool) string {
	if !present {
		return "none"
	}
	return fmt.Sprintf("the value '%v' of type '%s'", v, v.TypeName())
}

// Err returns the refusal, or nil if there is no difference. As in RabbitMQ the
// client is told the first; the error's own text, for the log, has them all.
func (d Differences) Err(subject fmt.Stringer) error {
	if len(d) == 0 {
		return nil
	}
	err := wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %v: received %s but current is %s",
		d[0].Name, subject, d[0].Received, d[0].Current)
	for _, more := range d[1:] {
		err = fmt.Errorf("%w; also '%s': received %s but current is %s", err, more.Name, more.Received, more.Current)
	}
	return err
}
