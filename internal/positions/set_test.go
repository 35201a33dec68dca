package positions

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const span = 80

// modelled is a set beside the map that it must agree with.
type modelled struct {
	set   Set
	model map[uint64]bool
}

func (m *modelled) check(t *rapid.T, base uint64) {
	if m.set.Len() != len(m.model) {
		t.Fatalf("Len is %d, want %d", m.set.Len(), len(m.model))
	}
	for p := base; p <= base+span; p++ {
		if m.set.Contains(p) != m.model[p] {
			t.Fatalf("Contains(%d) is %v", p, !m.model[p])
		}
	}
	members := slices.Sorted(maps.Keys(m.model))
	if len(members) > 0 && (m.set.Min() != members[0] || m.set.End() <= members[len(members)-1]) {
		t.Fatalf("Min is %d and End %d for %v", m.set.Min(), m.set.End(), members)
	}
}

func (m *modelled) within(first, end uint64) map[uint64]bool {
	part := maps.Clone(m.model)
	maps.DeleteFunc(part, func(p uint64, _ bool) bool { return p < first || p >= end })
	return part
}

func TestSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The bitmap changes containers at the last two.
		base := rapid.SampledFrom([]uint64{0, 1<<16 - span/2, 1<<32 - span/2}).Draw(t, "base")
		position := rapid.Uint64Range(base, base+span)
		bounds := func(t *rapid.T) (first, end uint64) {
			x, y := position.Draw(t, "bound"), position.Draw(t, "bound")
			return min(x, y), max(x, y)
		}
		a, b := &modelled{model: map[uint64]bool{}}, &modelled{model: map[uint64]bool{}}
		t.Repeat(map[string]func(*rapid.T){
			"swap": func(*rapid.T) { a, b = b, a },
			"range": func(t *rapid.T) {
				first, end := bounds(t)
				a.set, a.model = Range(first, end), map[uint64]bool{}
				for p := first; p < end; p++ {
					a.model[p] = true
				}
			},
			"add": func(t *rapid.T) {
				p := position.Draw(t, "position")
				a.set.Add(p)
				a.model[p] = true
			},
			"remove": func(t *rapid.T) {
				p := position.Draw(t, "position")
				a.set.Remove(p)
				delete(a.model, p)
			},
			"merge": func(*rapid.T) {
				a.set.Merge(&b.set)
				maps.Copy(a.model, b.model)
			},
			"subtract": func(*rapid.T) {
				a.set.Subtract(&b.set)
				maps.DeleteFunc(a.model, func(p uint64, _ bool) bool { return b.model[p] })
			},
			"count": func(t *rapid.T) {
				first, end := bounds(t)
				if got, want := a.set.CountIn(first, end), len(a.within(first, end)); got != want {
					t.Fatalf("CountIn(%d, %d) is %d, want %d", first, end, got, want)
				}
			},
			"within": func(t *rapid.T) {
				first, end := bounds(t)
				b.set, b.model = a.set.Within(first, end), a.within(first, end)
			},
			"clone": func(*rapid.T) { b.set, b.model = a.set.Clone(), maps.Clone(a.model) },
			"encode": func(t *rapid.T) {
				var err error
				if b.set, err = Parse(a.set.AppendBinary(nil)); err != nil {
					t.Fatal(err)
				}
				b.model = maps.Clone(a.model)
			},
			"": func(t *rapid.T) {
				a.check(t, base)
				b.check(t, base)
			},
		})
	})
}

// Large sets make the bitmap change between its three kinds of container.
func TestLargeSetsCanBeReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Range(0, 200_000)
		for range rapid.IntRange(1, 6).Draw(t, "steps") {
			first := rapid.Uint64Range(0, 200_000).Draw(t, "first")
			end := first + rapid.Uint64Range(0, 20_000).Draw(t, "length")
			other := Range(first, end)
			if stride := rapid.Uint64Range(1, 20).Draw(t, "stride"); stride > 1 {
				for p := first; p < end; p += stride {
					other.Remove(p)
				}
			}
			if rapid.Bool().Draw(t, "merge") {
				s.Merge(&other)
			} else {
				s.Subtract(&other)
			}
			back, err := Parse(s.AppendBinary(nil))
			if err != nil || back.Len() != s.Len() {
				t.Fatalf("%d members came back as %d: %v", s.Len(), back.Len(), err)
			}
			if back.Subtract(&s); back.Len() != 0 {
				t.Fatalf("%d members were invented", back.Len())
			}
		}
	})
}

func TestFirstInFirstOutAllocatesNothing(t *testing.T) {
	s := Range(0, 100)
	if n := testing.AllocsPerRun(1000, func() { s.Add(s.End()); s.Remove(s.Min()) }); n != 0 {
		t.Errorf("%v allocations per message", n)
	}
}

func FuzzParse(f *testing.F) {
	s := Range(3, 70_000)
	f.Add(s.AppendBinary(nil))
	s.Remove(66_000)
	s.Remove(5)
	f.Add(s.AppendBinary(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		s, err := Parse(b)
		if err != nil || s.Len() == 0 {
			return
		}
		if !s.Contains(s.Min()) || s.CountIn(0, s.End()) != s.Len() {
			t.Fatalf("Min %d, Len %d and CountIn %d disagree", s.Min(), s.Len(), s.CountIn(0, s.End()))
		}
		if back, err := Parse(s.AppendBinary(nil)); err != nil || back.Len() != s.Len() {
			t.Fatalf("%d members came back as %d: %v", s.Len(), back.Len(), err)
		}
	})
}
