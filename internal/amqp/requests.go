package amqp

import (
	"cmp"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// request carries out any method of an open channel but the publishes and
// settlements, and answers it.
func (c *connection) request(ch *channel, m wire.Method) error {
	answer, noWait, err := c.perform(ch, m)
	if err == nil && !noWait && answer != nil {
		c.scratch = wire.AppendMethod(c.scratch[:0], ch.number, answer)
		ch.Post(c.scratch)
	}
	return err
}

func (c *connection) perform(ch *channel, m wire.Method) (answer wire.Method, noWait bool, err error) {
	client := c.Client
	switch m := m.(type) {
	case *wire.ChannelOpen:
		return nil, false, wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		c.closeChannel(ch)
		c.post(ch.number, &wire.ChannelCloseOk{})
		return nil, false, nil
	case *wire.ChannelFlow:
		ch.Pause(!m.Active)
		return &wire.ChannelFlowOk{Active: m.Active}, false, nil
	case *wire.AccessRequest:
		return &wire.AccessRequestOk{Ticket: 1}, false, nil

	case *wire.ExchangeDeclare:
		return &wire.ExchangeDeclareOk{}, m.NoWait, c.declareExchange(m)
	case *wire.ExchangeDelete:
		return &wire.ExchangeDeleteOk{}, m.NoWait, client.DeleteExchange(m.Exchange, m.IfUnused, !m.NoWait)
	case *wire.ExchangeBind:
		return &wire.ExchangeBindOk{}, m.NoWait, client.Bind(exchangeBinding(m.Source, m.Destination, m.RoutingKey, m.Arguments), !m.NoWait)
	case *wire.ExchangeUnbind:
		return &wire.ExchangeUnbindOk{}, m.NoWait, client.Unbind(exchangeBinding(m.Source, m.Destination, m.RoutingKey, m.Arguments), !m.NoWait)

	case *wire.QueueDeclare:
		answer, err := c.declareQueue(ch, m)
		return answer, m.NoWait, err
	case *wire.QueueBind:
		r, err := ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
		if err == nil {
			err = client.Bind(r, !m.NoWait)
		}
		return &wire.QueueBindOk{}, m.NoWait, err
	case *wire.QueueUnbind:
		r, err := ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
		if err == nil {
			err = client.Unbind(r, true)
		}
		return &wire.QueueUnbindOk{}, false, err
	case *wire.QueuePurge:
		count, err := onQueue(ch, m.Queue, func(name string) (int, error) { return client.Purge(name, !m.NoWait) })
		return &wire.QueuePurgeOk{MessageCount: uint32(count)}, m.NoWait, err
	case *wire.QueueDelete:
		count, err := onQueue(ch, m.Queue, func(name string) (int, error) {
			return client.DeleteQueue(name, engine.Conditions{IfUnused: m.IfUnused, IfEmpty: m.IfEmpty}, !m.NoWait)
		})
		return &wire.QueueDeleteOk{MessageCount: uint32(count)}, m.NoWait, err

	case *wire.BasicQos:
		return &wire.BasicQosOk{}, false, ch.qos(m)
	case *wire.BasicConsume:
		return nil, false, c.consume(ch, m) // the answer is an event, so that it precedes the deliveries
	case *wire.BasicCancel:
		ch.Cancel(m.ConsumerTag)
		return &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag}, m.NoWait, nil
	case *wire.BasicCancelOk: // some clients answer the broker's cancel, though it asks for no answer
		return nil, false, nil
	case *wire.BasicGet:
		got, err := onQueue(ch, m.Queue, func(name string) (bool, error) { return ch.Get(name, m.NoAck) })
		return &wire.BasicGetEmpty{}, got, err
	case *wire.BasicRecover:
		ch.Recover()
		return &wire.BasicRecoverOk{}, false, nil
	case *wire.BasicRecoverAsync:
		ch.Recover()
		return nil, false, nil

	case *wire.ConfirmSelect:
		return &wire.ConfirmSelectOk{}, m.NoWait, ch.SelectConfirms()
	case *wire.TxSelect:
		return &wire.TxSelectOk{}, false, ch.SelectTransactions()
	case *wire.TxCommit:
		ch.uncommitted = false
		return &wire.TxCommitOk{}, false, ch.Commit()
	case *wire.TxRollback:
		ch.uncommitted = false
		return &wire.TxRollbackOk{}, false, ch.Rollback()
	}
	return nil, false, wire.Errorf(wire.CommandInvalid, "unexpected method '%v' on channel %d", m.ID(), ch.number)
}

func (c *connection) declareExchange(m *wire.ExchangeDeclare) error {
	if m.Passive {
		return c.Client.InspectExchange(m.Exchange)
	}
	_, err := c.Client.DeclareExchange(record.Exchange{
		Name: m.Exchange, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
	}, !m.NoWait)
	return err
}

func exchangeBinding(source, destination, key string, arguments wire.Table) record.Binding {
	return record.Binding{Source: source, Destination: destination, ToExchange: true, Key: key, Arguments: arguments}
}

func (c *connection) declareQueue(ch *channel, m *wire.QueueDeclare) (*wire.QueueDeclareOk, error) {
	var name string
	var state engine.QueueState
	var err error
	if m.Passive {
		name = cmp.Or(m.Queue, ch.lastQueue)
		state, err = c.Client.InspectQueue(name)
	} else {
		name, state, err = c.Client.DeclareQueue(broker.QueueDeclaration{
			Name: m.Queue, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
		}, !m.NoWait)
	}
	if ch.lastQueue = name; c.relayed != nil {
		ch.SetLastQueue(name)
	}
	return &wire.QueueDeclareOk{Queue: name, MessageCount: uint32(state.Ready), ConsumerCount: uint32(state.Consumers)}, err
}

// onQueue lets an empty name stand for the queue last declared on the channel.
func onQueue[T any](ch *channel, name string, do func(name string) (T, error)) (none T, err error) {
	if name = cmp.Or(name, ch.lastQueue); name == "" {
		return none, wire.Errorf(wire.NotFound, "no previously declared queue")
	}
	return do(name)
}

func (ch *channel) queueBinding(exchange, given, key string, arguments wire.Table) (record.Binding, error) {
	return onQueue(ch, given, func(name string) (record.Binding, error) {
		if given == "" && key == "" {
			key = name
		}
		return record.Binding{Source: exchange, Destination: name, Key: key, Arguments: arguments}, nil
	})
}

func (ch *channel) qos(m *wire.BasicQos) error {
	if m.PrefetchSize != 0 {
		return wire.Errorf(wire.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	ch.SetPrefetch(int(m.PrefetchCount), m.Global)
	return nil
}

func (c *connection) consume(ch *channel, m *wire.BasicConsume) error {
	s := queue.Subscription{
		Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive,
		Arguments: m.Arguments, Announce: !m.NoWait, Revocable: c.capabilities.cancel,
	}
	if s.Tag == "" {
		s.Tag = broker.NewName("amq.ctag-")
	}
	_, err := onQueue(ch, m.Queue, func(name string) (struct{}, error) { return struct{}{}, ch.Subscribe(name, s) })
	return err
}
