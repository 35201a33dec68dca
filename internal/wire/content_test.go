package wire

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestContentHeaderBytes(t *testing.T) {
	want := unhex("02 0001 0000000e 003c 0000 0000000000000005 0000 ce")
	wantBytes(t, "no properties", AppendContentHeader(nil, 1, 5, NoProperties()), want)
	wantBytes(t, "nil properties", AppendContentHeader(bytes.Repeat([]byte{0xFF}, 64)[:0], 1, 5, nil), want)
}

func TestContentHeaderRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, props, dst := rapid.IntMin(0).Draw(t, "size"), anyProperties(t).encode(), dirtyBuffer(t)
		gotSize, got, err := ParseContentHeader(payloadOf(t, AppendContentHeader(dst, 1, size, props)[len(dst):]))
		if err != nil || gotSize != uint64(size) {
			t.Fatalf("size %d, error %v", gotSize, err)
		}
		wantBytes(t, "properties", got, props)
	})
}

func TestContentHeaderRefusals(t *testing.T) {
	_, _, err := ParseContentHeader(unhex("003c 0000 00000000000000"))
	wantError(t, err, FrameError, "too short")
	_, _, err = ParseContentHeader(unhex("0032 0000 0000000000000000 0000"))
	wantError(t, err, UnexpectedFrame, "expected content header for class 60, got one for class 50 instead")
	_, _, err = ParseContentHeader(unhex("003c 0001 0000000000000000 0000"))
	wantError(t, err, UnexpectedFrame, "weight")
}

func TestAppendBodyFillsEachFrame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body, room := rapid.SliceOf(rapid.Byte()).Draw(t, "body"), rapid.IntRange(1, 9).Draw(t, "room")
		var want []byte
		for rest := body; len(rest) > 0; {
			size := min(room, len(rest))
			want = append(append(append(want, 3, 0, 7, 0, 0, 0, byte(size)), rest[:size]...), 0xCE)
			rest = rest[size:]
		}
		wantBytes(t, "frames", AppendBody(nil, 7, body, room+FrameOverhead), want)
	})
}

func TestAppendBodyFrameStart(t *testing.T) {
	wantBytes(t, "start", AppendBodyFrameStart(nil, 0x0102, 0x03040506), unhex("03 0102 03040506"))
}
