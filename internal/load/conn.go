package load

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wire"
)

// A read buffer starts small, since there may be thousands, and doubles whenever it fills.
const (
	leastReadBytes = 4 << 10
	mostReadBytes  = 4 * FrameMax
)

// Conn is a connection that belongs to one goroutine. What it sends is held
// until Flush, or until it has to wait for the broker.
type Conn struct {
	Server wire.Table // what the broker says of itself

	socket   net.Conn
	release  func() bool // from the context
	patience time.Duration
	frameMax int

	in         []byte
	from, to   int // the part of in that is still to be parsed
	out        []byte
	beforeRead func()

	blocked atomic.Pointer[string] // why the broker does not read; any goroutine may look
}

// Refusal is the broker's closing of a channel or of the connection.
type Refusal struct {
	Code wire.Code
	Text string
}

func (r *Refusal) Error() string { return fmt.Sprintf("the broker said %d %s", r.Code, r.Text) }

// Send adds a method to what is held.
func (c *Conn) Send(channel uint16, m wire.Method) { c.out = wire.AppendMethod(c.out, channel, m) }

// Flush writes what is held.
func (c *Conn) Flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.socket.Write(c.out)
	if c.out = c.out[:0]; err != nil {
		return c.explain(err)
	}
	return nil
}

func (c *Conn) explain(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("no answer in %v%s: %w", c.patience, c.alarm(), os.ErrDeadlineExceeded)
	}
	return fmt.Errorf("the connection was lost: %w", err)
}

// alarm returns a clause for an error's text, if the broker has blocked the connection.
func (c *Conn) alarm() string {
	if reason := c.blocked.Load(); reason != nil {
		return " (the broker has blocked publishers: " + *reason + ")"
	}
	return ""
}

// Call sends a method and waits for its answer.
func (c *Conn) Call(channel uint16, m wire.Method) error {
	c.Send(channel, m)
	answer := m.ID() + 1
	_, err := c.await(func(id wire.MethodID) bool { return id == answer })
	return err
}

// Await returns the next method of a type, and discards whatever comes before it.
func Await[M wire.Method](c *Conn) (m M, err error) {
	payload, err := c.await(func(id wire.MethodID) bool { return id == m.ID() })
	if err != nil {
		return m, err
	}
	parsed, err := wire.ParseMethod(payload)
	m, _ = parsed.(M)
	return m, err
}

func (c *Conn) await(wanted func(wire.MethodID) bool) (payload []byte, err error) {
	// Setting a deadline fails only on a closed socket, which the next read reports.
	_ = c.socket.SetDeadline(time.Now().Add(c.patience))
	defer func() { _ = c.socket.SetDeadline(time.Time{}) }()
	for {
		f, err := c.next()
		if err != nil {
			return nil, err
		} else if f.Type != wire.FrameMethod {
			continue
		} else if wanted(wire.PeekMethod(f.Payload)) {
			return f.Payload, nil
		} else if err := c.notice(f); err != nil {
			return nil, err
		}
	}
}

// notice handles a method that nobody is waiting for.
func (c *Conn) notice(f wire.Frame) error {
	m, err := wire.ParseMethod(f.Payload)
	switch m := m.(type) {
	case *wire.ConnectionClose:
		c.Send(0, &wire.ConnectionCloseOk{})
		_ = c.Flush() // a courtesy
		return &Refusal{m.ReplyCode, m.ReplyText}
	case *wire.ChannelClose:
		c.Send(f.Channel, &wire.ChannelCloseOk{})
		return &Refusal{m.ReplyCode, m.ReplyText}
	case *wire.BasicCancel:
		return errors.New("the broker cancelled a consumer, as it does when a queue is deleted")
	case *wire.ConnectionBlocked:
		c.blocked.Store(&m.Reason)
	case *wire.ConnectionUnblocked:
		c.blocked.Store(nil)
	}
	return err
}

// next returns the next frame, whose payload lasts until the following call.
func (c *Conn) next() (wire.Frame, error) {
	for {
		f, n, err := wire.ParseFrame(c.in[c.from:c.to], FrameMax)
		if c.from += n; n > 0 || err != nil {
			return f, err
		}
		if err := c.read(); err != nil {
			return f, err
		}
	}
}

func (c *Conn) read() error {
	if c.beforeRead != nil {
		c.beforeRead()
	}
	if err := c.Flush(); err != nil {
		return err
	}
	rest := c.in[c.from:c.to]
	if c.to == len(c.in) && len(c.in) < mostReadBytes {
		c.in = make([]byte, 2*len(c.in))
	}
	c.from, c.to = 0, copy(c.in, rest)
	n, err := c.socket.Read(c.in[c.to:])
	if c.to += n; n == 0 && err != nil {
		return c.explain(err)
	}
	return nil
}

// Sync returns when the broker has handled all that was sent on channel 1.
func (c *Conn) Sync() error { return c.Call(1, &wire.BasicQos{}) }

// Close hangs up once the broker has handled all that was sent on channel 1.
func (c *Conn) Close() error {
	defer c.Abort()
	if err := c.Call(1, &wire.ChannelClose{ReplyCode: wire.ReplySuccess}); err != nil {
		return err
	}
	return c.Call(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
}

// Abort cuts the connection, if it is still open.
func (c *Conn) Abort() {
	c.release()
	_ = c.socket.Close()
}
