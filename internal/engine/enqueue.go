package engine

import (
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// attachBytes is the size from which messages go to the log by reference, so
// that they are not copied under the lock.
const attachBytes = 2 << 10

// pendingPublish is a record that is still open, so that messages which are
// admitted one by one cost the log no more than a run does.
type pendingPublish struct {
	record.Publish
	messages message.Ref // retained
	count    uint64
	kept     []record.Target
}

// enqueue appends like messages to queues, and records that for those that
// keep them. It returns how many queues took them: one deleted since they were
// routed does not. With hold, what is recorded is not delivered until it is durable.
func (e *Engine) enqueue(messages message.Ref, queues []*catalog.Queue, hold bool) (copies int, stored bool) {
	p, count := &e.publish, uint64(0)
	e.targets, p.kept = e.targets[:0], p.kept[:0]
	for _, q := range queues {
		if q.Deleted() {
			continue
		}
		before := q.Counters.Published
		target := q.Push(messages)
		e.targets, count = append(e.targets, target), q.Counters.Published-before
		if q.Keeps(messages.Message()) {
			if p.kept = append(p.kept, target); hold {
				e.hold(q, target)
			}
		}
	}
	if len(p.kept) > 0 && !p.extend(messages, count) {
		e.writePublish()
		messages.Chunk.Retain()
		p.Targets, p.kept, p.messages, p.count = p.kept, p.Targets, messages, count
		return len(e.targets), true
	}
	return len(e.targets), len(p.kept) > 0
}

// extend takes messages that follow the record's own, in memory and in every lane.
func (p *pendingPublish) extend(messages message.Ref, count uint64) bool {
	follows := func(a, b record.Target) bool { return a.LaneID == b.LaneID && a.Position+p.count == b.Position }
	if p.count == 0 || p.messages.Message().Traits() != messages.Message().Traits() ||
		!slices.EqualFunc(p.Targets, p.kept, follows) || !p.messages.Extend(messages) {
		return false
	}
	p.count += count
	return true
}

func (e *Engine) writePublish() {
	p := &e.publish
	if p.count == 0 {
		return
	}
	p.count, p.Size = 0, int(p.messages.Size)
	e.write(&p.Publish)
	if p.Size < attachBytes {
		e.entry.Data = append(e.entry.Data, p.messages.Message()...)
		p.messages.Chunk.Release()
	} else {
		e.entry.Attach(p.messages.Message(), p.messages.Chunk)
	}
	p.messages = message.Ref{}
}
