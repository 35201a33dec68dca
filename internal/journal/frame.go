package journal

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// A journal file is a series of frames. Integers are little-endian.
//
//	0        8       16       24       28    32
//	| marker | first | synced | length | crc | payload |
//	  u64      u64     u64      u32      u32
//
// marker is the directory's secret salt XOR the file's generation. A recycled
// file still holds the frames of its earlier life, and bodies may imitate
// frames; neither can have this marker. first is the index of the entry that
// the payload starts with or continues. synced is the last index known to be
// on disk when the frame was written. crc is CRC-32C over the rest of the frame.
//
// The payload is a series of entries, each behind its u32 length. An entry too
// large for one frame spans several, which the top bits of length link.
const (
	headerBytes     = 32
	maxPayloadBytes = 512 << 10
	entryPrefix     = 4

	flagMore      = 1 << 31 // the last entry goes on in the next frame
	flagContinued = 1 << 30 // the payload starts inside an entry
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// NewSalt returns one for a new directory.
func NewSalt() uint64 {
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // it never fails
	return binary.LittleEndian.Uint64(salt[:])
}

type header struct {
	marker, first, synced uint64
	length                int
	flags                 uint32
}

// seal fills in the header of frame, whose payload is in place.
func (h header) seal(frame []byte) {
	binary.LittleEndian.PutUint64(frame, h.marker)
	binary.LittleEndian.PutUint64(frame[8:], h.first)
	binary.LittleEndian.PutUint64(frame[16:], h.synced)
	binary.LittleEndian.PutUint32(frame[24:], uint32(len(frame)-headerBytes)|h.flags)
	binary.LittleEndian.PutUint32(frame[28:], checksum(frame))
}

func parseHeader(b []byte) header {
	length := binary.LittleEndian.Uint32(b[24:])
	return header{
		marker: binary.LittleEndian.Uint64(b),
		first:  binary.LittleEndian.Uint64(b[8:]),
		synced: binary.LittleEndian.Uint64(b[16:]),
		length: int(length &^ (flagMore | flagContinued)),
		flags:  length & (flagMore | flagContinued),
	}
}

func checksum(frame []byte) uint32 {
	return crc32.Update(crc32.Checksum(frame[:28], castagnoli), castagnoli, frame[headerBytes:])
}

func intact(frame []byte) bool {
	return binary.LittleEndian.Uint32(frame[28:]) == checksum(frame)
}

const filePrefix = "journal-"

// FileName returns the name of a journal file.
func FileName(generation uint64) string { return fmt.Sprintf("%s%012d", filePrefix, generation) }

// ParseFileName returns the generation of a journal file, and false for any other name.
func ParseFileName(name string) (generation uint64, ok bool) {
	generation, err := strconv.ParseUint(strings.TrimPrefix(name, filePrefix), 10, 64)
	return generation, err == nil && name == FileName(generation)
}
