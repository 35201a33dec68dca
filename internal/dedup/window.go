// Package dedup remembers message ids in the order that they came, in about
// 40 bytes each however long they are, and with nothing for the collector to scan.
package dedup

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// ID is the first half of the SHA-256 of a message id.
type ID [16]byte

// Hash returns the ID of a message id.
func Hash(messageID []byte) ID {
	sum := sha256.Sum256(messageID)
	return ID(sum[:len(ID{})])
}

// Entry is an id and whatever its owner needs to tell when it has lapsed.
type Entry struct {
	ID    ID
	Value uint64
}

// EntryBytes is the size of an encoded entry: the id, then the value as a little-endian u64.
const EntryBytes = len(ID{}) + 8

// Append encodes the entry.
func (e Entry) Append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, e.ID[:]...), e.Value)
}

// Parse decodes the entry that b starts with.
func Parse(b []byte) Entry { return Entry{ID(b), binary.LittleEndian.Uint64(b[len(ID{}):])} }

const (
	pageEntries = 256
	// With many small tables, growing one is too quick to hold anybody up.
	tableCount = 64
	// MaxLen is the most entries that a window may have.
	MaxLen = 1 << 30
)

// Window is a first-in, first-out list of entries with an index. The zero value is empty.
type Window struct {
	pages       []*[pageEntries]Entry
	spare       *[pageEntries]Entry
	first, next uint32 // entries are numbered as they come, and the numbers wrap
	tables      [tableCount]table
	touched     uint32 // only so that the loads of touch are not optimised away
}

// Len returns the number of entries.
func (w *Window) Len() int { return int(w.next - w.first) }

func (w *Window) entry(number uint32) *Entry {
	return &w.pages[(number-w.first+w.first%pageEntries)/pageEntries][number%pageEntries]
}

func (w *Window) tableOf(id *ID) (t *table, tag uint32) {
	return &w.tables[id[4]%tableCount], binary.LittleEndian.Uint32(id[:]) | 1
}

// locate returns the table of an id, and the slot that has it or the empty one where it would go.
func (w *Window) locate(id *ID) (t *table, at int, tag uint32) {
	t, tag = w.tableOf(id)
	if len(t.slots) == 0 {
		return t, -1, tag
	}
	for at = t.home(tag); ; at = t.after(at) {
		if s := t.slots[at]; s.tag == 0 || s.tag == tag && w.entry(s.number).ID == *id {
			return t, at, tag
		}
	}
}

// Find returns the value of the newest entry with an id, and how many have come since.
func (w *Window) Find(id ID) (value uint64, newer int, ok bool) {
	t, at, _ := w.locate(&id)
	if at < 0 || t.slots[at].tag == 0 {
		return 0, 0, false
	}
	number := t.slots[at].number
	return w.entry(number).Value, int(w.next - number - 1), true
}

// Push adds an entry at the back.
func (w *Window) Push(e Entry) {
	if t, _ := w.tableOf(&e.ID); 5*(t.used+1) > 4*len(t.slots) {
		t.resize(max(8, len(t.slots)*3/2))
	}
	t, at, tag := w.locate(&e.ID)
	if t.slots[at].tag == 0 {
		t.used++
	}
	t.slots[at] = slot{tag, w.next}
	if w.next%pageEntries == 0 {
		if w.spare == nil {
			w.spare = new([pageEntries]Entry)
		}
		w.pages, w.spare = append(w.pages, w.spare), nil
	}
	*w.entry(w.next) = e
	w.next++
}

// Warm has the processor fetch the slots of ids that are about to be looked
// up. Each is a cache miss, and asked for together they overlap.
func (w *Window) Warm(ids []ID) {
	for i := range ids {
		w.touch(&ids[i])
	}
}

// WarmFront is Warm for the oldest entries, which are about to be popped.
func (w *Window) WarmFront(count int) {
	for i := range uint32(min(count, w.Len())) {
		w.touch(&w.entry(w.first + i).ID)
	}
}

func (w *Window) touch(id *ID) {
	if t, tag := w.tableOf(id); len(t.slots) > 0 {
		w.touched += t.slots[t.home(tag)].tag
	}
}

// Front returns the oldest entry of a window that is not empty.
func (w *Window) Front() Entry { return *w.entry(w.first) }

// Pop removes the oldest entry, and reports false if a newer one has the same id.
func (w *Window) Pop() (newest bool) {
	t, at, _ := w.locate(&w.entry(w.first).ID)
	if newest = t.slots[at].number == w.first; newest {
		t.remove(at)
	}
	if w.first++; w.first%pageEntries == 0 {
		w.spare, w.pages[0] = w.pages[0], nil
		w.pages = w.pages[1:]
	}
	return newest
}

// table is a hash table with linear probing.
type table struct {
	slots []slot
	used  int
	seed  uint64 // so that nobody can choose ids that collide
}

type slot struct{ tag, number uint32 } // empty with a tag of 0

func (t *table) home(tag uint32) int {
	return int((uint64(tag) * t.seed >> 32) * uint64(len(t.slots)) >> 32)
}

func (t *table) after(at int) int {
	if at+1 == len(t.slots) {
		return 0
	}
	return at + 1
}

func (t *table) resize(size int) {
	old := t.slots
	if t.slots = make([]slot, size); t.seed == 0 {
		t.seed = rand.Uint64() | 1
	}
	for _, s := range old {
		if s.tag != 0 {
			at := t.home(s.tag)
			for t.slots[at].tag != 0 {
				at = t.after(at)
			}
			t.slots[at] = s
		}
	}
}

// remove closes the gap with any later slots whose probes would pass over it.
func (t *table) remove(gap int) {
	distance := func(from, to int) int {
		if to < from {
			return to - from + len(t.slots)
		}
		return to - from
	}
	for at := t.after(gap); t.slots[at].tag != 0; at = t.after(at) {
		if distance(t.home(t.slots[at].tag), at) >= distance(gap, at) {
			t.slots[gap], gap = t.slots[at], at
		}
	}
	t.slots[gap] = slot{}
	if t.used--; len(t.slots) > 64 && 5*t.used < len(t.slots) {
		t.resize(len(t.slots) / 3)
	}
}
