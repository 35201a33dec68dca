package amqp

import (
	"context"
	"log/slog"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// channel is the protocol state of an open channel.
type channel struct {
	*broker.Channel
	number uint16

	lastQueue string // what an empty queue name stands for

	// A publish whose content has not all come yet.
	expect    uint8 // the type of its next frame, or wire.FrameMethod if there is none
	address   []byte
	mandatory bool

	// These are for a relayed connection.
	uncommitted bool   // it has a transaction with something in it
	since       uint64 // where that, or the unfinished publish, begins
	listed      bool
}

// handleBuffered handles every complete frame that has been read.
func (c *connection) handleBuffered() error {
	for {
		buffered := c.Socket.Buffered()
		f, n, err := wire.ParseFrame(buffered, c.frameMax)
		if n == 0 {
			return err
		}
		c.Socket.Consume(n)
		ch := c.recent
		if ch == nil || ch.number != f.Channel {
			ch = c.channels[f.Channel]
			c.recent = ch
		}
		switch {
		case f.Type == wire.FrameHeartbeat && f.Channel != 0:
			err = wire.Errorf(wire.UnexpectedFrame, "heartbeat frame on channel %d", f.Channel)
		case f.Type == wire.FrameHeartbeat:
		case ch == nil:
			err = c.handleOutsideChannel(f)
		case ch.Failed():
			c.handleOnFailed(ch, f)
		case f.Type != ch.expect:
			err = unexpectedFrame(ch, f)
		case f.Type == wire.FrameMethod:
			err = c.handleMethod(ch, f.Payload)
		default:
			err = c.refuse(ch, c.handleContent(ch, f), wire.IDBasicPublish)
		}
		if err != nil {
			return err
		}
		if c.Client.Heavy() {
			c.Client.Submit()
			if c.admitted = false; c.relayed == nil { // an act holds up the others
				c.Socket.Meter.Look()
			}
		}
	}
}

func unexpectedFrame(ch *channel, f wire.Frame) error {
	names := [...]string{wire.FrameMethod: "method", wire.FrameHeader: "content header", wire.FrameBody: "content body"}
	err := wire.Errorf(wire.UnexpectedFrame, "expected %s frame on channel %d, got %s frame instead", names[ch.expect], ch.number, names[f.Type])
	if ch.expect == wire.FrameMethod {
		return err
	}
	return blame(err, wire.IDBasicPublish)
}

func (c *connection) handleMethod(ch *channel, payload []byte) error {
	switch id := wire.PeekMethod(payload); id {
	case wire.IDBasicPublish:
		return c.refuse(ch, c.publish(ch, payload), id)
	case wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicReject:
		s, err := wire.ParseSettle(payload)
		if err != nil {
			return blame(err, id)
		}
		if c.relayed != nil {
			if c.relayed.rehearsing && s.Tag == 0 {
				return c.refuse(ch, errAllUnknown, id)
			}
			c.relayed.note(ch, payload)
		}
		ch.Settle(s.Tag, s.Multiple, outcomeOf(id, s.Requeue), id)
		return nil
	default:
		m, err := wire.ParseMethod(payload)
		if err != nil {
			return blame(err, id)
		}
		// What came before may fail the channel, and then this must have no effect.
		if c.Client.Submit(); ch.Failed() {
			c.handleOnFailed(ch, wire.Frame{Type: wire.FrameMethod, Payload: payload})
			return nil
		}
		if c.relayed != nil {
			c.relayed.request = len(payload) + wire.FrameOverhead
		}
		if err = c.refuse(ch, c.request(ch, m), id); err == nil {
			c.awaitWriter()
		}
		return err
	}
}

func outcomeOf(id wire.MethodID, requeue bool) queue.Outcome {
	switch {
	case id == wire.IDBasicAck:
		return queue.Ack
	case !requeue:
		return queue.Reject
	case id == wire.IDBasicNack:
		return queue.Return
	}
	return queue.Requeue
}

// refuse closes the channel for a soft error, and returns any other for the connection to close.
func (c *connection) refuse(ch *channel, err error, cause wire.MethodID) error {
	if err == nil {
		return nil
	}
	if refusal := refusalOf(err); refusal == nil || refusal.Code.ClosesConnection() {
		return blame(err, cause)
	}
	ch.Fail(err, cause)
	return nil
}

func (c *connection) publish(ch *channel, payload []byte) error {
	p, err := wire.ParsePublish(payload)
	switch {
	case err != nil:
		return err
	case p.Immediate:
		return wire.Errorf(wire.NotImplemented, "immediate=true")
	case !c.admitted && !c.admit(payload):
		return context.Cause(c.Context)
	}
	if c.admitted = true; c.relayed != nil {
		c.relayed.note(ch, payload)
	}
	if properties, body, n := c.wholeContent(ch.number); n > 0 {
		c.Socket.Consume(n)
		return ch.Publish(p.Address, properties, body, p.Mandatory)
	}
	ch.expect, ch.address, ch.mandatory = wire.FrameHeader, append(ch.address[:0], p.Address...), p.Mandatory
	return nil
}

func (c *connection) admit(payload []byte) bool {
	if c.relayed != nil {
		return c.relayed.admit(payload)
	}
	return c.Client.Admit(c.Context.Done())
}

// wholeContent is the usual case: the content header and the whole body, in one
// frame, are next in the buffer. Otherwise it returns a length of 0.
func (c *connection) wholeContent(channel uint16) (properties wire.Properties, body []byte, length int) {
	buffered := c.Socket.Buffered()
	header, n, _ := wire.ParseFrame(buffered, c.frameMax)
	if n == 0 || header.Type != wire.FrameHeader || header.Channel != channel {
		return nil, nil, 0
	}
	size, properties, err := wire.ParseContentHeader(header.Payload)
	if err != nil {
		return nil, nil, 0
	}
	if size == 0 {
		return properties, nil, n
	}
	f, m, _ := wire.ParseFrame(buffered[n:], c.frameMax)
	if m == 0 || f.Type != wire.FrameBody || f.Channel != channel || uint64(len(f.Payload)) != size {
		return nil, nil, 0
	}
	return properties, f.Payload, n + m
}

func (c *connection) handleContent(ch *channel, f wire.Frame) error {
	piece := f.Payload
	if f.Type == wire.FrameHeader {
		size, properties, err := wire.ParseContentHeader(f.Payload)
		if err == nil {
			err = ch.Begin(ch.address, properties, size)
		}
		if ch.expect, piece = wire.FrameBody, nil; err != nil || size > 0 {
			return err
		}
	}
	switch missing := ch.Missing(); {
	case len(piece) > missing:
		return wire.Errorf(wire.FrameError, "the body is %d octets longer than its content header announced", len(piece)-missing)
	case len(piece) == missing:
		ch.expect = wire.FrameMethod
	}
	return ch.Continue(piece, ch.mandatory)
}

// handleOnFailed drops all but the close handshake.
func (c *connection) handleOnFailed(ch *channel, f wire.Frame) {
	if f.Type != wire.FrameMethod {
		return
	}
	switch wire.PeekMethod(f.Payload) {
	case wire.IDChannelClose:
		c.closeChannel(ch)
		c.post(ch.number, &wire.ChannelCloseOk{})
	case wire.IDChannelCloseOk:
		c.closeChannel(ch)
	}
}

func (c *connection) closeChannel(ch *channel) {
	ch.Close()
	delete(c.channels, ch.number)
	c.recent = nil
}

// handleOutsideChannel handles a frame for channel 0, or for one that is not open.
func (c *connection) handleOutsideChannel(f wire.Frame) error {
	if f.Type != wire.FrameMethod {
		return wire.Errorf(wire.UnexpectedFrame, "content frame on channel %d, which is not open", f.Channel)
	}
	m, err := wire.ParseMethod(f.Payload)
	if err == nil {
		c.Client.Submit()
		switch {
		case f.Channel == 0:
			err = c.connectionRequest(m)
		case m.ID() == wire.IDChannelOpen:
			if err := c.openChannel(f.Channel); err != nil {
				return err
			}
		case m.ID() != wire.IDChannelCloseOk: // both sides may have closed it at once
			err = wire.Errorf(wire.ChannelError, "expected 'channel.open'")
		}
	}
	if err != nil {
		return blame(err, wire.PeekMethod(f.Payload))
	}
	c.awaitWriter()
	return nil
}

func (c *connection) connectionRequest(m wire.Method) error {
	switch m.(type) {
	case *wire.ConnectionClose:
		return errClientClosed
	case *wire.ConnectionUpdateSecret:
		// Passwords do not expire, so there is nothing to refresh.
		c.Log(slog.LevelDebug, "secret updated", nil)
		c.post(0, &wire.ConnectionUpdateSecretOk{})
	case *wire.ConnectionBlocked, *wire.ConnectionUnblocked:
	default:
		return wire.Errorf(wire.ChannelError, "unexpected method in connection state running")
	}
	return nil
}

func (c *connection) openChannel(number uint16) error {
	if limit := c.Client.ChannelMax; len(c.channels) >= limit {
		return wire.Errorf(wire.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), limit)
	}
	opened, err := c.Client.OpenChannel(number)
	if err != nil {
		return blame(err, wire.IDChannelOpen)
	}
	c.channels[number] = &channel{Channel: opened, number: number, expect: wire.FrameMethod}
	c.post(number, &wire.ChannelOpenOk{})
	return nil
}
