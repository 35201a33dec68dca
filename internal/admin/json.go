package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads a JSON object as people save it, with or without a byte order
// mark. Its errors say where the fault is and never quote a value, which may be a password.
func Decode(document []byte, into any) error {
	document, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), document)
	if err != nil {
		return invalid("the JSON is not text: %v", err)
	}
	if !utf8.Valid(document) {
		return invalid("the JSON is not UTF-8; save it in that encoding")
	}
	err = json.Unmarshal(document, into)
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := document[:max(0, min(int(e.Offset), len(document))-1)]
		return invalid("not valid JSON at line %d, column %d: %v",
			1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n'), e)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(e.Value, " ")
		return invalid("%s must be %s, and is a JSON %s", cmp.Or(jsonPath(e.Field), "the document"), expected(e.Type), found)
	}
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

// jsonPath takes the names of embedded Go types, which have capitals, out of the path to a field.
func jsonPath(field string) string {
	names := strings.Split(field, ".")
	last := strings.ToLower(names[len(names)-1])
	return strings.Join(append(keep(names[:len(names)-1], func(name string) bool { return name == strings.ToLower(name) }), last), ".")
}

func expected(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number with no decimal point"
}

// Flag is a boolean that may come in quotes.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(b []byte) error { return unmarshalUnquoted(b, (*bool)(f)) }

// Number is an integer that may come in quotes.
type Number int64

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(b []byte) error { return unmarshalUnquoted(b, (*int64)(n)) }

func unmarshalUnquoted[T bool | int64](b []byte, into *T) error {
	if bare := bytes.Trim(b, `"`); len(bare) < len(b) && json.Unmarshal(bare, into) == nil {
		return nil
	}
	return json.Unmarshal(b, into)
}

// Tags is a list of words, which may come as one string with commas.
type Tags []string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Tags) UnmarshalJSON(b []byte) error {
	var words []string
	if text := ""; json.Unmarshal(b, &text) == nil {
		words = strings.Split(text, ",")
	} else if err := json.Unmarshal(b, &words); err != nil {
		return err
	}
	*t = keep(convert(words, strings.TrimSpace), func(word string) bool { return word != "" })
	return nil
}

// Object is a JSON object. RabbitMQ writes an empty one as [].
type Object[V any] map[string]V

// UnmarshalJSON implements json.Unmarshaler.
func (o *Object[V]) UnmarshalJSON(b []byte) error {
	if isEmpty(b) {
		*o = Object[V]{}
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(b))
	d.UseNumber()
	return d.Decode((*map[string]V)(o))
}

// isEmpty takes a valid JSON value.
func isEmpty(b []byte) bool {
	return string(b) == "null" || (b[0] == '{' || b[0] == '[') && len(bytes.TrimSpace(b[1:len(b)-1])) == 0
}

// Text is a string whose JSON is null when it is empty.
type Text string

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return appendString(nil, []byte(t)), nil
}
