package queue

import (
	"cmp"
	"slices"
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

// ledger is a channel's deliveries in the order of their tags. Settling leaves
// a gap, and gaps are closed when they are twice the rest, so acknowledgements
// in any order take constant time on average and no more memory than they must.
type ledger struct {
	entries []delivery
	head    int // the entries before it are gaps
	open    int
}

const (
	minLedgerGaps    = 256
	maxIdleLedgerCap = 16 << 10
)

// add returns a new last entry, for the caller to fill in place.
func (l *ledger) add() *delivery {
	n := len(l.entries)
	l.entries = slices.Grow(l.entries, 1)[:n+1]
	l.open++
	return &l.entries[n]
}

// find returns the index of the delivery with a tag, or -1.
func (l *ledger) find(tag uint64) int {
	rest := l.entries[l.head:]
	if len(rest) == 0 {
		return -1
	}
	// Tags mostly have no gaps between them, which makes this guess right.
	at := int(min(tag-rest[0].tag, uint64(len(rest)-1)))
	if rest[at].tag != tag {
		var found bool
		at, found = slices.BinarySearchFunc(rest[:at], tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
		if !found {
			return -1
		}
	}
	if rest[at].consumer == nil {
		return -1
	}
	return l.head + at
}

// lastOpen returns the tag of the last delivery up to an index that is still in the ledger.
func (l *ledger) lastOpen(at int) uint64 {
	for ; at > l.head && l.entries[at].consumer == nil; at-- {
	}
	return l.entries[at].tag
}

func (l *ledger) strike(d *delivery) {
	d.consumer = nil
	l.open--
}

// tidy invalidates indexes.
func (l *ledger) tidy() {
	for l.head < len(l.entries) && l.entries[l.head].consumer == nil {
		l.head++
	}
	if gaps := len(l.entries) - l.open; l.open > 0 && gaps < max(2*l.open, minLedgerGaps) {
		return
	}
	kept := l.entries[:0]
	if cap(kept) > max(4*l.open, maxIdleLedgerCap) {
		kept = nil
	}
	if kept = append(kept, l.entries[l.head:]...); len(kept) > l.open {
		kept = slices.DeleteFunc(kept, func(d delivery) bool { return d.consumer == nil })
	}
	l.entries, l.head = kept, 0
}
