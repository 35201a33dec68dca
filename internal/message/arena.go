package message

import (
	"slices"
)

const (
	arenaChunkBytes = 128 << 10
	// Larger messages get a chunk each, so that they waste no arena's tail.
	maxArenaMessageBytes = arenaChunkBytes / 8
)

// Arena packs messages back to back into pooled chunks, and keeps them alive
// until Reset. It belongs to one goroutine at a time.
type Arena struct {
	Pool *Pool

	chunk  *Chunk // being filled
	filled int
	others []*Chunk
}

// Encode stores a new message.
func (a *Arena) Encode(e *Envelope, body []byte) Ref {
	size := e.size() + len(body)
	ref := a.allocate(size)
	dst := ref.Message()
	if dst = dst[e.put(dst, size, len(body)):]; len(body) <= pieceBytes {
		copy(dst, body)
	} else {
		copyInPieces(dst, body)
	}
	return ref
}

const pieceBytes = 256 << 10

// copyInPieces is for a large body. One copy cannot be interrupted, so a garbage collection would wait for it, and everything else for that.
func copyInPieces(dst, src []byte) {
	for piece := range slices.Chunk(src, pieceBytes) {
		dst = copyPiece(dst, piece)
	}
}

// copyPiece is a call, and so a place to be interrupted.
//
//go:noinline
func copyPiece(dst, src []byte) (rest []byte) { return dst[copy(dst, src):] }

// Copy stores a message that is already encoded.
func (a *Arena) Copy(m Message) Ref {
	ref := a.allocate(len(m))
	copy(ref.Message(), m)
	return ref
}

// Adopt takes over a complete draft, and leaves it empty.
func (a *Arena) Adopt(d *Draft) Ref {
	if d.size <= maxArenaMessageBytes {
		defer d.Discard()
		return a.Copy(d.chunk.Bytes[:d.size])
	}
	ref := Ref{Chunk: d.chunk, Size: uint32(d.size)}
	a.others = append(a.others, d.chunk)
	*d = Draft{}
	return ref
}

func (a *Arena) allocate(size int) Ref {
	if size > maxArenaMessageBytes {
		c := a.Pool.Get(size)
		a.others = append(a.others, c)
		return Ref{Chunk: c, Size: uint32(size)}
	}
	for a.chunk == nil || a.filled+size > arenaChunkBytes {
		a.nextChunk()
	}
	ref := Ref{a.chunk, uint32(a.filled), uint32(size)}
	a.filled += size
	return ref
}

func (a *Arena) nextChunk() {
	if a.chunk != nil {
		a.others, a.chunk = append(a.others, a.chunk), nil
	} else {
		a.Pool.mu.Lock()
		a.chunk = pop(&a.Pool.open)
		a.Pool.mu.Unlock()
	}
	if a.chunk == nil {
		a.chunk = a.Pool.Get(arenaChunkBytes)
	}
	a.filled = a.chunk.filled
}

// Reset lets go of every message. The chunk being filled stays open in the
// pool, so that publishers of one message each still share their chunks.
func (a *Arena) Reset() {
	for c := pop(&a.others); c != nil; c = pop(&a.others) {
		c.Release()
	}
	c, p := a.chunk, a.Pool
	if c == nil {
		return
	}
	a.chunk, c.filled = nil, a.filled
	p.mu.Lock()
	room := len(p.open) < maxOpenChunks
	if room {
		p.open = append(p.open, c)
	}
	p.mu.Unlock()
	if !room {
		c.Release()
	}
}

// draftGrowth bounds a draft's memory as a multiple of what has arrived, so
// that announcing a huge body costs nothing until it is sent.
const draftGrowth = 16

// Draft is a message whose body arrives in pieces. The zero value is empty.
type Draft struct {
	chunk        *Chunk
	filled, size int
}

// Begin starts a message with a body of bodySize bytes.
func (d *Draft) Begin(p *Pool, e *Envelope, bodySize int) {
	d.size = e.size() + bodySize
	d.chunk = p.Get(e.size())
	d.filled = e.put(d.chunk.Bytes, d.size, bodySize)
}

// Missing returns how many bytes of the body have yet to come.
func (d *Draft) Missing() int { return d.size - d.filled }

// Write adds at most Missing bytes to the body.
func (d *Draft) Write(piece []byte) {
	if need := d.filled + len(piece); need > len(d.chunk.Bytes) {
		size := d.size
		// Stepping down from the full size makes the last copy a small one.
		for size > need*draftGrowth {
			size = (size + draftGrowth - 1) / draftGrowth
		}
		larger := d.chunk.pool.Get(size)
		copy(larger.Bytes, d.chunk.Bytes[:d.filled])
		d.chunk.Release()
		d.chunk = larger
	}
	d.filled += copy(d.chunk.Bytes[d.filled:], piece)
}

// Discard frees the draft and leaves it empty.
func (d *Draft) Discard() {
	if d.chunk != nil {
		d.chunk.Release()
	}
	*d = Draft{}
}
