package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/vfs"
)

func frameOf(h header, payload []byte) []byte {
	frame := append(make([]byte, headerBytes), payload...)
	h.seal(frame)
	return frame
}

func prefixed(entry string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(entry))), entry...)
}

// entryFrame returns a frame of the first file that holds one entry.
func entryFrame(index, synced uint64, entry string) []byte {
	return frameOf(header{marker: salt ^ 1, first: index, synced: synced}, prefixed(entry))
}

func diskWith(t *testing.T, frames ...[]byte) *vfs.Mem {
	disk := vfs.NewMem()
	must(t, vfs.WriteFile(disk, FileName(1), bytes.NewReader(slices.Concat(frames...))))
	return disk
}

func flipped(b []byte, at int) []byte {
	b = bytes.Clone(b)
	b[at] ^= 0x40
	return b
}

func TestEveryFlippedByteOfSyncedFramesIsDamage(t *testing.T) {
	inBubble(t, 1<<20, func(t *testing.T, f *fixture) {
		f.commit(numbered(0, 3)...)
		rest() // for the seal that vouches for the last
		file, err := vfs.ReadFile(f.disk, FileName(1))
		must(t, err)
		frameBytes := len(entryFrame(1, 0, f.entries[0]))
		for at := range 3 * frameBytes {
			disk, hit := diskWith(t, flipped(file[:4*frameBytes], at)), at/frameBytes
			_, _, err := replay(disk, Mark{}, nil)
			if d, ok := errors.AsType[*Damage](err); !ok || d.First != uint64(hit+1) || d.Last != d.First {
				t.Fatalf("byte %d: got %v, want damage to entry %d", at, err, hit+1)
			}
			got, _, err := replay(disk, Mark{}, func(*Damage) {})
			if want := slices.Delete(slices.Clone(f.entries), hit, hit+1); err != nil || !slices.Equal(got, want) {
				t.Fatalf("byte %d: salvaged %q, want %q: %v", at, got, want, err)
			}
		}
	})
}

func TestTornTailEndsTheReplayQuietly(t *testing.T) {
	first, torn := entryFrame(1, 0, "a"), entryFrame(2, 1, "b")
	tails := [][]byte{frameOf(header{marker: salt ^ 1, first: 2, synced: 1, flags: flagMore}, prefixed("unfinished")[:6])}
	for at := range torn {
		tails = append(tails, torn[:at], append(flipped(torn, at), entryFrame(3, 1, "never synced")...))
	}
	for _, tail := range tails {
		if got, end, err := replay(diskWith(t, first, tail), Mark{}, nil); err != nil || !slices.Equal(got, []string{"a"}) || end != (Mark{1, 2}) {
			t.Fatalf("with the tail %q, replayed %q up to %v: %v", tail, got, end, err)
		}
	}
}

func TestBodyCannotImitateAFrame(t *testing.T) {
	for _, marker := range []uint64{0, 1, salt, salt ^ 2} { // all but the secret one
		imitation := frameOf(header{marker: marker, first: 2, synced: 99}, prefixed("imitation"))
		disk := diskWith(t, entryFrame(1, 0, "a"), flipped(entryFrame(2, 1, string(imitation)), 0))
		if got, _, err := replay(disk, Mark{}, nil); err != nil || !slices.Equal(got, []string{"a"}) {
			t.Errorf("marker %x: replayed %q: %v", marker, got, err)
		}
	}
}

func TestDamageToAnyFrameOfALargeEntryCostsJustThatEntry(t *testing.T) {
	inBubble(t, 16<<20, func(t *testing.T, f *fixture) {
		f.commit("before", strings.Repeat("x", 2*maxPayloadBytes+5000), "after")
		file, err := vfs.ReadFile(f.disk, FileName(1))
		must(t, err)
		for frame := range 3 {
			var damage []Damage
			got, _, err := replay(diskWith(t, flipped(file, frame*maxPayloadBytes+1000)), Mark{}, func(d *Damage) { damage = append(damage, *d) })
			if err != nil || !slices.Equal(got, []string{"before", "after"}) || len(damage) != 1 || damage[0].First != 2 || damage[0].Last != 2 {
				t.Errorf("frame %d: salvaged %.10q with %v: %v", frame, got, damage, err)
			}
		}
	})
}

func TestMissingFileIsDamage(t *testing.T) {
	inBubble(t, 1, func(t *testing.T, f *fixture) {
		f.commit("a", "b", "c")
		must(t, f.disk.Remove(FileName(2)))
		if _, _, err := replay(f.disk, Mark{}, nil); err == nil || !strings.Contains(err.Error(), "entries 2 to 2") {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzReplay(f *testing.F) {
	f.Add(slices.Concat(entryFrame(1, 0, "a"), entryFrame(3, 2, "c")), prefixed("d"), uint8(4), uint8(3), uint8(0))
	f.Add([]byte{}, prefixed("d")[:2], uint8(1), uint8(0), uint8(2))
	f.Fuzz(func(t *testing.T, raw, payload []byte, first, synced, flags uint8) {
		// The payload lies behind valid checksums, so that its own parser is reached.
		h := header{marker: salt ^ 1, first: uint64(first), synced: uint64(synced), flags: uint32(flags) << 30}
		disk := diskWith(t, raw, frameOf(h, payload), frameOf(header{marker: h.marker, first: h.first, flags: flagContinued}, payload))
		var lost uint64
		entries, end, err := replay(disk, Mark{}, func(d *Damage) { lost += d.Last - d.First + 1 })
		if err == nil && uint64(len(entries))+lost != end.Index {
			t.Fatalf("%d entries and %d lost ones end at %d", len(entries), lost, end.Index)
		}
	})
}
