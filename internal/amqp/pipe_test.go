package amqp_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"

	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/socket/sockettest"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// pipeBroker is a whole broker in memory, so that it can run on a fake clock.
// What needs no such clock is tested over TCP, in test/amqp.
type pipeBroker struct {
	*node.Node
	listener *sockettest.Listener
	log      bytes.Buffer // to be read after Close
}

func startBroker(t *testing.T) *pipeBroker {
	t.Helper()
	b := &pipeBroker{listener: sockettest.NewListener()}
	cfg := config.Default()
	cfg.Listeners, cfg.TotalMemory = nil, 1<<30
	var err error
	b.Node, err = node.Start(node.Options{
		Config: cfg, Disk: vfs.NewMem(), Logger: slog.New(slog.NewTextHandler(&b.log, nil)),
		Sizes: engine.Sizes{JournalFile: 64 << 10, Reserve: 4 << 10},
	})
	if err != nil {
		t.Fatal(err)
	}
	b.Serve(b.listener)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func (b *pipeBroker) dial() net.Conn {
	client, server := net.Pipe()
	b.listener.Conns <- server
	return client
}

func methods(channel uint16, all ...wire.Method) (b []byte) {
	for _, m := range all {
		b = wire.AppendMethod(b, channel, m)
	}
	return b
}

// login is all that a client sends until channel 1 is open.
func login(heartbeatSeconds uint16) []byte {
	return slices.Concat([]byte(wire.ProtocolHeader), methods(0,
		&wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"},
		&wire.ConnectionTuneOk{Heartbeat: heartbeatSeconds},
		&wire.ConnectionOpen{VirtualHost: "/"},
	), methods(1, &wire.ChannelOpen{}))
}

func publish(exchange, key string, properties wire.Properties, body []byte) []byte {
	b := methods(1, &wire.BasicPublish{Exchange: exchange, RoutingKey: key, Mandatory: true})
	return wire.AppendBody(wire.AppendContentHeader(b, 1, len(body), properties), 1, body, wire.FrameMinSize)
}

var noProperties = wire.Properties{0, 0}

// readUntil reads no further than the end of the next such method.
func readUntil(t *testing.T, conn io.Reader, want wire.MethodID) {
	t.Helper()
	var b []byte
	for octet := make([]byte, 1); ; {
		if _, err := conn.Read(octet); err != nil {
			t.Fatalf("waiting for %v: %v", want, err)
		}
		b = append(b, octet...)
		if f, n, _ := wire.ParseFrame(b, 1<<20); n > 0 {
			if b = nil; f.Type == wire.FrameMethod && wire.PeekMethod(f.Payload) == want {
				return
			}
		}
	}
}

// open connects, sends the requests after logging in, and reads up to an answer.
func (b *pipeBroker) open(t *testing.T, heartbeatSeconds uint16, requests []byte, answer wire.MethodID) net.Conn {
	t.Helper()
	conn := b.dial()
	t.Cleanup(func() { conn.Close() })
	go func() { _, _ = conn.Write(append(login(heartbeatSeconds), requests...)) }() // a failure shows in the read
	readUntil(t, conn, answer)
	return conn
}
