package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/configuration.md")

// refusalReference returns a Markdown table of the keys that stop start-up.
func refusalReference() string {
	var table strings.Builder
	table.WriteString("| Keys, with those below them | Except with the value | Why |\n|---|---|---|\n")
	for _, f := range refusals {
		fmt.Fprintf(&table, "| %s | %s | %s. |\n", code(f.keys...), code(f.harmless...), f.reason)
	}
	return table.String()
}

func TestDocsMatchTheTables(t *testing.T) {
	const path = "../../docs/configuration.md"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	for name, table := range map[string]string{"settings": Reference(), "refusals": refusalReference()} {
		begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->\n"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			t.Fatalf("%s lacks %q or %q", path, begin, end)
		}
		page = before + begin + "\n" + table + "\n" + end + after
	}
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != string(data) {
		t.Errorf("%s is out of date; run go test ./internal/config -update", path)
	}
}
