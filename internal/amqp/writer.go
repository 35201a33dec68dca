package amqp

import (
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

const (
	// Bodies of this size go to the socket from where they lie, without a copy.
	directBodyBytes = 4 << 10
	maxBufferBytes  = 320 << 10
	maxInlineBytes  = 32 << 10
)

// writer sends a connection's events, one write for all that have gathered.
// It has a goroutine only while it has work.
type writer struct {
	c          *connection
	background func() // kept, so that starting the goroutine does not allocate

	// Whoever has set running owns these.
	events *queue.Events
	chunk  *message.Chunk // backs buffer
	buffer []byte
	pieces net.Buffers // what precedes buffer, if some body is not copied
	broken bool        // events are dropped

	mu       sync.Mutex // guards the fields below; a leaf
	running  bool
	again    bool // more events have come since the last Collect
	progress sync.Cond
}

func (w *writer) init(c *connection) {
	w.c, w.progress.L = c, &w.mu
	w.background = func() {
		for w.round(false); w.finishRound(); w.round(false) {
		}
	}
}

func (w *writer) wake(inline bool) {
	w.mu.Lock()
	running := w.running
	w.running, w.again = true, running
	w.mu.Unlock()
	if !running && (!inline || !w.round(true) || w.finishRound()) {
		go w.background()
	}
}

// finishRound reports whether there has to be another.
func (w *writer) finishRound() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.again = w.again, false
	w.progress.Broadcast()
	return w.running
}

// await returns when the writer has nothing to do, or the condition no longer holds.
func (w *writer) await(condition func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.running && condition() {
		w.progress.Wait()
	}
}

// round sends one batch of events. Inline, on someone else's goroutine, it does
// only what is quick and needs no waiting, and reports false if that was not all.
func (w *writer) round(inline bool) (done bool) {
	done, err := w.send(inline)
	if err != nil {
		w.broken, done = true, true
		w.c.Disconnect(err)
	}
	if done && w.events != nil {
		w.events.Release()
		if w.chunk != nil {
			w.chunk.Release()
		}
		clear(w.pieces)
		w.events, w.chunk, w.buffer, w.pieces = nil, nil, nil, w.pieces[:0]
	}
	return done
}

func (w *writer) send(inline bool) (done bool, err error) {
	defer w.c.survive(&err)
	socket := w.c.socket
	if w.events == nil {
		w.events = w.c.client.Collect()
	}
	switch {
	case w.events == nil || w.broken:
		return true, nil
	case inline && w.events.Bytes > maxInlineBytes:
		return false, nil
	case w.chunk == nil:
		w.encode()
	}
	switch {
	case len(w.pieces) > 0 && inline:
		return false, nil
	case len(w.pieces) > 0:
		w.pieces = append(w.pieces, w.buffer)
		pieces := w.pieces
		return true, socket.WriteBuffers(&pieces)
	case inline:
		w.buffer = w.buffer[socket.TryWrite(w.buffer):]
		return len(w.buffer) == 0, nil
	}
	_, err = socket.Write(w.buffer)
	return true, err
}

func (w *writer) encode() {
	c := w.c
	w.chunk = c.server.broker.Engine.Pool.Get(min(w.events.Bytes+w.events.Bytes/4, maxBufferBytes))
	b, posted := w.chunk.Bytes[:0], w.events.Posted
	for i := range w.events.List {
		switch e := &w.events.List[i]; e.Kind {
		case queue.Deliver, queue.GetOk, queue.Returned:
			b = w.appendMessage(b, e)
		case queue.Confirmed, queue.Refused:
			b = wire.AppendConfirm(b, e.Channel.Number, e.Tag, e.Multiple, e.Kind == queue.Confirmed)
		case queue.Posted:
			b, posted = append(b, posted[:e.Tag]...), posted[e.Tag:]
		case queue.Subscribed:
			b = wire.AppendMethod(b, e.Channel.Number, &wire.BasicConsumeOk{ConsumerTag: e.Consumer.Tag})
		case queue.Cancelled:
			b = wire.AppendMethod(b, e.Channel.Number, &wire.BasicCancel{ConsumerTag: e.Consumer.Tag, NoWait: true})
		case queue.Failed:
			f := e.Channel.Failure()
			c.log(slog.LevelWarn, "closing a channel", f.Err, slog.Int("channel", int(e.Channel.Number)))
			refusal := refusalOf(f.Err)
			b = wire.AppendMethod(b, e.Channel.Number, &wire.ChannelClose{ReplyCode: refusal.Code, ReplyText: refusal.Error(), Cause: f.Cause})
		case queue.Blocked:
			if c.capabilities.blocked {
				b = wire.AppendMethod(b, 0, &wire.ConnectionBlocked{Reason: string(posted[:e.Tag])})
			}
			posted = posted[e.Tag:]
		case queue.Unblocked:
			if c.capabilities.blocked {
				b = wire.AppendMethod(b, 0, &wire.ConnectionUnblocked{})
			}
		}
	}
	w.buffer = b
}

func (w *writer) appendMessage(b []byte, e *queue.Event) []byte {
	m, channel, frameMax := e.Message.Message(), e.Channel.Number, w.c.frameMax
	address, properties, body := m.Parts()
	if e.Returns > 0 || m.Is(message.Blind) {
		properties = m.Shown(e.Returns)
	}
	if e.Kind == queue.Deliver {
		b = wire.AppendDeliver(b, channel, e.Consumer.Tag, e.Tag, e.Redelivered, address)
	} else {
		b = wire.AppendMethod(b, channel, announcement(e, address))
	}
	b = wire.AppendContentHeader(b, channel, len(body), properties)
	if len(body) < directBodyBytes || w.events.Bytes <= maxInlineBytes {
		return wire.AppendBody(b, channel, body, frameMax)
	}
	for piece := range slices.Chunk(body, frameMax-wire.FrameOverhead) {
		b = wire.AppendBodyFrameStart(b, channel, len(piece))
		w.pieces = append(w.pieces, b, piece)
		b = append(b[len(b):], wire.FrameEnd)
	}
	return b
}

func announcement(e *queue.Event, address []byte) wire.Method {
	exchange, key := wire.SplitAddress(address)
	if e.Kind == queue.Returned {
		return &wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: string(exchange), RoutingKey: string(key)}
	}
	return &wire.BasicGetOk{
		DeliveryTag: e.Tag, Redelivered: e.Redelivered, Exchange: string(exchange), RoutingKey: string(key), MessageCount: e.Remaining,
	}
}
