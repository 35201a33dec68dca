package config

import (
	"fmt"
	"slices"
	"strings"
)

// entry is one `key = value`, from a file or a variable.
type entry struct {
	file       string // empty for a variable
	line       int
	key, value string

	cutAtHash bool // a comment begins right after the value, which it may have been meant to be part of
}

func (e entry) place() string { return fmt.Sprintf("%s:%d", e.file, e.line) }

// secret goes by the key's words, so that it also covers keys that have no
// row. A URL can hold a password.
func (e entry) secret() bool {
	key := strings.ToLower(e.key)
	return slices.ContainsFunc([]string{"pass", "secret", "cookie", "url", ".key.", "psk"},
		func(word string) bool { return strings.Contains(key, word) })
}

// String describes the entry for a message. It shows the value as written,
// before any substitution, and never a secret one.
func (e entry) String() string {
	text := e.key
	if !e.secret() {
		// A stray quote can pull later lines, passwords included, into a value.
		first, _, _ := strings.Cut(e.value, "\n")
		text = fmt.Sprintf("%s = %.100q", e.key, first)
	}
	if e.file == "" {
		return text
	}
	return e.place() + ": " + text
}
