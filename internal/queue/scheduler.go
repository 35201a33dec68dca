package queue

import (
	"container/heap"
	"math"
	"sync"

	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/record"
)

// Never is a time that does not come.
const Never = math.MaxInt64

// The work that queues do unasked (expiring, trimming, dead-lettering) is
// rationed by the turn, so that a mass of it cannot hold up other queues.
const (
	turnBudget     = 8 << 10
	deadLetterCost = 32  // a plain drop costs 1
	bytesPerCost   = 256 // a dead letter is a copy
)

// Scheduler is what the queues of one engine share: the clock, the timers, the
// memory accounts, and the lists in which they leave work for the engine. The
// engine works in turns: Begin, any changes, then Advance until it is done.
type Scheduler struct {
	ConsumerTimeoutMillis int64 // for queues that set none; 0 is no limit
	CacheLimitBytes       int64 // for messages read back from segments

	// Replicated has every queue and message kept, whatever it was declared or sent as.
	Replicated bool

	// Stopping is set while the broker shuts down, or follows a leader: nothing is
	// delivered, and the departure of consumers counts against no queue or message.
	Stopping bool

	// FreshBytes is the memory held by messages that are in no segment.
	FreshBytes int64
	// SettledBytes and ReclaimableBytes only grow: by the messages that
	// consumers have finished with, and by the stored ones that are gone.
	SettledBytes, ReclaimableBytes int64

	// The engine empties these lists.
	Moves       []record.Move
	Returns     []record.Returns
	Retries     []record.Retry
	DeadLetters []DeadLetter
	Remembering []*IDs
	Abandoned   []*Queue // due to be deleted
	Woken       []*Outbox
	Relayed     []*Outbox // that have events to record
	Notices     []Notice
	Captured    []*Snapshot // see Freeze

	now       int64
	budget    int
	congested bool
	postponed map[*Queue]struct{}
	active    fifo.List[*Queue]
	offering  fifo.List[*waitingList]
	epoch     uint64 // counts the calls of Freeze
	timers    timerHeap
	loads     fifo.List[Load]
	cache     cache
	events    sync.Pool
	pages     freePages

	delivering []*lane // see RecordDelivered
	lastSerial uint64  // of a consumer
}

// Notice is something about a queue that its operator should hear.
type Notice struct {
	Queue *Queue
	Text  string
}

// Begin starts a turn at a time in Unix milliseconds.
func (s *Scheduler) Begin(now int64) { s.now, s.budget = now, turnBudget }

// Now returns the time of the turn.
func (s *Scheduler) Now() int64 { return s.now }

// Grant allows the turn to push out as many messages as a client has just
// published, so that no publisher can outrun a length limit.
func (s *Scheduler) Grant(messages int, bytes int64) {
	s.budget += messages*deadLetterCost + int(bytes/bytesPerCost)
}

// SetCongested postpones dead-lettering, which would need more memory, or has it resume.
func (s *Scheduler) SetCongested(congested bool) {
	if s.congested = congested; !congested && s.postponed != nil {
		for q := range s.postponed {
			s.wakeBy(&q.timer, s.now)
		}
		s.postponed = nil
	}
}

// Advance lets the next changed queue act, and reports whether there was one.
func (s *Scheduler) Advance() bool {
	q, ok := s.active.Pop()
	if ok {
		q.active = false
		q.Advance()
	}
	return ok || s.offerMore()
}

// NextTimer returns when RunTimers next has work, or Never.
func (s *Scheduler) NextTimer() int64 {
	if len(s.timers) == 0 {
		return Never
	}
	return s.timers[0].due
}

// RunTimers fires the timers that are due.
func (s *Scheduler) RunTimers() {
	for s.NextTimer() <= s.now {
		t := s.timers[0]
		s.stop(t)
		t.owner.wake()
	}
}

// timer wakes its owner no later than it asked. The owner then works out what
// is due, so a timer never has to be moved back on the hot path.
type timer struct {
	owner interface{ wake() }
	due   int64 // Never while it is not in the heap
	index int
}

func (s *Scheduler) wakeBy(t *timer, due int64) {
	if due < t.due {
		s.stop(t)
		t.due = due
		heap.Push(&s.timers, t)
	}
}

func (s *Scheduler) stop(t *timer) {
	if t.due != Never {
		heap.Remove(&s.timers, t.index)
		t.due = Never
	}
}

// after returns a time plus a duration, or Never if that overflows.
func after(time, millis int64) int64 { return time + min(millis, Never-time) }

type timerHeap []*timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].due < h[j].due }
func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
	t.index = len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return t
}
