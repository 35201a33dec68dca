package engine

import (
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Batch is the publishes and settlements that one read from a client brought.
// It is built without the engine's lock, and merges neighbours as it goes, so
// that a stream of like messages is one operation under it.
type Batch struct {
	// Arena holds the batch's messages until Reset.
	Arena message.Arena
	// NowMillis is the time of the batch, and of its messages.
	NowMillis int64

	operations []operation
	queues     []*catalog.Queue // of all the publishes
	published  int
	weight     int   // about how long it will hold the lock, in copies of a message
	cost       int64 // about how much memory it will take
}

// operation is a run of publishes, or a note, or else a run of settlements.
type operation struct {
	channel *Channel
	count   int

	exchange  *catalog.Exchange
	messages  message.Ref
	from, to  int // in Batch.queues
	traits    uint16
	mandatory bool
	gated     bool

	note *record.Note
	when Condition

	tag      uint64 // the first
	multiple bool
	outcome  queue.Outcome
	cause    wire.MethodID
}

// Empty reports whether there is nothing to submit.
func (b *Batch) Empty() bool { return len(b.operations) == 0 }

const (
	heavyWeight = 16 << 10 // about half a millisecond
	// An operation that does not merge with its neighbour misses the cache, and may need a record of its own.
	operationWeight = 64
	copyBytes       = 18
)

// Heavy reports whether the batch is as large as one turn should be.
func (b *Batch) Heavy() bool { return b.weight >= heavyWeight }

// Reset readies the batch for reuse.
func (b *Batch) Reset() {
	b.Arena.Reset()
	b.operations, b.queues, b.published = emptied(b.operations), emptied(b.queues), 0
	b.weight, b.cost = 0, 0
}

func (b *Batch) last(ch *Channel) *operation {
	if n := len(b.operations); n > 0 && b.operations[n-1].channel == ch {
		return &b.operations[n-1]
	}
	return nil
}

// Publish adds a message, which must stay alive until the batch is submitted.
func (b *Batch) Publish(ch *Channel, ref message.Ref, route *catalog.Route, mandatory bool) {
	m := ref.Message()
	if len(route.Queues) > 1 {
		m.Mark(message.Shared)
	}
	b.published++
	b.weight += len(route.Queues)
	b.cost += int64(len(m) + copyBytes*len(route.Queues))
	if op := b.last(ch); op != nil && op.exchange == route.Exchange && op.traits == m.Traits() && op.mandatory == mandatory && op.gated == route.Gated &&
		slices.Equal(b.queues[op.from:op.to], route.Queues) && op.messages.Extend(ref) {
		op.count++
		return
	}
	b.weight += operationWeight
	from := len(b.queues)
	b.queues = append(b.queues, route.Queues...)
	b.operations = append(b.operations, operation{
		channel: ch, count: 1, exchange: route.Exchange, messages: ref,
		from: from, to: len(b.queues), traits: m.Traits(), mandatory: mandatory, gated: route.Gated,
	})
}

// Settle adds a settlement, as queue.Channel.Settle describes. If its tag is
// unknown the channel fails, blaming cause.
func (b *Batch) Settle(ch *Channel, tag uint64, multiple bool, outcome queue.Outcome, cause wire.MethodID) {
	if op := b.last(ch); op != nil && op.exchange == nil && op.note == nil && op.cause == cause && op.outcome == outcome && !op.multiple && !multiple &&
		tag == op.tag+uint64(op.count) {
		op.count++
		b.weight++
		return
	}
	b.weight += operationWeight
	b.operations = append(b.operations, operation{channel: ch, count: 1, tag: tag, multiple: multiple, outcome: outcome, cause: cause})
}

// Condition says when a note is kept.
type Condition uint8

// The conditions.
const (
	Always     Condition = iota
	IfAccepted           // the channel's last publish was not refused
	IfNacked             // some channel of the session has been told of a refusal since the last such note
)

// Note adds a note, to be one entry of the log with the rest of the batch. It
// takes a number and is confirmed as a publish is. If its queue has gone, it is dropped.
func (b *Batch) Note(ch *Channel, note *record.Note, when Condition) {
	b.operations = append(b.operations, operation{channel: ch, count: 1, note: note, when: when})
}
