package journal

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Owner keeps attached bytes alive. The journal calls Release once it has
// copied them.
type Owner interface{ Release() }

// Entry is the unit of the log: after a crash it is there whole or not at all.
// It is Data with the attachments spliced in, so that message bodies need not
// be copied while the caller holds its lock.
type Entry struct {
	Data []byte

	attachments   []attachment
	attachedBytes int
}

type attachment struct {
	at    int // in Data
	bytes []byte
	owner Owner
}

// Attach adds bytes after what Data holds now. They must not change until
// the owner is released.
func (e *Entry) Attach(b []byte, owner Owner) {
	e.attachments = append(e.attachments, attachment{len(e.Data), b, owner})
	e.attachedBytes += len(b)
}

// Size returns the length of the entry.
func (e *Entry) Size() int { return len(e.Data) + e.attachedBytes }

// Flatten returns the entry as bytes of its own, and empties it.
func (e *Entry) Flatten() []byte {
	defer e.Discard()
	pieces, at := make([][]byte, 0, 2*len(e.attachments)+1), 0
	for _, a := range e.attachments {
		pieces, at = append(pieces, e.Data[at:a.at], a.bytes), a.at
	}
	return bytes.Join(append(pieces, e.Data[at:]), nil)
}

// moveTo appends e, behind its length, to a series of entries, and empties it.
func (e *Entry) moveTo(series *Entry) {
	series.Data = binary.LittleEndian.AppendUint32(series.Data, uint32(e.Size()))
	for _, a := range e.attachments {
		a.at += len(series.Data)
		series.attachments = append(series.attachments, a)
	}
	series.Data = append(series.Data, e.Data...)
	series.attachedBytes += e.attachedBytes
	e.reset()
}

// maxKeptBytes is the largest buffer that an entry keeps for its next use.
const maxKeptBytes = 2 << 20

func (e *Entry) reset() {
	if cap(e.Data) > maxKeptBytes {
		e.Data, e.attachments = nil, nil
	}
	clear(e.attachments)
	e.Data, e.attachments, e.attachedBytes = e.Data[:0], e.attachments[:0], 0
}

// Discard releases the attachments and empties the entry.
func (e *Entry) Discard() {
	for _, a := range e.attachments {
		a.owner.Release()
	}
	e.reset()
}

// backlog is entries that wait to be written. It keeps them in several series, since
// one that grew while the disk was slow would be copied under the caller's lock.
type backlog struct {
	series []Entry
	used   int
	bytes  int
}

const (
	seriesBytes    = 256 << 10
	maxSpareSeries = 16
)

func (b *backlog) add(e *Entry) {
	if b.used == 0 || len(b.series[b.used-1].Data) >= seriesBytes {
		if b.used++; b.used > len(b.series) {
			b.series = append(b.series, Entry{Data: make([]byte, 0, min(b.used-1, 1)*3*seriesBytes/2)})
		}
	}
	b.bytes += entryPrefix + e.Size()
	e.moveTo(&b.series[b.used-1])
}

func (b *backlog) discard() {
	for i := range b.used {
		b.series[i].Discard()
	}
	// Spares go one at a time, when they have not been needed.
	keep := min(max(b.used, len(b.series)-1, 1), maxSpareSeries, len(b.series))
	b.series, b.used, b.bytes = slices.Delete(b.series, keep, len(b.series)), 0, 0
}

// cursor reads a series of entries as one stream of bytes.
type cursor struct {
	series   *Entry
	at       int    // in Data
	next     int    // the next attachment
	attached []byte // what is left of the current one
}

func (c *cursor) done() bool { return c.at == len(c.series.Data) }

// entrySize returns the size, with its prefix, of the entry that starts here.
func (c *cursor) entrySize() int {
	return entryPrefix + int(binary.LittleEndian.Uint32(c.series.Data[c.at:]))
}

// appendTo appends the next n bytes to dst.
func (c *cursor) appendTo(dst []byte, n int) []byte {
	for n > 0 {
		end := len(c.series.Data)
		if c.next < len(c.series.attachments) {
			end = c.series.attachments[c.next].at
		}
		var piece []byte
		switch {
		case len(c.attached) > 0:
			piece = c.attached[:min(n, len(c.attached))]
			c.attached = c.attached[len(piece):]
		case c.at == end:
			c.attached = c.series.attachments[c.next].bytes
			c.next++
		default:
			piece = c.series.Data[c.at:min(c.at+n, end)]
			c.at += len(piece)
		}
		dst = append(dst, piece...)
		n -= len(piece)
	}
	return dst
}
