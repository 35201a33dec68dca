package admin

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/internal/wire"
)

// Exact JSON keeps what Table loses: the order of entries and the type of each
// value. Text, longs, finite doubles, booleans, void, arrays and tables are
// plain JSON. Any other value is an object of one key, which names its type:
//
//	{"$short": 7}  {"$float": 0.5}  {"$timestamp": 1700000000}  {"$decimal": "1234e-2"}
//	{"$binary": BASE64}  {"$longstr": BASE64}
//
// What those would blur (a NaN, a table with a name that is not UTF-8 or is such
// a key) is {"$amqp": BASE64}, of its type letter and data.

const rawTag = "$amqp"

// integerType is a tagged type that is a whole number.
type integerType struct {
	kind   byte
	size   int
	signed bool
}

var integerTypes = []integerType{{'b', 1, true}, {'B', 1, false}, {'s', 2, true}, {'u', 2, false}, {'I', 4, true}, {'i', 4, false}, {'T', 8, false}}

func tagOf(kind byte) string { return "$" + wire.Value{Kind: kind}.TypeName() }

func appendExact(b []byte, v wire.Value) []byte {
	tagged := func(tag, value string) []byte { return fmt.Appendf(b, `{"%s":%s}`, tag, value) }
	encoded := func(data []byte) string { return `"` + base64.StdEncoding.EncodeToString(data) + `"` }
	f, _ := v.Float()
	switch finite := !math.IsNaN(f) && !math.IsInf(f, 0); {
	case v.Kind == 'S' && utf8.Valid(v.Data), v.Kind == 'l', v.Kind == 'V', v.Kind == 't' && v.Data[0] <= 1, v.Kind == 'd' && finite:
		return appendValue(b, v)
	case v.Kind == 'S', v.Kind == 'x':
		return tagged(tagOf(v.Kind), encoded(v.Data))
	case v.Kind == 'D':
		return tagged(tagOf(v.Kind), `"`+v.String()+`"`)
	case v.Kind == 'f' && finite:
		return tagged(tagOf(v.Kind), strconv.FormatFloat(f, 'g', -1, 32))
	case slices.ContainsFunc(integerTypes, func(t integerType) bool { return t.kind == v.Kind }):
		return tagged(tagOf(v.Kind), v.String())
	case v.Kind == 'A':
		items, _ := v.Array()
		b = append(b, '[')
		for item := range items {
			b = append(appendExact(b, item), ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), ']')
	case v.Kind == 'F' && hasPlainNames(v.Data):
		b = append(b, '{')
		for name, field := range wire.Table(v.Data).All() {
			b = append(appendExact(append(appendString(b, name), ':'), field), ',')
		}
		return append(bytes.TrimSuffix(b, []byte(",")), '}')
	}
	return tagged(rawTag, encoded(append([]byte{v.Kind}, v.Data...)))
}

func isTag(name string) bool {
	return name == rawTag || strings.HasPrefix(name, "$") && slices.ContainsFunc([]byte("bBsuIiTfDxS"), func(kind byte) bool { return name == tagOf(kind) })
}

func hasPlainNames(t wire.Table) bool {
	for name := range t.All() {
		if !utf8.Valid(name) || isTag(string(name)) {
			return false
		}
	}
	return true
}

// parseExact takes one valid JSON value.
func parseExact(document []byte) (wire.Value, error) {
	d := json.NewDecoder(bytes.NewReader(document))
	d.UseNumber()
	return readExact(d, 0)
}

func readExact(d *json.Decoder, depth int) (v wire.Value, err error) {
	token, err := d.Token()
	switch _, nested := token.(json.Delim); {
	case err != nil:
		return v, err
	case !nested:
		return valueOf(token, depth)
	case depth > wire.MaxNesting+1: // the properties and a tag are levels only in JSON
		return v, fmt.Errorf("the headers are nested more than %d deep", wire.MaxNesting)
	case token == json.Delim('{'):
		v, err = readExactObject(d, depth)
	default:
		var items []wire.Value
		for err == nil && d.More() {
			v, err = readExact(d, depth+1)
			items = append(items, v)
		}
		v = wire.ArrayValue(items...)
	}
	if err == nil {
		_, err = d.Token()
	}
	return v, err
}

func readExactObject(d *json.Decoder, depth int) (wire.Value, error) {
	var t wire.Table
	for d.More() {
		key, _ := d.Token() // the document is valid
		name, _ := key.(string)
		if isTag(name) {
			token, _ := d.Token()
			v, ok := untag(name, token)
			if !ok || len(t) > 0 || d.More() {
				return v, fmt.Errorf("%s must be alone in its object, with a value that fits that type", name)
			}
			return v, nil
		}
		v, err := readExact(d, depth+1)
		if err = errors.Join(err, checkShort("name of a header", name)); err != nil {
			return v, fmt.Errorf("%.80s: %w", name, err)
		}
		t = wire.AppendField(t, name, v)
	}
	return wire.TableValue(t), nil
}

func untag(tag string, token json.Token) (v wire.Value, ok bool) {
	number, _ := token.(json.Number)
	for _, t := range integerTypes {
		if tag == tagOf(t.kind) {
			return t.parse(number.String())
		}
	}
	text, isText := token.(string)
	data, err := base64.StdEncoding.DecodeString(text)
	switch tag {
	case tagOf('f'):
		f, err := strconv.ParseFloat(number.String(), 32)
		return wire.Value{Kind: 'f', Data: binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(f)))}, err == nil
	case tagOf('D'):
		digits, places, _ := strings.Cut(text, "e-")
		n, badDigits := strconv.ParseUint(digits, 10, 32)
		scale, badScale := strconv.ParseUint(places, 10, 8)
		return wire.Value{Kind: 'D', Data: binary.BigEndian.AppendUint32([]byte{byte(scale)}, uint32(n))}, badDigits == nil && badScale == nil
	case tagOf('S'):
		return wire.Value{Kind: 'S', Data: data}, isText && err == nil
	case tagOf('x'):
		return wire.Value{Kind: 'x', Data: data}, isText && err == nil
	}
	if err != nil || len(data) == 0 {
		return v, false
	}
	v = wire.Value{Kind: data[0], Data: data[1:]}
	entry := wire.AppendField(nil, "", v)
	_, _, rest, whole := entry.Cut()
	return v, whole && len(rest) == 0 && entry.Validate() == nil
}

func (t integerType) parse(text string) (wire.Value, bool) {
	n, err := strconv.ParseUint(text, 10, 8*t.size)
	if t.signed {
		var signed int64
		signed, err = strconv.ParseInt(text, 10, 8*t.size)
		n = uint64(signed)
	}
	return wire.Value{Kind: t.kind, Data: binary.BigEndian.AppendUint64(nil, n)[8-t.size:]}, err == nil
}

// ExactText is a string that survives JSON even if it is not UTF-8.
type ExactText string

// MarshalJSON implements json.Marshaler.
func (t ExactText) MarshalJSON() ([]byte, error) {
	return appendExact(nil, wire.TextValue(string(t))), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *ExactText) UnmarshalJSON(b []byte) error {
	v, err := parseExact(b)
	text, ok := v.Text()
	if *t = ExactText(text); err == nil && !ok {
		return errors.New("the exchange and the routing key must be strings")
	}
	return err
}

// ExactProperties are a message's properties, which survive JSON byte for byte.
type ExactProperties wire.Properties

// Plain returns them as the rest of the API has them.
func (p ExactProperties) Plain() Properties { return propertiesOf(wire.Properties(p)) }

// MarshalJSON implements json.Marshaler.
func (p ExactProperties) MarshalJSON() ([]byte, error) {
	var t wire.Table
	plain := p.Plain()
	for _, text := range plain.texts() {
		if s := *text.field; s != nil {
			t = wire.AppendField(t, text.name, wire.TextValue(*s))
		}
	}
	for _, number := range plain.numbers() {
		if n := *number.field; n != nil {
			t = wire.AppendField(t, number.name, wire.Int64Value(int64(*n)))
		}
	}
	if plain.Headers != nil {
		t = wire.AppendField(t, "headers", wire.TableValue(wire.Table(*plain.Headers)))
	}
	return appendExact(nil, wire.TableValue(t)), nil
}

func (p *Properties) numbers() []property[Number] {
	return append(p.octets(), property[Number]{"timestamp", wire.Timestamp, &p.Timestamp})
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *ExactProperties) UnmarshalJSON(b []byte) error {
	v, err := parseExact(b)
	if err != nil || isEmpty(b) {
		return err
	}
	fields, ok := v.Table()
	if !ok {
		return errors.New("the properties must be an object")
	}
	var plain Properties
	for name, value := range fields.All() {
		if err := plain.set(string(name), value); err != nil {
			return err
		}
	}
	encoded, err := plain.encode()
	*p = ExactProperties(encoded)
	return err
}

func (p *Properties) set(name string, v wire.Value) error {
	need := func(ok bool, what string) error {
		if !ok {
			return fmt.Errorf("the property %s must be %s", name, what)
		}
		return nil
	}
	if v.Kind == 'V' {
		return nil
	}
	for _, text := range p.texts() {
		if text.name == name {
			*text.field = new(string(v.Data))
			return need(v.Kind == 'S', "a string")
		}
	}
	for _, number := range p.numbers() {
		if n, ok := v.Int(); number.name == name {
			*number.field = new(Number(n))
			return need(ok, "a whole number")
		}
	}
	if name != "headers" {
		return fmt.Errorf("a message has no property '%.80s'; put it among the headers", name)
	}
	p.Headers = new(Table(v.Data))
	return need(v.Kind == 'F' || v.Kind == 'A' && len(v.Data) == 0, "an object")
}
