package amqp_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// refusal is what a test expects in a channel.close or connection.close from the broker.
type refusal struct {
	code  int
	cause method   // the class and method ids that the close blames
	words []string // key words of the reply text
}

func refused(code int, cause method, words ...string) refusal {
	return refusal{code: code, cause: cause, words: words}
}

// replyPrefixes names each reply code the way its reply text must begin.
var replyPrefixes = map[int]string{
	amqp.ConnectionForced:   "CONNECTION_FORCED",
	amqp.InternalError:      "INTERNAL_ERROR",
	amqp.AccessRefused:      "ACCESS_REFUSED",
	amqp.NotFound:           "NOT_FOUND",
	amqp.ResourceLocked:     "RESOURCE_LOCKED",
	amqp.PreconditionFailed: "PRECONDITION_FAILED",
	amqp.FrameError:         "FRAME_ERROR",
	amqp.ChannelError:       "CHANNEL_ERROR",
	amqp.UnexpectedFrame:    "UNEXPECTED_FRAME",
	amqp.NotAllowed:         "NOT_ALLOWED",
	amqp.NotImplemented:     "NOT_IMPLEMENTED",
}

// closeFrame is a decoded channel.close or connection.close.
type closeFrame struct {
	kind  method
	code  int
	text  string
	cause method
}

func decodeClose(f frame) closeFrame {
	d := decoder{f.payload}
	return closeFrame{kind: d.method(), code: int(d.short()), text: d.shortString(), cause: d.method()}
}

func (got closeFrame) check(t *testing.T, kind method, want refusal) {
	t.Helper()
	if got.kind != kind || got.code != want.code || got.cause != want.cause {
		t.Fatalf("got %v %d %q blaming %v, want %v %d blaming %v",
			got.kind, got.code, got.text, got.cause, kind, want.code, want.cause)
	}
	if prefix := replyPrefixes[want.code] + " - "; !strings.HasPrefix(got.text, prefix) {
		t.Fatalf("reply text %q does not start with %q", got.text, prefix)
	}
	for _, word := range want.words {
		if !strings.Contains(got.text, word) {
			t.Fatalf("reply text %q does not contain %q", got.text, word)
		}
	}
}

// expectChannelError waits for the broker to close a channel. err is what the offending call
// returned, which is nil for a method that has no reply.
func (c *client) expectChannelError(err error, want refusal) {
	c.t.Helper()
	c.nextClose(err).check(c.t, channelClose, want)
}

// expectConnectionError is expectChannelError for an error that ends the whole connection.
func (c *client) expectConnectionError(err error, want refusal) {
	c.t.Helper()
	c.nextClose(err).check(c.t, connectionClose, want)
}

func (c *client) nextClose(err error) closeFrame {
	c.t.Helper()
	return receive(c.t, fmt.Sprintf("a close from the broker (the call returned %v)", err), c.closes)
}

// closeTap copies close frames out of the stream that amqp091-go reads, because that client
// does not expose their class and method ids.
type closeTap struct {
	net.Conn
	reader  *bufio.Reader
	pending bytes.Buffer
	closes  chan closeFrame
}

func newCloseTap(socket net.Conn) *closeTap {
	return &closeTap{Conn: socket, reader: bufio.NewReader(socket), closes: make(chan closeFrame, 16)}
}

func (c *closeTap) Read(p []byte) (int, error) {
	if c.pending.Len() == 0 {
		f, err := readFrame(c.reader)
		if err != nil {
			return 0, err
		}
		if m := f.method(); m == channelClose || m == connectionClose {
			c.closes <- decodeClose(f)
		}
		c.pending.Write(f.bytes())
	}
	return c.pending.Read(p)
}
