package queue

import (
	"iter"
	"maps"
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
)

const (
	pageSlots = 64
	slotBytes = 18 // a slot with its share of the page
)

// window maps positions to the messages that are in memory. It is sparse: one
// old message keeps one page, however many have passed since.
type window struct {
	pages  map[uint64]*page
	recent [4]*page // by page number, which spares most lookups in the map
	free   *freePages
}

type page struct {
	number uint64
	used   int
	slots  [pageSlots]message.Ref
}

func (w *window) page(number uint64) *page {
	if p := w.recent[number%4]; p != nil && p.number == number {
		return p
	}
	return w.lookUp(number)
}

func (w *window) lookUp(number uint64) *page {
	p := w.pages[number]
	if p != nil {
		w.recent[number%4] = p
	}
	return p
}

// get returns the zero Ref for a message that is not in memory.
func (w *window) get(position uint64) message.Ref {
	if p := w.page(position / pageSlots); p != nil {
		return p.slots[position%pageSlots]
	}
	return message.Ref{}
}

// put fills an empty slot.
func (w *window) put(position uint64, ref message.Ref) {
	p := w.page(position / pageSlots)
	if p == nil {
		p = w.addPage(position / pageSlots)
	}
	p.slots[position%pageSlots] = ref
	p.used++
}

// take empties a slot and returns what it held.
func (w *window) take(position uint64) message.Ref {
	p := w.page(position / pageSlots)
	if p == nil {
		return message.Ref{}
	}
	ref := p.slots[position%pageSlots]
	if ref.Chunk != nil {
		p.slots[position%pageSlots] = message.Ref{}
		if p.used--; p.used == 0 {
			w.removePage(p)
		}
	}
	return ref
}

func (w *window) addPage(number uint64) *page {
	if w.pages == nil {
		w.pages = map[uint64]*page{}
	}
	p := w.free.take()
	p.number = number
	w.pages[number], w.recent[number%4] = p, p
	return p
}

func (w *window) removePage(p *page) {
	delete(w.pages, p.number)
	if w.recent[p.number%4] == p {
		w.recent[p.number%4] = nil
	}
	w.free.pages = append(w.free.pages, p)
}

// freePages are empty ones. A sync.Pool would lose them between two checkpoints,
// and whoever made new ones would have to help the collector, under the engine's lock.
type freePages struct {
	pages  []*page
	fewest int // since the last Trim
}

func (f *freePages) take() (p *page) {
	last := len(f.pages) - 1
	if f.fewest = max(min(f.fewest, last), 0); last < 0 {
		return new(page)
	}
	p, f.pages[last], f.pages = f.pages[last], nil, f.pages[:last]
	return p
}

// Trim lets go of the spare memory that nobody has needed since the last call.
func (s *Scheduler) Trim() {
	f := &s.pages
	f.pages = slices.Delete(f.pages, 0, f.fewest)
	f.fewest = len(f.pages)
}

// within yields, in order, the slots in [first, end) of each page, with the
// position of the first. The loop may remove that page, but not add any.
func (w *window) within(first, end uint64) iter.Seq2[uint64, []message.Ref] {
	return func(yield func(uint64, []message.Ref) bool) {
		if first >= end {
			return
		}
		low, high := first/pageSlots, (end-1)/pageSlots
		visit := func(number uint64) bool {
			p, start := w.pages[number], number*pageSlots
			return p == nil || number < low || number > high ||
				yield(max(first, start), p.slots[max(first, start)-start:min(end-start, pageSlots)])
		}
		if high-low <= 4*uint64(len(w.pages)) {
			for number := low; number <= high && visit(number); number++ {
			}
			return
		}
		for _, number := range slices.Sorted(maps.Keys(w.pages)) {
			if !visit(number) {
				return
			}
		}
	}
}

// evict drops from memory the messages in [first, end), or only those of them in a set.
func (l *lane) evict(first, end uint64, only *positions.Set) {
	for position, slots := range l.window.within(first, end) {
		taken := 0
		for i := range slots {
			if c := slots[i].Chunk; c != nil && (only == nil || only.Contains(position+uint64(i))) {
				slots[i], taken = message.Ref{}, taken+1
				l.queue.scheduler.letGo(c)
			}
		}
		p := l.window.page(position / pageSlots)
		if p.used -= taken; p.used == 0 {
			l.window.removePage(p)
		}
	}
}

// hold accounts for new slots that point into c.
func (s *Scheduler) hold(c *message.Chunk, slots int) {
	if slots == 0 {
		return
	}
	bytes := slots * slotBytes
	if c.Slots == 0 {
		c.Retain()
		bytes += len(c.Bytes)
	}
	c.Slots += int32(slots)
	if !c.Cached {
		s.FreshBytes += int64(bytes)
	}
}

// letGo accounts for one slot that no longer points into c.
func (s *Scheduler) letGo(c *message.Chunk) {
	if !c.Cached {
		s.FreshBytes -= slotBytes
	}
	if c.Slots--; c.Slots == 0 {
		s.release(c)
	}
}

func (s *Scheduler) release(c *message.Chunk) {
	if !c.Cached {
		s.FreshBytes -= int64(len(c.Bytes))
	}
	c.Release()
}
