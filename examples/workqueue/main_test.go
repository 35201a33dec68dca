package main

import (
	"strings"
	"testing"

	"github.com/warren/warren/warrentest"
)

func TestRun(t *testing.T) {
	const want = `worker 1 starts resize
worker 2 finishes encode (redelivered: false)
worker 2 finishes upload (redelivered: false)
worker 1 fails
worker 2 finishes resize (redelivered: true)
`
	var out strings.Builder
	if err := run(warrentest.Start(t).URL(), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != want {
		t.Errorf("printed:\n%swant:\n%s", got, want)
	}
}
