package wire

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTableReadsAsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := anyFields(2).Draw(t, "fields")
		var table Table
		for _, f := range model {
			table = AppendField(table, f.name, f.value)
		}
		wantBytes(t, "AppendField", table, model.encode())
		if err := table.Validate(); err != nil {
			t.Fatal(err)
		}
		var listed fields
		for name, v := range table.All() {
			listed = append(listed, field{string(name), v})
		}
		wantBytes(t, "All", listed.encode(), table)

		name := fieldName().Draw(t, "name")
		i := slices.IndexFunc(model, func(f field) bool { return f.name == name })
		if got, ok := table.Get(name); ok != (i >= 0) {
			t.Fatalf("Get: found is %v", ok)
		} else if ok {
			wantBytes(t, "Get", encodeValue(got), encodeValue(model[i].value))
		}
	})
}

func TestTableEditsAsItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model, name, v := anyFields(1).Draw(t, "fields"), fieldName().Draw(t, "name"), anyValue(1).Draw(t, "value")
		table := model.encode()
		named := func(f field) bool { return f.name == name }
		others := slices.DeleteFunc(slices.Clone(model), named)
		wantBytes(t, "Without", table.Without(name), others.encode())
		place := slices.IndexFunc(model, named)
		if place < 0 {
			place = len(model)
		}
		wantBytes(t, "With", table.With(name, v), slices.Insert(others, place, field{name, v}).encode())
		wantBytes(t, "the original", table, model.encode())
	})
}

func TestCanonicalIgnoresOnlyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var model fields
		for _, name := range rapid.SliceOfNDistinct(fieldName(), 1, 4, rapid.ID).Draw(t, "names") {
			model = append(model, field{name, anyValue(1).Draw(t, "value")})
		}
		want := model.encode().Canonical()
		if got := rapid.Permutation(model).Draw(t, "shuffled").encode().Canonical(); got != want {
			t.Fatalf("after a shuffle: got %q, want %q", got, want)
		}
		if model[0].value = TextValue("longer than any generated text"); model.encode().Canonical() == want {
			t.Fatal("a new value changed nothing")
		}
	})
}

func TestValidateRefusals(t *testing.T) {
	for name, tc := range map[string]struct{ table, text string }{
		"cut name":        {"0561", "ends inside"},
		"no type":         {"0161", "ends inside"},
		"cut number":      {"0161 49 000000", "ends inside"},
		"cut length":      {"0161 53 0000", "ends inside"},
		"huge length":     {"0161 53 ffffffff", "ends inside"},
		"unknown type":    {"0161 55 0000", "unknown type 'U'"},
		"inside an array": {"0161 41 00000001 5a", "unknown type 'Z'"},
		"past its parent": {"0161 46 00000002 0074 01", "ends inside"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, Table(unhex(tc.table)).Validate(), FrameError, tc.text)
		})
	}
}

func TestNestingLimit(t *testing.T) {
	for name, wrap := range map[string]func(Value) Value{
		"arrays": func(v Value) Value { return ArrayValue(v) },
		"tables": func(v Value) Value { return TableValue(AppendField(nil, "t", v)) },
	} {
		t.Run(name, func(t *testing.T) {
			v := BoolValue(true)
			for range MaxNesting - 1 {
				v = wrap(v)
			}
			if err := AppendField(nil, "v", v).Validate(); err != nil {
				t.Fatal(err)
			}
			wantError(t, AppendField(nil, "v", wrap(v)).Validate(), FrameError, "nested")
		})
	}
}

func TestAppendingToABorrowedTableLeavesItsSourceAlone(t *testing.T) {
	props := NoProperties().With(Headers, nil).With(AppID, []byte("application"))
	before := slices.Clone(props)
	AppendField(props.Headers(), "a", BoolValue(true))
	wantBytes(t, "properties", props, before)
}
