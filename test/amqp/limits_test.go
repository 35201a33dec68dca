package amqp_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/catalog"
)

// headersProperty is a property list with nothing but headers.
func headersProperty(headers table) []byte { return encode(uint16(0x2000), headers) }

// nested returns a table that is depth tables deep.
func nested(depth int) table {
	if depth == 1 {
		return table{}
	}
	return table{"t", 'F', nested(depth - 1)}
}

func TestSmallestFrameMax(t *testing.T) {
	t.Parallel()
	const frameMax = 4096
	s := startServer(t)
	q := s.connect(t).queue(nil)
	w := s.dialWire(t).handshake(clientProperties, tuning{frameMax: frameMax})
	piece := strings.Repeat("x", frameMax-frameOverhead)
	for _, pieces := range []int{1, 2, 40} {
		w.send(publishFrame(1, q), headerFrame(1, pieces*len(piece), noProperties))
		w.send(slices.Repeat([]frame{bodyFrame(1, piece)}, pieces)...)
		w.get(1, q)
		w.expect(1, basicGetOk)
		equal(t, "content", w.expectContent(), content{noProperties, strings.Repeat(piece, pieces), frameMax})
	}
	w.write(encode(uint8(frameBody), uint16(1), uint32(2*frameMax))) // refused before any of it comes
	w.expectConnectionError(refused(amqp.FrameError, noMethod))
}

func TestMessageSizeLimit(t *testing.T) {
	t.Parallel()
	c := startServer(t, "max_message_size = 1000").connect(t)
	q := c.queueHolding(strings.Repeat("x", 1000))
	for _, size := range []int{1001, 1 << 20} {
		ch := c.newChannel()
		_ = ch.Publish("", q, false, false, amqp.Publishing{Body: make([]byte, size)}) // the refusal may overtake it
		c.expectChannelError(nil, refused(amqp.PreconditionFailed, basicPublish, "larger than configured max size 1000"))
	}
	c.expectReady(q, 1)
}

func TestAnnouncedSizeIsCheckedAtOnceAndAllocatesNothing(t *testing.T) {
	t.Parallel()
	const defaultLimit = 128 << 20
	s := startServer(t)
	w := s.openWire(t)
	for channel := uint16(2); channel < 100; channel++ {
		w.openChannel(channel)
		w.send(publishFrame(channel, "q"), headerFrame(channel, defaultLimit, noProperties), bodyFrame(channel, "x"))
	}
	w.expectOpen(1)
	if used := s.engine.Pool.InUse(); used > 4<<20 {
		t.Fatalf("98 bodies of one byte so far take %d bytes", used)
	}
	for i, size := range []int{defaultLimit + 1, -1} {
		channel := uint16(100 + i)
		w.openChannel(channel)
		w.send(publishFrame(channel, "q"), headerFrame(channel, size, noProperties))
		w.expectChannelError(channel, refused(amqp.PreconditionFailed, basicPublish, "max size 134217728"))
	}
}

func TestUnfinishedBodiesAreBoundedByTheMemoryLimit(t *testing.T) {
	t.Parallel()
	s := startServer(t, "vm_memory_high_watermark.absolute = 2MiB")
	w := s.openWire(t)
	w.send(publishFrame(1, "q"), headerFrame(1, 100<<20, noProperties))
	w.send(slices.Repeat([]frame{bodyFrame(1, strings.Repeat("x", 8000))}, 400)...)
	w.expectChannelError(1, refused(amqp.PreconditionFailed, basicPublish, "memory limit of 2 MB"))
	eventually(t, "the body is freed", func() bool { return s.engine.Pool.InUse() < 1<<20 }, true)
}

func TestBodyLongerThanAnnounced(t *testing.T) {
	t.Parallel()
	w := startServer(t).openWire(t)
	w.send(publishFrame(1, "q"), headerFrame(1, 2, noProperties), bodyFrame(1, "abc"))
	w.expectConnectionError(refused(amqp.FrameError, basicPublish, "longer"))
}

func TestTableNestingLimit(t *testing.T) {
	t.Parallel()
	const limit = 64
	s := startServer(t)
	c := s.connect(t)
	q, dead := c.deadLetteringQueue(amqp.Table{"x-message-ttl": 0})
	w := s.openWire(t)
	w.send(publishFrame(1, q), headerFrame(1, 0, headersProperty(nested(limit))))
	c.expectReady(dead, 1)
	w.send(publishFrame(1, q), headerFrame(1, 0, headersProperty(nested(limit+1))))
	w.expectConnectionError(refused(amqp.FrameError, basicPublish, "64"))

	w = s.openWire(t)
	w.call(1, queueDeclare, reserved, "deep", noFlags, nested(limit+1))
	w.expectConnectionError(refused(amqp.FrameError, queueDeclare, "64"))
}

func TestHeadersMustFitOneFrame(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(nil)
	large := amqp.Table{"large": strings.Repeat("x", 130_000)}
	c.publish("", q, amqp.Publishing{Headers: large})
	equal(t, "headers", c.get(q).Headers, large)
	w := s.openWire(t)
	w.send(publishFrame(1, q), headerFrame(1, 0, headersProperty(table{"large", 'S', longString(make([]byte, 9000))})))
	w.expectConnectionError(refused(amqp.FrameError, noMethod))
}

func TestFramesAreSmallBeforeLogin(t *testing.T) {
	t.Parallel()
	w := startServer(t).dialWire(t)
	w.write([]byte(protocolHeader))
	w.expect(0, connectionStart)
	w.write(encode(uint8(frameMethod), uint16(0), uint32(33<<10)))
	w.expectConnectionError(refused(amqp.FrameError, noMethod))
}

func TestHandshakeTimeLimit(t *testing.T) {
	t.Parallel()
	s := startServer(t, "handshake_timeout = 200")
	silent, dawdling := s.dialWire(t), s.dialWire(t)
	dawdling.write([]byte(protocolHeader[:4]))
	silent.expectHangUp()
	dawdling.expectHangUp()
	s.expectLogged(2, "the handshake took more than 200ms")
}

func TestChannelLimit(t *testing.T) {
	t.Parallel()
	w := startServer(t, "channel_max = 2").dialWire(t).handshake(clientProperties, tuning{}) // the client asks for no limit
	w.openChannel(2)
	w.call(3, channelOpen, "")
	f := decodeClose(w.next())
	f.check(t, connectionClose, refused(amqp.NotAllowed, f.cause, "channel_max (2)"))
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	s := startServer(t, "connection_max = 1")
	first := s.openWire(t)
	s.dialWire(t).expectHangUp()
	s.expectLogged(1, "connection_max")
	first.expectOpen(1)
	must(t, first.socket.Close())
	eventually(t, "a client is greeted again", func() bool {
		w := s.dialWire(t)
		_, _ = w.socket.Write([]byte(protocolHeader)) // a refusal shows in the read
		return errorOf(w.read()) == nil
	}, true)
}

func TestConsumerLimit(t *testing.T) {
	t.Parallel()
	c := startServer(t, "consumer_max_per_channel = 1").connect(t)
	q := c.queue(nil)
	c.consume(q)
	c.newChannel().consume(q)
	c.expectConnectionError(errorOf(c.tryConsume(q, consumeOptions{})), refused(amqp.NotAllowed, basicConsume, "(1)"))
}

func TestVHostLimits(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.define(&catalog.VHostSettings{Name: "/", Limits: catalog.Limits{catalog.MaxQueues: 1, catalog.MaxConnections: 2}})
	c := s.connect(t)
	c.named(c.queue(nil), nil)
	c.expectChannelError(c.declareQueue("second", queueOptions{}), refused(amqp.PreconditionFailed, queueDeclare, "queue limit"))
	w := s.dialWire(t)
	w.tune(w.login(clientProperties))
	w.open("/")
	w.expectConnectionError(refused(amqp.NotAllowed, connectionOpen, "connection limit (2)"))
}

// It is not parallel, because it takes a lot of memory.
func TestTransactionLimits(t *testing.T) {
	const mebibyte = 1 << 20
	piece := bodyFrame(1, strings.Repeat("x", 64<<10))
	for name, tc := range map[string]struct {
		chunk  []byte
		chunks int // that are within the limit
	}{
		"messages": {bytes.Repeat(concat(publishFrame(1, "q"), headerFrame(1, 0, noProperties)), 1<<10), 1 << 10},
		"bytes":    {append(concat(publishFrame(1, "q"), headerFrame(1, mebibyte, noProperties)), bytes.Repeat(piece.bytes(), 16)...), 255},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() {
				t.Skip("it fills a transaction")
			}
			s := startServer(t)
			w := s.dialWire(t).handshake(clientProperties, tuning{})
			w.call(1, txSelect)
			w.next()
			for range tc.chunks {
				w.write(tc.chunk)
			}
			w.expectOpen(1)
			w.write(tc.chunk)
			w.expectChannelError(1, refused(amqp.PreconditionFailed, basicPublish, "1048576 messages or 256 MB", "commit more often"))
			eventually(t, "the transaction is freed", func() bool { return s.engine.Pool.InUse() < mebibyte }, true)
		})
	}
}

// Backtracking would need the age of the universe for either.
func TestRoutingTakesPolynomialTime(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	q := c.boundQueue("amq.topic", strings.Repeat("#.a.", 60)+"z")
	c.publish("amq.topic", strings.Repeat("a.", 127)+"b", text("miss"))
	c.publish("amq.topic", strings.Repeat("a.", 127)+"z", text("match"))
	c.expectMessages(q, "match")

	var mesh []string
	for range 30 {
		mesh = append(mesh, c.exchange("fanout"))
	}
	for _, from := range mesh {
		c.bind(q, from, "", nil)
		for _, to := range mesh {
			must(t, c.ExchangeBind(to, "", from, true, nil))
		}
	}
	c.expectOpen()
	c.publish(mesh[0], "", text("once"))
	c.expectMessages(q, "once")
}

// Each queue is full and dead-letters to all of them, so there is a path for every ordering of the queues.
func TestMeshOfRefusingQueuesTakesPolynomialWork(t *testing.T) {
	t.Parallel()
	const queues = 8
	s := startServer(t)
	c := s.connect(t)
	var mesh []string
	for i := range queues {
		mesh = append(mesh, c.queue(amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "amq.fanout"}))
		c.bind(mesh[i], "amq.fanout", "", nil)
	}
	equal(t, "acked", c.tryPublish("", mesh[0], text("m")), false)
	var offered uint64
	for _, q := range mesh {
		offered += s.stats(q).Counters.Refused
	}
	equal(t, "refusals", offered, queues)
}
