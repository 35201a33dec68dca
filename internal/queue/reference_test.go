package queue

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var updateDocs = flag.Bool("update", false, "rewrite the table in docs/queues.md")

func TestDocsMatchTheArguments(t *testing.T) {
	const path, begin, end = "../../docs/queues.md", "<!-- begin arguments -->\n", "<!-- end arguments -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(page), begin)
	got, after, found := strings.Cut(rest, end)
	switch want := "\n" + Reference() + "\n"; {
	case !found:
		t.Fatalf("%s lacks %q or %q", path, begin, end)
	case *updateDocs:
		if err := os.WriteFile(path, []byte(before+begin+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case got != want:
		t.Errorf("%s is out of date; run go test ./internal/queue -run Docs -update", path)
	}
}
