package load

import (
	"testing"

	"pgregory.net/rapid"
)

func TestLedgerAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.Uint64Range(1, 400).Draw(t, "sent")
		var stamps []Stamp
		for n := range sent {
			stamps = append(stamps, Stamp{Sequence: n})
		}
		for range rapid.IntRange(0, 4).Draw(t, "mishaps") {
			stamps[rapid.IntRange(0, len(stamps)-1).Draw(t, "at")].Sequence = rapid.Uint64Range(0, sent+70).Draw(t, "becomes")
		}

		var want Faults
		seen, highest := map[uint64]bool{}, uint64(0)
		for _, s := range stamps {
			switch {
			case seen[s.Sequence]:
				want.Doubled++
			case s.Sequence < highest:
				want.Reordered++
			}
			if !seen[s.Sequence] && s.Sequence >= sent {
				want.Damaged++
			}
			seen[s.Sequence], highest = true, max(highest, s.Sequence)
		}
		for n := range sent {
			if !seen[n] {
				want.Lost++
			}
		}

		l := ledger{seen: make([]numbers, 1)}
		fresh := l.enter(stamps, make([]uint64, 1), 1000)
		if got := l.balance(func(int) uint64 { return sent }); got != want || int(fresh) != len(seen) {
			t.Fatalf("got %+v with %d new, want %+v with %d", got, fresh, want, len(seen))
		}
	})
}

func TestLedgerKeepsOnlyWhatIsOutOfOrder(t *testing.T) {
	l := ledger{seen: make([]numbers, 1)}
	quick, slow := make([]uint64, 1), make([]uint64, 1)
	const count, lag = 100_000, 640
	for n := uint64(0); n < count+lag; n += 2 {
		if n < count {
			l.enter([]Stamp{{Sequence: n}}, quick, count)
		}
		if n >= lag {
			l.enter([]Stamp{{Sequence: n - lag + 1}}, slow, count)
		}
	}
	l.enter([]Stamp{{Sequence: 1 << 40}, {Publisher: 1}}, quick, count)
	if got := l.balance(func(int) uint64 { return count }); got != (Faults{Damaged: 2}) || cap(l.seen[0].words) > 4*lag/64 {
		t.Errorf("got %+v, with room for %d words", got, cap(l.seen[0].words))
	}
}
