package routing

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/wire"
)

func wordsMatch(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return wordsMatch(pattern[1:], key) || len(key) > 0 && wordsMatch(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && wordsMatch(pattern[1:], key[1:])
}

func topicMatches(b Binding[int], m message) bool {
	return wordsMatch(patternWords(b.Key), patternWords(m.key))
}

func TestTopicMatchesItsModel(t *testing.T) {
	dotted := func(t *rapid.T) string {
		words := rapid.SampledFrom([]string{"a", "#", "b", "*", "", "ab", "a*", "##"})
		return strings.Join(rapid.SliceOfN(words, 0, 6).Draw(t, "words"), ".")
	}
	rapid.Check(t, model{
		kind:    "topic",
		binding: func(t *rapid.T) (string, wire.Table) { return dotted(t), nil },
		message: func(t *rapid.T) message { return message{key: dotted(t)} },
		route:   eachBinding(topicMatches),
	}.check)
}

// everyKey returns all distinct keys of at most n of these words.
func everyKey(n int, words ...string) []string {
	keys, level := []string{""}, words
	for range n {
		keys = append(keys, level...)
		var longer []string
		for _, key := range level {
			for _, word := range words {
				longer = append(longer, key+"."+word)
			}
		}
		level = longer
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// Exactly once, because a repeat means that a subtree was searched twice.
func TestTopicFindsEveryShortPatternExactlyOnce(t *testing.T) {
	var bindings []Binding[int]
	for i, pattern := range everyKey(5, "a", "", "*", "#") {
		bindings = append(bindings, Binding[int]{Key: pattern, Destination: i})
	}
	m := newMatcher(t, "topic", nil, bindings...)
	for _, key := range everyKey(5, "a", "b", "") {
		got := slices.Sorted(slices.Values(m.Match(nil, []byte(key), nil)))
		if want := eachBinding(topicMatches)(t, bindings, message{key: key}); !slices.Equal(got, want) {
			t.Fatalf("key %q: got %v, want %v", key, got, want)
		}
	}
}

// Plain backtracking would not finish any of these.
func TestTopicWithManyHashes(t *testing.T) {
	for _, unit := range []string{"#.", "#.a.", "#.*.", "#.a.*.#."} {
		m := newMatcher(t, "topic", nil, Binding[int]{Key: strings.Repeat(unit, 250/len(unit)) + "z"})
		for _, words := range []int{127, 2000} { // a CC key can be longer than a routing key
			for last, want := range map[string]int{"z": 1, "y": 0} {
				if got := m.Match(nil, []byte(strings.Repeat("a.", words)+last), nil); len(got) != want {
					t.Errorf("%q repeated, %d words and %q: %d matches, want %d", unit, words, last, len(got), want)
				}
			}
		}
	}
}
