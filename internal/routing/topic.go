package routing

import (
	"bytes"
	"strings"

	"github.com/warren/warren/internal/wire"
)

// topic matches dotted patterns, in which * stands for one word and # for any
// number. A word may be empty, but the empty key has no words.
//
// The patterns form a trie. A match visits each node at most once for each word
// of the key, and needs no scratch memory to ensure that; see matchedEarlier.
//
// A position in a key is the offset of a word, or len(key)+1 after the last.
type topic[D comparable] struct {
	anyKey
	root topicNode[D]
}

type topicNode[D comparable] struct {
	star, hash *topicNode[D]
	only       *topicNode[D]                       // the literal child, if there is exactly one
	literals   shrinkingMap[string, *topicNode[D]] // the literal children, if there are more
	lengths    uint64                              // the lengthBit of each word put in literals, to save lookups
	word       string
	parent     *topicNode[D]
	bound      destinations[D] // of the patterns that end here
}

func lengthBit(length int) uint64 { return 1 << (uint(length) % 64) }

func patternWords(pattern string) []string {
	if pattern == "" {
		return nil
	}
	return strings.Split(pattern, ".")
}

func (m *topic[D]) Add(b Binding[D]) {
	n := &m.root
	for _, word := range patternWords(b.Key) {
		child := n.child(word)
		if child == nil {
			child = &topicNode[D]{word: word, parent: n}
			n.attach(child)
		}
		n = child
	}
	n.bound.add(b.Destination)
}

func (m *topic[D]) Remove(b Binding[D]) {
	n := &m.root
	for _, word := range patternWords(b.Key) {
		n = n.child(word)
	}
	n.bound.remove(b.Destination)
	for ; n.parent != nil && n.leaf() && n.bound.empty(); n = n.parent {
		n.parent.detach(n)
	}
}

func (n *topicNode[D]) leaf() bool {
	return n.star == nil && n.hash == nil && n.only == nil && n.literals.items == nil
}

func (n *topicNode[D]) child(word string) *topicNode[D] {
	switch {
	case word == "*":
		return n.star
	case word == "#":
		return n.hash
	case n.only != nil && n.only.word == word:
		return n.only
	}
	return n.literals.items[word]
}

func (n *topicNode[D]) attach(child *topicNode[D]) {
	switch {
	case child.word == "*":
		n.star = child
	case child.word == "#":
		n.hash = child
	case n.only == nil && n.literals.items == nil:
		n.only = child
	default:
		if n.only != nil {
			n.literals.put(n.only.word, n.only)
			n.lengths = lengthBit(len(n.only.word))
			n.only = nil
		}
		n.literals.put(child.word, child)
		n.lengths |= lengthBit(len(child.word))
	}
}

func (n *topicNode[D]) detach(child *topicNode[D]) {
	switch child {
	case n.star:
		n.star = nil
	case n.hash:
		n.hash = nil
	case n.only:
		n.only = nil
	default:
		if n.literals.remove(child.word); len(n.literals.items) == 1 {
			for _, last := range n.literals.items {
				n.only = last
			}
			n.literals.remove(n.only.word)
			n.lengths = 0
		}
	}
}

func (m *topic[D]) Match(dst []D, key []byte, _ wire.Properties) []D {
	if len(key) == 0 {
		return m.root.match(dst, key, 1, 1, 1)
	}
	return m.root.match(dst, key, 0, 0, 0)
}

// match follows the key from position at. The nearest # at or above n took the
// words from position from up to position to; both are the first position if
// there is none.
func (n *topicNode[D]) match(dst []D, key []byte, at, from, to int) []D {
	for {
		if n.hash != nil && (from == to || !n.matchedEarlier(key, at, from, to)) {
			dst = n.hash.matchHash(dst, key, at)
		}
		if at > len(key) {
			return n.bound.appendTo(dst)
		}
		end := wordEnd(key, at)
		literal := n.only
		if literal == nil {
			if n.lengths&lengthBit(end-at) != 0 {
				literal = n.literals.items[string(key[at:end])]
			}
		} else if literal.word != string(key[at:end]) {
			literal = nil
		}
		at = end + 1
		switch {
		case literal == nil && n.star == nil:
			return dst
		case literal == nil:
			n = n.star
		case n.star != nil:
			dst = n.star.match(dst, key, at, from, to)
			fallthrough
		default:
			n = literal
		}
	}
}

// matchHash lets n, which is a #, take any number of words from position from.
func (n *topicNode[D]) matchHash(dst []D, key []byte, from int) []D {
	if n.leaf() {
		return n.bound.appendTo(dst)
	}
	for to := from; ; to = wordEnd(key, to) + 1 {
		dst = n.match(dst, key, to, from, to)
		if to > len(key) {
			return dst
		}
	}
}

// matchedEarlier reports whether n, reached at position at, was also reached
// when the # above it took fewer words. A # below n has then covered all that
// it could from here, and trying again is what would take exponential time.
func (n *topicNode[D]) matchedEarlier(key []byte, at, from, to int) bool {
	for to > from {
		at, to = previousWord(key, at), previousWord(key, to)
		if n.endsAt(key, at) {
			return true
		}
	}
	return false
}

// endsAt reports whether the words before position at match the nodes from n up
// to the nearest #. The key must have enough of them.
func (n *topicNode[D]) endsAt(key []byte, at int) bool {
	for ; n.word != "#"; n = n.parent {
		start := previousWord(key, at)
		if n.word != "*" && n.word != string(key[start:at-1]) {
			return false
		}
		at = start
	}
	return true
}

// wordEnd is a plain loop because words are too short to repay a call to
// bytes.IndexByte.
func wordEnd(key []byte, at int) int {
	for at < len(key) && key[at] != '.' {
		at++
	}
	return at
}

func previousWord(key []byte, at int) int { return bytes.LastIndexByte(key[:at-1], '.') + 1 }
