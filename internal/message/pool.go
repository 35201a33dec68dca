package message

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	minChunkBytes    = 1 << 10
	maxPooledBytes   = 4 << 20 // larger chunks are left to the collector
	stepsPerDoubling = 8       // so that rounding up wastes at most an eighth
	classCount       = 12*stepsPerDoubling + 1
	maxOpenChunks    = 8
)

// Chunk is a block of message bytes with a reference count. It goes back to
// its pool, to be overwritten, when the last reference is released.
type Chunk struct {
	Bytes []byte

	// Slots counts the queue slots that point into the chunk. Together they
	// own one reference. The engine's lock guards it, which spares the hot
	// path an atomic operation per message.
	Slots int32
	// Cached marks a chunk read from a segment: it can be dropped and read again.
	Cached bool

	references atomic.Int32
	filled     int // while the chunk lies open in the pool
	pool       *Pool
}

// Retain adds a reference. The caller must already be covered by one.
func (c *Chunk) Retain() { c.references.Add(1) }

// Release drops a reference.
func (c *Chunk) Release() {
	switch left := c.references.Add(-1); {
	case left == 0:
		c.pool.put(c)
	case left < 0:
		panic("message: chunk released twice")
	}
}

// Ref points at a message, or at several that lie back to back. It owns no
// reference: whoever passes one on says what keeps its chunk alive.
type Ref struct {
	Chunk        *Chunk
	Offset, Size uint32
}

// Message returns the message, or messages, that r points at.
func (r Ref) Message() Message { return r.Chunk.Bytes[r.Offset : r.Offset+r.Size] }

// Next splits the first message off r.
func (r *Ref) Next() Ref {
	first := Ref{r.Chunk, r.Offset, uint32(len(First(r.Chunk.Bytes[r.Offset:])))}
	r.Offset += first.Size
	r.Size -= first.Size
	return first
}

// Extend grows r over next if that follows it directly, and reports whether it did.
func (r *Ref) Extend(next Ref) bool {
	if r.Chunk != next.Chunk || r.Offset+r.Size != next.Offset {
		return false
	}
	r.Size += next.Size
	return true
}

// Pool recycles chunks. The zero value is ready, and safe for concurrent use.
type Pool struct {
	inUse atomic.Int64

	mu      sync.Mutex // guards the fields below; a leaf
	classes [classCount]freeList
	open    []*Chunk // partly filled by an arena, for the next arena to go on with
}

type freeList struct {
	chunks []*Chunk
	fewest int // the shortest that the list has been since the last Trim
}

// classOf returns the size class that fits size, and that class's size.
func classOf(size int) (class, rounded int) {
	if size <= minChunkBytes {
		return 0, minChunkBytes
	}
	doublings := bits.Len(uint(size-1)/minChunkBytes) - 1
	base := minChunkBytes << doublings
	step := base / stepsPerDoubling
	steps := (size - base + step - 1) / step
	return doublings*stepsPerDoubling + steps, base + steps*step
}

// Get returns a chunk of at least size bytes, with one reference and any contents.
func (p *Pool) Get(size int) *Chunk {
	var c *Chunk
	if size <= maxPooledBytes {
		var class int
		class, size = classOf(size)
		p.mu.Lock()
		list := &p.classes[class]
		c = pop(&list.chunks)
		list.fewest = min(list.fewest, len(list.chunks))
		p.mu.Unlock()
	}
	if c == nil {
		c = &Chunk{Bytes: make([]byte, size), pool: p}
	}
	c.Cached, c.filled = false, 0
	c.references.Store(1)
	p.inUse.Add(int64(size))
	return c
}

func (p *Pool) put(c *Chunk) {
	p.inUse.Add(-int64(len(c.Bytes)))
	if len(c.Bytes) > maxPooledBytes {
		return
	}
	class, _ := classOf(len(c.Bytes))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.classes[class].chunks = append(p.classes[class].chunks, c)
}

func pop(chunks *[]*Chunk) *Chunk {
	last := len(*chunks) - 1
	if last < 0 {
		return nil
	}
	c := (*chunks)[last]
	(*chunks)[last] = nil
	*chunks = (*chunks)[:last]
	return c
}

// InUse returns the bytes of all chunks that have a reference.
func (p *Pool) InUse() int64 { return p.inUse.Load() }

// Trim leaves to the collector the free chunks that nobody has needed since
// the last call, and returns their size.
func (p *Pool) Trim() (bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.classes {
		list := &p.classes[i]
		if list.fewest > 0 {
			bytes += int64(list.fewest * len(list.chunks[0].Bytes))
			list.chunks = slices.Delete(list.chunks, 0, list.fewest)
		}
		list.fewest = len(list.chunks)
	}
	return bytes
}

// Clear leaves every chunk that holds no message to the collector.
func (p *Pool) Clear() {
	p.mu.Lock()
	open := p.open
	p.open = nil
	p.mu.Unlock()
	for _, c := range open {
		c.Release()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.classes[:])
}
