package segment

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/vfs"
)

// Origin identifies a message among those given to one Writer: the same
// origin twice is the same message in two queues.
type Origin struct {
	Chunk  *message.Chunk // for a message from memory
	File   uint64         // for one from another segment
	Offset int64
}

// Writer writes segment files, one after the other and lane by lane. The zero
// value is ready, and keeps its buffers from file to file.
type Writer struct {
	id      uint64
	file    vfs.File
	out     *bufio.Writer // remembers the first error
	size    int64
	meter   pace.Meter
	written map[Origin]int64 // where the shared messages are

	runs     []Run // of the current lane
	run      Run
	index    []byte
	blocks   int
	previous Block

	block    Block
	pending  []byte // the block's messages
	timed    bool   // the latest message has a time to live
	repeated bool   // the block is in the file already
}

// Create starts a file.
func (w *Writer) Create(fs vfs.FS, id uint64) (err error) {
	if w.file, err = fs.Create(FileName(id)); err != nil {
		return err
	}
	if w.out == nil {
		w.out = bufio.NewWriterSize(nil, 4*maxBlockBytes)
	}
	w.out.Reset(io.NewOffsetWriter(w.file, 0))
	w.id, w.size, w.written = id, 0, map[Origin]int64{}
	return nil
}

// Size returns how much has been added to the file.
func (w *Writer) Size() int64 { return w.size }

// Add appends a message to the current lane, whose positions must rise.
func (w *Writer) Add(position uint64, m message.Message, origin Origin) {
	var offset int64
	shared, repeated := m.Is(message.Shared), false
	if shared {
		offset, repeated = w.written[origin]
	}
	b, blockBytes := &w.block, maxBlockBytes
	if w.timed = m.Is(message.Expires); w.timed {
		blockBytes = timedBlockBytes
	}
	if b.Count > 0 && (position != b.End() || b.Size+len(m) > blockBytes ||
		repeated != w.repeated || repeated && offset != b.endOffset()) {
		w.endBlock(w.pending)
	}
	if !repeated {
		offset = w.size
		w.size += int64(len(m))
		if shared {
			w.written[origin] = offset
		}
	}
	if b.Count == 0 {
		b.First, b.Offset, w.repeated = position, offset, repeated
	}
	b.Count++
	b.Size += len(m)
	w.meter.Spend(len(m) + pace.StepBytes)
	w.run.BodyBytes += uint64(m.BodySize())
	if len(m) >= maxBlockBytes {
		w.endBlock(m)
	} else {
		w.pending = append(w.pending, m...)
	}
}

func (w *Writer) endBlock(messages []byte) {
	b := w.block
	b.sum = crc32.Checksum(messages, castagnoli)
	if !w.repeated {
		_, _ = w.out.Write(messages)
	}
	if w.blocks == 0 {
		w.run.First, w.previous = b.First, Block{First: b.First}
	}
	w.index = b.appendTo(w.index, w.previous)
	w.blocks++
	w.run.End = b.End()
	w.run.Count += uint64(b.Count)
	w.run.Bytes += uint64(b.Size)
	w.previous, w.block, w.pending = b, Block{}, w.pending[:0]
	if w.blocks == maxRunBlocks || w.run.Bytes >= MaxRunBytes ||
		w.timed && w.blocks >= timedRunBlocks && w.run.Bytes >= timedRunBlocks*timedBlockBytes/2 {
		w.endRun()
	}
}

func (w *Writer) endRun() {
	w.meter.Spend(8 * pace.StepBytes)
	w.run.File = w.id
	w.run.IndexOffset, w.run.IndexBytes = uint64(w.size), uint64(len(w.index))
	w.run.IndexSum = uint64(crc32.Checksum(w.index, castagnoli))
	for range indexCopies {
		_, _ = w.out.Write(w.index)
		w.size += int64(len(w.index))
	}
	w.runs = append(w.runs, w.run)
	w.run, w.index, w.blocks = Run{}, w.index[:0], 0
}

// indexCopies is two because an index is small, and its loss would cost a whole run.
const indexCopies = 2

// EndLane returns the runs that hold what was added since the last call.
func (w *Writer) EndLane() []Run {
	if w.block.Count > 0 {
		w.endBlock(w.pending)
	}
	if w.blocks > 0 {
		w.endRun()
	}
	runs := w.runs
	w.runs = nil
	return runs
}

// Close finishes the file, and syncs it if it must survive a crash.
func (w *Writer) Close(sync bool) error {
	w.EndLane()
	w.written = nil
	err := w.out.Flush()
	if err == nil && sync {
		err = w.file.Sync()
	}
	return errors.Join(err, w.file.Close())
}
