// Package layers checks that imports point down the architecture, never up.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/warren/warren"

// layers lists directories from the top. Each may import those on its own row
// and below; a subdirectory is on its parent's row. Tests may import anything.
var layers = [][]string{
	{"cmd", "examples", "test"},
	{"internal/cli"},
	{"internal/load"},
	{"warrentest"},
	{"."},
	{"internal/node"},
	{"internal/console", "internal/httpapi", "internal/metrics"},
	{"internal/admin"},
	{"internal/amqp", "internal/mqtt"},
	{"internal/frontend"},
	{"internal/broker"},
	{"internal/gateway"},
	{"internal/cluster"},
	{"internal/engine"},
	{"internal/checkpoint"},
	{"internal/catalog", "internal/roster"},
	{"internal/queue"},
	{"internal/routing"},
	{"internal/record"},
	{"internal/journal", "internal/segment"},
	{"internal/socket"},
	{"internal/message", "internal/wire"},
	{"internal/certs", "internal/config", "internal/control", "internal/plugins", "internal/vfs"},
	{"internal/dedup", "internal/fifo", "internal/pace", "internal/pattern", "internal/positions", "internal/spelling", "internal/version"},
}

// depth returns a directory's row, or -1.
func depth(dir string) int {
	return slices.IndexFunc(layers, func(row []string) bool {
		return slices.ContainsFunc(row, func(listed string) bool { return strings.HasPrefix(dir+"/", listed+"/") })
	})
}

func TestImportsPointDown(t *testing.T) {
	root := os.DirFS("../..")
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, name)
		if err == nil {
			checkImports(t, name, source)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// checkImports parses the file itself, so that every platform's are checked.
func checkImports(t *testing.T, name string, source []byte) {
	own := depth(path.Dir(name))
	if own < 0 {
		t.Errorf("%s is in no layer; add its directory to this test's list", name)
		return
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		t.Error(err)
		return
	}
	for _, spec := range file.Imports {
		dir, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`)+"/", module+"/")
		if other := depth(path.Clean(dir)); ours && other >= 0 && other < own {
			t.Errorf("%s imports %s, which is above it; move what they share down, or pass it in", name, spec.Path.Value)
		}
	}
}
