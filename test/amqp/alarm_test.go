package amqp_test

import (
	"fmt"
	"math"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/vfs"
)

func (c *client) watchBlocking() <-chan amqp.Blocking {
	return c.conn.NotifyBlocked(make(chan amqp.Blocking, 64))
}

func (s *server) awaitAlarm() {
	s.t.Helper()
	eventually(s.t, "an alarm is raised", func() bool {
		status := s.engine.Status()
		return status.MemoryAlarm || status.DiskAlarm
	}, true)
}

func (s *server) raiseDiskAlarm() {
	s.t.Helper()
	s.engine.SetDiskFreeLimit(math.MaxInt64 / 2)
	s.disk.SetCapacity(1 << 30)
	s.awaitAlarm()
}

func TestAlarmBlocksOnlyPublishersAndClearsByItself(t *testing.T) {
	t.Parallel()
	for reason, alarm := range map[string]struct{ raise, clear func(s *server) }{
		"low on disk": {
			func(s *server) { s.disk.SetCapacity(s.disk.Used() + 10<<20) },
			func(s *server) { s.disk.SetCapacity(1 << 30) },
		},
		"low on memory": {
			func(s *server) { s.engine.SetMemoryLimit(1) },
			func(s *server) { s.engine.SetMemoryLimit(1 << 40) },
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			o := configured(t, nil)
			o.OwnsProcess = reason == "low on memory"
			s := startServerOn(t, vfs.NewMem(), o)
			c := s.connect(t)
			q, purged, deleted := c.queue(nil), c.queueHolding("m"), c.queueHolding("m")
			c.store(q, "before")
			publisher := c.newConnection()
			blocking, bystander := publisher.watchBlocking(), c.watchBlocking()
			must(t, publisher.Confirm(false))

			alarm.raise(s)
			s.awaitAlarm()
			confirm, err := publisher.PublishWithDeferredConfirm("", q, false, false, persistent(text("during")))
			must(t, err)
			equal(t, "notice", receive(t, "connection.blocked", blocking), amqp.Blocking{Active: true, Reason: reason})
			s.expectLogged(1, "publishers are blocked")

			sub := c.newConnection().consume(q)
			must(t, sub.expect("before")[0].Ack(false))
			must(t, errorOf(c.QueuePurge(purged, false)))
			must(t, errorOf(c.QueueDelete(deleted, false, false, false)))
			c.expectEmpty(purged)
			c.expectQueueGone(deleted)
			sub.expectIdle()

			alarm.clear(s)
			equal(t, "notice", receive(t, "connection.unblocked", blocking), amqp.Blocking{})
			equal(t, "confirmed", confirm.Wait(), true)
			sub.expect("during")
			equal(t, "notices to a client that never published", len(bystander), 0)
		})
	}
}

func TestBlockedClientIsNotToldUnlessItAskedAndIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(nil)
	w := s.dialWire(t).handshake(table{}, tuning{frameMax: 8192, heartbeat: 1})
	s.raiseDiskAlarm()
	w.publish(q, "m")
	for range 6 { // longer than the broker tolerates silence
		f, err := w.read()
		must(t, err)
		equal(t, "type of frame", f.kind, frameHeartbeat)
	}
	s.engine.SetDiskFreeLimit(0)
	w.expectOpen(1)
	c.expectMessages(q, "m")
}

func TestBlockedClientThatGoesAwayGivesItsMessagesBack(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queueHolding("held")
	w := s.dialWire(t).handshake(table{}, tuning{frameMax: 8192, heartbeat: 1})
	w.consume(q, "worker")
	s.raiseDiskAlarm()
	w.publish(q, "blocked")
	must(t, w.socket.Close())
	c.expectMessages(q, "held")
}

func TestShutdownReachesABlockedClient(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	blocking := c.watchBlocking()
	s.raiseDiskAlarm()
	must(t, c.Publish("", "q", false, false, text("m")))
	receive(t, "connection.blocked", blocking)
	must(t, s.node.Close())
	c.expectConnectionError(nil, refused(amqp.ConnectionForced, noMethod, "shutdown"))
}

func TestDiskThatFillsAllAtOnceLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	s := startServer(t, "disk_free_limit.absolute = 1")
	c := s.connect(t)
	q := c.queue(nil)
	blocking := c.watchBlocking()
	must(t, c.Confirm(false))
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, 100))
	var bodies []string
	for i := range cap(confirms) {
		bodies = append(bodies, fmt.Sprintf("%010000d", i))
	}
	c.store(q, bodies[:10]...)
	s.disk.SetCapacity(s.disk.Used())
	published := make(chan error, 1)
	go func() {
		var err error
		for i := 10; i < len(bodies) && err == nil; i++ {
			err = c.Publish("", q, false, false, persistent(text(bodies[i])))
		}
		published <- err
	}()
	equal(t, "notice", receive(t, "connection.blocked", blocking), amqp.Blocking{Active: true, Reason: "low on disk"})
	confirmed, cut := 10+len(confirms), s.disk.Crash(1)

	s.disk.SetCapacity(1 << 30)
	must(t, receive(t, "the end of publishing", published))
	for range bodies[10:] {
		equal(t, "acked", receive(t, "a confirm", confirms).Ack, true)
	}
	s.cutPower(2).connect(t).consume(q).expect(bodies...)
	cut.SetCapacity(1 << 30)
	startServerOn(t, cut, s.options).connect(t).consume(q).expect(bodies[:confirmed]...)
}

func TestFullDiskCanBeDrained(t *testing.T) {
	t.Parallel()
	for name, drain := range map[string]func(c *client, q string){
		"consume": func(c *client, q string) { must(c.t, c.consume(q).take(200)[199].Ack(true)) },
		"purge":   func(c *client, q string) { must(c.t, errorOf(c.QueuePurge(q, false))) },
		"delete":  func(c *client, q string) { must(c.t, errorOf(c.QueueDelete(q, false, false, false))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, "disk_free_limit.absolute = 500kB")
			c := s.connect(t)
			q, other := c.queue(nil), c.queue(nil)
			for i := range 200 {
				c.store(q, fmt.Sprintf("%010000d", i))
			}
			s = s.restart()
			c = s.connect(t)
			c.store(other, "first")
			eventually(t, "space is held back", func() bool { return s.hasFile("reserve") }, true)
			s.disk.SetCapacity(s.disk.Used())
			s.awaitAlarm()
			drain(c, q)
			eventually(t, "the alarm", func() bool { return s.engine.Status().DiskAlarm }, false)
			c.store(other, "second")
			s.cutPower(1).connect(t).expectMessages(other, "first", "second")
		})
	}
}
