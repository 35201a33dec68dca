package routing

import "slices"

// scanLimit is how many destinations are searched without an index. Most keys
// have one, and a map for each would multiply their memory.
const scanLimit = 8

// destinations is a set that counts the bindings to each member. The zero
// value is empty.
type destinations[D comparable] struct {
	list   []D
	counts []int                 // parallel to list
	index  *shrinkingMap[D, int] // places in list; nil while it is within scanLimit
}

func (s *destinations[D]) empty() bool { return len(s.list) == 0 }

func (s *destinations[D]) appendTo(dst []D) []D {
	if len(s.list) == 1 {
		return append(dst, s.list[0]) // spares the usual case a call to memmove
	}
	return append(dst, s.list...)
}

func (s *destinations[D]) find(d D) int {
	if s.index == nil {
		return slices.Index(s.list, d)
	}
	if i, ok := s.index.items[d]; ok {
		return i
	}
	return -1
}

func (s *destinations[D]) add(d D) {
	if i := s.find(d); i >= 0 {
		s.counts[i]++
		return
	}
	s.list, s.counts = append(s.list, d), append(s.counts, 1)
	if s.index != nil {
		s.index.put(d, len(s.list)-1)
	} else if len(s.list) > scanLimit {
		s.index = new(shrinkingMap[D, int])
		for i, member := range s.list {
			s.index.put(member, i)
		}
	}
}

func (s *destinations[D]) remove(d D) {
	i := s.find(d)
	if s.counts[i]--; s.counts[i] > 0 {
		return
	}
	moved := s.list[len(s.list)-1]
	s.list, s.counts = swapRemove(s.list, i), swapRemove(s.counts, i)
	if len(s.list) <= scanLimit {
		s.index = nil
		return
	}
	s.index.put(moved, i)
	s.index.remove(d)
}
