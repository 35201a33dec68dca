package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/warren/warren/internal/vfs"
)

// Damage is a stretch of entries that had been synced and cannot be read.
type Damage struct {
	File        string // where the first readable frame after them is
	Offset      int64
	First, Last uint64
}

func (d *Damage) Error() string {
	return fmt.Sprintf("journal entries %d to %d, before byte %d of %s, are damaged or missing", d.First, d.Last, d.Offset, d.File)
}

// Replay reads the journal back.
type Replay struct {
	Salt uint64
	From Mark
	// Apply gets each entry in order. The bytes are valid during the call.
	Apply func(entry []byte) error
	// Damaged, if set, hears of damage, and the replay goes on behind it.
	// Otherwise damage ends the replay with a *Damage.
	Damaged func(*Damage)

	next, generation uint64
}

// At returns, during a call of Apply, the place before its entry.
func (r *Replay) At() Mark { return Mark{r.next - 1, r.generation} }

// Run replays the files and returns where they end. It stops quietly at a
// torn tail: entries that no later frame says were synced.
func (r *Replay) Run(fs vfs.FS) (end Mark, err error) {
	generations, err := Generations(fs)
	if err != nil {
		return Mark{}, err
	}
	r.next, end = r.From.Index+1, r.From
	s := scanner{buffer: make([]byte, 0, 2*(headerBytes+maxPayloadBytes))}
	for _, generation := range generations {
		if generation < r.From.Generation {
			continue
		}
		r.generation, end.Generation = generation, generation+1
		name := FileName(generation)
		f, err := fs.Open(name)
		if err != nil {
			return Mark{}, err
		}
		s = scanner{file: f, marker: r.Salt ^ generation, buffer: s.buffer[:0]}
		if err := errors.Join(r.replayFile(&s, name), f.Close()); err != nil {
			return Mark{}, err
		}
	}
	end.Index = r.next - 1
	return end, nil
}

func (r *Replay) replayFile(s *scanner, name string) error {
	var pieces []byte // of an entry that spans frames
	for offset := int64(0); ; {
		f, err := s.frameFrom(offset)
		if f == nil {
			return err
		}
		if f.offset != offset || f.flags&flagContinued == 0 {
			pieces = nil
		}
		offset = f.end()
		if f.flags&flagContinued != 0 && pieces == nil {
			continue // its start is lost, which the next whole frame will show
		}
		if f.first > r.next {
			if synced, err := s.syncedFrom(f.offset, r.next); !synced {
				return err
			}
			damage := &Damage{File: name, Offset: f.offset, First: r.next, Last: f.first - 1}
			if r.Damaged == nil {
				return damage
			}
			r.Damaged(damage)
			r.next = f.first
		}
		payload := f.payload
		if f.flags != 0 {
			pieces = append(pieces, payload...)
			if f.flags&flagMore != 0 {
				continue
			}
			payload, pieces = pieces, nil
		}
		if err := r.applyAll(f.first, payload); err != nil {
			return fmt.Errorf("%s, byte %d: %w", name, f.offset, err)
		}
	}
}

func (r *Replay) applyAll(index uint64, entries []byte) error {
	for ; len(entries) > 0; index++ {
		if len(entries) < entryPrefix || uint64(binary.LittleEndian.Uint32(entries)) > uint64(len(entries)-entryPrefix) {
			return errors.New("an entry overruns its frame")
		}
		end := entryPrefix + int(binary.LittleEndian.Uint32(entries))
		if index == r.next {
			if err := r.Apply(entries[entryPrefix:end]); err != nil {
				return err
			}
			r.next++
		}
		entries = entries[end:]
	}
	return nil
}

// scanner finds the intact frames of one file, whatever lies between them.
type scanner struct {
	file   vfs.File
	marker uint64
	buffer []byte
	start  int64 // of the buffer in the file
	found  frame
}

type frame struct {
	header
	offset  int64
	payload []byte // valid until the scanner is used again
}

func (f *frame) end() int64 { return f.offset + headerBytes + int64(f.length) }

// bytesAt returns at least n bytes from offset on, or all up to the file's end.
func (s *scanner) bytesAt(offset int64, n int) ([]byte, error) {
	if offset < s.start || offset+int64(n) > s.start+int64(len(s.buffer)) {
		read, err := s.file.ReadAt(s.buffer[:cap(s.buffer)], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		s.buffer, s.start = s.buffer[:read], offset
	}
	return s.buffer[offset-s.start:], nil
}

// frameFrom returns the first intact frame at or after offset, or nil.
func (s *scanner) frameFrom(offset int64) (*frame, error) {
	var marker [8]byte
	binary.LittleEndian.PutUint64(marker[:], s.marker)
	for {
		b, err := s.bytesAt(offset, headerBytes)
		if len(b) < headerBytes {
			return nil, err
		}
		if at := bytes.Index(b, marker[:]); at != 0 {
			if at < 0 {
				at = len(b) - len(marker) + 1
			}
			offset += int64(at)
			continue
		}
		if h := parseHeader(b); h.length <= maxPayloadBytes {
			size := headerBytes + h.length
			if b, err = s.bytesAt(offset, size); err != nil {
				return nil, err
			}
			if len(b) >= size && intact(b[:size]) {
				s.found = frame{h, offset, b[headerBytes:size]}
				return &s.found, nil
			}
		}
		offset++
	}
}

// syncedFrom reports whether a frame at or after offset says that index was
// synced. It works on a copy, so that the current frame stays valid.
func (s scanner) syncedFrom(offset int64, index uint64) (bool, error) {
	s.buffer = make([]byte, 0, cap(s.buffer))
	for {
		f, err := s.frameFrom(offset)
		if f == nil || f.synced >= index {
			return f != nil, err
		}
		offset = f.end()
	}
}
