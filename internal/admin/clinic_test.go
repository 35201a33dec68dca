package admin

import (
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	frontend "github.com/warren/warren/internal/amqp"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/socket"
	"github.com/warren/warren/internal/vfs"
)

// clinic is a broker on a fake clock, with real AMQP clients that connect in memory.
type clinic struct {
	*Actor
	t        *testing.T
	disk     *vfs.Mem
	listener *pipeListener
	ch       *amqp.Channel // of the client "setup"
}

type pipeListener struct {
	conns chan net.Conn
	port  int
}

type pipeConn struct {
	net.Conn
	peer *net.TCPAddr
}

func loopback(port int) *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }

func (c pipeConn) RemoteAddr() net.Addr { return c.peer }
func (c pipeConn) LocalAddr() net.Addr  { return loopback(5672) }

func (l *pipeListener) Addr() net.Addr { return loopback(5672) }
func (l *pipeListener) Close() error   { close(l.conns); return nil }

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// The password of both users is "secret".
const clinicDefinitions = `{"vhosts":[{"name":"v"},{"name":"other"}],
	"users":[{"name":"app","password":"secret","tags":"management"},{"name":"ann","password":"secret","tags":"management"}],
	"permissions":[{"vhost":"v","user":"app","configure":".*","write":".*","read":".*"},{"vhost":"v","user":"ann","configure":"","write":"","read":""}]}`

// clinicMemoryBytes is what the broker always appears to use.
const clinicMemoryBytes = 1 << 30

func inClinic(t *testing.T, sizes engine.Sizes, test func(*clinic)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		logger, disk := slog.New(slog.DiscardHandler), vfs.NewMem()
		sizes.JournalFile, sizes.Reserve = 64<<10, 64<<10
		e, err := engine.Open(disk, engine.Options{
			Logger: logger, Sizes: sizes, FirstSettings: func() ([]catalog.Setting, error) { return nil, nil },
			MemoryBytes: 2 * clinicMemoryBytes, MemoryUsage: func() int64 { return clinicMemoryBytes },
		})
		must(t, err)
		b := broker.New(e, broker.Options{Logger: logger, MaxMessageBytes: 1 << 20})
		a := New(b, new(fakeHost), Options{HashingAlgorithm: "rabbit_password_hashing_sha256"})
		server := frontend.NewServer(b, frontend.Options{
			Logger: logger, Quota: socket.NewQuota(1000, logger), ClusterName: a.ClusterName, FrameMax: 128 << 10, ChannelMax: 100, HandshakeTimeout: time.Minute,
		})
		t.Cleanup(func() {
			server.Close()
			a.Close()
			must(t, e.Close())
		})
		must(t, a.ImportDefinitions([]byte(clinicDefinitions)))
		c := &clinic{Actor: a.Operator(), t: t, disk: disk, listener: &pipeListener{conns: make(chan net.Conn), port: 40000}}
		server.Serve(c.listener)
		c.ch = c.channel("setup")
		test(c)
	})
}

func (c *clinic) dial(name string) *amqp.Connection {
	near, far := net.Pipe()
	c.listener.port++
	c.listener.conns <- pipeConn{far, loopback(c.listener.port)}
	conn, err := amqp.Open(near, amqp.Config{
		Vhost: "v", Locale: "en_US", Properties: amqp.Table{"connection_name": name},
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "app", Password: "secret"}},
	})
	must(c.t, err)
	c.t.Cleanup(func() { _ = near.Close() })
	return conn
}

func (c *clinic) channel(name string) *amqp.Channel {
	ch, err := c.dial(name).Channel()
	must(c.t, err)
	return ch
}

func (c *clinic) declare(name string, arguments amqp.Table) {
	_, err := c.ch.QueueDeclare(name, true, false, false, false, arguments)
	must(c.t, err)
}

func (c *clinic) publish(exchange, key string, n int) {
	for range n {
		must(c.t, c.ch.Publish(exchange, key, false, false, amqp.Publishing{Body: []byte("job")}))
	}
	synctest.Wait()
}

// work consumes until the function that it returns is called. A job takes a time, and is then settled.
func (c *clinic) work(client, queue string, prefetch int, job time.Duration, settle func(amqp.Delivery) error) (stop func()) {
	ch := c.channel(client)
	must(c.t, ch.Qos(prefetch, 0, false))
	deliveries, err := ch.Consume(queue, "worker", false, false, false, false, nil)
	must(c.t, err)
	done := make(chan struct{})
	go func() {
		for d := range deliveries {
			select {
			case <-time.After(job):
				_ = settle(d) // it fails once the worker is stopped
			case <-done:
			case <-c.t.Context().Done():
			}
		}
	}()
	return func() {
		must(c.t, ch.Close())
		close(done)
	}
}

func ack(d amqp.Delivery) error     { return d.Ack(false) }
func requeue(d amqp.Delivery) error { return d.Reject(true) }

// during calls step at an interval for a time.
func (c *clinic) during(total, interval time.Duration, step func()) {
	for range total / interval {
		step()
		time.Sleep(interval)
	}
}

func (c *clinic) findings() []Finding {
	synctest.Wait()
	return c.admin.Findings(c.Actor)
}

func (c *clinic) healthy() {
	c.t.Helper()
	equal(c.t, fmt.Sprint("findings after ", time.Since(c.admin.sampler.started)), c.findings(), []Finding{})
}

// finds checks that there is just one finding, whose cause says all of some things.
func (c *clinic) finds(kind FindingKind, says ...string) Finding {
	c.t.Helper()
	findings := c.findings()
	if len(findings) != 1 || findings[0].Kind != kind || findings[0].Remedy == "" {
		c.t.Fatalf("findings = %+v, want one of %s", findings, kind)
	}
	for _, text := range says {
		if !strings.Contains(findings[0].Cause, text) {
			c.t.Fatalf("no %q in %q", text, findings[0].Cause)
		}
	}
	c.t.Log(findings[0].Cause)
	return findings[0]
}
