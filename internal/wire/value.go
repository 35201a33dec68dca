package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
)

// Value is one field of a table or array. Kind is its type letter and Data its
// encoding, without any length prefix. Data borrows the table it came from.
type Value struct {
	Kind byte
	Data []byte
}

// lengthPrefixed is the size of a type whose data follows a 4-byte length.
const lengthPrefixed = -1

// fieldTypes holds RabbitMQ's type letters, which differ from those printed in
// the specification. Other letters have no name.
var fieldTypes = [256]struct {
	name string
	size int
}{
	't': {"bool", 1},
	'b': {"byte", 1},
	'B': {"unsignedbyte", 1},
	's': {"short", 2},
	'u': {"unsignedshort", 2},
	'I': {"signedint", 4},
	'i': {"unsignedint", 4},
	'l': {"long", 8},
	'L': {"long", 8},
	'f': {"float", 4},
	'd': {"double", 8},
	'D': {"decimal", 5},
	'T': {"timestamp", 8},
	'V': {"void", 0},
	'S': {"longstr", lengthPrefixed},
	'x': {"binary", lengthPrefixed},
	'A': {"array", lengthPrefixed},
	'F': {"table", lengthPrefixed},
}

// Int64Value returns a long.
func Int64Value(n int64) Value { return Value{'l', binary.BigEndian.AppendUint64(nil, uint64(n))} }

// FloatValue returns a double.
func FloatValue(f float64) Value {
	return Value{'d', binary.BigEndian.AppendUint64(nil, math.Float64bits(f))}
}

// BoolValue returns a bool.
func BoolValue(b bool) Value { return Value{'t', []byte{bit(b)}} }

// TextValue returns a longstr.
func TextValue(s string) Value { return Value{'S', []byte(s)} }

// TimestampValue returns a timestamp, in seconds since the Unix epoch.
func TimestampValue(seconds uint64) Value {
	return Value{'T', binary.BigEndian.AppendUint64(nil, seconds)}
}

// TableValue returns a nested table, which borrows t.
func TableValue(t Table) Value { return Value{'F', t} }

// ArrayValue returns an array of copies of the items.
func ArrayValue(items ...Value) Value {
	var data []byte
	for _, item := range items {
		data = appendValue(data, item)
	}
	return Value{'A', data}
}

func appendValue(dst []byte, v Value) []byte {
	dst = append(dst, v.Kind)
	if fieldTypes[v.Kind].size == lengthPrefixed {
		return appendLongString(dst, v.Data)
	}
	return append(dst, v.Data...)
}

// cutValue reads the value that opens b. Its encoded length n is 0 if it is
// truncated or of an unknown type.
func cutValue(b []byte) (v Value, n int) {
	if len(b) == 0 {
		return Value{}, 0
	}
	t := &fieldTypes[b[0]]
	start, size := uint64(1), uint64(t.size)
	if t.size == lengthPrefixed {
		if len(b) < 5 {
			return Value{}, 0
		}
		start, size = 5, uint64(binary.BigEndian.Uint32(b[1:]))
	}
	end := start + size
	if t.name == "" || end > uint64(len(b)) {
		return Value{}, 0
	}
	return Value{b[0], b[start:end:end]}, int(end)
}

// whole reports whether a value of a fixed-size type has that size.
func (v Value) whole() bool { return len(v.Data) == fieldTypes[v.Kind].size }

// Int returns an integer of any width.
func (v Value) Int() (int64, bool) {
	switch v.Kind {
	case 'B', 'u', 'i':
		return int64(bigEndian(v.Data)), v.whole()
	case 'b', 's', 'I', 'l', 'L':
		unused := uint(64 - 8*len(v.Data))
		return int64(bigEndian(v.Data)<<unused) >> unused, v.whole()
	}
	return 0, false
}

// Float returns a float or a double.
func (v Value) Float() (float64, bool) {
	switch v.Kind {
	case 'f':
		return float64(math.Float32frombits(uint32(bigEndian(v.Data)))), v.whole()
	case 'd':
		return math.Float64frombits(bigEndian(v.Data)), v.whole()
	}
	return 0, false
}

// Bool returns a bool.
func (v Value) Bool() (value, ok bool) {
	ok = v.Kind == 't' && v.whole()
	return ok && v.Data[0] != 0, ok
}

// Text returns a copy of a longstr.
func (v Value) Text() (string, bool) {
	if v.Kind != 'S' {
		return "", false
	}
	return string(v.Data), true
}

// Table returns a nested table, which borrows v.
func (v Value) Table() (Table, bool) {
	if v.Kind != 'F' {
		return nil, false
	}
	return v.Data, true
}

// Array returns the items of an array, which borrow v. For any other type the
// sequence is empty.
func (v Value) Array() (iter.Seq[Value], bool) {
	return func(yield func(Value) bool) {
		for rest := v.Data; v.Kind == 'A'; {
			item, n := cutValue(rest)
			if n == 0 || !yield(item) {
				return
			}
			rest = rest[n:]
		}
	}, v.Kind == 'A'
}

// Equal compares as RabbitMQ's headers exchange does. Integers compare across
// widths, a float with a double and a longstr with a binary, but an integer
// never equals a float. Inside tables and arrays, order and types count.
func (v Value) Equal(w Value) bool {
	kind1, number1, data1 := v.Identity()
	kind2, number2, data2 := w.Identity()
	return kind1 == kind2 && number1 == number2 && bytes.Equal(data1, data2)
}

// Identity returns what [Value.Equal] compares, for hashing or indexing values.
// The data borrows v.
func (v Value) Identity() (kind byte, number uint64, data []byte) {
	if v.isBytes() {
		return 'S', 0, v.Data
	}
	if n, ok := v.Int(); ok {
		return 'l', uint64(n), nil
	}
	if f, ok := v.Float(); ok {
		return 'd', math.Float64bits(f), nil
	}
	if b, ok := v.Bool(); ok {
		return 't', uint64(bit(b)), nil
	}
	return v.Kind, 0, v.Data
}

func (v Value) isBytes() bool { return v.Kind == 'S' || v.Kind == 'x' }

// TypeName returns RabbitMQ's name for the type, such as "longstr".
func (v Value) TypeName() string {
	if name := fieldTypes[v.Kind].name; name != "" {
		return name
	}
	return "unknown"
}

// String returns the value for an error text. Strings are not quoted.
func (v Value) String() string { return v.format(MaxNesting) }

func (v Value) format(depth int) string {
	if n, ok := v.Int(); ok {
		return strconv.FormatInt(n, 10)
	}
	if b, ok := v.Bool(); ok {
		return strconv.FormatBool(b)
	}
	if f, ok := v.Float(); ok {
		s := strconv.FormatFloat(f, 'g', -1, 64)
		if strings.Trim(s, "-0123456789") == "" {
			s += ".0" // or a refusal would read "received 1 but current is 1"
		}
		return s
	}
	var parts []string
	switch {
	case v.isBytes():
		return string(v.Data)
	case v.Kind == 'V':
		return "undefined"
	case v.Kind == 'T':
		return strconv.FormatUint(bigEndian(v.Data), 10)
	case v.Kind == 'D' && v.whole():
		return fmt.Sprintf("%de-%d", bigEndian(v.Data[1:]), v.Data[0])
	case v.Kind == 'A' && depth > 0:
		items, _ := v.Array()
		for item := range items {
			parts = append(parts, item.format(depth-1))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.Kind == 'F' && depth > 0:
		for name, field := range Table(v.Data).All() {
			parts = append(parts, string(name)+": "+field.format(depth-1))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "..."
}
