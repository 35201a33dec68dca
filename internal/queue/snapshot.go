package queue

import (
	"maps"
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
)

// Snapshot is a lane at the moment of a checkpoint. It shares nothing that
// changes, so it can be read without the engine's lock.
type Snapshot struct {
	Live      positions.Set // transient messages too
	BodyBytes int64         // of those
	// Runs are the lane's segments. The checkpoint replaces them with runs
	// that hold Fresh as well.
	Runs   []segment.Run
	Before []segment.Run // Runs as they were
	Fresh  []Span

	lane             *lane
	spilled, evicted uint64
	kept             record.Lane
	aside            []record.Move
	returns          map[uint64]uint32
	retries          map[uint64]retry
	expiry           record.Deadlines
	out              positions.Set // not ready, so no deadline need cover them; a restart makes them ready
}

// Span is messages of consecutive positions that lie back to back in memory.
type Span struct {
	First    uint64
	Messages message.Ref
}

// Freeze makes the present moment that of a checkpoint. It takes no time, since each queue
// adds its lanes to Captured just before it next changes, or else when Capture is called.
func (s *Scheduler) Freeze() { s.epoch++ }

// Capture does nothing if it has been called since the last Freeze.
func (q *Queue) Capture() {
	if q.epoch != q.scheduler.epoch {
		q.capture()
	}
}

func (q *Queue) capture() {
	s := q.scheduler
	if q.epoch = s.epoch; !q.deleted {
		s.Captured = q.Snapshot(s.Captured)
	}
}

// Work returns about how many messages the snapshot took as long as.
func (s *Snapshot) Work() int { return pageSlots + min(s.Live.Len(), int(s.kept.Next-s.spilled)) }

// Snapshot appends the lanes that hold anything, and those of a stored queue
// that do not, so that no position is used twice. Each must be given to Abort.
func (q *Queue) Snapshot(dst []*Snapshot) []*Snapshot {
	for _, l := range q.lanes {
		if l.live.Len() > 0 || len(l.runs) > 0 || q.stored {
			dst = append(dst, l.snapshot())
		}
	}
	return dst
}

func (l *lane) snapshot() *Snapshot {
	s := &Snapshot{
		Live: l.live.Clone(), BodyBytes: l.live.bytes, Runs: l.runs, Before: l.runs,
		lane: l, spilled: l.spilled, returns: maps.Clone(l.returns),
		kept: record.Lane{
			LaneID: l.id(), Next: l.next, Delivered: l.delivered, MayExpire: l.mayExpire,
			Live: l.kept(&l.live), BodyBytes: l.live.keptBytes,
		},
	}
	for _, a := range l.aside {
		if kept := l.kept(&a.group); kept.Len() > 0 {
			s.aside = append(s.aside, record.Move{LaneID: l.id(), To: a.state, Positions: kept, BodyBytes: a.keptBytes})
		}
	}
	if l.mayExpire && s.kept.Live.Len() > 0 {
		s.expiry = record.Deadlines{LaneID: l.id(), LatestMillis: l.latest, Spans: slices.Concat(l.deadlines, l.heldSpans)}
		if l.open.Count > 0 {
			s.expiry.Spans = append(s.expiry.Spans, l.open)
		}
		s.out = s.kept.Live.Clone()
		s.out.Subtract(&l.ready.Set)
		for _, parked := range s.aside {
			if parked.To.IsParked() {
				s.out.Subtract(&parked.Positions)
			}
		}
	}
	s.Fresh, s.retries = l.spans(l.spilled, l.next), maps.Clone(l.retries.waiting)
	return s
}

// spans returns the messages in memory in [first, end), and retains the chunk of each span.
func (l *lane) spans(first, end uint64) (spans []Span) {
	var next uint64
	var last *message.Ref
	for position, slots := range l.window.within(first, end) {
		for i, ref := range slots {
			switch at := position + uint64(i); {
			case ref.Chunk == nil:
			case last != nil && at == next && last.Extend(ref):
				next++
			default:
				ref.Chunk.Retain()
				spans = append(spans, Span{at, ref})
				last, next = &spans[len(spans)-1].Messages, at+1
			}
		}
	}
	return spans
}

// Keeps reports whether a message in [first, end) survives a restart.
func (s *Snapshot) Keeps(first, end uint64) bool { return s.kept.Live.CountIn(first, end) > 0 }

// Records yields the records that restore the lane, and its runs that they need.
func (s *Snapshot) Records(yield func(record.Record)) []segment.Run {
	if !s.lane.queue.stored {
		return nil
	}
	lane := s.kept
	transient := func(r segment.Run) bool { return !s.Keeps(r.First, r.End) }
	if lane.Runs = s.Runs; slices.ContainsFunc(s.Runs, transient) {
		lane.Runs = slices.DeleteFunc(slices.Clone(s.Runs), transient)
	}
	yield(&lane)
	for i := range s.aside {
		yield(&s.aside[i])
	}
	for _, position := range slices.Sorted(maps.Keys(s.returns)) {
		if lane.Live.Contains(position) {
			yield(&record.Returns{LaneID: lane.LaneID, Position: position, Count: s.returns[position]})
		}
	}
	for _, position := range slices.Sorted(maps.Keys(s.retries)) {
		if lane.Live.Contains(position) {
			yield(s.lane.retryRecord(s.retries[position]))
		}
	}
	for s.out.Len() > 0 {
		span := positions.Range(s.out.Min(), s.out.Min()+spanPositions)
		s.expiry.Spans = append(s.expiry.Spans, record.Deadline{First: span.Min(), Count: spanPositions})
		s.out.Subtract(&span)
	}
	if s.expiry.LatestMillis != 0 {
		yield(&s.expiry)
	}
	return lane.Runs
}

// Commit makes Runs the lane's. Evict must follow, and then Abort.
// Unlike most methods it needs the engine's lock.
func (s *Snapshot) Commit() {
	if l := s.lane; l.queue.deleted {
		for _, run := range s.Runs {
			l.queue.scheduler.ReclaimableBytes += int64(run.Bytes)
		}
	} else {
		if l.ready.Len() > 0 {
			l.noteHead(l.ready.Min(), l.window.get(l.ready.Min()))
		}
		l.spilled, l.runs = s.kept.Next, s.Runs
		// What was settled during the checkpoint has been stored for nothing.
		if gone := s.Live.Len() - l.live.CountIn(0, l.spilled); gone > 0 {
			l.queue.scheduler.ReclaimableBytes += int64(gone) * (s.BodyBytes/int64(s.Live.Len()) + message.MinSize)
		}
	}
}

// Evict drops from memory up to some of the messages that Commit has put in runs, and
// reports whether there are more. It needs the engine's lock.
func (s *Snapshot) Evict(messages int) (more bool) {
	if l := s.lane; l.live.Len() > 0 && !l.queue.deleted {
		s.evicted = max(s.evicted, s.spilled, l.live.Min())
		end := min(s.evicted+uint64(messages), s.kept.Next)
		l.evict(s.evicted, end, nil)
		s.evicted = end
		return end < s.kept.Next
	}
	return false
}

// Lose gives up the messages in [first, end), and returns how many were
// waiting there. It needs the engine's lock.
func (s *Snapshot) Lose(first, end uint64) int { return s.lane.lose(first, end) }

// Spilled returns the position below which messages were in segments at the snapshot.
func (s *Snapshot) Spilled() uint64 { return s.spilled }

// Queue returns the queue that the lane belongs to.
func (s *Snapshot) Queue() *Queue { return s.lane.queue }

// Abort lets go of the snapshot's messages.
func (s *Snapshot) Abort() {
	for _, span := range s.Fresh {
		span.Messages.Chunk.Release()
	}
	s.Fresh = nil
}
