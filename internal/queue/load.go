package queue

import (
	"sort"

	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
)

// Load asks the engine to read messages back from a segment. A queue has one
// out at a time. The engine answers with Install, Lose or Retry.
type Load struct {
	Queue *Queue
	From  uint64
	Run   segment.Run // the first that ends after From
	End   uint64      // messages from here on are not wanted; 0 for as many as one read brings

	lane *lane
}

// readAhead says where the messages last read begin and end. Reaching the
// beginning starts the next read, so a consumer does not wait for the disk.
type readAhead struct{ first, end uint64 }

// fetch returns a live message, or the zero Ref after asking for it to be read.
func (l *lane) fetch(position uint64) message.Ref {
	ref := l.window.get(position)
	switch ahead := &l.readAhead; {
	case position >= l.spilled:
	case ref.Chunk == nil:
		l.load(position, 0)
	case position > ahead.first && position < ahead.end && !l.queue.loading:
		if ahead.end < l.spilled && l.ready.Contains(ahead.end) {
			l.load(ahead.end, 0)
		}
		*ahead = readAhead{}
	}
	return ref
}

func (l *lane) load(position, end uint64) {
	if q := l.queue; !q.loading {
		q.loading = true
		q.scheduler.loads.Push(Load{Queue: q, From: position, End: end, lane: l})
	}
}

// PendingLoads returns how many loads wait for NextLoad.
func (s *Scheduler) PendingLoads() int { return s.loads.Len() }

// NextLoad returns a load to carry out, if any is waiting.
func (s *Scheduler) NextLoad() (Load, bool) {
	for {
		load, ok := s.loads.Pop()
		if !ok {
			return Load{}, false
		}
		l := load.lane
		if load.Queue.deleted || !l.live.Contains(load.From) {
			load.finish()
			continue
		}
		at := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].End > load.From })
		if at == len(l.runs) {
			load.Lose(load.From, l.spilled, "they are in no segment")
			continue
		}
		if load.Run = l.runs[at]; load.End == 0 && !l.ready.Contains(load.From+1) {
			load.End = load.From + 1
		}
		return load, true
	}
}

func (load Load) finish() {
	load.Queue.loading = false
	load.Queue.activate()
}

// Retry ends a load that failed for a passing reason. The queue asks again if it must.
func (load Load) Retry() { load.finish() }

// Install hands over blocks that lie back to back in a chunk. The queue
// retains the chunk if it needs it.
func (load Load) Install(blocks []segment.Block, chunk *message.Chunk) {
	l, s := load.lane, load.Queue.scheduler
	if blocks[0].First > load.From { // a rewrite found them damaged, and left them out
		load.Lose(load.From, blocks[0].First, "they are in no segment")
	}
	if load.finish(); load.Queue.deleted {
		return
	}
	chunk.Cached = true
	read := readAhead{max(load.From, blocks[0].First), blocks[len(blocks)-1].End()}
	if load.End == 0 {
		l.readAhead = read
	} else {
		read.end = min(read.end, load.End)
	}
	messages, installed := message.Ref{Chunk: chunk}, 0
	for _, b := range blocks {
		messages.Size = uint32(b.Size)
		for position := b.First; position < min(b.End(), read.end); position++ {
			if ref := messages.Next(); position >= read.first && l.live.Contains(position) && l.window.get(position).Chunk == nil {
				l.window.put(position, ref)
				installed++
			}
		}
	}
	s.hold(chunk, installed)
	s.cache.add(cached{l, read, int64(len(chunk.Bytes) + installed*slotBytes)}, s.CacheLimitBytes)
}

// Lose gives up the waiting messages in [first, end), which cannot be read.
func (load Load) Lose(first, end uint64, why string) {
	if load.finish(); load.Queue.deleted {
		return
	}
	if lost := load.lane.lose(first, end); lost > 0 {
		load.Queue.notice("lost %d messages to damage on disk: %s; check the disk, and run `warren check`", lost, why)
	}
}

func (l *lane) lose(first, end uint64) int {
	l.queue.Capture()
	lost := l.loseFrom(&l.ready, record.Active, first, end)
	for _, a := range l.aside {
		lost += l.loseFrom(&a.group, a.state, first, end)
	}
	l.queue.Counters.Dropped[record.Damaged] += uint64(lost)
	return lost
}

func (l *lane) loseFrom(g *group, state record.State, first, end uint64) int {
	lost := group{Set: g.Within(first, end)}
	count := lost.Len()
	if count == 0 {
		return 0
	}
	// Their sizes went with them, so each is taken to be of average size.
	share := float64(count) / float64(g.Len())
	lost.bytes, lost.keptBytes = int64(share*float64(g.bytes)), int64(share*float64(g.keptBytes))
	g.subtract(&lost)
	l.discard(&lost, state)
	return count
}

// cache bounds the memory of messages read back, by dropping the oldest reads.
type cache struct {
	reads fifo.List[cached]
	bytes int64
}

type cached struct {
	lane *lane
	readAhead
	bytes int64
}

func (c *cache) add(read cached, limitBytes int64) {
	c.shrink(limitBytes-read.bytes, &read)
	c.reads.Push(read)
	c.bytes += read.bytes
}

// shrink spares what the newest read, if any, has just brought again.
func (c *cache) shrink(limitBytes int64, newest *cached) {
	for c.bytes > limitBytes && c.reads.Len() > 0 {
		old, _ := c.reads.Pop()
		c.bytes -= old.bytes
		if newest != nil && newest.lane == old.lane {
			old.lane.evict(old.first, min(old.end, newest.first), nil)
			old.first = max(old.first, newest.end)
		}
		old.lane.evict(old.first, old.end, nil)
	}
}

// DropCache lets go of every message that can be read again, and of spare memory.
func (s *Scheduler) DropCache() {
	s.cache.shrink(0, nil)
	s.pages = freePages{}
}
