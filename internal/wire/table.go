package wire

import (
	"bytes"
	"iter"
	"slices"
)

// MaxNesting is how deep tables and arrays may go, counting the outermost table.
const MaxNesting = 64

// Table is an encoded field table without its length prefix; nil is empty.
// Each entry is
//
//	| name length 1 | name | type letter 1 | data |
//
// Methods other than Validate take a malformed entry for the end of the table.
type Table []byte

// Cut returns the first entry and the entries after it, which all borrow t.
func (t Table) Cut() (name []byte, v Value, rest Table, ok bool) {
	if len(t) > 0 {
		if end := 1 + int(t[0]); end < len(t) {
			if v, n := cutValue(t[end:]); n > 0 {
				return t[1:end:end], v, t[end+n:], true
			}
		}
	}
	return nil, Value{}, nil, false
}

// Validate checks every entry, nested ones included.
func (t Table) Validate() error { return validateFields(t, true, 1) }

// validateFields checks a table's entries or, if they are not named, an array's.
func validateFields(b []byte, named bool, depth int) error {
	if depth > MaxNesting {
		return Errorf(FrameError, "field table is nested more than %d deep", MaxNesting)
	}
	for len(b) > 0 {
		if named {
			b = b[min(1+int(b[0]), len(b)):]
		}
		v, n := cutValue(b)
		if n == 0 {
			return fieldError(b)
		}
		if v.Kind == 'F' || v.Kind == 'A' {
			if err := validateFields(v.Data, v.Kind == 'F', depth+1); err != nil {
				return err
			}
		}
		b = b[n:]
	}
	return nil
}

func fieldError(value []byte) error {
	if len(value) > 0 && fieldTypes[value[0]].name == "" {
		return Errorf(FrameError, "field table has a value of unknown type %q", value[0])
	}
	return Errorf(FrameError, "field table ends inside a field")
}

// All returns the names and values in order. They borrow t.
func (t Table) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := t; len(rest) > 0; {
			name, v, after, ok := rest.Cut()
			if !ok || !yield(name, v) {
				return
			}
			rest = after
		}
	}
}

// Get returns the first value with this name. It borrows t.
func (t Table) Get(name string) (Value, bool) {
	for field, v := range t.All() {
		if string(field) == name {
			return v, true
		}
	}
	return Value{}, false
}

// With returns a copy of t in which name has the single value v, at the place
// of its first entry or else at the end.
func (t Table) With(name string, v Value) Table {
	return t.WithAll(Field{name, v})
}

// Field is an entry of a table.
type Field struct {
	Name  string
	Value Value
}

// WithAll is With for each of up to 64 fields of different names, in one pass.
func (t Table) WithAll(fields ...Field) Table {
	size := len(t)
	for i := range fields {
		size += len(fields[i].Name) + len(fields[i].Value.Data) + 6
	}
	out, placed := make(Table, 0, size), uint64(0)
	place := func(i int) {
		if placed&(1<<i) == 0 {
			out, placed = AppendField(out, fields[i].Name, fields[i].Value), placed|1<<i
		}
	}
	for name, old := range t.All() {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == string(name) }); i >= 0 {
			place(i)
		} else {
			out = appendValue(appendShortString(out, name), old)
		}
	}
	for i := range fields {
		place(i)
	}
	return out
}

// Without returns a copy of t with no entry of this name.
func (t Table) Without(name string) Table {
	out := make(Table, 0, len(t))
	for field, v := range t.All() {
		if string(field) != name {
			out = appendValue(appendShortString(out, field), v)
		}
	}
	return out
}

// Canonical returns the encoding of t with its entries sorted by name, which
// identifies a binding's arguments. As in RabbitMQ, the types of the values and
// the order inside a nested table still count.
func (t Table) Canonical() string {
	type entry struct {
		name  []byte
		value Value
	}
	var entries []entry
	for name, v := range t.All() {
		entries = append(entries, entry{name, v})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.name, b.name) })
	out := make([]byte, 0, len(t))
	for _, e := range entries {
		out = appendValue(appendShortString(out, e.name), e.value)
	}
	return string(out)
}

// AppendField appends an entry to t, as append does, without looking for an
// earlier one of the same name. The name is cut to 255 bytes.
func AppendField(t Table, name string, v Value) Table {
	return appendValue(appendShortString(t, name), v)
}
