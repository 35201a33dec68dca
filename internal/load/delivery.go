package load

import (
	"encoding/binary"
	"errors"

	"github.com/warren/warren/internal/wire"
)

// consumerTag is the tag that Consume uses.
const consumerTag = "c"

// errCancelled ends the deliveries of a consumer that asked for that.
var errCancelled = errors.New("the consumer was cancelled")

// Delivery is what the client keeps of a message.
type Delivery struct {
	Channel uint16
	Tag     uint64
	Size    int
	Stamp   Stamp // means nothing if the body is too short for one
}

// Consume starts a consumer on channel 1. A prefetch of 0 means automatic acknowledgement.
func (c *Conn) Consume(queue string, prefetch int) error {
	if prefetch > 0 {
		if err := c.Call(1, &wire.BasicQos{PrefetchCount: uint16(prefetch)}); err != nil {
			return err
		}
	}
	return c.Call(1, &wire.BasicConsume{Queue: queue, ConsumerTag: consumerTag, NoAck: prefetch == 0})
}

// cancel makes Receive fail with errCancelled, after the deliveries that are on
// their way. Any goroutine may call it, since a socket does not mix two writes.
func (c *Conn) cancel() {
	_, _ = c.socket.Write(wire.AppendMethod(nil, 1, &wire.BasicCancel{ConsumerTag: consumerTag})) // Receive reports a broken socket
}

// Ack adds an acknowledgement to what is held.
func (c *Conn) Ack(channel uint16, tag uint64) {
	c.out = wire.AppendConfirm(c.out, channel, tag, false, true)
}

// Receive waits, without a deadline, for the next delivery and overwrites *d.
// The frames of different channels' messages must not be interleaved.
func (c *Conn) Receive(d *Delivery) error {
	if err := c.receiveMethod(d); err != nil {
		return err
	}
	f, err := c.contentFrame(wire.FrameHeader, d.Channel)
	if err != nil {
		return err
	}
	size, _, err := wire.ParseContentHeader(f)
	if err != nil {
		return err
	}
	var stamp [StampSize]byte
	for d.Size = 0; uint64(d.Size) < size; d.Size += len(f) {
		if f, err = c.contentFrame(wire.FrameBody, d.Channel); err != nil {
			return err
		}
		if d.Size < StampSize {
			copy(stamp[d.Size:], f)
		}
	}
	d.Stamp = parseStamp(stamp[:])
	return nil
}

func (c *Conn) receiveMethod(d *Delivery) error {
	const consumer = 4 // | id 4 | consumer tag | delivery tag 8 | ...
	for {
		f, err := c.next()
		if err != nil {
			return err
		} else if f.Type != wire.FrameMethod {
			continue
		}
		p := f.Payload
		if id := wire.PeekMethod(p); id == wire.IDBasicDeliver && len(p) > consumer && len(p) > consumer+int(p[consumer])+8 {
			d.Channel, d.Tag = f.Channel, binary.BigEndian.Uint64(p[consumer+1+int(p[consumer]):])
			return nil
		} else if id == wire.IDBasicCancelOk {
			return errCancelled
		} else if err := c.notice(f); err != nil {
			return err
		}
	}
}

func (c *Conn) contentFrame(kind uint8, channel uint16) (payload []byte, err error) {
	for {
		f, err := c.next()
		switch {
		case err != nil || f.Type == kind && f.Channel == channel:
			return f.Payload, err
		case f.Channel != 0:
			return nil, errors.New("the broker broke off a message")
		case f.Type == wire.FrameMethod:
			if err := c.notice(f); err != nil {
				return nil, err
			}
		}
	}
}
