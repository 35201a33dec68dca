package journal

import (
	"time"

	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/vfs"
)

const (
	// A sync that need not grow the file is more than twice as quick, so small
	// writes at the end of a new file are followed by zeros to write over.
	minFillBytes    = 64 << 10
	maxFillBytes    = 1 << 20
	smallFrameBytes = 64 << 10

	spaceRetryInterval = 100 * time.Millisecond
)

// writer packs entries into frames and frames into files.
type writer struct {
	journal *Journal
	salt    uint64

	taken  backlog // being written
	next   uint64  // the index of the next entry
	synced uint64  // what frames may claim to be on disk
	sealed uint64  // the most that a frame has claimed

	file   file
	offset int64
	frame  []byte
}

func (w *writer) writeSeries(series *Entry) error {
	c := cursor{series: series}
	for more := true; more; more = !c.done() {
		if w.offset >= w.journal.files.fileBytes {
			if err := w.patiently(w.rotate); err != nil {
				return err
			}
		}
		if err := w.writeEntries(&c); err != nil {
			return err
		}
	}
	return nil
}

// writeEntries writes as many entries as fit one frame, or one entry that needs several.
func (w *writer) writeEntries(c *cursor) error {
	h := header{first: w.next}
	w.startFrame()
	for !c.done() {
		size := c.entrySize()
		if len(w.frame) > headerBytes && len(w.frame)+size > headerBytes+maxPayloadBytes {
			break
		}
		for frames := 0; size > maxPayloadBytes; size -= maxPayloadBytes {
			w.frame = c.appendTo(w.frame, maxPayloadBytes)
			if err := w.writeFrame(header{first: h.first, flags: h.flags | flagMore}); err != nil {
				return err
			}
			if frames++; frames%4 == 0 { // seldom, since confirms wait for this
				pace.Yield()
			}
			h.flags = flagContinued
			w.startFrame()
		}
		w.frame = c.appendTo(w.frame, size)
		w.next++
	}
	return w.writeFrame(h)
}

func (w *writer) startFrame() {
	w.frame = append(w.frame[:0], make([]byte, headerBytes)...)
}

func (w *writer) writeFrame(h header) error {
	h.marker, h.synced = w.salt^w.file.generation, w.synced
	h.seal(w.frame)
	err := w.patiently(func() error {
		_, err := w.file.WriteAt(w.frame, w.offset)
		return err
	})
	if err != nil {
		return err
	}
	w.offset += int64(len(w.frame))
	w.sealed = w.synced
	if w.offset <= w.file.size {
		return nil
	}
	w.file.size = w.offset
	if len(w.frame) > smallFrameBytes {
		return nil
	}
	n, err := w.file.WriteAt(make([]byte, min(max(w.offset, minFillBytes), maxFillBytes)), w.offset)
	w.file.size += int64(n)
	if vfs.IsExhausted(err) {
		return nil
	}
	return err
}

// patiently repeats an operation while the disk is full or descriptors are
// short. Nothing is lost meanwhile: the entries stay in memory, and are not reported durable.
func (w *writer) patiently(operation func() error) error {
	j := w.journal
	err := operation()
	if !j.mayPass(err) {
		return err
	}
	j.observer.Stalled(err)
	defer j.observer.Stalled(nil)
	for {
		if err := j.files.dropSpares(); err != nil {
			return err
		}
		if err = operation(); !j.mayPass(err) {
			return err
		}
		select {
		case <-time.After(spaceRetryInterval):
		case <-j.closing:
			return err
		}
	}
}

// rotate syncs the file before it starts the next, so that a file's first
// frame vouches for all earlier files.
func (w *writer) rotate() error {
	j, old := w.journal, w.file
	j.markWritten()
	if err := j.sync(); err != nil {
		return err
	}
	w.synced = w.next - 1
	if err := w.startFile(); err != nil {
		return err
	}
	return old.Close()
}

func (w *writer) startFile() error {
	f, err := w.journal.files.take(w.next)
	if err != nil {
		return err
	}
	w.file, w.offset = f, 0
	return nil
}
