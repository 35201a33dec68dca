package wire

import (
	"slices"
	"testing"
)

func raw(kind byte, data string) Value { return Value{kind, unhex(data)} }

func TestValueNamesAndTexts(t *testing.T) {
	for _, tc := range []struct {
		value Value
		want  string
	}{
		{raw('t', "02"), "bool true"},
		{raw('b', "ff"), "byte -1"},
		{raw('B', "ff"), "unsignedbyte 255"},
		{raw('s', "8000"), "short -32768"},
		{raw('u', "8000"), "unsignedshort 32768"},
		{raw('I', "fffffffe"), "signedint -2"},
		{raw('i', "fffffffe"), "unsignedint 4294967294"},
		{raw('L', "ffffffffffffffff"), "long -1"},
		{Int64Value(-1 << 63), "long -9223372036854775808"},
		{raw('f', "3fc00000"), "float 1.5"},
		{FloatValue(7), "double 7.0"},
		{raw('D', "02 00003039"), "decimal 12345e-2"},
		{TimestampValue(1700000000), "timestamp 1700000000"},
		{raw('V', ""), "void undefined"},
		{TextValue("a"), "longstr a"},
		{raw('x', "61"), "binary a"},
		{ArrayValue(Int64Value(1), TextValue("b")), "array [1, b]"},
		{TableValue(AppendField(nil, "k", BoolValue(false))), "table {k: false}"},
		{Value{}, "unknown ..."},
	} {
		if got := tc.value.TypeName() + " " + tc.value.String(); got != tc.want {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
}

func TestAccessorsTakeOnlyTheirTypes(t *testing.T) {
	for _, kind := range []byte("tbBsuIilLfdDTVSxAF") {
		v := Value{kind, make([]byte, max(0, fieldTypes[kind].size))}
		check := func(kinds string, ok bool) {
			if ok != slices.Contains([]byte(kinds), kind) {
				t.Errorf("the accessor for %s answers %v to %c", kinds, ok, kind)
			}
		}
		check("bBsuIilL", second(v.Int()))
		check("fd", second(v.Float()))
		check("t", second(v.Bool()))
		check("S", second(v.Text()))
		check("F", second(v.Table()))
		check("A", second(v.Array()))
	}
}

func second[T any](_ T, ok bool) bool { return ok }

func TestEqual(t *testing.T) {
	// Values are equal within a row and differ between rows.
	rows := [][]Value{
		{raw('b', "01"), raw('B', "01"), raw('s', "0001"), raw('u', "0001"), raw('I', "00000001"), raw('i', "00000001"), Int64Value(1)},
		{raw('b', "ff"), Int64Value(-1), raw('L', "ffffffffffffffff")},
		{raw('B', "ff")},
		{Int64Value(0)},
		{raw('f', "3f800000"), FloatValue(1)},
		{raw('f', "3dcccccd")}, // the float nearest 0.1
		{FloatValue(0.1)},
		{BoolValue(true), raw('t', "02")},
		{BoolValue(false)},
		{TextValue("1"), raw('x', "31")},
		{TextValue("")},
		{TimestampValue(1)},
		{raw('V', "")},
		{TableValue(nil)},
		{ArrayValue(Int64Value(1))},
		{ArrayValue(raw('b', "01"))},
	}
	for i, row := range rows {
		for j, other := range rows {
			for _, v := range row {
				for _, w := range other {
					if v.Equal(w) != (i == j) {
						t.Errorf("%s %v equals %s %v: got %v", v.TypeName(), v, w.TypeName(), w, i != j)
					}
				}
			}
		}
	}
}
