package routing

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/wire"
)

func headersMatch(b Binding[int], m message) bool {
	have := map[string]wire.Value{}
	for name, v := range m.headers.All() {
		have[string(name)] = v
	}
	v, _ := b.Arguments.Get("x-match")
	mode, _ := v.Text()
	met, unmet := 0, 0
	for name, want := range b.Arguments.All() {
		if string(name) == "x-match" || strings.HasPrefix(string(name), "x-") && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		if got, ok := have[string(name)]; ok && (want.Kind == 'V' || want.Equal(got)) {
			met++
		} else {
			unmet++
		}
	}
	if strings.HasPrefix(mode, "any") {
		return met > 0
	}
	return unmet == 0
}

func anyHeaders(t *rapid.T, most int) (table wire.Table) {
	names := rapid.SampledFrom([]string{"a", "x-c", "b", "", "a1z", "a2z"})
	values := rapid.SampledFrom([]wire.Value{
		wire.Int64Value(1), {Kind: 'V'}, {Kind: 'b', Data: []byte{1}}, wire.TextValue("1"), {Kind: 'x', Data: []byte("1")},
		wire.FloatValue(1), wire.BoolValue(true), wire.TableValue(textTable("k", "v")), wire.ArrayValue(),
	})
	for range rapid.IntRange(0, most).Draw(t, "entries") {
		table = wire.AppendField(table, names.Draw(t, "name"), values.Draw(t, "value"))
	}
	if mode := rapid.SampledFrom([]string{"", "all", "any", "all-with-x", "any-with-x"}).Draw(t, "mode"); mode != "" {
		table = wire.AppendField(table, "x-match", wire.TextValue(mode))
	}
	return table
}

func TestHeadersMatchesItsModel(t *testing.T) {
	rapid.Check(t, model{
		kind: "headers",
		binding: func(t *rapid.T) (string, wire.Table) {
			return rapid.SampledFrom([]string{"", "k"}).Draw(t, "key"), anyHeaders(t, 3)
		},
		message: func(t *rapid.T) message { return message{headers: anyHeaders(t, 6)} },
		route:   eachBinding(headersMatch),
	}.check)
}

func TestHeadersRefusals(t *testing.T) {
	m := newMatcher(t, "headers", nil)
	wantRefusal(t, m.Check("", textTable("x-match", "some")),
		`Invalid x-match field value <<"some">>; expected all, any, all-with-x, or any-with-x`)
	wantRefusal(t, m.Check("", wire.AppendField(nil, "x-match", wire.BoolValue(true))),
		"Invalid x-match field type bool (value true); expected longstr")
}

// Following each copy of each header would take 2^40 steps.
func TestRepeatedHeadersAreFollowedOnce(t *testing.T) {
	var table wire.Table
	for i := range 40 {
		table = append(table, textTable(strconv.Itoa(i), "v")...)
	}
	m := newMatcher(t, "headers", nil, Binding[int]{Arguments: table})
	if got := m.Match(nil, nil, withHeaders(append(table, table...))); len(got) != 1 {
		t.Fatalf("got %d matches, want 1", len(got))
	}
}
