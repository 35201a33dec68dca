package httpapi

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/admin"
)

// Columns and sort keys name fields by their paths in the JSON, such as
// message_stats.publish_details.rate. This file follows such a path through a
// typed view, so that only what is asked for is ever encoded.

// maxColumns bounds the segments in a request's columns.
const maxColumns = 1000

// field is a segment of a path, with those that go on from it.
type field struct {
	name     string
	children []*field // none takes the value whole
	whole    bool

	// Where it lies in the type of struct that it was last looked for in.
	in        reflect.Type
	index     []int
	omitEmpty bool
}

// add notes a path that starts below f.
func (f *field) add(path string) {
	for name := range strings.SplitSeq(path, ".") {
		at := slices.IndexFunc(f.children, func(child *field) bool { return child.name == name })
		if at < 0 {
			at, f.children = len(f.children), append(f.children, &field{name: name})
		}
		f = f.children[at]
	}
	f.whole = true
}

func (r *request) columns() (*field, error) {
	list := r.query.Get("columns")
	if strings.Count(list, ",")+strings.Count(list, ".") > maxColumns {
		return nil, badRequest("more than %d columns are asked for", maxColumns)
	}
	root := &field{whole: list == ""}
	for path := range strings.SplitSeq(list, ",") {
		root.add(strings.TrimSpace(path))
	}
	return root, nil
}

// of returns what to encode for the parts of a value that f's children name.
func (f *field) of(v reflect.Value) any {
	if f.whole {
		return v.Interface()
	}
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8 {
		items := make([]any, v.Len())
		for i := range items {
			items[i] = f.of(v.Index(i))
		}
		return items
	}
	object := make(map[string]any, len(f.children))
	for _, child := range f.children {
		if value := child.within(v); value.IsValid() {
			object[child.name] = child.of(value)
		}
	}
	return object
}

// within returns the field's value in an object, or the zero Value if its JSON would not have it.
func (f *field) within(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.Map:
		return v.MapIndex(reflect.ValueOf(f.name))
	case reflect.Slice:
		return f.withinEncoded(v)
	case reflect.Struct:
		if v.Type() != f.in {
			f.locate(v.Type())
		}
		if value, err := v.FieldByIndexErr(f.index); f.index != nil && err == nil && (!f.omitEmpty || !value.IsZero()) {
			return value
		}
	}
	return reflect.Value{}
}

// withinEncoded looks into arguments and policy definitions.
func (f *field) withinEncoded(v reflect.Value) reflect.Value {
	var encoded json.RawMessage
	switch v := v.Interface().(type) {
	case admin.Table:
		if value, ok := v.Field(f.name); ok {
			encoded = value
		}
	case json.RawMessage:
		var object map[string]json.RawMessage
		_ = json.Unmarshal(v, &object) // anything else has no fields
		encoded = object[f.name]
	}
	if encoded == nil {
		return reflect.Value{}
	}
	return reflect.ValueOf(encoded)
}

func (f *field) locate(t reflect.Type) {
	f.in, f.index = t, nil
	for _, candidate := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(candidate.Tag.Get("json"), ","); name == f.name && name != "" && name != "-" {
			f.index, f.omitEmpty = candidate.Index, options != ""
		}
	}
}

// sortKey is a value as it compares: what is absent first, then numbers, then text.
type sortKey struct {
	rank   int
	number float64
	text   string
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.rank, other.rank), cmp.Compare(k.number, other.number), strings.Compare(k.text, other.text))
}

// key follows a single path down from f.
func (f *field) key(v reflect.Value) sortKey {
	for ; len(f.children) > 0; f = f.children[0] {
		v = f.children[0].within(v)
	}
	return keyOf(reflect.Indirect(v))
}

func keyOf(v reflect.Value) sortKey {
	switch {
	case !v.IsValid():
		return sortKey{}
	case v.Kind() == reflect.String:
		return sortKey{rank: 2, text: v.String()}
	case v.CanInt() || v.CanUint() || v.CanFloat():
		return sortKey{rank: 1, number: v.Convert(reflect.TypeFor[float64]()).Float()}
	}
	encoded, _ := json.Marshal(v.Interface()) // or sending it will fail too
	if n, err := strconv.ParseFloat(string(encoded), 64); err == nil {
		return sortKey{rank: 1, number: n}
	}
	return sortKey{rank: 2, text: string(encoded)}
}
