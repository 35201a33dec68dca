package amqp

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// In a cluster a connection has two halves. This file is the one at the client's
// node: the socket, the handshake, heartbeats and the writer. Its frames are
// carried out by the other, at the leader, which relayed.go has.

// openForwarded lets a client in through the gateway.
func (c *connection) openForwarded(ctx context.Context, info broker.Connection) error {
	info.Node, c.forwarded = c.server.gateway.Name, c.server.gateway.NewSession(c)
	c.Forward(&info, c.forwarded)
	err := c.forwarded.Open(ctx, info.Encode())
	if errors.Is(err, context.DeadlineExceeded) {
		return frontend.HangUp{Cause: errors.New("the cluster did not answer within the time for a handshake")}
	}
	return err
}

// End implements gateway.Client.
func (c *connection) End(e *record.Ending) {
	switch e.Code {
	case wire.ReplySuccess:
		c.Disconnect(errClientClosed)
	case 0:
		if !c.hungUp.Load() { // or the cause is known better here
			c.Disconnect(frontend.HangUp{Cause: errors.New(e.Text)})
		}
	default:
		c.Disconnect(blame(&wire.Error{Code: e.Code, Text: e.Text}, e.Cause))
	}
}

// endingOf is the inverse of End.
func endingOf(reason error) *record.Ending {
	if errors.Is(reason, errClientClosed) {
		return &record.Ending{Code: wire.ReplySuccess}
	}
	if refusal := refusalOf(reason); refusal != nil {
		b, _ := errors.AsType[blamed](reason)
		return &record.Ending{Code: refusal.Code, Text: refusal.Text, Cause: b.cause}
	}
	return &record.Ending{Text: reason.Error()}
}

// forward sends on the client's frames, until it cannot, and then waits for what comes of them.
func (c *connection) forward() error {
	defer c.forwarded.GiveUp()
	err := c.forwardFrames()
	c.hungUp.Store(true)
	if errors.Is(err, io.EOF) || refusalOf(err) != nil && c.Context.Err() == nil {
		select {
		case <-c.forwarded.HangUp(false):
		case <-c.Context.Done():
		}
	}
	select {
	case <-c.forwarded.HangUp(true):
	case <-time.After(frontend.CloseTimeout):
	}
	return err
}

func (c *connection) forwardFrames() error {
	for {
		frames, silent, bad := wholeFrames(c.Socket.Buffered(), c.frameMax)
		c.Socket.Consume(len(frames))
		if !silent {
			c.pulse.clogged.Store(true) // if the leader takes no more, it may be because the client reads nothing
			err := c.forwarded.Send(c.Context, frames)
			if c.pulse.clogged.Store(false); err != nil {
				return err
			}
		}
		if bad != nil {
			return bad
		}
		if err := c.fill(); err != nil {
			return err
		}
	}
}

// wholeFrames returns those at the start of b, and whether they are only heartbeats, which need no entry of the log.
func wholeFrames(b []byte, frameMax int) (frames []byte, silent bool, err error) {
	silent = true
	for size := 0; ; {
		f, n, err := wire.ParseFrame(b[size:], frameMax)
		if n == 0 {
			return b[:size], silent, err
		}
		size, silent = size+n, silent && f.Type == wire.FrameHeartbeat && f.Channel == 0
	}
}
