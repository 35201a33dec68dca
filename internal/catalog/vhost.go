package catalog

import (
	"fmt"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// VHost is a namespace of exchanges and queues. No message crosses from one to another.
type VHost struct {
	Name string

	catalog   *Catalog
	exchanges map[string]*Exchange
	queues    map[string]*Queue
	hidden    int // of the queues
	notes     notes
	policies  []*Policy // by falling priority
}

// Queue is a queue with its place in the catalog.
type Queue struct {
	*queue.Queue
	Host *VHost
	companions

	notes    notes
	incoming bindingSet
}

// NoVHost is the error for a vhost that does not exist.
func NoVHost(name string) error { return wire.Errorf(wire.NotAllowed, "vhost %s not found", name) }

func builtins(vhost string) []*record.Exchange {
	return []*record.Exchange{
		{VHost: vhost, Durable: true, Type: "direct", Name: ""},
		{VHost: vhost, Durable: true, Type: "direct", Name: "amq.direct"},
		{VHost: vhost, Durable: true, Type: "fanout", Name: "amq.fanout"},
		{VHost: vhost, Durable: true, Type: "topic", Name: "amq.topic"},
		{VHost: vhost, Durable: true, Type: "headers", Name: "amq.headers"},
		{VHost: vhost, Durable: true, Type: "headers", Name: "amq.match"},
		{VHost: vhost, Durable: true, Type: "topic", Name: "amq.rabbitmq.trace", Internal: true},
	}
}

// Builtin returns the definition of an exchange that every vhost has, or nil.
func Builtin(vhost, name string) *record.Exchange {
	for _, r := range builtins(vhost) {
		if r.Name == name {
			return r
		}
	}
	return nil
}

// DefaultExchangeIsFixed is the error for any attempt to declare, delete or bind the default exchange.
func DefaultExchangeIsFixed() error {
	return wire.Errorf(wire.AccessRefused, "operation not permitted on the default exchange")
}

func (c *Catalog) addVHost(name string) error {
	v := &VHost{Name: name, catalog: c, exchanges: map[string]*Exchange{}, queues: map[string]*Queue{}}
	c.vhosts[name] = v
	for _, r := range builtins(name) {
		if err := v.addExchange(r); err != nil {
			return err
		}
		v.exchanges[r.Name].Builtin = true
	}
	return nil
}

func (c *Catalog) deleteVHost(v *VHost) {
	for _, q := range v.queues {
		v.deleteQueue(q)
	}
	for _, x := range v.exchanges {
		v.deleteCompanions(&x.companions)
	}
	clear(v.exchanges)
	v.notes = nil
	delete(c.vhosts, v.Name)
}

// Queue returns a queue, or nil.
func (v *VHost) Queue(name string) *Queue {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return v.queues[name]
}

// Queues returns the vhost's queues, in no order.
func (v *VHost) Queues() []*Queue {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return values(v.queues)
}

// QueueCount returns how many queues clients have declared in the vhost.
func (v *VHost) QueueCount() int {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return len(v.queues) - v.hidden
}

// NoQueue is the error for a queue that does not exist.
func (v *VHost) NoQueue(name string) error {
	return wire.Errorf(wire.NotFound, "no %s", queue.Describe(v.Name, name))
}

func (v *VHost) addQueue(r *record.Queue) error {
	if r.Type != queue.Classic && r.Type != queue.Quorum {
		return v.addCompanion(r)
	}
	if v.queues[r.Name] != nil || v.catalog.queues[r.ID] != nil {
		return fmt.Errorf("%s is declared twice", queue.Describe(v.Name, r.Name))
	}
	q := &Queue{Queue: queue.New(v.catalog.scheduler, r, v.queueOptions(r)), Host: v}
	v.queues[r.Name], v.catalog.queues[r.ID] = q, q
	if q.Hidden {
		v.hidden++
	}
	return nil
}

func (v *VHost) queueOptions(r *record.Queue) queue.Options {
	return queue.Resolve(r, v.applied(r.Name, r.Type+"_queues").Definition)
}

func (v *VHost) deleteQueue(q *Queue) {
	for b := range q.incoming {
		b.remove()
	}
	q.Delete()
	v.deleteCompanions(&q.companions)
	if q.Hidden {
		v.hidden--
	}
	delete(v.queues, q.Name)
	delete(v.catalog.queues, q.ID)
}
