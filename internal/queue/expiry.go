package queue

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// A message expires when it is due, wherever it stands. One that is due no
// sooner than all before it will be first in its lane by then, and needs no
// bookkeeping. The others are covered by a heap of deadlines, each the earliest
// of a span of neighbours: a fraction of a byte for each message, and one read
// when it fires.
const (
	spanPositions = 64
	spanBytes     = 32 << 10
	// catchUpMillis is how far out of order a lane that is behind may go, to get more out of each read.
	catchUpMillis = 1000
)

// expiry is a lane's bookkeeping for the times to live of its own messages.
type expiry struct {
	mayExpire bool  // some live message has one
	latest    int64 // no live message is due later
	deadlines deadlineHeap
	open      record.Deadline // still growing, and not in the heap; empty if its Count is 0
	openBytes int
	heldSpans []record.Deadline // due, and set aside until a hold is released
	tidyAt    int               // the heap's length at which finished spans are cleared out
}

// head remembers when a lane's first message came and when it is due, so that
// it need not stay in memory for that.
type head struct {
	known           bool
	position        uint64
	timeMillis, due int64
}

// noteHead reports false if the message is not in memory.
func (l *lane) noteHead(position uint64, ref message.Ref) bool {
	if ref.Chunk != nil {
		l.head = head{true, position, ref.Message().TimeMillis(), l.queue.dueTime(ref.Message())}
	}
	return ref.Chunk != nil
}

func (l *lane) expires() bool { return l.mayExpire || l.queue.options.MessageTTLMillis != Unlimited }

func (q *Queue) dueTime(m message.Message) int64 { return q.options.DueMillis(m) }

// DueMillis returns when a message expires under the options, or Never.
func (o *Options) DueMillis(m message.Message) int64 {
	return min(after(m.TimeMillis(), o.MessageTTLMillis), ownDueTime(m))
}

func ownDueTime(m message.Message) int64 {
	if !m.Is(message.Expires) {
		return Never
	}
	return after(m.TimeMillis(), m.TTLMillis())
}

// noteTTLs looks at like messages that are about to be pushed.
func (l *lane) noteTTLs(messages message.Ref) {
	if l.live.Len() == 0 {
		l.mayExpire, l.latest, l.open.Count = false, 0, 0
		l.deadlines = nil
	}
	if !messages.Message().Is(message.Expires) {
		l.latest = Never
		return
	}
	l.mayExpire = true
	for position := l.next; messages.Size > 0; position++ {
		m := messages.Next().Message()
		if due := ownDueTime(m); due >= l.latest {
			l.latest, l.openBytes = due, l.openBytes+len(m)
		} else {
			l.watch(position, due, len(m))
		}
	}
}

// watch has a position looked at when it is due.
func (l *lane) watch(position uint64, due int64, size int) {
	o := &l.open
	if o.Count > 0 && (position-o.First >= spanPositions || l.openBytes+size > spanBytes) {
		l.closeSpan()
	}
	if o.Count == 0 {
		*o, l.openBytes = record.Deadline{First: position, DueMillis: due}, 0
	}
	o.Count, o.DueMillis = max(o.Count, uint32(position-o.First)+1), min(o.DueMillis, due)
	l.openBytes += size
}

func (l *lane) closeSpan() {
	if len(l.deadlines) >= l.tidyAt && l.live.Len() > 0 {
		oldest, sparse := l.live.Min(), len(l.deadlines) > 2*l.live.Len()
		l.deadlines = slices.DeleteFunc(l.deadlines, func(d record.Deadline) bool {
			return d.End() <= oldest || sparse && l.live.CountIn(d.First, d.End()) == 0
		})
		heap.Init(&l.deadlines)
		l.tidyAt = 2*len(l.deadlines) + spanPositions
	}
	l.deadlines.push(l.open)
	l.open.Count = 0
}

// nextDeadline returns when a message other than the first may be due.
func (l *lane) nextDeadline() int64 {
	if l.open.Count > 0 {
		return min(l.open.DueMillis, l.deadlines.next())
	}
	return l.deadlines.next()
}

// expire reports false if it has to go on later.
func (q *Queue) expire() bool {
	done := true
	for _, l := range q.lanes {
		if l.expires() && !l.expire() {
			done = false
		}
	}
	return done
}

func (l *lane) expire() bool {
	s := l.queue.scheduler
	for {
		position, ok := l.deliverable()
		if !ok {
			if l.ready.Len() == 0 { // what comes back gets a new deadline
				l.deadlines, l.open.Count = l.deadlines[:0], 0
			}
			return true
		}
		// No step may need two reads at once: the cache need not hold both.
		if (!l.head.known || l.head.position != position) && !l.noteHead(position, l.fetch(position)) {
			return false
		}
		switch deadline := l.nextDeadline(); {
		case min(deadline, l.head.due) > s.now:
			s.wakeBy(&l.queue.timer, min(deadline, l.head.due))
			return true
		case deadline < l.head.due:
			ok = l.expireSpan()
		default:
			ref := l.fetch(position)
			ok = ref.Chunk != nil && l.dropReady(position, ref, record.Expired)
		}
		if !ok {
			return false
		}
	}
}

// expireSpan drops what is due in the span with the earliest deadline, and
// reports false if it has to go on later.
func (l *lane) expireSpan() bool {
	s := l.queue.scheduler
	if l.open.Count > 0 && l.open.DueMillis <= s.now {
		l.closeSpan()
		return true
	}
	span := l.deadlines[0]
	limit, next := min(s.now, after(span.DueMillis, catchUpMillis)), int64(Never)
	type candidate struct {
		position uint64
		due      int64
	}
	dying, seen := make([]candidate, 0, spanPositions), false
	if held := l.holds.Front(); held != nil && span.End() > held.position {
		l.deadlines.pop()
		l.heldSpans = append(l.heldSpans, span)
		return true
	}
	position := span.First
	for ; position < span.End(); position++ {
		if !l.ready.Contains(position) {
			continue
		}
		ref := l.window.get(position)
		if ref.Chunk == nil && !seen {
			l.load(position, span.End())
			return false
		} else if ref.Chunk == nil {
			break
		}
		seen = true
		if due := ownDueTime(ref.Message()); due <= limit {
			dying = append(dying, candidate{position, due})
		} else {
			next = min(next, due)
		}
	}

	l.deadlines.pop()
	if position < span.End() { // the rest lies in another run, and becomes a span of its own
		l.deadlines.push(record.Deadline{First: position, Count: uint32(span.End() - position), DueMillis: span.DueMillis})
		span.Count = uint32(position - span.First)
	}
	slices.SortStableFunc(dying, func(a, b candidate) int { return cmp.Compare(a.due, b.due) })
	afforded := true
	for _, c := range dying {
		if afforded = l.dropReady(c.position, l.window.get(c.position), record.Expired); !afforded {
			next = c.due
			break
		}
	}
	if span.DueMillis = next; next != Never {
		l.deadlines.push(span)
	}
	if afforded { // the others are not needed until their own time comes
		l.evict(span.First, min(span.End(), l.spilled), &l.ready.Set)
	}
	return afforded
}

// deadlineHeap has the earliest deadline first, and of equal ones the lowest position.
type deadlineHeap []record.Deadline

func (h deadlineHeap) next() int64 {
	if len(h) == 0 {
		return Never
	}
	return h[0].DueMillis
}

// push and pop go round heap.Push and heap.Pop, which would allocate.
func (h *deadlineHeap) push(d record.Deadline) {
	*h = append(*h, d)
	heap.Fix(h, len(*h)-1)
}

func (h *deadlineHeap) pop() {
	last := len(*h) - 1
	(*h)[0] = (*h)[last]
	if *h = (*h)[:last]; last > 0 {
		heap.Fix(h, 0)
	} else if cap(*h) > spanPositions {
		*h = nil
	}
}

func (h deadlineHeap) Len() int      { return len(h) }
func (h deadlineHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h deadlineHeap) Less(i, j int) bool {
	return h[i].DueMillis < h[j].DueMillis || h[i].DueMillis == h[j].DueMillis && h[i].First < h[j].First
}
func (h *deadlineHeap) Push(any) { panic("queue: use push") }
func (h *deadlineHeap) Pop() any { panic("queue: use pop") }
