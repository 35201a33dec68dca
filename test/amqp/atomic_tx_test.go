package amqp_test

import (
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/vfs"
)

func TestCommitToARefusingQueueDoesNothing(t *testing.T) {
	t.Parallel()
	for _, overflow := range []string{"reject-publish", "reject-publish-dlx"} {
		t.Run(overflow, func(t *testing.T) {
			t.Parallel()
			c := startServer(t).connect(t)
			source, roomy := c.queueHolding("job"), c.queue(nil)
			tight, dead := c.deadLetteringQueue(amqp.Table{"x-max-length": 2, "x-overflow": overflow})
			c.send(tight, "old")
			tx := c.newTxChannel()
			must(t, tx.get(source).Ack(false))
			for _, q := range []string{roomy, tight, tight} {
				must(t, tx.Publish("", q, false, false, text("new")))
			}
			tx.expectChannelError(tx.TxCommit(), refused(amqp.PreconditionFailed, txCommit, tight, "rolled back"))
			c.expectMessages(source, "job")
			c.expectMessages(tight, "old")
			c.expectEmpty(roomy)
			c.expectEmpty(dead)
		})
	}
}

func TestCommitToADeletedExchangeDoesNothing(t *testing.T) {
	t.Parallel()
	c := startServer(t).connect(t)
	x, q, tx := c.exchange("fanout"), c.queue(nil), c.newTxChannel()
	must(t, tx.Publish("", q, false, false, text("first")))
	must(t, tx.Publish(x, "", false, false, text("second")))
	must(t, tx.ExchangeDelete(x, false, false))
	tx.expectChannelError(tx.TxCommit(), refused(amqp.NotFound, txCommit, x))
	c.expectEmpty(q)
}

func TestExtRollbackLeavesDeliveriesUnacknowledged(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queueHolding("m"), c.newTxChannel()
	d := tx.get(q)
	must(t, d.Ack(false))
	must(t, tx.TxRollback())
	c.expectEmpty(q)
	must(t, d.Reject(true))
	must(t, tx.TxCommit())
	c.expectMessages(q, "m")
}

// cutsDuring returns what power cuts would leave before each write and sync that do causes.
func (s *server) cutsDuring(do func()) []*vfs.Mem {
	var mu sync.Mutex
	var disks []*vfs.Mem
	s.disk.Intercept(func(op vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind == vfs.OpWrite || op.Kind == vfs.OpSync {
			disks = append(disks, s.disk.Crash(uint64(len(disks))), s.disk.Kill())
		}
		return nil
	})
	do()
	s.disk.Intercept(nil)
	mu.Lock()
	defer mu.Unlock()
	return disks
}

// expectAllOrNothing checks that each cut leaves the ready counts of some queues
// as they were before a change or as they are after it, and that both happen.
func (s *server) expectAllOrNothing(cuts []*vfs.Mem, queues [3]string, before, after [3]int) {
	s.t.Helper()
	seen := map[[3]int]bool{}
	for _, disk := range cuts {
		recovered := startServerOn(s.t, disk, s.options)
		var counts [3]int
		for i, q := range queues {
			counts[i] = recovered.stats(q).Ready.Messages
		}
		seen[counts] = true
		must(s.t, recovered.node.Close())
	}
	equal(s.t, "outcomes", seen, map[[3]int]bool{before: true, after: true})
}

func TestCommitIsAtomicThroughAPowerCut(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	source, left, right := c.queue(nil), c.queue(nil), c.queue(quorum(nil))
	c.store(source, "job")
	tx := c.newTxChannel()
	must(t, tx.get(source).Ack(false))
	for _, q := range []string{left, right, left} { // more than one frame of the journal
		must(t, tx.Publish("", q, false, false, persistent(text(strings.Repeat("x", 200<<10)))))
	}
	cuts := s.cutsDuring(func() { must(t, tx.TxCommit()) })
	s.expectAllOrNothing(cuts, [3]string{source, left, right}, [3]int{1, 0, 0}, [3]int{0, 2, 1})
	equal(t, "messages after commit-ok", s.cutPower(1).stats(left).Ready.Messages, 2)
}

func TestDeadLetteringIsAtomicThroughAPowerCut(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	dlx := c.exchange("fanout")
	source, left, right := c.queue(amqp.Table{"x-dead-letter-exchange": dlx}), c.boundQueue(dlx, ""), c.boundQueue(dlx, "")
	c.store(source, strings.Repeat("x", 600<<10))
	cuts := s.cutsDuring(func() {
		rejectOne(c, source)
		c.sync()
	})
	s.expectAllOrNothing(cuts, [3]string{source, left, right}, [3]int{1, 0, 0}, [3]int{0, 1, 1})
}

func TestConfirmAndCommitWaitForTheSync(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q, committed, tx := c.queue(nil), c.queue(nil), c.newConnection().newTxChannel()
	sub := c.consume(committed)
	must(t, c.Confirm(false))
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, 2))
	stalled := make(chan struct{})
	resume := sync.OnceFunc(func() { close(stalled) })
	defer resume()
	s.disk.Intercept(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			<-stalled
		}
		return nil
	})
	must(t, c.Publish("", q, false, false, persistent(text("m"))))
	must(t, tx.Publish("", committed, false, false, persistent(text("m"))))
	commits := make(chan error, 1)
	go func() { commits <- tx.TxCommit() }()
	c.expectReady(q, 1)
	sub.expectIdle()
	equal(t, "answers before the sync", len(confirms)+len(commits), 0)
	resume()
	equal(t, "confirm", receive(t, "the confirm", confirms), amqp.Confirmation{DeliveryTag: 1, Ack: true})
	must(t, receive(t, "commit-ok", commits))
	sub.expect("m")
}
