package pattern

import (
	"strconv"
	"strings"
	"testing"
)

func compile(t *testing.T, expression string) *Pattern {
	t.Helper()
	p, err := Compile(expression)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestMatch(t *testing.T) {
	for _, c := range []struct{ expression, matches, misses string }{
		{`orders`, "eu.orders.new", "order"},
		{`^orders$`, "orders", "orders.new"},
		{`^(amq\.gen.*|amq\.default)$`, "amq.gen-1", "amq.topic"},
		{`^(?!amq\.).*`, "jobs", "amq.direct"},
		{`(?<!dead)\.letters$`, "love.letters", "dead.letters"},
		{`^(\w+)-\1$`, "a-a", "a-b"},
		{"^" + Quote("a.b(c") + "$", "a.b(c", "axb(c"},
		{"^(?!x)" + Quote("a.b*"), "a.b*", "a.bb"},
		// These would backtrack for years.
		{`^(a+)+$`, "aaa", strings.Repeat("a", 200) + "!"},
		{`^(?=a)(a|aa)+$`, "aaa", strings.Repeat("a", 200) + "!"},
	} {
		p := compile(t, c.expression)
		for range 2 { // the second answer may be a remembered one
			if !p.Match(c.matches) || p.Match(c.misses) {
				t.Errorf("%s must match %q and not %q", c.expression, c.matches, c.misses)
			}
		}
	}
}

func TestErrorNamesTheExpression(t *testing.T) {
	if _, err := Compile("(jobs"); err == nil || !strings.Contains(err.Error(), `"(jobs"`) {
		t.Errorf("got %v", err)
	}
}

func TestVerdictsAreBounded(t *testing.T) {
	p := compile(t, `^(?!amq\.)`)
	for i := range 2*maxVerdicts + 1 {
		p.Match(strconv.Itoa(i))
	}
	if len(p.verdicts) > maxVerdicts {
		t.Errorf("%d verdicts are kept", len(p.verdicts))
	}
}
