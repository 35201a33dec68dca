package amqp_test

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// newTxChannel returns a client on a new channel in transaction mode.
func (c *client) newTxChannel() *client {
	c.t.Helper()
	tx := c.newChannel()
	must(c.t, tx.Tx())
	return tx
}

func TestExtTxPublishesTakeEffectOnCommit(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queue(nil), c.newTxChannel()
	must(t, tx.Publish("", q, false, false, text("rolled back")))
	must(t, tx.TxRollback())
	must(t, tx.Publish("", q, false, false, text("a")))
	must(t, tx.Publish("", q, false, false, text("b")))
	tx.expectEmpty(q)
	must(t, tx.TxCommit())
	equal(t, "messages on commit-ok", bodiesOf(c.drain(q)), []string{"a", "b"})
}

func TestExtTxCloseDiscardsUncommittedWork(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queueHolding("committed", "uncommitted"), c.newTxChannel()
	must(t, tx.get(q).Ack(false))
	must(t, tx.TxCommit())
	must(t, tx.get(q).Ack(false))
	must(t, tx.Publish("", q, false, false, text("never published")))
	must(t, tx.Close())
	c.expectMessages(q, "uncommitted")
}

func TestExtTxReturnsComeWithTheCommit(t *testing.T) {
	t.Parallel()
	tx := connect(t).newTxChannel()
	returns := tx.NotifyReturn(make(chan amqp.Return, 1))
	must(t, tx.Publish("", randomName(), true, false, text("m")))
	receiveNothing(t, "return", returns)
	must(t, tx.TxCommit())
	equal(t, "returns before commit-ok", len(returns), 1)
}

func TestExtTxRefusals(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		do   func(c *client) error
		want refusal
	}{
		"commit without select": {
			func(c *client) error { return c.TxCommit() },
			refused(amqp.PreconditionFailed, txCommit, "not transactional"),
		},
		"rollback without select": {
			func(c *client) error { return c.TxRollback() },
			refused(amqp.PreconditionFailed, txRollback, "not transactional"),
		},
		"select in confirm mode": {
			func(c *client) error { return errors.Join(c.Confirm(false), c.Tx()) },
			refused(amqp.PreconditionFailed, txSelect, "confirm", "tx"),
		},
		"confirm in transaction mode": {
			func(c *client) error { return c.newTxChannel().Confirm(false) },
			refused(amqp.PreconditionFailed, confirmSelect, "confirm", "tx"),
		},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			c.expectChannelError(tc.do(c), tc.want)
		})
	}
}
