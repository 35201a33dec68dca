package admin

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warren/warren/internal/wire"
)

func TestTableKeepsJSON(t *testing.T) {
	const document = `{"a":[1,-2.5,1.0,"x\"\n",null,[],{}],"b":{"c":true},"big":9223372036854775807,"é":"訂"}`
	var table Table
	must(t, Decode([]byte(document), &table))
	must(t, wire.Table(table).Validate())
	encoded, err := json.Marshal(table)
	must(t, err)
	equal(t, "JSON", string(encoded), document)
}

func FuzzAnyTableIsJSON(f *testing.F) {
	for _, v := range []wire.Value{
		wire.FloatValue(math.NaN()), wire.FloatValue(math.Inf(-1)), wire.FloatValue(1e300), wire.TextValue("\xff\x00"), wire.TimestampValue(7),
		{Kind: 'D', Data: []byte{2, 0, 0, 1, 0}}, {Kind: 'x', Data: []byte("<")}, wire.ArrayValue(wire.TextValue(",")),
	} {
		f.Add([]byte(wire.AppendField(nil, "\xfe,", v)))
	}
	f.Fuzz(func(t *testing.T, table []byte) {
		if wire.Table(table).Validate() == nil {
			_, err := json.Marshal(Table(table))
			must(t, err)
		}
	})
}

func TestDecodeNamesTheFault(t *testing.T) {
	nested := func(depth int) string {
		return `{"arguments":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth+1)
	}
	for document, want := range map[string]string{
		"{\n  \"durable\": true,\n}": "line 3, column 1",
		``:                           "line 1, column 1",
		`[]`:                         "the document must be an object",
		`{"durable":"perhaps"}`:      "durable must be true or false",
		`{"arguments":7}`:            "arguments must be an object",
		`{"arguments":{"n":1e999}}`:  "does not fit",
		"{\"type\":\"caf\xe9\"}":     "not UTF-8",
		nested(wire.MaxNesting + 1):  "nested more than",
		`{"arguments":{"` + strings.Repeat("k", 256) + `":1}}`: "256 bytes long",
	} {
		if err := Decode([]byte(document), new(QueueSettings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v, want %q", document, err, want)
		}
	}
	var deepest QueueSettings
	must(t, Decode([]byte(nested(wire.MaxNesting)), &deepest))
	must(t, wire.Table(deepest.Arguments).Validate())
}

func TestDecodeReadsByteOrderMarks(t *testing.T) {
	const document = "{\r\n\"type\": \"é\"}\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(document)
	must(t, err)
	for _, saved := range []string{"\ufeff" + document, wide} {
		var s QueueSettings
		must(t, Decode([]byte(saved), &s))
		equal(t, "type", s.Type, "é")
	}
}
