// Package fifo is a first-in, first-out list that reuses its memory.
package fifo

// List is a queue of values. The zero value is empty.
type List[T any] struct {
	items []T
	head  int
}

// Len returns the number of values.
func (l *List[T]) Len() int { return len(l.items) - l.head }

// All returns the values, oldest first. It is valid until the list changes.
func (l *List[T]) All() []T { return l.items[l.head:] }

// Push adds a value at the back.
func (l *List[T]) Push(v T) {
	if len(l.items) == cap(l.items) && l.head > len(l.items)/2 {
		n := copy(l.items, l.items[l.head:])
		clear(l.items[n:])
		l.items, l.head = l.items[:n], 0
	}
	l.items = append(l.items, v)
}

// Front returns the oldest value, or nil. It is valid until the list changes.
func (l *List[T]) Front() *T {
	if l.Len() == 0 {
		return nil
	}
	return &l.items[l.head]
}

// Back returns the newest value, or nil. It is valid until the list changes.
func (l *List[T]) Back() *T {
	if l.Len() == 0 {
		return nil
	}
	return &l.items[len(l.items)-1]
}

// Pop removes the oldest value and returns it, if there is one.
func (l *List[T]) Pop() (v T, ok bool) {
	if l.Len() == 0 {
		return v, false
	}
	v, l.items[l.head] = l.items[l.head], v
	if l.head++; l.Len() == 0 {
		l.items, l.head = l.items[:0], 0
	}
	return v, true
}
