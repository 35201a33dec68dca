package amqp_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"
)

// buggyConn panics in every Read, or every Write, once it is armed.
type buggyConn struct {
	net.Conn
	reads, writes *atomic.Bool
}

func (c buggyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.reads.Load() {
		panic("a bug in reading")
	}
	return n, err
}

func (c buggyConn) Write(p []byte) (int, error) {
	if c.writes.Load() {
		panic("a bug in writing")
	}
	return c.Conn.Write(p)
}

func TestPanicClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"reading", "writing"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			s := startServer(t)
			armed := map[string]*atomic.Bool{"reading": {}, "writing": {}}
			buggy := s.serveThrough(func(conn net.Conn) (net.Conn, error) {
				return buggyConn{conn, armed["reading"], armed["writing"]}, nil
			})
			c := s.connect(t)
			q := c.queueHolding("held")
			w := buggy.openWire(t)
			w.consume(q, "victim")
			w.expect(1, basicDeliver)
			w.expectContent()

			armed[where].Store(true)
			w.get(1, q)
			if where == "reading" {
				w.expectConnectionError(refused(amqp.InternalError, noMethod))
			}
			_, _ = w.socket.Write(methodFrame(0, connectionCloseOk).bytes()) // it may be closed already
			w.expectHangUp()
			c.expectMessages(q, "held")

			early := buggy.dialWire(t)
			early.write([]byte(protocolHeader))
			must(t, early.socket.Close())
			eventually(t, "the panic is logged", func() bool { return len(s.log.matching("a bug in "+where, "stack=")) >= 2 }, true)
			must(t, s.node.Close())
		})
	}
}

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	failures := 3
	e := s.serveThrough(func(conn net.Conn) (net.Conn, error) {
		if failures--; failures >= 0 {
			conn.Close()
			return nil, os.NewSyscallError("accept", syscall.EMFILE)
		}
		return conn, nil
	})
	for range 3 {
		e.dialWire(t).expectHangUp()
	}
	e.openWire(t)
	s.expectLogged(1, "cannot accept")
}

// withSmallBuffers keeps the kernel from hiding a client that does not read.
func (s *server) withSmallBuffers() endpoint {
	return s.serveThrough(func(conn net.Conn) (net.Conn, error) {
		return conn, conn.(*net.TCPConn).SetWriteBuffer(4 << 10)
	})
}

func TestConsumerThatNeverReadsHoldsUpNobodyAndTakesLittle(t *testing.T) {
	t.Parallel()
	const messages, bodyBytes = 2000, 10_000
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(nil)
	stuck := s.withSmallBuffers().openWire(t)
	stuck.consume(q, "stuck")
	for range messages {
		must(t, c.Publish("", q, false, false, amqp.Publishing{Body: make([]byte, bodyBytes)}))
	}
	c.consumeWith(q, consumeOptions{autoAck: true}).take(messages * 9 / 10)
	must(t, stuck.socket.Close())
	eventually(t, "acknowledged by the live consumer", func() uint64 { return s.stats(q).Counters.Delivered[0][1] }, messages)
}

func TestClientThatAsksButNeverReadsIsHeldBack(t *testing.T) {
	t.Parallel()
	returned := concat(methodFrame(1, basicPublish, reserved, "", "nowhere", flags(true)),
		headerFrame(1, 1000, noProperties), bodyFrame(1, strings.Repeat("x", 1000)))
	for name, request := range map[string][]byte{
		"answers": methodFrame(1, basicCancel, strings.Repeat("x", 255), noFlags).bytes(),
		"returns": returned,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t)
			w := s.withSmallBuffers().openWire(t)
			flood := bytes.Repeat(request, 100)
			var err error
			for sent := 0; err == nil; sent += len(flood) {
				if sent > 64<<20 {
					t.Fatal("the broker keeps reading requests whose answers it cannot send")
				}
				must(t, w.socket.SetWriteDeadline(time.Now().Add(quietPeriod)))
				_, err = w.socket.Write(flood)
			}
			equal(t, "the write timed out", errors.Is(err, os.ErrDeadlineExceeded), true)
			if used := s.engine.Pool.InUse(); used > 4<<20 {
				t.Fatalf("the client ties up %d bytes", used)
			}
			s.connect(t).queueHolding("m")
			must(t, s.node.Close())
		})
	}
}

func TestSilentConsumerThatNeverReadsIsDropped(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queueHolding(slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 50)...)
	s.withSmallBuffers().dialWire(t).handshake(clientProperties, tuning{heartbeat: 1}).consume(q, "stuck")
	s.expectLogged(1, "missed heartbeats")
	c.expectReady(q, 50)
}

func TestDeletingAQueueCancelsThousandsOfConsumers(t *testing.T) {
	t.Parallel()
	const consumers = 5000
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(nil)
	w := s.openWire(t)
	var requests []frame
	for i := range consumers {
		requests = append(requests, methodFrame(1, basicConsume, reserved, q, fmt.Sprint(i), flags(false, false, false, true), table{}))
	}
	w.send(requests...)
	w.expectOpen(1)
	equal(t, "consumers", c.queueState(q).Consumers, consumers)
	must(t, errorOf(c.QueueDelete(q, false, false, false))) // while none of them reads
	tags := map[string]bool{}
	for range consumers {
		tags[w.expect(1, basicCancel).shortString()] = true
	}
	equal(t, "cancelled consumers", len(tags), consumers)
}

func liveHeapBytes() int64 {
	runtime.GC()
	runtime.GC() // for what sync.Pool holds
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The two tests below are not parallel, because they look at the whole process.

func TestReplyQueuesComeAndGoWithoutATrace(t *testing.T) {
	s := startServer(t)
	w := s.openWire(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	churn := func(from, to int) {
		const exclusiveAutoDeleteNoWait, noAckNoWait, noWait = uint8(0b11100), uint8(0b1010), uint8(1)
		for i := from; i < to; i++ {
			name := fmt.Sprint("reply-", i)
			w.send(methodFrame(1, queueDeclare, reserved, name, exclusiveAutoDeleteNoWait, table{"x-expires", 'I', uint32(hour)}),
				methodFrame(1, queueBind, reserved, name, "amq.topic", name, noWait, table{}),
				methodFrame(1, basicConsume, reserved, name, name, noAckNoWait, table{}),
				methodFrame(1, basicCancel, name, noWait))
		}
		w.expectOpen(1)
	}
	const queues = 20_000
	churn(0, 100)
	before := liveHeapBytes()
	churn(100, queues)
	equal(t, "queues deleted", s.engine.Status().QueuesDeleted, queues)
	eventually(t, "the heap is back within 25 bytes a queue", func() bool { return liveHeapBytes()-before < 25*queues }, true)
}

func TestAbandonedConnectionsLeaveNothingBehind(t *testing.T) {
	s := startServer(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	const exclusiveNoWait = uint8(0b10100)
	for round := range 20 {
		q := fmt.Sprint("q", round)
		message := concat(publishFrame(1, q), headerFrame(1, 5000, noProperties), bodyFrame(1, strings.Repeat("x", 5000)))
		for _, leftOff := range [][]byte{
			message[:len(message)-100],
			concat(publishFrame(1, q), headerFrame(1, 1<<20, noProperties), bodyFrame(1, "part")),
			append(methodFrame(1, txSelect).bytes(), message...),
			append(methodFrame(1, basicConsume, reserved, q, "", noFlags, table{}).bytes(), bytes.Repeat(message, 20)...),
			concat(methodFrame(1, basicGet, reserved, q, noFlags), methodFrame(1, basicAck, uint64(7), noFlags)),
			[]byte("no frame at all"),
		} {
			w := s.dialWire(t).handshake(clientProperties, tuning{heartbeat: 60})
			w.call(1, queueDeclare, reserved, q, exclusiveNoWait, table{})
			w.write(slices.Concat(message, leftOff))
			must(t, w.socket.(*net.TCPConn).CloseWrite())
			for errorOf(w.read()) == nil { // until the broker hangs up
			}
		}
	}
	eventually(t, "clients", func() int { return len(s.node.Broker.Clients()) }, 0)
	equal(t, "queues", len(s.engine.Catalog.VHost("/").Queues()), 0)
	eventually(t, "bytes of buffers in use", s.engine.Pool.InUse, 0)
}
