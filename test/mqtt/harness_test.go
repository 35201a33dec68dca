// Package mqtt_test holds Warren to the MQTT standards, byte for byte and with
// no use of its codec. The broker is in memory, on a fake clock and a disk that
// can lose power, so a test can also show that nothing more arrives.
//
// A statement is cited as [5: 3.1.2-1] or [3: 3.1.2-1], for MQTT-3.1.2-1 of
// version 5.0 or 3.1.1. Real clients, TLS and WebSocket are in test/ops.
package mqtt_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/mqtt"
	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/socket/sockettest"
	"github.com/warren/warren/internal/vfs"
)

// rig is a broker, and the version that its test's clients speak.
type rig struct {
	t        *testing.T
	version  int
	settings []string
	disk     *vfs.Mem
	node     *node.Node
	listener *sockettest.Listener
	stop     func()
	halved   bool // connections are forwarded and carried, as in a cluster
	remote   bool // clients come from another machine
}

func inVersion(t *testing.T, version int, test func(*rig), settings ...string) {
	t.Helper()
	for name, halved := range map[string]bool{"whole": false, "halved": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &rig{t: t, version: version, settings: settings, halved: halved}
				r.start(vfs.NewMem())
				test(r)
			})
		})
	}
}

func in5(t *testing.T, test func(*rig), settings ...string) { inVersion(t, 5, test, settings...) }

func inBoth(t *testing.T, test func(*rig), settings ...string) {
	t.Run("3.1.1", func(t *testing.T) { inVersion(t, 4, test, settings...) })
	t.Run("5.0", func(t *testing.T) { inVersion(t, 5, test, settings...) })
}

const quickHash = "rabbit_password_hashing_sha256"

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start(disk *vfs.Mem) {
	text := "listeners.tcp = none\npassword_hashing_module = " + quickHash + "\n" + strings.Join(r.settings, "\n")
	cfg, _, err := config.Parse("settings", []byte(text), func(string) string { return "" })
	r.must(err)
	cfg.TotalMemory = 1 << 30
	n, err := node.Start(node.Options{Config: cfg, Disk: disk, Sizes: engine.Sizes{JournalFile: 64 << 10, Reserve: 4 << 10}})
	r.must(err)
	logger := slog.New(slog.NewTextHandler(r.t.Output(), nil))
	options := mqtt.Options{
		MQTT: cfg.MQTT, Logger: logger, Quota: socket.NewQuota(0, logger), Counters: new(mqtt.Counters), HandshakeTimeout: cfg.HandshakeTimeout,
	}
	server := mqtt.NewServer(n.Broker, options)
	door := server
	if r.halved {
		door = mqtt.NewForwardingServer(mqtt.Cluster{Pool: n.Broker.Engine.Pool, Dial: func(context.Context) (net.Conn, context.Context, error) {
			near, far := net.Pipe()
			go server.Carry(far)
			return near, context.Background(), nil
		}}, options)
	}
	r.disk, r.node, r.listener = disk, n, sockettest.NewListener()
	door.Serve(r.listener)
	r.stop = sync.OnceFunc(func() {
		n.Broker.Engine.Quiesce()
		door.Close()
		server.Close()
		if err := n.Close(); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.stop)
}

// cutPower goes on with a broker that has what was synced, and a random part of the rest.
func (r *rig) cutPower(seed uint64) {
	survivor := r.disk.Crash(seed)
	r.stop()
	r.start(survivor)
}

// holdSyncs keeps the disk from syncing until its result is called.
func (r *rig) holdSyncs() (resume func()) {
	synctest.Wait()
	gate := make(chan struct{})
	r.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			<-gate
		}
		return nil
	})
	resume = sync.OnceFunc(func() { close(gate) })
	r.t.Cleanup(resume)
	return resume
}

func (r *rig) define(settings ...catalog.Setting) {
	r.t.Helper()
	r.must(r.node.Broker.Define(engine.Definitions{Settings: settings}))
}

// addUser adds the user u, whose password is "secret".
func (r *rig) addUser() {
	const name = "u"
	r.define(&catalog.User{Name: name, HashingAlgorithm: quickHash, PasswordHash: broker.HashPassword(quickHash, "secret")},
		&catalog.Permission{VHost: "/", User: name, Configure: ".*", Write: ".*", Read: ".*"})
}

func (r *rig) setPolicy(definition string) {
	p := &catalog.Policy{VHost: "/", Name: "p", Pattern: "^mqtt-subscription-", ApplyTo: "queues"}
	r.must(json.Unmarshal([]byte(definition), &p.Definition))
	r.define(p)
}

func (r *rig) wantQueues(want int) {
	r.t.Helper()
	if synctest.Wait(); len(r.node.Broker.Catalog.Queues()) != want {
		r.t.Fatalf("the queues are %v, want %d", r.node.Broker.Catalog.Queues(), want)
	}
}

// wantNotes leaves out those that a connection in a cluster has while it lasts.
func (r *rig) wantNotes(want int) {
	r.t.Helper()
	synctest.Wait()
	notes := r.node.Broker.Catalog.VHost("/").Notes()
	for _, c := range r.node.Broker.Clients() {
		notes = slices.DeleteFunc(notes, func(n *record.Note) bool {
			return r.halved && (n.Key == "mqtt/standing/"+c.ClientID || n.Key == "mqtt/doubt/"+c.ClientID)
		})
	}
	if len(notes) != want {
		r.t.Fatalf("%d notes are left, want %d", len(notes), want)
	}
}

type remoteConn struct{ net.Conn }

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

// client is a connection, with the packets that it has been sent.
type client struct {
	*rig
	conn     net.Conn
	packets  chan []byte  // each without its length; closed at the end
	received atomic.Int64 // in bytes
	lastID   int
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(b []byte) (int, error) {
	c.Add(int64(len(b)))
	return len(b), nil
}

func (r *rig) dial() *client {
	near, far := net.Pipe()
	if r.remote {
		far = remoteConn{far}
	}
	r.listener.Conns <- far
	c := &client{rig: new(*r), conn: near, packets: make(chan []byte, 2048)}
	r.t.Cleanup(func() { near.Close() })
	go func() {
		defer close(c.packets)
		for in := bufio.NewReader(io.TeeReader(near, counter{&c.received})); ; {
			header, _ := in.ReadByte()
			length, err := binary.ReadUvarint(in)
			body := make([]byte, length)
			if _, short := io.ReadFull(in, body); err != nil || short != nil {
				return
			}
			select {
			case c.packets <- append([]byte{header}, body...):
			case <-r.t.Context().Done():
				return
			}
		}
	}()
	return c
}

// These are the parts of a packet, besides an int for a byte and a string for its bytes.
type (
	text  string // with its length
	u16   int
	u32   int
	props []any // with their length; nothing before 5.0
	only5 []any
)

func (r *rig) encode(parts ...any) (b []byte) {
	for _, part := range parts {
		switch v := part.(type) {
		case int:
			b = append(b, byte(v))
		case string:
			b = append(b, v...)
		case text:
			b = append(binary.BigEndian.AppendUint16(b, uint16(len(v))), v...)
		case u16:
			b = binary.BigEndian.AppendUint16(b, uint16(v))
		case u32:
			b = binary.BigEndian.AppendUint32(b, uint32(v))
		case []any:
			b = append(b, r.encode(v...)...)
		case only5:
			if r.version == 5 {
				b = append(b, r.encode(v...)...)
			}
		case props:
			if list := r.encode(v...); r.version == 5 {
				b = append(binary.AppendUvarint(b, uint64(len(list))), list...)
			}
		default:
			r.t.Fatalf("a packet cannot hold a %T", part)
		}
	}
	return b
}

func (r *rig) frame(parts ...any) []byte {
	b := r.encode(parts...)
	return append(binary.AppendUvarint(b[:1:1], uint64(len(b)-1)), b[1:]...)
}

// send takes a packet's first byte and then its parts. Whether the broker took it shows in what follows.
func (c *client) send(parts ...any) { _, _ = c.conn.Write(c.frame(parts...)) }

// next returns nil at the end of the connection.
func (c *client) next() []byte {
	c.t.Helper()
	select {
	case p := <-c.packets:
		return p
	case <-time.After(100 * time.Millisecond):
		c.t.Fatal("nothing has arrived")
		return nil
	}
}

func (c *client) expect(parts ...any) {
	c.t.Helper()
	if got, want := c.next(), c.encode(parts...); !slices.Equal(got, want) {
		c.t.Fatalf("got  %.200q\nwant %.200q", got, want)
	}
}

func (c *client) expectPrefix(parts ...any) (rest []byte) {
	c.t.Helper()
	got, want := c.next(), c.encode(parts...)
	if !strings.HasPrefix(string(got), string(want)) {
		c.t.Fatalf("got %.200q, want it to begin with %.200q", got, want)
	}
	return got[len(want):]
}

// quiet checks that the connection is open, and that nothing is on its way.
func (c *client) quiet() {
	c.t.Helper()
	synctest.Wait()
	select {
	case p := <-c.packets:
		c.t.Fatalf("got %.200q (empty at the end of the connection), want nothing", p)
	default:
	}
}

func (c *client) expectEnd() {
	c.t.Helper()
	if p := c.next(); p != nil {
		c.t.Fatalf("got %.200q, want the end of the connection", p)
	}
}

// expectClosed wants the reason too, if the version has them.
func (c *client) expectClosed(reason int) {
	c.t.Helper()
	if c.version == 5 {
		c.expectPrefix(disconnect, reason)
	}
	c.expectEnd()
}

// drop loses the connection, and lets the broker notice.
func (c *client) drop() {
	c.conn.Close()
	synctest.Wait()
}
