package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/warren/warren/internal/wire"
)

// Prefix opens the name of every queue and exchange that the package declares.
const Prefix = "warren-bench-"

// Topology declares queues and exchanges under names that nobody else has, and removes them again.
type Topology struct {
	*Conn
	Queues []string

	broker    Broker
	prefix    string
	exchanges []string
}

// Topology opens a connection for declaring, which is cut when ctx ends.
func (b Broker) Topology(ctx context.Context) (*Topology, error) {
	c, err := b.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return &Topology{Conn: c, broker: b, prefix: Prefix + strings.ToLower(rand.Text()[:10]) + "-"}, nil
}

// Queue declares a durable queue.
func (t *Topology) Queue(arguments wire.Table) (name string, err error) {
	name = fmt.Sprint(t.prefix, len(t.Queues))
	return name, t.declare(&t.Queues, name, &wire.QueueDeclare{Queue: name, Durable: true, Arguments: arguments})
}

// Exchange declares an exchange that goes by itself with its last binding.
func (t *Topology) Exchange(kind string) (name string, err error) {
	name = fmt.Sprint(t.prefix, kind, len(t.exchanges))
	return name, t.declare(&t.exchanges, name, &wire.ExchangeDeclare{Exchange: name, Type: kind, AutoDelete: true})
}

func (t *Topology) declare(names *[]string, name string, m wire.Method) error {
	err := t.Call(1, m)
	// A declaration that got no answer may have been made all the same.
	if _, refused := errors.AsType[*Refusal](err); !refused {
		*names = append(*names, name)
	}
	if err != nil {
		return fmt.Errorf("cannot declare %s: %w", name, err)
	}
	return nil
}

// Bind binds a queue to an exchange.
func (t *Topology) Bind(queue, exchange, key string) error {
	return t.Call(1, &wire.QueueBind{Queue: queue, Exchange: exchange, RoutingKey: key})
}

// Remove deletes all that was declared. It makes a new connection, so it works
// after the first was lost and after its context has ended.
func (t *Topology) Remove() error {
	_ = t.Close()
	var deletes []wire.Method
	for _, name := range t.exchanges {
		deletes = append(deletes, &wire.ExchangeDelete{Exchange: name})
	}
	for _, name := range t.Queues {
		deletes = append(deletes, &wire.QueueDelete{Queue: name})
	}
	if len(deletes) == 0 {
		return nil
	}
	if err := t.broker.deleteAll(deletes); err != nil {
		return fmt.Errorf("cannot remove the queues named %s*: %w", t.prefix, err)
	}
	return nil
}

func (b Broker) deleteAll(deletes []wire.Method) error {
	c, err := b.Dial(context.Background())
	if err != nil {
		return err
	}
	defer c.Abort()
	for _, m := range deletes {
		err := c.Call(1, m)
		// RabbitMQ takes the deleting of what is gone for a success, and the specification does not.
		if r, ok := errors.AsType[*Refusal](err); ok && r.Code == wire.NotFound {
			err = c.Call(1, &wire.ChannelOpen{})
		}
		if err != nil {
			return err
		}
	}
	return c.Close()
}
