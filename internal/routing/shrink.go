package routing

import "maps"

// A collection is rebuilt when it falls to this fraction of its peak, which
// keeps removal constant in amortised time.
const shrinkFactor = 4

// shrinkingMap is a map that gives memory back, which Go's never does. The
// zero value is empty. Read items directly.
type shrinkingMap[K comparable, V any] struct {
	items map[K]V
	peak  int
}

func (m *shrinkingMap[K, V]) put(key K, value V) {
	if m.items == nil {
		m.items = map[K]V{}
	}
	m.items[key] = value
	m.peak = max(m.peak, len(m.items))
}

func (m *shrinkingMap[K, V]) remove(key K) {
	delete(m.items, key)
	switch n := len(m.items); {
	case n == 0:
		*m = shrinkingMap[K, V]{}
	case n <= m.peak/shrinkFactor:
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m.items)
		m.items, m.peak = smaller, n
	}
}

// swapRemove removes s[i] by moving the last element there.
func swapRemove[T any](s []T, i int) []T {
	last := len(s) - 1
	s[i] = s[last]
	clear(s[last:])
	return shrink(s[:last])
}

// shrink moves s to a smaller array, or none, if most of its own is unused.
func shrink[T any](s []T) []T {
	if len(s) <= cap(s)/shrinkFactor {
		return append([]T(nil), s...)
	}
	return s
}
