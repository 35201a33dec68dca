package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// maxSubstitutions ends circular references, and ones that multiply.
const maxSubstitutions = 100

// expand returns an entry's value with $(<file), $(key) and $(VARIABLE)
// replaced.
func (r *reader) expand(e entry) (string, error) {
	budget := maxSubstitutions
	return r.expandWithin(e, &budget)
}

func (r *reader) expandWithin(e entry, budget *int) (string, error) {
	if strings.HasPrefix(e.value, "$(<") && strings.HasSuffix(e.value, ")") {
		path := strings.TrimSpace(e.value[len("$(<") : len(e.value)-1])
		data, err := r.readFile(beside(e.file, path))
		return strings.TrimRight(string(data), "\r\n"), err
	}
	var expanded strings.Builder
	for text := e.value; ; {
		before, reference, _ := strings.Cut(text, "$(")
		name, after, closed := strings.Cut(reference, ")")
		if !closed {
			return expanded.String() + text, nil
		}
		value, err := r.substitute(e, strings.TrimSpace(name), budget)
		if err != nil {
			return "", err
		}
		expanded.WriteString(before + value)
		text = after
	}
}

func (r *reader) substitute(in entry, name string, budget *int) (string, error) {
	if *budget--; *budget < 0 {
		return "", fmt.Errorf("more than %d substitutions; remove the $(...) that leads back to this key", maxSubstitutions)
	}
	if i, isKey := r.index[name]; isKey {
		return r.expandWithin(r.entries[i], budget)
	}
	if value := r.getenv(name); value != "" {
		return value, nil
	}
	if in.secret() {
		return "", errors.New("a $(...) in the value names no key or variable; set it, or keep the value in a file and write $(<file)")
	}
	return "", fmt.Errorf("$(%s) names no key or variable; set it, or write the value here", name)
}

// beside resolves a path that a file mentions.
func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
