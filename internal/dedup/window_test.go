package dedup

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
)

func idOf(n int) ID { return Hash(strconv.AppendInt(nil, int64(n), 10)) }

func TestWindowAgreesWithAList(t *testing.T) {
	for seed := range uint64(6) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var w Window
		var list []Entry
		w.first = math.MaxUint32 - 2*pageEntries + 1 // so that the numbers wrap
		w.next = w.first
		for step := range 20_000 {
			id, growing := idOf(rng.IntN(6000)), step < 10_000
			if len(list) == 0 || (rng.IntN(4) > 0) == growing {
				list = append(list, Entry{id, uint64(step)})
				w.Push(Parse(list[len(list)-1].Append(nil)))
			} else {
				front := w.Front()
				repeated := slices.ContainsFunc(list[1:], func(e Entry) bool { return e.ID == front.ID })
				if front != list[0] || w.Pop() == repeated {
					t.Fatalf("seed %d, step %d: popped %v, want %v with repeated=%v", seed, step, front, list[0], repeated)
				}
				list = list[1:]
			}
			id, at := idOf(rng.IntN(6000)), len(list)-1
			for at >= 0 && list[at].ID != id {
				at--
			}
			value, newer, ok := w.Find(id)
			if ok != (at >= 0) || ok && (value != list[at].Value || newer != len(list)-1-at) || w.Len() != len(list) {
				t.Fatalf("seed %d, step %d: found %d, %d, %v; want entry %d of %d", seed, step, value, newer, ok, at, len(list))
			}
		}
	}
}

func BenchmarkWindow(b *testing.B) {
	var w Window
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for n := 0; b.Loop(); n++ {
		id := idOf(n)
		if _, _, seen := w.Find(id); !seen {
			w.Push(Entry{ID: id})
		}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/float64(w.Len()), "bytes/id")
}
