package queue

import (
	"fmt"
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

	lane    *lane
	spilled uint64
	kept    record.Lane
	aside   []record.Move
	returns map[uint64]uint32
	retries map[uint64]retry
	expiry  record.Deadlines
	out     positions.Set // not ready, so no deadline need cover them; a restart makes them ready
}

// Span is messages of consecutive positions that lie back to back in memory.
type Span struct {
	First    uint64
	Messages message.Ref
}

// Snapshot appends the lanes that hold anything, and those of a stored queue
// that do not, so that no position is used twice. Each must be given to Commit or Abort.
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
	for position, ref := range l.window.within(first, end) {
		if len(spans) == 0 || position != next || !spans[len(spans)-1].Messages.Extend(ref) {
			ref.Chunk.Retain()
			spans = append(spans, Span{position, ref})
		}
		next = position + 1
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
	lane.Runs = slices.DeleteFunc(slices.Clone(s.Runs), func(r segment.Run) bool { return !s.Keeps(r.First, r.End) })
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

// Commit makes Runs the lane's, and drops from memory what they now hold.
// Unlike the other methods it needs the engine's lock.
func (s *Snapshot) Commit() {
	if l := s.lane; l.queue.deleted {
		for _, run := range s.Runs {
			l.queue.scheduler.ReclaimableBytes += int64(run.Bytes)
		}
	} else {
		if l.ready.Len() > 0 {
			l.noteHead(l.ready.Min(), l.window.get(l.ready.Min()))
		}
		l.evict(l.spilled, s.kept.Next, nil)
		l.spilled, l.runs = s.kept.Next, s.Runs
		// What was settled during the checkpoint has been stored for nothing.
		if gone := s.Live.Len() - l.live.CountIn(0, l.spilled); gone > 0 {
			l.queue.scheduler.ReclaimableBytes += int64(gone) * (s.BodyBytes/int64(s.Live.Len()) + message.MinSize)
		}
	}
	s.Abort()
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

// The methods below apply records at recovery or on a follower, when no message is unacknowledged.

// Restore sets a lane up from the manifest.
func (q *Queue) Restore(r *record.Lane) {
	l := q.laneAt(r.Priority)
	l.next, l.spilled, l.delivered = r.Next, r.Next, r.Delivered
	l.mayExpire, l.latest, l.runs = r.MayExpire, Never, r.Runs
	l.live = group{r.Live.Within(0, r.Next), r.BodyBytes, r.BodyBytes}
	l.ready = group{l.live.Clone(), r.BodyBytes, r.BodyBytes}
}

// RestoreDeadlines follows Restore.
func (q *Queue) RestoreDeadlines(r *record.Deadlines) {
	l := q.laneAt(r.Priority)
	l.latest = r.LatestMillis
	for _, d := range r.Spans {
		d.Count = min(d.Count, spanPositions)
		l.deadlines.push(d)
	}
}

// ReplayRetry applies the end of a back-off.
func (q *Queue) ReplayRetry(r *record.Retry) {
	q.laneAt(r.Priority).schedule(retry{item{r.Position, r.BodySize, true}, r.DueMillis})
}

// ReplayPush appends messages where a record says that they went.
func (q *Queue) ReplayPush(t record.Target, ref message.Ref) error {
	l := q.laneAt(t.Priority)
	if t.Position < l.next {
		return fmt.Errorf("%v gets position %d twice", q, t.Position)
	}
	l.next = t.Position // the gap was transient messages
	l.push(ref, true)
	return nil
}

// ReplayMove applies a change of state.
func (q *Queue) ReplayMove(r *record.Move) {
	l := q.laneAt(r.Priority)
	from := l.groupOf(r.From)
	moved := group{r.Positions, r.BodyBytes, r.BodyBytes}
	if r.From == record.Waiting {
		l.retries.forget(&r.Positions)
	}
	if r.To == record.Gone {
		q.scheduler.SettledBytes += r.BodyBytes + int64(moved.Len())*settledOverhead
		from.subtract(&moved)
		l.forgetAll(&moved)
		return
	}
	// After a repair, some of them may be missing.
	missing := moved.Clone()
	missing.Subtract(&from.Set)
	moved.Subtract(&missing)
	from.subtract(&moved)
	l.groupOf(r.To).merge(&moved)
}

// ReplayReturns applies a delivery count.
func (q *Queue) ReplayReturns(r *record.Returns) {
	if l := q.laneAt(r.Priority); l.live.Contains(r.Position) {
		l.setReturns(r.Position, r.Count)
	}
}

// AssumeDelivered marks every message as a redelivery, since after a crash
// nobody knows which of them a consumer has seen.
func (q *Queue) AssumeDelivered() {
	for _, l := range q.lanes {
		l.delivered = l.next
	}
}
