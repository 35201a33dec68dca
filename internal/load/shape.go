package load

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/internal/wire"
)

// Shape describes a flow from publishers to consumers, each on a connection of its own.
type Shape struct {
	Publishers, Queues int // 0 means 1
	Consumers          int // dealt round the queues; each queue gets at least one

	Exchange  string     // "fanout", "topic", or empty for the default exchange
	Bindings  int        // of a topic exchange; each routing key matches one, and each queue gets at least one
	QueueType string     // empty leaves it to the broker
	Arguments wire.Table // further ones for the queues

	Size, Headers int
	Persistent    bool
	Content       func(*Content) // if set, changes the message

	Rate     int           // messages a second from all publishers together; 0 is as many as the broker takes
	Confirms int           // most unconfirmed messages of a publisher; 0 is no confirms
	Prefetch int           // every message is acknowledged singly; 0 is automatic acknowledgement
	Work     time.Duration // that a consumer spends on each message, until publishing ends
	InFlight int           // deliveries that may be owed before publishers wait; 0 means 20,000, or 32 MiB if that is less

	Duration, WarmUp time.Duration // the warm-up comes first, and is not measured
	Messages         int           // if not 0, these are sent and all are measured, however long it takes
	Backlog          bool          // consumers start when publishing has ended; there is no warm-up
}

// Complete returns the shape with the values that its zeros stand for.
func (s Shape) Complete() Shape {
	s.Publishers, s.Queues = cmp.Or(s.Publishers, 1), cmp.Or(s.Queues, 1)
	s.Consumers = max(s.Consumers, s.Queues)
	if s.Exchange == "topic" {
		s.Bindings = max(s.Bindings, s.Queues)
	}
	s.InFlight = cmp.Or(s.InFlight, max(1, min(20_000, 32<<20/max(1, s.Size))))
	if s.Messages > 0 {
		s.Duration = 0
	}
	if s.Messages > 0 || s.Backlog {
		s.WarmUp = 0
	}
	return s
}

// The limits keep the client's own memory in bounds.
const (
	mostClients   = 10_000
	mostPairs     = 2_000_000 // of a publisher and a consumer, each of which has its order checked
	mostHeldBytes = 1 << 30   // in publishers' buffers
)

// Validate says what is wrong with the shape.
func (s Shape) Validate() error {
	for _, field := range []struct {
		name               string
		value, least, most int
	}{
		{"publishers", s.Publishers, 0, mostClients}, {"consumers", s.Consumers, 0, mostClients}, {"queues", s.Queues, 0, mostClients},
		{"bindings", s.Bindings, 0, 100_000}, {"size", s.Size, StampSize, 512 << 20}, {"headers", s.Headers, 0, 100},
		{"rate", s.Rate, 0, 1e9}, {"confirms", s.Confirms, 0, math.MaxUint16}, {"prefetch", s.Prefetch, 0, math.MaxUint16},
		{"in-flight", s.InFlight, 0, math.MaxInt32}, {"messages", s.Messages, 0, math.MaxInt32},
	} {
		if field.value < field.least || field.value > field.most {
			return fmt.Errorf("%s must be from %d to %d, not %d", field.name, field.least, field.most, field.value)
		}
	}
	switch full := s.Complete(); {
	case !slices.Contains([]string{"", "fanout", "topic"}, s.Exchange):
		return errors.New("exchange must be fanout or topic, or be left out for the default exchange")
	case !slices.Contains([]string{"", "classic", "quorum"}, s.QueueType):
		return errors.New("queue-type must be classic or quorum")
	case s.Bindings > 0 && s.Exchange != "topic":
		return errors.New("bindings are for a topic exchange; choose one, or set them to 0")
	case s.Messages == 0 && s.Duration <= 0:
		return errors.New("duration must be above 0")
	case s.WarmUp < 0 || s.Work < 0:
		return errors.New("warm-up and work cannot be negative")
	case full.Publishers*full.Consumers > mostPairs:
		return fmt.Errorf("publishers times consumers must be at most %d; use fewer of either", mostPairs)
	case full.Publishers > mostHeldBytes/s.Size:
		return errors.New("publishers times size must be at most 1 GiB; use fewer publishers or smaller messages")
	}
	return nil
}

// Named is a standard shape. Unless it has a number of messages, it lacks a duration.
type Named struct {
	Name, About string
	Shape
}

// Standard returns the named shapes.
func Standard() []Named {
	durable := func(size, confirms, prefetch int, change func(*Shape)) Shape {
		s := Shape{Size: size, Persistent: true, Confirms: confirms, Prefetch: prefetch}
		change(&s)
		return s
	}
	plain, quorum := func(*Shape) {}, func(s *Shape) { s.QueueType = "quorum" }
	// No message should die, and one that does reaches nobody's queue: there is no such exchange.
	features := wire.Table{}.With("x-message-ttl", wire.Int64Value(600_000)).With("x-max-length", wire.Int64Value(10_000_000)).
		With("x-max-priority", wire.Int64Value(5)).With("x-dead-letter-exchange", wire.TextValue(Prefix+"nowhere"))

	return []Named{
		{"transient-16B", "Tiny messages, with no confirms or acknowledgements", Shape{Size: 16}},
		{"transient-1KB", "The same with 1 KiB", Shape{Size: 1 << 10}},
		{"transient-64KB", "The same with 64 KiB", Shape{Size: 64 << 10}},
		{"durable-16B", "Tiny messages that are persistent, confirmed and acknowledged", durable(16, 5000, 5000, plain)},
		{"durable-1KB", "The same with 1 KiB", durable(1<<10, 1000, 1000, plain)},
		{"quorum-1KB", "The same through a quorum queue", durable(1<<10, 1000, 1000, quorum)},
		{"quorum-1MB", "The same with 1 MiB", durable(1<<20, 16, 16, quorum)},
		{"ttl-priority-dlx", "A queue with a time to live, a length limit, priorities and a dead-letter exchange",
			durable(1<<10, 1000, 1000, func(s *Shape) { s.Arguments = features })},
		{"confirm-each", "A publisher that waits for each confirm from a quorum queue", durable(1<<10, 1, 100, quorum)},
		{"confirm-each-64q", "64 of those, each with its own queue",
			durable(1<<10, 1, 100, func(s *Shape) { s.QueueType, s.Publishers, s.Queues = "quorum", 64, 64 })},
		{"workers-prefetch-1", "16 consumers that take one message at a time", durable(256, 1000, 1, func(s *Shape) { s.Consumers = 16 })},
		{"fanout-50", "Each message goes to 50 queues", durable(256, 200, 1000, func(s *Shape) { s.Exchange, s.Queues = "fanout", 50 })},
		{"topic-2000", "A topic exchange with 2,000 wildcard bindings to 10 queues", Shape{Size: 100, Exchange: "topic", Queues: 10, Bindings: 2000}},
		{"backlog", "A million messages fill a queue, which is then drained",
			durable(256, 5000, 5000, func(s *Shape) { s.Backlog, s.Messages = true, 1_000_000 })},
		{"latency-10k", "A steady 10,000 persistent messages a second", durable(256, 0, 1000, func(s *Shape) { s.Rate = 10_000 })},
	}
}

// Lookup returns the standard shape of a name.
func Lookup(name string) (Shape, bool) {
	for _, named := range Standard() {
		if named.Name == name {
			return named.Shape, true
		}
	}
	return Shape{}, false
}
