// Package docs_test checks that the manual's links lead somewhere.
package docs_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

func TestLinksResolve(t *testing.T) {
	root := os.DirFS("../..")
	pages, err := fs.Glob(root, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, name := range append(pages, "README.md", "CHANGELOG.md") {
		for _, link := range deadLinks(t, root, name) {
			t.Errorf("%s links to %s, which does not exist", name, link)
		}
	}
}

func TestDeadLinksAreFound(t *testing.T) {
	root := fstest.MapFS{
		"docs/a.md": {Data: []byte("# Here\n" +
			"[ok](#here) [ok](../b.md#bobs-x_y-and-z) [ok](../b.md#twice-1) [ok](..) [ok](https://example.com/gone) `[code](gone)`\n\n" +
			"| A |\n|---|\n| [dead](#there) [dead](b.md) [dead](../b.md#comment) ![dead](gone.png) |\n")},
		"b.md": {Data: []byte("# Bob's `x_y`, and [z](b.md)\n## Twice\n## Twice\n```sh\n# comment\n```\n")},
	}
	want := []string{"#there", "b.md", "../b.md#comment", "gone.png"}
	if got := deadLinks(t, root, "docs/a.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// deadLinks returns the relative links of a page that name no file, or no heading in it.
func deadLinks(t *testing.T, root fs.FS, name string) []string {
	return slices.DeleteFunc(readPage(t, root, name).links, func(link string) bool {
		u, err := url.Parse(link)
		if err != nil {
			return false
		}
		if u.IsAbs() {
			return true
		}
		target := path.Join(path.Dir(name), cmp.Or(u.Path, path.Base(name)))
		if _, err := fs.Stat(root, target); err != nil {
			return false
		}
		return u.Fragment == "" || slices.Contains(readPage(t, root, target).anchors, u.Fragment)
	})
}

type page struct{ links, anchors []string }

func readPage(t *testing.T, root fs.FS, name string) (p page) {
	source, err := fs.ReadFile(root, name)
	if err != nil {
		t.Fatal(err)
	}
	walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(n ast.Node) {
		switch n := n.(type) {
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchor(n, source, p.anchors))
		}
	})
	return p
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor names a heading as GitHub does. The parser's own ids differ, in underscores for one.
func anchor(heading *ast.Heading, source []byte, taken []string) string {
	var title []byte
	walk(heading, func(n ast.Node) {
		if words, ok := n.(*ast.Text); ok {
			title = append(title, words.Value(source)...)
		}
	})
	base := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(title)), ""), " ", "-")
	name := base
	for i := 1; slices.Contains(taken, name); i++ {
		name = fmt.Sprintf("%s-%d", base, i)
	}
	return name
}

func walk(n ast.Node, visit func(ast.Node)) {
	visit(n)
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}
