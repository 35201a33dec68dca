package main

import (
	"strings"
	"testing"

	"github.com/warren/warren/warrentest"
)

func TestRun(t *testing.T) {
	const want = `pager got error: backup failed
archive got info: backup started
archive got error: backup failed
`
	var out strings.Builder
	if err := run(warrentest.Start(t).URL(), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != want {
		t.Errorf("printed:\n%swant:\n%s", got, want)
	}
}
