package render

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func printed(t *rapid.T, format Format, name string) string {
	var b strings.Builder
	table := Table{Columns: []string{"name", "n"}, Rows: [][]Cell{{Plain(name), Plain(json.Number("-1"))}}}
	if err := table.Print(&b, format); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestANameStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOf(rapid.RuneFrom([]rune("a \t\r\n\x00\x1b\x7f\u0085\u009b\u202e\u2028=+-@\",'\\界"))).Draw(t, "name")
		for i, format := range []Format{Tabs, CSV, JSONRows, Boxes, Aligned, Records, Pairs, Names} {
			commands := func(name string) string {
				return strings.Map(func(r rune) rune {
					if unicode.IsGraphic(r) {
						return -1
					}
					return r
				}, printed(t, format, name))
			}
			if got, want := commands(name), commands("plain"); got != want {
				t.Fatalf("format %d has the control characters %q, want %q", i, got, want)
			}
		}
		var objects []struct{ Name string }
		if err := json.Unmarshal([]byte(printed(t, JSONRows, name)), &objects); err != nil || objects[0].Name != name {
			t.Fatalf("JSON reads back as %q, %v", objects, err)
		}
		records, err := csv.NewReader(strings.NewReader(printed(t, CSV, name))).ReadAll()
		if err != nil || strings.IndexAny(strings.TrimSpace(records[1][0]), "=+-@") == 0 || records[1][1] != "-1" {
			t.Fatalf("CSV reads back as %q, %v", records, err)
		}
	})
}

func TestBoxesLineUpWideCharacters(t *testing.T) {
	var b strings.Builder
	if err := (Table{Columns: []string{"n"}, Rows: [][]Cell{{Plain("注文")}, {Plain("a")}}}).Print(&b, Boxes); err != nil {
		t.Fatal(err)
	}
	if want := "+------+\n|  n   |\n+------+\n| 注文 |\n| a    |\n+------+\n"; b.String() != want {
		t.Errorf("got\n%swant\n%s", &b, want)
	}
}
