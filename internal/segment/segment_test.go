package segment

import (
	"bytes"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// lane maps positions to encoded messages.
type lane map[uint64]string

type fataler interface{ Fatal(...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// newMessage returns a message that carries its identity as its time.
func newMessage(id int64, bodyBytes int, flags message.Flags) string {
	arena := message.Arena{Pool: &message.Pool{}}
	e := message.Envelope{Flags: flags, TimeMillis: id, Address: []byte{0, 0}, Properties: wire.NoProperties()}
	return string(arena.Encode(&e, bytes.Repeat([]byte{byte(id)}, bodyBytes)).Message())
}

func write(t fataler, lanes ...lane) (file []byte, runs [][]Run) {
	disk := vfs.NewMem()
	var w Writer
	must(t, w.Create(disk, 1))
	for _, l := range lanes {
		for _, position := range slices.Sorted(maps.Keys(l)) {
			m := message.Message(l[position])
			w.Add(position, m, Origin{Offset: m.TimeMillis()})
		}
		runs = append(runs, w.EndLane())
	}
	must(t, w.Close(true))
	file, err := vfs.ReadFile(disk, FileName(1))
	must(t, err)
	return file, runs
}

type contents struct {
	messages lane
	damage   []*Damage
	badIndex bool
}

func read(t fataler, file []byte, runs []Run, limitBytes int) contents {
	disk, c := vfs.NewMem(), contents{messages: lane{}}
	must(t, vfs.WriteFile(disk, FileName(1), bytes.NewReader(file)))
	var pool message.Pool
	damaged := func(err error) bool {
		d, ok := errors.AsType[*Damage](err)
		if ok {
			c.damage, err = append(c.damage, d), nil
		}
		must(t, err)
		return ok
	}
	for _, run := range runs {
		r, err := Open(disk, run)
		if damaged(err) {
			continue
		}
		for c.badIndex = c.badIndex || r.BadIndex; len(r.Blocks) > 0; {
			if blocks, chunk, err := r.Read(&pool, limitBytes); !damaged(err) {
				c.messages.add(blocks, chunk.Bytes)
				chunk.Release()
			}
		}
		must(t, r.Close())
	}
	if pool.InUse() != 0 {
		t.Fatal("a chunk leaked")
	}
	return c
}

func (l lane) add(blocks []Block, messages []byte) {
	for _, b := range blocks {
		for position := b.First; position < b.End(); position++ {
			l[position] = string(message.First(messages))
			messages = messages[len(l[position]):]
		}
	}
}

func TestLanesComeBackAndSharedMessagesAreStoredOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.OneOf(rapid.IntRange(0, 50), rapid.IntRange(0, 50), rapid.IntRange(maxBlockBytes-30, maxBlockBytes))
		lanes, next, distinct := []lane{{}, {}, {}}, [3]uint64{}, 0
		for id := range rapid.Int64Range(1, 30).Draw(t, "messages") {
			targets, flags := rapid.SliceOfNDistinct(rapid.IntRange(0, 2), 1, 3, rapid.ID).Draw(t, "lanes"), message.Flags(0)
			if len(targets) > 1 {
				flags = message.Shared
			}
			m := newMessage(id, size.Draw(t, "size"), flags)
			distinct += len(m)
			for _, i := range targets {
				next[i] += rapid.SampledFrom([]uint64{1, 1, 1, 2, 1 << 40}).Draw(t, "step")
				lanes[i][next[i]] = m
			}
		}
		file, runs := write(t, lanes...)
		for i, l := range lanes {
			c := read(t, file, runs[i], rapid.IntRange(0, 4*maxBlockBytes).Draw(t, "limit"))
			if !maps.Equal(c.messages, l) || c.damage != nil || c.badIndex {
				t.Fatalf("lane %d has %d of %d messages, and %v", i, len(c.messages), len(l), c.damage)
			}
			for _, run := range runs[i] {
				distinct += indexCopies * int(run.IndexBytes)
			}
		}
		if len(file) != distinct {
			t.Fatalf("the file has %d bytes, want %d", len(file), distinct)
		}
	})
}

func TestLongLaneIsSplitIntoRuns(t *testing.T) {
	l := lane{}
	for i := range uint64(maxRunBlocks + 1) {
		l[2*i] = newMessage(1, 3, 0)
	}
	file, runs := write(t, l)
	first := runs[0][0]
	if len(runs[0]) != 2 || first.Count != maxRunBlocks || first.BodyBytes != 3*first.Count || first.End != 2*maxRunBlocks-1 {
		t.Errorf("the runs are %+v", runs[0])
	}
	if c := read(t, file, runs[0], maxBlockBytes); !maps.Equal(c.messages, l) {
		t.Errorf("%d of %d messages came back", len(c.messages), len(l))
	}
}

// threeBlocks returns a lane whose blocks begin at 0, 10 and 20, with two messages each.
func threeBlocks() (l lane, blockBytes int) {
	l = lane{}
	for _, position := range []uint64{0, 1, 10, 11, 20, 21} {
		l[position] = newMessage(int64(position), 5, 0)
	}
	return l, 2 * len(l[0])
}

func TestEveryFlippedByteIsNoticedAndCostsAtMostItsBlock(t *testing.T) {
	l, blockBytes := threeBlocks()
	file, runs := write(t, l)
	for at := range file {
		file[at] ^= 1
		c, want := read(t, file, runs[0], maxBlockBytes), maps.Clone(l)
		file[at] ^= 1
		noticed := c.badIndex && c.damage == nil
		if first := uint64(at/blockBytes) * 10; at < 3*blockBytes {
			delete(want, first)
			delete(want, first+1)
			noticed = len(c.damage) == 1 && c.damage[0].First == first && c.damage[0].End == first+2
		}
		if !noticed || !maps.Equal(c.messages, want) {
			t.Fatalf("byte %d: %d messages, damage %v, bad index %v", at, len(c.messages), c.damage, c.badIndex)
		}
	}
}

func TestEveryTruncationIsNoticed(t *testing.T) {
	l, _ := threeBlocks()
	file, runs := write(t, l)
	run := runs[0][0]
	for size := range file {
		c := read(t, file[:size], runs[0], 0)
		if uint64(size) >= run.IndexOffset+run.IndexBytes {
			if !c.badIndex || !maps.Equal(c.messages, l) {
				t.Fatalf("%d bytes hold one index, and give %+v", size, c)
			}
		} else if len(c.messages) > 0 || len(c.damage) != 1 || c.damage[0].End != run.End {
			t.Fatalf("%d bytes hold no index, and give %+v", size, c)
		}
	}
}

func TestMissingFileCostsItsRun(t *testing.T) {
	_, err := Open(vfs.NewMem(), Run{File: 7, First: 3, End: 9})
	if d, ok := errors.AsType[*Damage](err); !ok || d.File != 7 || d.First != 3 || d.End != 9 {
		t.Errorf("got %v", err)
	}
}

func TestSkipToKeepsTheBlockOfAPosition(t *testing.T) {
	for position, left := range map[uint64]int{0: 2, 1: 2, 2: 1, 11: 1, 12: 0} {
		r := Reader{Blocks: []Block{{First: 0, Count: 2}, {First: 10, Count: 2}}}
		if r.SkipTo(position); len(r.Blocks) != left {
			t.Errorf("at %d, %d blocks are left, want %d", position, len(r.Blocks), left)
		}
	}
}

// FuzzRead gives any index and any block a valid checksum.
func FuzzRead(f *testing.F) {
	l, blockBytes := threeBlocks()
	file, runs := write(f, l)
	f.Add(file[:3*blockBytes], file[3*blockBytes:][:runs[0][0].IndexBytes], uint8(6))
	f.Fuzz(func(t *testing.T, data, index []byte, count uint8) {
		whole := Block{Count: int(count), Size: len(data), sum: crc32.Checksum(data, castagnoli)}
		for _, index := range [][]byte{index, whole.appendTo(nil, Block{})} {
			run := Run{
				File: 1, End: 300, Bytes: uint64(len(data)), IndexOffset: uint64(len(data)),
				IndexBytes: uint64(len(index)), IndexSum: uint64(crc32.Checksum(index, castagnoli)),
			}
			for position, m := range read(t, slices.Concat(data, index, index), []Run{run}, maxBlockBytes).messages {
				if n, _ := message.Count([]byte(m)); n != 1 || position >= run.End {
					t.Fatalf("position %d holds %q", position, m)
				}
			}
		}
	})
}
