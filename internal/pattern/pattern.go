// Package pattern matches the regular expressions of permissions and policies.
// As in RabbitMQ they are Perl's, and match anywhere in a name unless anchored.
package pattern

import (
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	matchTimeout = 50 * time.Millisecond
	maxVerdicts  = 32 << 10
)

// Pattern is a compiled expression, safe for concurrent use.
type Pattern struct {
	linear *regexp.Regexp // unless the expression needs backtracking, as lookahead does

	backtracking *regexp2.Regexp
	mu           sync.Mutex // guards verdicts; a leaf
	verdicts     map[string]bool
}

// Compile parses an expression.
func Compile(expression string) (*Pattern, error) {
	if linear, err := regexp.Compile(expression); err == nil {
		return &Pattern{linear: linear}, nil
	}
	backtracking, err := regexp2.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression %q: %w", expression, err)
	}
	backtracking.MatchTimeout = matchTimeout
	return &Pattern{backtracking: backtracking}, nil
}

// Match reports whether the pattern matches. A match that twice takes too long counts as none.
func (p *Pattern) Match(name string) bool {
	if p.linear != nil {
		return p.linear.MatchString(name)
	}
	p.mu.Lock()
	verdict, known := p.verdicts[name]
	p.mu.Unlock()
	if known {
		return verdict
	}
	verdict, timeout := p.backtracking.MatchString(name)
	if timeout != nil { // it may have been the machine that was slow
		verdict, _ = p.backtracking.MatchString(name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verdicts == nil || len(p.verdicts) >= maxVerdicts {
		p.verdicts = map[string]bool{}
	}
	p.verdicts[name] = verdict
	return verdict
}

// Warm works out ahead, and remembers, a verdict that may be slow, so that it can then be asked for under a lock.
func (p *Pattern) Warm(name string) {
	if p.linear == nil {
		p.Match(name)
	}
}

// Quote returns an expression that matches just the text.
func Quote(text string) string { return regexp.QuoteMeta(text) }
