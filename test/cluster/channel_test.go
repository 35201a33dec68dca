package cluster_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wire"
)

// witness tells how long a channel certainly lived: the broker has answered
// what it sent at this tick, and so has carried out all that it sent before.
type witness struct{ atomic.Int64 }

// channel belongs to one goroutine. After its first error it waits for nothing,
// so that a script need not check each step.
type channel struct {
	conn    *connection
	number  uint16
	inbox   chan event
	witness *witness
	err     error

	// These get what the broker sends unasked. Where one is nil, that is an error.
	onDelivery func(m *wire.BasicDeliver, body []byte)
	onConfirm  func(m *wire.BasicAck)
	onReturn   func(body []byte)
}

func (ch *channel) fail(format string, args ...any) {
	if ch.err == nil {
		ch.err = fmt.Errorf(format, args...)
	}
}

// closedWith reports whether the broker has closed the channel with this code.
func (ch *channel) closedWith(code wire.Code) bool {
	refusal, ok := errors.AsType[*wire.Error](ch.err)
	return ok && refusal.Code == code
}

// write leaves it to the reader to notice a broken socket.
func (ch *channel) write(frames []byte) { _, _ = ch.conn.socket.Write(frames) }

func (ch *channel) send(m wire.Method) { ch.write(wire.AppendMethod(nil, ch.number, m)) }

// publish sends a message, and calls midway, if it is set, between two of its frames.
func (ch *channel) publish(m *wire.BasicPublish, properties wire.Properties, body []byte, midway func()) {
	frames := wire.AppendContentHeader(wire.AppendMethod(nil, ch.number, m), ch.number, len(body), properties)
	if midway != nil {
		ch.write(wire.AppendBody(frames, ch.number, body[:len(body)/2], ch.conn.frameMax))
		frames, body = nil, body[len(body)/2:]
		midway()
	}
	ch.write(wire.AppendBody(frames, ch.number, body, ch.conn.frameMax))
}

// step handles one event, and returns it if it is a reply. It returns false after an error or the timeout.
func (ch *channel) step(timeout <-chan time.Time) (reply wire.Method, ok bool) {
	if ch.err != nil {
		return nil, false
	}
	select {
	case e := <-ch.inbox:
		return ch.handle(e), true
	case <-ch.conn.ended:
		if len(ch.inbox) > 0 {
			return ch.handle(<-ch.inbox), true
		}
		ch.err = ch.conn.err
	case <-timeout:
	}
	return nil, false
}

func (ch *channel) handle(e event) (reply wire.Method) {
	switch m := e.method.(type) {
	case *wire.ChannelClose:
		ch.send(&wire.ChannelCloseOk{})
		ch.err = &wire.Error{Code: m.ReplyCode, Text: m.ReplyText}
		return nil
	case *wire.BasicDeliver:
		if ch.onDelivery != nil {
			ch.onDelivery(m, e.body)
			return nil
		}
	case *wire.BasicAck:
		if ch.onConfirm != nil {
			ch.onConfirm(m)
			return nil
		}
	case *wire.BasicReturn:
		if ch.onReturn != nil {
			ch.onReturn(e.body)
			return nil
		}
	}
	return e.method
}

// listen handles events until done or for a time, and returns whether it was done.
func (ch *channel) listen(limit time.Duration, done func() bool) bool {
	for timeout := time.After(limit); !done(); {
		if reply, ok := ch.step(timeout); !ok {
			return false
		} else if reply != nil {
			ch.fail("got %v %+[2]v, which it had not asked for", reply.ID(), reply)
		}
	}
	return true
}

func (ch *channel) idle(d time.Duration) { ch.listen(d, func() bool { return false }) }

func (ch *channel) until(what string, done func() bool) {
	if !ch.listen(patience, done) {
		ch.fail("waited %v for %s", patience, what)
	}
}

// await returns the next reply, which must be an R, or nil after an error.
func await[R wire.Method](ch *channel) (want R) {
	for timeout := time.After(patience); ; {
		reply, ok := ch.step(timeout)
		if !ok {
			ch.fail("waited %v for %T", patience, want)
			return want
		} else if got, ok := reply.(R); ok {
			return got
		} else if reply != nil {
			ch.fail("got %v %+v, want %T", reply.ID(), reply, want)
		}
	}
}

func call[R wire.Method](ch *channel, request wire.Method) (reply R) {
	if ch.err != nil {
		return reply
	}
	sent := ch.conn.clock.tick()
	ch.send(request)
	if reply = await[R](ch); ch.err == nil {
		ch.witness.Store(sent)
	}
	return reply
}

func (ch *channel) close() {
	call[*wire.ChannelCloseOk](ch, &wire.ChannelClose{ReplyCode: wire.ReplySuccess})
}

// inspect returns a queue's counts, or nil after an error.
func (ch *channel) inspect(queue string) *wire.QueueDeclareOk {
	return call[*wire.QueueDeclareOk](ch, &wire.QueueDeclare{Queue: queue, Passive: true})
}

func persistent() wire.Properties { return wire.NoProperties().With(wire.DeliveryMode, []byte{2}) }
