package load

import (
	"math"
	"math/bits"
	"sync"
)

// Faults counts what a broker must never do to a flow's messages.
type Faults struct {
	Lost      int64 `json:"lost"`      // never reached a queue's consumers
	Doubled   int64 `json:"doubled"`   // reached them again
	Reordered int64 `json:"reordered"` // reached a consumer after a later one from the same publisher
	Damaged   int64 `json:"damaged"`   // had the wrong size, or a stamp that nobody sent
	Refused   int64 `json:"refused"`   // were nacked
}

// Add adds another count to this one.
func (f *Faults) Add(other Faults) {
	f.Lost += other.Lost
	f.Doubled += other.Doubled
	f.Reordered += other.Reordered
	f.Damaged += other.Damaged
	f.Refused += other.Refused
}

// ledger is what one queue's consumers have received.
type ledger struct {
	mu     sync.Mutex // guards the fields below
	seen   []numbers  // by publisher
	faults Faults
}

// enter checks a consumer's deliveries and returns how many were new. next
// holds, for each publisher, the number after the highest that this consumer
// has had. No sequence number has reached limit.
func (l *ledger) enter(stamps []Stamp, next []uint64, limit uint64) (fresh int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range stamps {
		switch {
		case int(s.Publisher) >= len(l.seen) || s.Sequence >= limit:
			l.faults.Damaged++
		case !l.seen[s.Publisher].add(s.Sequence):
			l.faults.Doubled++
		case s.Sequence < next[s.Publisher]:
			l.faults.Reordered++
			fresh++
		default:
			next[s.Publisher] = s.Sequence + 1
			fresh++
		}
	}
	return fresh
}

// balance returns the faults, given how many messages each publisher sent to the queue.
func (l *ledger) balance(sent func(publisher int) uint64) Faults {
	l.mu.Lock()
	defer l.mu.Unlock()
	faults := l.faults
	for publisher := range l.seen {
		seen, due := &l.seen[publisher], sent(publisher)
		arrived := seen.countBelow(due)
		faults.Lost += int64(due - arrived)
		faults.Damaged += int64(seen.countBelow(math.MaxUint64) - arrived)
	}
	return faults
}

// numbers is a set that fills up from 0 in roughly rising order. It takes a bit
// for each number from the lowest that it lacks.
type numbers struct {
	base  uint64 // a multiple of 64; all below it are members
	words []uint64
}

// add reports whether n is new.
func (s *numbers) add(n uint64) bool {
	if n < s.base {
		return false
	}
	at, bit := (n-s.base)/64, uint64(1)<<(n%64)
	for at >= uint64(len(s.words)) {
		s.words = append(s.words, 0)
	}
	if s.words[at]&bit != 0 {
		return false
	}
	s.words[at] |= bit
	full := 0
	for full < len(s.words) && s.words[full] == math.MaxUint64 {
		full++
	}
	if full > 0 {
		s.base, s.words = s.base+64*uint64(full), s.words[:copy(s.words, s.words[full:])]
	}
	return true
}

func (s *numbers) countBelow(end uint64) uint64 {
	count := min(s.base, end)
	for i, word := range s.words {
		if first := s.base + 64*uint64(i); first < end {
			count += uint64(bits.OnesCount64(word << (64 - min(64, end-first))))
		}
	}
	return count
}
