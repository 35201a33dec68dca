// Package segment reads and writes the immutable files that hold backlogs.
// Nothing is returned from a file unless its checksum is right, and damage to
// one block costs only that block.
//
// A file is blocks and indexes, with nothing else in it:
//
//	| block | block | index | index again | block | index | index again | ...
//
// A block is messages of consecutive positions, back to back. An index lists
// the blocks of one run, with their checksums; the manifest lists the runs,
// with the checksums of their indexes. A block may lie within the bytes of
// other runs' blocks, which is how a fanned-out message is stored once.
package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
)

const (
	maxBlockBytes = 64 << 10 // unless it is one larger message
	maxRunBlocks  = 2048
	// MaxRunBytes is where a run ends, so that its index stays quick to read.
	MaxRunBytes = 16 << 20

	// Messages with times to live of their own are often wanted one at a time,
	// as each falls due. Smaller blocks and indexes make that a cheaper read.
	timedBlockBytes = 16 << 10
	timedRunBlocks  = 128

	maxIndexBytes = maxRunBlocks * (4*binary.MaxVarintLen64 + 4)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Run describes messages of one lane, in order, in one file.
type Run struct {
	File        uint64
	IndexOffset uint64
	IndexBytes  uint64 // of one copy
	IndexSum    uint64
	First, End  uint64 // its positions lie in [First, End), perhaps with gaps
	Count       uint64
	Bytes       uint64 // of its messages
	BodyBytes   uint64 // of their bodies
}

// Block is one entry of an index. Its encoding there is four varints and a u32:
//
//	| gap since the previous block's positions | count | gap since its bytes (signed) | size | CRC-32C |
type Block struct {
	First  uint64
	Count  int
	Offset int64
	Size   int
	sum    uint32
}

// End returns the position after the block's last.
func (b Block) End() uint64 { return b.First + uint64(b.Count) }

func (b Block) endOffset() int64 { return b.Offset + int64(b.Size) }

func (b Block) appendTo(index []byte, previous Block) []byte {
	index = binary.AppendUvarint(index, b.First-previous.End())
	index = binary.AppendUvarint(index, uint64(b.Count))
	index = binary.AppendVarint(index, b.Offset-previous.endOffset())
	index = binary.AppendUvarint(index, uint64(b.Size))
	return binary.LittleEndian.AppendUint32(index, b.sum)
}

var errMalformedIndex = errors.New("malformed index")

// parseIndex decodes the blocks of a run, all of which lie before its index.
func parseIndex(index []byte, run Run) ([]Block, error) {
	blocks := make([]Block, 0, len(index)/8) // the least that an entry takes
	for previous := (Block{First: run.First}); len(index) > 0; previous = blocks[len(blocks)-1] {
		var fields [4]uint64
		for i := range fields {
			value, n := binary.Uvarint(index)
			if n <= 0 || value > positions.Limit {
				return nil, errMalformedIndex
			}
			fields[i], index = value, index[n:]
		}
		if len(index) < 4 {
			return nil, errMalformedIndex
		}
		b := Block{
			First:  previous.End() + fields[0],
			Count:  int(fields[1]),
			Offset: previous.endOffset() + (int64(fields[2]>>1) ^ -int64(fields[2]&1)),
			Size:   int(fields[3]),
			sum:    binary.LittleEndian.Uint32(index),
		}
		if b.Count == 0 || b.Size < b.Count*message.MinSize || b.End() > run.End ||
			b.Offset < 0 || uint64(b.endOffset()) > run.IndexOffset {
			return nil, errMalformedIndex
		}
		blocks, index = append(blocks, b), index[4:]
	}
	return blocks, nil
}

const filePrefix = "segment-"

// FileName returns the name of a segment file.
func FileName(id uint64) string { return fmt.Sprintf("%s%012d", filePrefix, id) }

// ParseFileName returns the id of a segment file, and false for any other name.
func ParseFileName(name string) (id uint64, ok bool) {
	id, err := strconv.ParseUint(strings.TrimPrefix(name, filePrefix), 10, 64)
	return id, err == nil && name == FileName(id)
}
