package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/internal/wire"
)

// Lease is how long a flow's queues outlive a client that could not remove them.
const Lease = 5 * time.Minute

// Flow is a shape's queues on a broker, to be run once.
type Flow struct {
	*Topology
	shape     Shape
	arguments wire.Table
	routes    []route
}

// route is a message, and the queue that it reaches. A fanout has one route, to queue 0, which stands for all.
type route struct {
	template *Template
	queue    int
}

// Run declares a flow, runs it and removes it. watch may be nil; see [Flow.Run].
func Run(ctx context.Context, b Broker, s Shape, watch func(Progress)) (Result, error) {
	f, err := Declare(ctx, b, s)
	if err != nil {
		return Result{}, err
	}
	result, err := f.Run(ctx, watch)
	return result, errors.Join(err, f.Remove())
}

// Declare makes a flow's queues. Unless it fails, the caller must remove them.
func Declare(ctx context.Context, b Broker, s Shape) (*Flow, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	t, err := b.Topology(ctx)
	if err != nil {
		return nil, interrupted(ctx, err)
	}
	f := &Flow{Topology: t, shape: s.Complete(), arguments: s.Arguments.With("x-expires", wire.Int64Value(Lease.Milliseconds()))}
	if s.QueueType != "" {
		f.arguments = f.arguments.With("x-queue-type", wire.TextValue(s.QueueType))
	}
	if err := f.declare(); err != nil {
		return nil, errors.Join(interrupted(ctx, err), f.Remove())
	}
	return f, nil
}

// interrupted returns why the context ended, if it has, rather than what came of that.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Remove deletes the flow's queues.
func (f *Flow) Remove() error {
	if err := f.Topology.Remove(); err != nil {
		return fmt.Errorf("%w; they expire after %v without use", err, Lease)
	}
	return nil
}

func (f *Flow) declare() error {
	s := f.shape
	for range s.Queues {
		if _, err := f.Queue(f.arguments); err != nil {
			return err
		}
	}
	content := Content{Size: s.Size, Properties: Properties(s.Persistent, s.Headers), FrameMax: f.frameMax}
	if s.Content != nil {
		s.Content(&content)
	}
	message := content.To("", "")
	if s.Exchange == "" {
		for i, name := range f.Queues {
			f.routes = append(f.routes, route{message.To("", name), i})
		}
		return nil
	}
	exchange, err := f.Exchange(s.Exchange)
	if err != nil {
		return err
	}
	if s.Exchange == "topic" {
		return f.bindTopics(exchange, message)
	}
	f.routes = []route{{message.To(exchange, ""), 0}}
	for _, name := range f.Queues {
		if err := f.Bind(name, exchange, ""); err != nil {
			return err
		}
	}
	return nil
}

func (f *Flow) bindTopics(exchange string, message *Template) error {
	const sites, metrics = 50, 8
	patterns := []string{"site%d.*.device%d.#", "site%d.#.device%d.*.up", "site%d.hall.device%d.*.*"}
	for i := range f.shape.Bindings {
		queue := i % len(f.Queues)
		if err := f.Bind(f.Queues[queue], exchange, fmt.Sprintf(patterns[i%len(patterns)], i%sites, i)); err != nil {
			return err
		}
		for metric := range metrics {
			f.routes = append(f.routes, route{message.To(exchange, fmt.Sprintf("site%d.hall.device%d.m%d.up", i%sites, i, metric)), queue})
		}
	}
	return nil
}

// routesOf returns the routes that a publisher takes in turn.
func (f *Flow) routesOf(publisher int) (own []route) {
	if f.shape.Exchange != "" {
		return f.routes
	}
	for i := publisher % len(f.routes); i < len(f.routes); i += f.shape.Publishers {
		own = append(own, f.routes[i])
	}
	return own
}

// copies returns how many queues a message reaches.
func (f *Flow) copies() int {
	if f.shape.Exchange == "fanout" {
		return f.shape.Queues
	}
	return 1
}

// renew restarts the lease of queues that have no consumer yet; publishing does not.
func (f *Flow) renew() error {
	for _, name := range f.Queues {
		if err := f.Call(1, &wire.QueueDeclare{Queue: name, Durable: true, Arguments: f.arguments}); err != nil {
			return err
		}
	}
	return nil
}
