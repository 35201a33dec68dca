package fifo

import (
	"testing"

	"pgregory.net/rapid"
)

func TestListAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l List[int]
		var model []int
		for i, push := range rapid.SliceOfN(rapid.Bool(), 0, 300).Draw(t, "pushes") {
			if push {
				l.Push(i)
				model = append(model, i)
			} else if v, ok := l.Pop(); ok != (len(model) > 0) || ok && v != model[0] {
				t.Fatalf("Pop gave %d, %v from %v", v, ok, model)
			} else if ok {
				model = model[1:]
			}
			switch n := len(model); {
			case l.Len() != n:
				t.Fatalf("Len is %d, want %d", l.Len(), n)
			case n == 0 && (l.Front() != nil || l.Back() != nil):
				t.Fatal("an empty list has ends")
			case n > 0 && (*l.Front() != model[0] || *l.Back() != model[n-1]):
				t.Fatalf("the ends are %d and %d of %v", *l.Front(), *l.Back(), model)
			}
		}
	})
}

func TestListThatNeverEmptiesReusesItsMemory(t *testing.T) {
	var l List[int]
	for i := range 100_000 {
		if l.Push(i); l.Len() > 10 {
			l.Pop()
		}
	}
	if cap(l.items) > 64 {
		t.Errorf("ten values take room for %d", cap(l.items))
	}
}
