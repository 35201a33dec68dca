package admin

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/internal/wire"
)

// Table is an AMQP field table that reads and writes as a JSON object.
type Table wire.Table

// MarshalJSON implements json.Marshaler.
func (t Table) MarshalJSON() ([]byte, error) {
	return appendTable(make([]byte, 0, len(t)+16), wire.Table(t)), nil
}

// Field returns the JSON of one entry.
func (t Table) Field(name string) (json.RawMessage, bool) {
	v, ok := wire.Table(t).Get(name)
	return appendValue(nil, v), ok
}

func appendTable(b []byte, t wire.Table) []byte {
	b = append(b, '{')
	for name, v := range t.All() {
		b = append(appendValue(append(appendString(b, name), ':'), v), ',')
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}')
}

func appendValue(b []byte, v wire.Value) []byte {
	if n, ok := v.Int(); ok {
		return strconv.AppendInt(b, n, 10)
	}
	if f, ok := v.Float(); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return appendString(b, fmt.Append(nil, f))
	}
	switch v.Kind {
	case 'S', 'x':
		return appendString(b, v.Data)
	case 't', 'T', 'D', 'f', 'd':
		return append(b, v.String()...)
	case 'F':
		return appendTable(b, v.Data)
	case 'A':
		items, _ := v.Array()
		b = append(b, '[')
		for item := range items {
			b = append(appendValue(b, item), ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), ']')
	}
	return append(b, "null"...)
}

func appendString(b, s []byte) []byte {
	if !utf8.Valid(s) {
		s = base64.StdEncoding.AppendEncode([]byte("Not UTF-8, base64 is: "), s)
	}
	if !slices.ContainsFunc(s, func(c byte) bool { return c < ' ' || c == '"' || c == '\\' }) {
		return append(append(append(b, '"'), s...), '"')
	}
	quoted, _ := json.Marshal(string(s)) // a string always encodes
	return append(b, quoted...)
}

// UnmarshalJSON implements json.Unmarshaler. The entries are sorted by name.
func (t *Table) UnmarshalJSON(b []byte) error {
	var object Object[any]
	if err := object.UnmarshalJSON(b); err != nil {
		return err
	}
	table, err := tableOf(object, 1)
	*t = Table(table)
	return err
}

func tableOf(object map[string]any, depth int) (t wire.Table, err error) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		v, err := valueOf(object[name], depth)
		if err := cmp.Or(err, checkShort("name of an argument or header", name)); err != nil {
			return nil, err
		}
		t = wire.AppendField(t, name, v)
	}
	return t, nil
}

// valueOf converts a decoded JSON value that lies in a table or array at some depth.
func valueOf(decoded any, depth int) (wire.Value, error) {
	switch v := decoded.(type) {
	case nil:
		return wire.Value{Kind: 'V'}, nil
	case string:
		return wire.TextValue(v), nil
	case bool:
		return wire.BoolValue(v), nil
	case json.Number:
		if strings.ContainsAny(v.String(), ".eE") {
			f, err := v.Float64()
			return wire.FloatValue(f), outOfRange(v, err)
		}
		n, err := v.Int64()
		return wire.Int64Value(n), outOfRange(v, err)
	}
	if depth >= wire.MaxNesting {
		return wire.Value{}, invalid("arguments or headers are nested more than %d deep", wire.MaxNesting)
	}
	if object, ok := decoded.(map[string]any); ok {
		t, err := tableOf(object, depth+1)
		return wire.TableValue(t), err
	}
	var items []wire.Value
	for _, item := range decoded.([]any) {
		v, err := valueOf(item, depth+1)
		if err != nil {
			return v, err
		}
		items = append(items, v)
	}
	return wire.ArrayValue(items...), nil
}

func outOfRange(n json.Number, err error) error {
	if err != nil {
		return invalid("the number %.40s does not fit in 64 bits", n)
	}
	return nil
}

// checkShort refuses what does not fit an AMQP short string.
func checkShort(what, s string) error {
	if len(s) > math.MaxUint8 {
		return invalid("the %s is %d bytes long, and the limit is %d", what, len(s), math.MaxUint8)
	}
	return nil
}
