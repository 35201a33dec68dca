// Package positions holds sets of queue positions. A queue mostly gains
// positions at its end and loses them at its start, and for that a set is two
// integers. Only what falls out of order goes to a compressed bitmap.
package positions

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// Set is a set of positions. The zero value is empty. Copies share their
// bitmap, so use Clone for one that lives on.
type Set struct {
	first, end uint64            // every position in [first, end) is a member
	earlier    *roaring64.Bitmap // members below first; nil if there are none
	scattered  int               // how many of those
}

// Range returns the set of the positions in [first, end).
func Range(first, end uint64) Set { return Set{first: first, end: end} }

// Len returns the number of members.
func (s *Set) Len() int { return int(s.end-s.first) + s.scattered }

// End returns a position above every member: the one that Add takes most cheaply.
func (s *Set) End() uint64 { return s.end }

// Min returns the lowest member of a set that is not empty.
func (s *Set) Min() uint64 {
	if s.earlier == nil {
		return s.first
	}
	return s.earlier.Minimum()
}

// Contains reports whether p is a member.
func (s *Set) Contains(p uint64) bool {
	if p >= s.first {
		return p < s.end
	}
	return s.earlier != nil && s.earlier.Contains(p)
}

// Add adds p.
func (s *Set) Add(p uint64) {
	if p == s.end {
		s.end++
		return
	}
	s.addOutOfOrder(p)
}

func (s *Set) addOutOfOrder(p uint64) {
	switch {
	case p > s.end:
		s.scatterBelow(s.end)
		s.first, s.end = p, p+1
	case s.Contains(p):
	case p+1 == s.first:
		s.first--
	default:
		s.bitmap().Add(p)
		s.scattered++
	}
}

// Remove removes p.
func (s *Set) Remove(p uint64) {
	if p == s.first && p < s.end {
		s.first++
		return
	}
	s.removeOutOfOrder(p)
}

func (s *Set) removeOutOfOrder(p uint64) {
	switch {
	case p >= s.end:
	case p > s.first:
		s.scatterBelow(p)
		s.first++
	case s.earlier != nil && s.earlier.CheckedRemove(p):
		if s.scattered--; s.scattered == 0 {
			s.earlier = nil
		}
	}
}

func (s *Set) bitmap() *roaring64.Bitmap {
	if s.earlier == nil {
		s.earlier = roaring64.New()
	}
	return s.earlier
}

// scatterBelow moves the part of the range that lies below p to the bitmap.
func (s *Set) scatterBelow(p uint64) {
	if p <= s.first {
		return
	}
	switch end := min(p, s.end); end - s.first {
	case 0:
	case 1:
		s.bitmap().Add(s.first)
		s.scattered++
	default:
		s.bitmap().AddRange(s.first, end)
		s.scattered += int(end - s.first)
	}
	s.first, s.end = p, max(p, s.end)
}

func (s *Set) recount() {
	if s.scattered = int(s.earlier.GetCardinality()); s.scattered == 0 {
		s.earlier = nil
	}
}

// Subtract removes every member of other.
func (s *Set) Subtract(other *Set) {
	if other.first < other.end {
		if s.earlier != nil && other.first < s.first {
			s.earlier.RemoveRange(other.first, other.end)
			s.recount()
		}
		if other.first < s.end && other.end > s.first {
			s.scatterBelow(other.first)
			s.first = min(other.end, s.end)
		}
	}
	if other.earlier != nil {
		s.scatterBelow(min(other.earlier.Maximum()+1, s.end))
		s.bitmap().AndNot(other.earlier)
		s.recount()
	}
}

// Merge adds every member of other.
func (s *Set) Merge(other *Set) {
	if other.earlier == nil && other.first >= s.end {
		if other.first > s.end {
			s.scatterBelow(other.first)
		}
		s.end = other.end
		return
	}
	s.scatterBelow(max(s.end, other.end))
	s.bitmap().AddRange(other.first, other.end)
	if other.earlier != nil {
		s.earlier.Or(other.earlier)
	}
	s.recount()
}

// CountIn returns how many members lie in [first, end).
func (s *Set) CountIn(first, end uint64) int {
	n := 0
	if from, to := max(first, s.first), min(end, s.end); from < to {
		n = int(to - from)
	}
	if s.earlier != nil && first < min(end, s.first) {
		n += int(s.earlier.Rank(end - 1))
		if first > 0 {
			n -= int(s.earlier.Rank(first - 1))
		}
	}
	return n
}

// Within returns the members that lie in [first, end).
func (s *Set) Within(first, end uint64) Set {
	part, before, after := s.Clone(), Range(0, first), Range(end, max(end, s.end))
	part.Subtract(&before)
	part.Subtract(&after)
	return part
}

// Clone returns a copy that shares nothing.
func (s *Set) Clone() Set {
	clone := *s
	if s.earlier != nil {
		clone.earlier = s.earlier.Clone()
	}
	return clone
}

// AppendBinary encodes the set: the range's start and length as uvarints,
// then any other members in the portable 64-bit Roaring format.
func (s *Set) AppendBinary(dst []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, s.first), s.end-s.first)
	if s.earlier == nil {
		return dst
	}
	s.earlier.RunOptimize()
	encoded, err := s.earlier.ToPortableBytes()
	if err != nil {
		panic(err) // it writes to memory
	}
	return append(dst, encoded...)
}

// Limit is above any position that a queue can reach: 89 years at a hundred
// million messages a second. It keeps sums of decoded positions from overflowing.
const Limit = 1 << 58

// Parse decodes all of b.
func Parse(b []byte) (Set, error) {
	r := bytes.NewReader(b)
	first, err1 := binary.ReadUvarint(r)
	length, err2 := binary.ReadUvarint(r)
	if err1 != nil || err2 != nil || first > Limit || length > Limit {
		return Set{}, errors.New("malformed range of positions")
	}
	s := Range(first, first+length)
	if r.Len() == 0 {
		return s, nil
	}
	if _, err := s.bitmap().ReadPortableFrom(r); err != nil {
		return Set{}, fmt.Errorf("malformed bitmap of positions: %w", err)
	}
	if err := s.earlier.Validate(); err != nil {
		return Set{}, fmt.Errorf("malformed bitmap of positions: %w", err)
	}
	if s.recount(); r.Len() > 0 || s.earlier == nil || s.earlier.Maximum() >= first {
		return Set{}, errors.New("malformed bitmap of positions")
	}
	return s, nil
}
