// Package spelling finds the name that a mistyped one was probably meant to be.
package spelling

import "strings"

// maxEdits keeps suggestions plausible, and bounds the work that a long word
// can cause.
const maxEdits = 3

// Nearest returns the first of the known names that are fewest edits from
// word, ignoring case. It reports false if none is close: a word is allowed
// one edit, or one for every four characters, up to three.
func Nearest(word string, known []string) (string, bool) {
	typed := []rune(strings.ToLower(word))
	allowed := min(max(1, len(typed)/4), maxEdits)
	nearest, found := "", false
	for _, name := range known {
		candidate := []rune(strings.ToLower(name))
		if max(len(typed)-len(candidate), len(candidate)-len(typed)) > allowed {
			continue
		}
		if edits := distance(typed, candidate); edits <= allowed {
			nearest, found, allowed = name, true, edits-1
		}
	}
	return nearest, found
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	// Three rows of the table of distances between prefixes of a and of b.
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range b {
			edits := previous[j]
			if a[i] != b[j] {
				edits = 1 + min(previous[j], previous[j+1], row[j])
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				edits = min(edits, older[j-1]+1)
			}
			row[j+1] = edits
		}
	}
	return row[len(b)]
}
