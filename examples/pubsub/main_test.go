package main

import (
	"strings"
	"testing"

	"github.com/warren/warren/warrentest"
)

func TestRun(t *testing.T) {
	const want = `subscriber 1 got doors open
subscriber 1 got show starts
subscriber 2 got doors open
subscriber 2 got show starts
`
	var out strings.Builder
	if err := run(warrentest.Start(t).URL(), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != want {
		t.Errorf("printed:\n%swant:\n%s", got, want)
	}
}
