package main

import (
	"strings"
	"testing"

	"github.com/warren/warren/warrentest"
)

func TestRun(t *testing.T) {
	const want = `order 1 confirmed
order 2 confirmed
order 3 confirmed
order 4 returned: 312 NO_ROUTE
`
	var out strings.Builder
	if err := run(warrentest.Start(t).URL(), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != want {
		t.Errorf("printed:\n%swant:\n%s", got, want)
	}
}
