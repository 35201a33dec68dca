package frontend

import (
	"net"
	"sync"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
)

const (
	// Bodies of this size go to the socket from where they lie, without a copy.
	directBodyBytes = 4 << 10
	maxBufferBytes  = 640 << 10
	maxInlineBytes  = 32 << 10
)

// Encoder is a protocol's way of putting events on the wire.
type Encoder interface {
	// Encode appends the events to b. It may run on any goroutine, one at a time, and must not wait.
	Encode(w *Writer, b []byte, events *queue.Events) []byte
}

// Writer sends a connection's events, one write for all that have gathered.
// It has a goroutine only while it has work.
type Writer struct {
	link       *Link
	pool       *message.Pool
	encoder    Encoder
	background func() // kept, so that starting the goroutine does not allocate

	// Whoever has set running owns these.
	events   *queue.Events
	chunk    *message.Chunk // backs buffer
	buffer   []byte
	pieces   net.Buffers // what precedes buffer, if some body is not copied
	spent    int         // on the last round
	unsynced bool        // the batch waits for the log
	broken   bool        // the encoder still sees events, but nothing is sent

	mu       sync.Mutex // guards the fields below; a leaf
	running  bool
	again    bool // more events have come since the last Collect
	progress sync.Cond
}

func (w *Writer) init(l *Link, pool *message.Pool, encoder Encoder) {
	w.link, w.pool, w.encoder, w.progress.L = l, pool, encoder, &w.mu
	w.background = func() {
		var meter pace.Meter
		for w.round(false); w.finishRound(); w.round(false) {
			meter.Spend(w.spent)
		}
	}
}

func (w *Writer) wake(inline bool) {
	w.mu.Lock()
	running := w.running
	w.running, w.again = true, running
	w.mu.Unlock()
	if !running && (!inline || !w.round(true) || w.finishRound()) {
		go w.background()
	}
}

// finishRound reports whether there has to be another.
func (w *Writer) finishRound() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.again = w.again, false
	w.progress.Broadcast()
	return w.running
}

// await returns when the writer has nothing to do, or the condition no longer holds.
func (w *Writer) await(condition func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.running && condition() {
		w.progress.Wait()
	}
}

// round sends one batch of events. Inline, on someone else's goroutine, it does
// only what is quick and needs no waiting, and reports false if that was not all.
func (w *Writer) round(inline bool) (done bool) {
	done, err := w.send(inline)
	if err != nil {
		w.broken, done = true, true
		w.link.Disconnect(err)
	}
	if done && w.events != nil {
		w.spent = w.events.Bytes + 2*pace.StepBytes*len(w.events.List)
		w.events.Release()
		if w.chunk != nil {
			w.chunk.Release()
		}
		clear(w.pieces)
		w.events, w.chunk, w.buffer, w.pieces = nil, nil, nil, w.pieces[:0]
	}
	return done
}

func (w *Writer) send(inline bool) (done bool, err error) {
	defer w.link.Survive(&err)
	socket := w.link.Socket
	if w.events == nil {
		w.events = w.link.Outlet.Collect()
	}
	switch {
	case w.events == nil:
		return true, nil
	case inline && w.events.Bytes > maxInlineBytes:
		return false, nil
	case w.chunk == nil:
		w.chunk = w.pool.Get(min(w.events.Bytes+w.events.Bytes/4, maxBufferBytes))
		w.buffer = w.encoder.Encode(w, w.chunk.Bytes[:0], w.events)
		w.unsynced = w.unsynced || w.link.Client != nil && w.link.Client.Replicated()
	}
	if w.broken {
		return true, nil
	}
	if w.unsynced {
		if inline {
			return false, nil
		}
		w.unsynced = false
		if err := w.link.Client.AwaitDurable(); err != nil {
			return true, err
		}
	}
	switch {
	case len(w.pieces) > 0 && inline:
		return false, nil
	case len(w.pieces) > 0:
		w.pieces = append(w.pieces, w.buffer)
		pieces := w.pieces
		return true, socket.WriteBuffers(&pieces)
	case len(w.buffer) == 0:
		return true, nil
	case inline:
		w.buffer = w.buffer[socket.TryWrite(w.buffer):]
		return len(w.buffer) == 0, nil
	}
	_, err = socket.Write(w.buffer)
	return true, err
}

// Copies reports whether a body is better appended to the buffer than spliced.
func (w *Writer) Copies(body []byte) bool {
	if !w.link.Socket.Gathers() { // each piece would be a write of its own
		return len(body) < maxBufferBytes
	}
	return len(body) < directBodyBytes || w.events.Bytes <= maxInlineBytes
}

// Splice has part of a message follow b without a copy, and returns the buffer to go on with.
func (w *Writer) Splice(b, piece []byte) []byte {
	w.pieces = append(w.pieces, b, piece)
	return b[len(b):]
}

// AfterSync keeps the batch being encoded back until all that the broker has done so far is durable.
func (w *Writer) AfterSync() { w.unsynced = true }
