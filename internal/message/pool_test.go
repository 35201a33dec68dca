package message

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestSizeClassesWasteAtMostAnEighth(t *testing.T) {
	for size := 1; size <= maxPooledBytes; size += 1 + size/1000 {
		class, rounded := classOf(size)
		if rounded < size || rounded > max(minChunkBytes, size+size/stepsPerDoubling) || class >= classCount {
			t.Fatalf("%d bytes get class %d of %d bytes", size, class, rounded)
		}
		if again, same := classOf(rounded); again != class || same != rounded {
			t.Fatalf("a chunk of class %d would go back to class %d", class, again)
		}
	}
}

func TestTrimFreesOnlyWhatWentUnused(t *testing.T) {
	var p Pool
	a, b := p.Get(minChunkBytes), p.Get(minChunkBytes)
	a.Release()
	b.Release()
	if freed := p.Trim(); freed != 0 {
		t.Errorf("freed %d bytes that were just in use", freed)
	}
	if c := p.Get(1); c != b {
		t.Error("a free chunk was not reused")
	}
	b.Release()
	if freed := p.Trim(); freed != minChunkBytes {
		t.Errorf("freed %d bytes, want one chunk", freed)
	}
}

func TestSecondReleasePanics(t *testing.T) {
	c := new(Pool).Get(1)
	c.Release()
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	c.Release()
}

func TestRetainedMessagesOutliveTheirArenas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pool Pool
		arenas := []*Arena{{Pool: &pool}, {Pool: &pool}}
		size := rapid.OneOf(rapid.IntRange(0, 100), rapid.IntRange(maxArenaMessageBytes-40, maxArenaMessageBytes), rapid.IntRange(0, 200_000))
		kept := map[Ref][]byte{}
		for i := range rapid.IntRange(1, 40).Draw(t, "messages") {
			a, body := arenas[rapid.IntRange(0, 1).Draw(t, "arena")], bytes.Repeat([]byte{byte(i)}, size.Draw(t, "size"))
			var ref Ref
			if rapid.Bool().Draw(t, "whole") {
				ref = a.Encode(envelope(), body)
			} else {
				var d Draft
				d.Begin(&pool, envelope(), len(body))
				d.Write(body[:len(body)/3])
				d.Write(body[len(body)/3:])
				ref = a.Adopt(&d)
			}
			if rapid.Bool().Draw(t, "keep") {
				ref.Chunk.Retain()
				kept[ref] = body
			}
			if rapid.Bool().Draw(t, "reset") {
				a.Reset()
			}
		}
		for _, a := range arenas {
			a.Reset()
		}
		for ref, body := range kept {
			if !bytes.Equal(ref.Message(), encode(envelope(), body)) {
				t.Fatalf("a message of %d bytes was overwritten", len(body))
			}
			ref.Chunk.Release()
		}
		if pool.Clear(); pool.InUse() != 0 {
			t.Fatalf("%d bytes leaked", pool.InUse())
		}
	})
}

func TestLoneMessagesShareAChunk(t *testing.T) {
	var pool Pool
	a, b := Arena{Pool: &pool}, Arena{Pool: &pool}
	first := a.Encode(envelope(), []byte("one"))
	a.Reset()
	both, second := first, b.Encode(envelope(), []byte("two"))
	if !both.Extend(second) || both.Next() != first || both != second {
		t.Errorf("%d and %d are not neighbours in one chunk", first.Offset, second.Offset)
	}
}

func TestDraftGrowsWithWhatHasArrived(t *testing.T) {
	var pool Pool
	var d Draft
	d.Begin(&pool, envelope(), 8<<20)
	for piece := make([]byte, 4096); d.Missing() > 0; d.Write(piece) {
		if bound := max(minChunkBytes, d.filled*draftGrowth*9/8); pool.InUse() > int64(bound) {
			t.Fatalf("%d bytes have arrived, and take %d", d.filled, pool.InUse())
		}
	}
	if d.Discard(); pool.InUse() != 0 {
		t.Errorf("%d bytes leaked", pool.InUse())
	}
}
