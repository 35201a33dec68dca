package queue

import (
	"encoding/binary"
	"slices"

	"github.com/warren/warren/internal/dedup"
	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Deduplication says how a queue or an exchange recognises a repeat.
type Deduplication struct {
	Enabled         bool
	ByMessageID     bool  // and not by the header x-deduplication-header
	TTLMillis, Size int64 // of the window; with both Unlimited there is none
}

// Windowed reports whether ids are remembered whatever becomes of their messages.
func (d *Deduplication) Windowed() bool { return d.TTLMillis != Unlimited || d.Size != Unlimited }

// Identify returns a message's id, or the zero ID if it has none.
func (d *Deduplication) Identify(m message.Message) dedup.ID {
	_, properties, _ := m.Parts()
	var id []byte
	if d.ByMessageID {
		id, _ = properties.Get(wire.MessageID)
	} else if value, ok := properties.Headers().Get("x-deduplication-header"); value.Kind == 'S' || value.Kind == 'x' {
		id = value.Data
	} else if ok && value.Kind != 'V' {
		kind, number, data := value.Identity() // so that a number is the same id in any width
		id = append(binary.BigEndian.AppendUint64(append(make([]byte, 0, 32), 0, kind), number), data...)
	}
	if len(id) == 0 {
		return dedup.ID{}
	}
	return dedup.Hash(id)
}

// IDs are those that a queue or an exchange has seen. They are looked up in
// memory, and stored in batches as the messages of a hidden queue, which
// gives them the journal, segments and backups with no code of their own.
//
// An entry's value is the time that it came, or, with the flag inQueue, its
// message's priority (bits 54 to 61) and position.
type IDs struct {
	Store *Queue
	rule  *Deduplication
	owner *Queue // nil for an exchange

	window  dedup.Window
	pending []byte           // entries yet to be stored
	batches fifo.List[uint8] // the number of entries in each of Store's messages
	lapsed  uint8            // of the first batch
	listed  bool             // in Scheduler.Remembering

	recalled uint64
}

const (
	inQueue      = 1 << 63
	unstored     = 1 << 62
	positionBits = 54

	maxBatchEntries = 255
	// pruneBudget is how many ids one turn may forget beyond those that it adds.
	pruneBudget = 8 << 10
)

// NewIDs returns the ids kept in a hidden queue, under a rule that may change.
func NewIDs(store *Queue, rule *Deduplication, owner *Queue) *IDs {
	return &IDs{Store: store, rule: rule, owner: owner}
}

// Len returns how many ids are remembered, some of which may have lapsed. ids may be nil.
func (ids *IDs) Len() int {
	if ids == nil {
		return 0
	}
	return ids.window.Len()
}

// Warm is dedup.Window.Warm.
func (ids *IDs) Warm(coming []dedup.ID) { ids.window.Warm(coming) }

// Seen reports whether a message with this id would be a duplicate.
func (ids *IDs) Seen(id dedup.ID) bool {
	value, newer, ok := ids.window.Find(id)
	return ok && ids.inForce(value, newer)
}

// Repeats is Seen for a message. ids may be nil.
func (ids *IDs) Repeats(m message.Message) bool { return ids != nil && ids.Seen(ids.rule.Identify(m)) }

func (ids *IDs) inForce(value uint64, newer int) bool {
	switch rule := ids.rule; {
	case !rule.Enabled || int64(newer) >= min(rule.Size, dedup.MaxLen):
		return false
	case value&inQueue == 0:
		return rule.Windowed() && ids.Store.scheduler.now-int64(value&^unstored) <= rule.TTLMillis
	}
	return ids.owner != nil && ids.owner.laneAt(uint8(value>>positionBits)).live.Contains(value&(1<<positionBits-1))
}

// Remember notes the id of a message that has been taken, by a queue at t. It
// is stored only if its message is: otherwise a retry after a crash would be lost.
func (ids *IDs) Remember(id dedup.ID, t record.Target, stored bool) {
	value := uint64(ids.Store.scheduler.now)
	if !ids.rule.Windowed() {
		value = inQueue | uint64(t.Priority)<<positionBits | t.Position
	}
	if !stored || !ids.Store.stored {
		value |= unstored
	}
	ids.push(dedup.Entry{ID: id, Value: value})
	if s := ids.Store.scheduler; !ids.listed {
		ids.listed = true
		s.Remembering = append(s.Remembering, ids)
	}
}

func (ids *IDs) push(e dedup.Entry) {
	if ids.window.Push(e); e.Value&unstored == 0 {
		ids.pending = e.Append(ids.pending)
	}
}

// Flush has save append each batch of new ids to Store, as the body of a
// message, and forgets ids that have lapsed. It reports whether more have.
func (ids *IDs) Flush(save func(store *Queue, body []byte)) (more bool) {
	if ids.listed = false; ids.Store.deleted {
		return false
	}
	added := len(ids.pending) / dedup.EntryBytes
	budget := pruneBudget + 2*added
	ids.window.WarmFront(added) // about as many leave as come
	for {
		for batch := range slices.Chunk(ids.pending, maxBatchEntries*dedup.EntryBytes) {
			ids.batches.Push(uint8(len(batch) / dedup.EntryBytes))
			save(ids.Store, batch)
		}
		ids.pending = ids.pending[:0]
		if budget = ids.prune(budget); len(ids.pending) == 0 {
			ids.remind()
			return budget == 0
		}
	}
}

// remind has a broker that falls idle wake when the oldest id has lapsed, but not more than once a minute.
func (ids *IDs) remind() {
	const leastMillis = 60_000
	if ids.window.Len() == 0 || ids.window.Front().Value&inQueue != 0 {
		return
	}
	s, lapses := ids.Store.scheduler, after(int64(ids.window.Front().Value&^unstored)+1, ids.rule.TTLMillis)
	s.wakeBy(&ids.Store.timer, max(lapses, s.now+leastMillis))
}

// prune returns what is left of its budget.
func (ids *IDs) prune(budget int) int {
	for saved := ids.window.Len(); budget > 0 && saved > 0; budget, saved = budget-1, saved-1 {
		e := ids.window.Front()
		inForce := ids.inForce(e.Value, ids.window.Len()-1)
		// A message that stays in its queue must not keep the ids of all that pass it.
		if inForce && (e.Value&inQueue == 0 || ids.window.Len() < 2*ids.owner.liveCount()+pruneBudget) {
			break
		}
		if ids.window.Pop() && inForce {
			ids.push(e)
		}
		if e.Value&unstored != 0 {
			continue
		}
		if ids.lapsed++; ids.lapsed == *ids.batches.Front() {
			ids.Store.dropFirst(int(ids.lapsed) * dedup.EntryBytes)
			ids.batches.Pop()
			ids.lapsed = 0
		}
	}
	return budget
}

// Recall takes back one of Store's messages, in order. It is for an engine that has yet to start its queues.
func (ids *IDs) Recall(position uint64, body []byte) {
	ids.recalled = position + 1
	if count := len(body) / dedup.EntryBytes; count > 0 && count <= maxBatchEntries {
		ids.batches.Push(uint8(count))
		var coming [maxBatchEntries]dedup.ID
		for i := range count {
			coming[i] = dedup.Parse(body[i*dedup.EntryBytes:]).ID
		}
		ids.window.Warm(coming[:count])
		for entry := range slices.Chunk(body[:count*dedup.EntryBytes], dedup.EntryBytes) {
			e := dedup.Parse(entry)
			e.Value &^= unstored
			ids.window.Push(e)
		}
	}
}

// Recalled returns the position from which Recall has yet to be given Store's messages.
func (ids *IDs) Recalled() uint64 { return ids.recalled }

// ForgetDropped takes out the recalled ids whose messages have left Store since. It reports whether more have.
func (ids *IDs) ForgetDropped() (more bool) {
	if ids.Store.deleted || ids.batches.Len() == 0 {
		return false
	}
	kept := ids.Store.laneAt(0).live.CountIn(0, ids.recalled)
	for budget := pruneBudget; ids.batches.Len() > kept && budget > 0; {
		count, _ := ids.batches.Pop()
		ids.window.WarmFront(int(count))
		for range count {
			ids.window.Pop()
		}
		budget -= int(count)
	}
	return ids.batches.Len() > kept
}

func (q *Queue) liveCount() (n int) {
	for _, l := range q.lanes {
		n += l.live.Len()
	}
	return n
}

// dropFirst removes the first message, whose size the caller knows, without reading it.
func (q *Queue) dropFirst(bodySize int) {
	if l := q.laneToChange(0); l.ready.Len() > 0 {
		it := item{l.ready.Min(), uint32(bodySize), q.stored}
		l.ready.remove(it)
		l.forget(it, record.Active)
	}
}
