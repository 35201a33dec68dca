package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"

	"pgregory.net/rapid"
)

// unhex decodes hexadecimal that may be spaced for reading.
func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func wantBytes(t rapid.TB, what string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Fatalf("%s:\n got % x\nwant % x", what, got, want)
	}
}

func wantError(t rapid.TB, err error, code Code, text string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code || !strings.Contains(e.Text, text) {
		t.Fatalf("got error %v, want %v with %q", err, code, text)
	}
}

// payloadOf returns the payload of b, which must be exactly one frame.
func payloadOf(t rapid.TB, b []byte) []byte {
	t.Helper()
	f, n, err := ParseFrame(b, 0)
	if err != nil || n != len(b) {
		t.Fatalf("% x is not one frame: length %d, error %v", b, n, err)
	}
	return f.Payload
}

// dirtyBuffer is a prefix with spare room that holds no zeros, like a write
// buffer that has been used before.
func dirtyBuffer(t *rapid.T) []byte {
	b := bytes.Repeat([]byte{0xFF}, rapid.IntRange(3, 700).Draw(t, "capacity"))
	return b[:3]
}

func shortText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.StringN(0, 12, maxShortString), rapid.Just(strings.Repeat("n", maxShortString)))
}

// field and fields are the plain model of a table, with an encoder of their own.
type (
	field struct {
		name  string
		value Value
	}
	fields []field
)

func (fs fields) encode() (t Table) {
	for _, f := range fs {
		t = append(append(t, byte(len(f.name))), f.name...)
		t = append(t, encodeValue(f.value)...)
	}
	return t
}

func encodeValue(v Value) []byte {
	b := []byte{v.Kind}
	if strings.IndexByte("SxAF", v.Kind) >= 0 {
		b = binary.BigEndian.AppendUint32(b, uint32(len(v.Data)))
	}
	return append(b, v.Data...)
}

func fieldName() *rapid.Generator[string] {
	return rapid.SampledFrom([]string{"", "a", "b", "ab", "x-c", strings.Repeat("n", maxShortString)})
}

func anyFields(depth int) *rapid.Generator[fields] {
	return rapid.Custom(func(t *rapid.T) (fs fields) {
		for range rapid.IntRange(0, 4).Draw(t, "entries") {
			fs = append(fs, field{fieldName().Draw(t, "name"), anyValue(depth).Draw(t, "value")})
		}
		return fs
	})
}

func anyValue(depth int) *rapid.Generator[Value] {
	return rapid.Custom(func(t *rapid.T) Value {
		v := Value{Kind: rapid.SampledFrom([]byte("tbBsuIilLfdDTVSxAF")).Draw(t, "kind")}
		size := map[byte]int{'t': 1, 'b': 1, 'B': 1, 's': 2, 'u': 2, 'I': 4, 'i': 4, 'f': 4, 'D': 5, 'l': 8, 'L': 8, 'd': 8, 'T': 8}[v.Kind]
		switch {
		case v.Kind == 'S' || v.Kind == 'x':
			v.Data = rapid.SliceOfN(rapid.Byte(), 0, 9).Draw(t, "data")
		case v.Kind == 'F' && depth > 0:
			v.Data = anyFields(depth-1).Draw(t, "table").encode()
		case v.Kind == 'A' && depth > 0:
			for _, item := range rapid.SliceOfN(anyValue(depth-1), 0, 3).Draw(t, "items") {
				v.Data = append(v.Data, encodeValue(item)...)
			}
		default:
			v.Data = rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "data")
		}
		return v
	})
}
