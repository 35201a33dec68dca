package segment

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sort"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/vfs"
)

// Damage says that messages cannot be read back, now or later. Any other
// error of this package may pass.
type Damage struct {
	File       uint64
	First, End uint64 // the positions lost
	Cause      string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged: %s", FileName(d.File), d.Cause)
}

// Reader reads one run.
type Reader struct {
	// Blocks are those not yet read or skipped.
	Blocks []Block
	// BadIndex says that one copy of the index is damaged, at no loss.
	BadIndex bool

	run  Run
	file vfs.File
}

// Open reads the index of a run.
func Open(disk vfs.FS, run Run) (*Reader, error) {
	r := &Reader{run: run}
	var err error
	if r.file, err = disk.Open(FileName(run.File)); errors.Is(err, fs.ErrNotExist) {
		return nil, r.damage(run.First, run.End, "the file is missing")
	} else if err != nil {
		return nil, err
	}
	if err := r.readIndex(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Reader) readIndex() error {
	size := int(min(r.run.IndexBytes, maxIndexBytes))
	copies := make([]byte, indexCopies*size)
	n, err := r.file.ReadAt(copies, int64(r.run.IndexOffset))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for i := range indexCopies {
		index := copies[min(i*size, n):min((i+1)*size, n)]
		if len(index) < size || uint64(crc32.Checksum(index, castagnoli)) != r.run.IndexSum {
			r.BadIndex = true
		} else if len(r.Blocks) == 0 {
			r.Blocks, _ = parseIndex(index, r.run) // the index was read, so its blocks lie within the file
		}
	}
	if len(r.Blocks) == 0 {
		return r.damage(r.run.First, r.run.End, fmt.Sprintf("the index at byte %d is cut off or fails its checksum", r.run.IndexOffset))
	}
	return nil
}

func (r *Reader) damage(first, end uint64, cause string) *Damage {
	return &Damage{File: r.run.File, First: first, End: end, Cause: cause}
}

// SkipTo passes over the blocks that end at or before position.
func (r *Reader) SkipTo(position uint64) {
	r.Blocks = r.Blocks[sort.Search(len(r.Blocks), func(i int) bool { return r.Blocks[i].End() > position }):]
}

// Read returns the next blocks, at least one and otherwise at most limitBytes,
// back to back in a chunk that the caller must release. It stops before a
// damaged block; if that is the first, it passes over it and returns a *Damage.
func (r *Reader) Read(pool *message.Pool, limitBytes int) ([]Block, *message.Chunk, error) {
	count, size := 1, r.Blocks[0].Size
	for ; count < len(r.Blocks) && size+r.Blocks[count].Size <= limitBytes; count++ {
		size += r.Blocks[count].Size
	}
	chunk := pool.Get(size)
	sound, err := r.readInto(chunk.Bytes, r.Blocks[:count])
	if err == nil && sound == 0 {
		b := r.Blocks[0]
		r.Blocks = r.Blocks[1:]
		err = r.damage(b.First, b.End(), fmt.Sprintf("the block at byte %d fails its checksum", b.Offset))
	}
	if err != nil {
		chunk.Release()
		return nil, nil, err
	}
	blocks := r.Blocks[:sound]
	r.Blocks = r.Blocks[sound:]
	return blocks, chunk, nil
}

// readInto reads neighbours in one call, and returns how many blocks in a row were sound.
func (r *Reader) readInto(dst []byte, blocks []Block) (sound int, err error) {
	for sound < len(blocks) {
		end := sound + 1
		for end < len(blocks) && blocks[end].Offset == blocks[end-1].endOffset() {
			end++
		}
		offset := blocks[sound].Offset
		n, err := r.file.ReadAt(dst[:blocks[end-1].endOffset()-offset], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		for ; sound < end; sound++ {
			b := blocks[sound]
			if n < b.Size || crc32.Checksum(dst[:b.Size], castagnoli) != b.sum {
				return sound, nil
			}
			if count, _ := message.Count(dst[:b.Size]); count != b.Count {
				return sound, nil
			}
			dst, n = dst[b.Size:], n-b.Size
		}
	}
	return sound, nil
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// StopAt leaves out the blocks that begin at or after position, but never the next one.
func (r *Reader) StopAt(position uint64) {
	r.Blocks = r.Blocks[:sort.Search(len(r.Blocks), func(i int) bool { return i > 0 && r.Blocks[i].First >= position })]
}

// ReadBytes is how much to read at a time when many messages are wanted.
const ReadBytes = 256 << 10

// Each visits the wanted messages of the blocks that are left, until visit
// returns false, and the damage on the way. A message is valid during its call.
func (r *Reader) Each(pool *message.Pool, wanted *positions.Set,
	visit func(position uint64, m message.Message, offset int64) bool, damaged func(*Damage),
) error {
	r.Blocks = slices.DeleteFunc(r.Blocks, func(b Block) bool { return wanted.CountIn(b.First, b.End()) == 0 })
	for more := true; more && len(r.Blocks) > 0; {
		blocks, chunk, err := r.Read(pool, ReadBytes)
		if d, ok := errors.AsType[*Damage](err); ok {
			damaged(d)
			continue
		} else if err != nil {
			return err
		}
		rest := chunk.Bytes
		for _, b := range blocks {
			for position, offset := b.First, b.Offset; more && position < b.End(); position++ {
				m := message.First(rest)
				more = !wanted.Contains(position) || visit(position, m, offset)
				rest, offset = rest[len(m):], offset+int64(len(m))
			}
		}
		chunk.Release()
	}
	return nil
}
