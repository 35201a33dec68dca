package queue

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// delivery is a message that awaits its acknowledgement: a position, not a body.
type delivery struct {
	tag uint64
	item
	consumer   *Consumer // nil once struck from the ledger
	lane       *lane     // nil once the message has been settled or taken back
	timeMillis int64
	deferred   bool
}

// ledger is a channel's deliveries in the order of their tags. It has them on
// sheets, so that no step takes longer when there are millions.
type ledger struct {
	sheets []*sheet // only the last may be empty
	spares [][]delivery
}

// sheet is a stretch of a ledger. Settling leaves a gap, and gaps are closed
// when they are twice the rest, so acknowledgements in any order take constant
// time on average and no more memory than they must.
type sheet struct {
	first   uint64 // no tag on it is lower, and none on the one before as high
	entries []delivery
	head    int // the entries before it are gaps
	open    int
}

const (
	sheetEntries   = 4096
	minLedgerGaps  = 256
	maxSpareSheets = 3
)

// add returns a new last entry, for the caller to fill in place.
func (l *ledger) add(tag uint64) *delivery {
	if n := len(l.sheets); n == 0 || len(l.sheets[n-1].entries) == sheetEntries {
		l.addSheet(tag)
	}
	s := l.sheets[len(l.sheets)-1]
	n := len(s.entries)
	s.entries = slices.Grow(s.entries, 1)[:n+1]
	s.open++
	s.entries[n].tag = tag
	return &s.entries[n]
}

func (l *ledger) addSheet(tag uint64) {
	s := &sheet{first: tag}
	if n := len(l.spares); n > 0 {
		s.entries, l.spares = l.spares[n-1], l.spares[:n-1]
	} else if len(l.sheets) > 0 { // the first grows as it is needed
		s.entries = make([]delivery, 0, sheetEntries)
	}
	l.sheets = append(l.sheets, s)
}

// sheetOf returns the index of the sheet that a tag would be on.
func (l *ledger) sheetOf(tag uint64) int {
	if len(l.sheets) < 2 || tag < l.sheets[1].first {
		return 0
	}
	return sort.Search(len(l.sheets), func(i int) bool { return l.sheets[i].first > tag }) - 1
}

// find returns the delivery with a tag and its sheet, or nil.
func (l *ledger) find(tag uint64) (*sheet, *delivery) {
	if len(l.sheets) == 0 {
		return nil, nil
	}
	s := l.sheets[l.sheetOf(tag)]
	if at := s.search(tag); at < len(s.entries) && s.entries[at].tag == tag && s.entries[at].consumer != nil {
		return s, &s.entries[at]
	}
	return nil, nil
}

// search returns the index of the first entry whose tag is not lower.
func (s *sheet) search(tag uint64) int {
	rest := s.entries[s.head:]
	if len(rest) == 0 || tag <= rest[0].tag {
		return s.head
	}
	// Tags mostly have no gaps between them, which makes this guess right.
	if at := tag - rest[0].tag; at < uint64(len(rest)) && rest[at].tag == tag {
		return s.head + int(at)
	}
	at, _ := slices.BinarySearchFunc(rest, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
	return s.head + at
}

// between yields the deliveries with tags from first to last. The loop may strike them, and must not end early.
func (l *ledger) between(first, last uint64) iter.Seq2[*sheet, *delivery] {
	return func(yield func(*sheet, *delivery) bool) {
		for i := l.sheetOf(first); i < len(l.sheets) && l.sheets[i].first <= last; {
			s := l.sheets[i]
			for at := s.search(first); at < len(s.entries) && s.entries[at].tag <= last; at++ {
				if d := &s.entries[at]; d.consumer != nil {
					yield(s, d)
				}
			}
			if l.tidy(s) {
				i++
			}
		}
	}
}

func (s *sheet) strike(d *delivery) {
	d.consumer = nil
	s.open--
}

// tidy invalidates the sheet's deliveries, and reports whether it is still in the ledger.
func (l *ledger) tidy(s *sheet) bool {
	for s.head < len(s.entries) && s.entries[s.head].consumer == nil {
		s.head++
	}
	if gaps := len(s.entries) - s.open; s.open > 0 && gaps < max(2*s.open, minLedgerGaps) {
		return true
	}
	last := s == l.sheets[len(l.sheets)-1]
	s.entries = append(s.entries[:0], s.entries[s.head:]...)
	if len(s.entries) > s.open {
		s.entries = slices.DeleteFunc(s.entries, func(d delivery) bool { return d.consumer == nil })
	}
	switch s.head = 0; {
	case last:
	case s.open == 0:
		at := l.sheetOf(s.first)
		l.sheets = slices.Delete(l.sheets, at, at+1)
		l.spare(s.entries)
		return false
	case s.open < minLedgerGaps: // some stragglers, which may stay for long
		roomy := s.entries
		s.entries = slices.Clone(roomy)
		l.spare(roomy)
	}
	return true
}

func (l *ledger) spare(entries []delivery) {
	if cap(entries) >= sheetEntries && len(l.spares) < maxSpareSheets {
		l.spares = append(l.spares, entries[:0])
	}
}
