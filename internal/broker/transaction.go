package broker

import (
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// The limits of one transaction. One message of the largest size always fits.
const (
	MaxTransactionMessages = 1 << 20
	MaxTransactionBytes    = 256 << 20
	MaxTransactionCopies   = 4 << 20 // messages times the queues that they go to
)

// transaction is the publishes that wait for a commit. The engine keeps the settlements.
type transaction struct {
	arena    message.Arena
	messages []postponed
	bytes    int
}

type postponed struct {
	ref       message.Ref
	mandatory bool
}

func (t *transaction) reset() {
	t.arena.Reset()
	t.messages, t.bytes = nil, 0
}

// SelectTransactions makes publishes and settlements wait for Commit.
func (ch *Channel) SelectTransactions() error {
	ch.client.Submit()
	err := ch.client.session.SelectTransactions(ch.state)
	if err == nil && ch.transaction == nil {
		ch.beginTransactions()
	}
	return err
}

func (ch *Channel) beginTransactions() {
	ch.transaction = &transaction{arena: message.Arena{Pool: ch.client.broker.Engine.Pool}}
}

func (ch *Channel) postpone(ref message.Ref, mandatory bool) error {
	t := ch.transaction
	t.messages, t.bytes = append(t.messages, postponed{ref, mandatory}), t.bytes+int(ref.Size)
	if len(t.messages) > MaxTransactionMessages || len(t.messages) > 1 && t.bytes > MaxTransactionBytes {
		return wire.Errorf(wire.PreconditionFailed, "the transaction has passed the limit of %d messages or %d MB; commit more often",
			MaxTransactionMessages, MaxTransactionBytes>>20)
	}
	// It is routed for good at the commit. This is so that a refusal comes now, and blames the publish.
	address, _, _ := ref.Message().Parts()
	if err := ch.findRoute(address, ref.Message()); err != nil {
		return err
	}
	return ch.CheckMemory()
}

func notTransactional() error {
	return wire.Errorf(wire.PreconditionFailed, "channel is not transactional")
}

// Commit carries out the transaction, all of it or none, and returns when it is durable.
func (ch *Channel) Commit() error {
	c, t := ch.client, ch.transaction
	if t == nil {
		return notTransactional()
	}
	c.Submit()
	defer t.reset()
	batch := c.broker.newBatch()
	defer c.broker.recycle(batch)
	var meter pace.Meter
	copies := 0
	for _, p := range t.messages {
		meter.Spend(pace.StepBytes)
		m := p.ref.Message()
		m.Stamp(batch.NowMillis)
		address, _, _ := m.Parts()
		if err := ch.findRoute(address, m); err != nil {
			return err
		}
		if copies += len(ch.route.Queues); copies > MaxTransactionCopies {
			return wire.Errorf(wire.PreconditionFailed, "the transaction would put more than %d copies of messages into queues; commit more often", MaxTransactionCopies)
		}
		batch.Publish(ch.state, p.ref, &ch.route, p.mandatory)
	}
	return c.session.Commit(ch.state, batch)
}

// Rollback forgets the transaction. Its deliveries are unacknowledged again.
func (ch *Channel) Rollback() error {
	if ch.transaction == nil {
		return notTransactional()
	}
	ch.transaction.reset()
	ch.do((*queue.Channel).Rollback)
	return nil
}
