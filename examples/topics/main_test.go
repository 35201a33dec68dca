package main

import (
	"strings"
	"testing"

	"github.com/warren/warren/warrentest"
)

func TestRun(t *testing.T) {
	const want = `order.* got order.placed
order.# got order.placed
order.# got order.payment.failed
#.failed got order.payment.failed
#.failed got login.failed
`
	var out strings.Builder
	if err := run(warrentest.Start(t).URL(), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != want {
		t.Errorf("printed:\n%swant:\n%s", got, want)
	}
}
