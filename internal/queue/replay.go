package queue

import (
	"fmt"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
)

// This file applies records at recovery or on a follower, when no message is unacknowledged.

// Restore sets a lane up from the manifest.
func (q *Queue) Restore(r *record.Lane) {
	l := q.laneToChange(r.Priority)
	l.next, l.spilled, l.delivered = r.Next, r.Next, r.Delivered
	l.mayExpire, l.latest, l.runs = r.MayExpire, Never, r.Runs
	l.live = group{r.Live.Within(0, r.Next), r.BodyBytes, r.BodyBytes}
	l.ready = group{l.live.Clone(), r.BodyBytes, r.BodyBytes}
}

// RestoreDeadlines follows Restore.
func (q *Queue) RestoreDeadlines(r *record.Deadlines) {
	l := q.laneToChange(r.Priority)
	l.latest = r.LatestMillis
	for _, d := range r.Spans {
		d.Count = min(d.Count, spanPositions)
		l.deadlines.push(d)
	}
}

// ReplayRetry applies the end of a back-off.
func (q *Queue) ReplayRetry(r *record.Retry) {
	q.laneToChange(r.Priority).schedule(retry{item{r.Position, r.BodySize, true}, r.DueMillis})
}

// ReplayPush appends messages where a record says that they went.
func (q *Queue) ReplayPush(t record.Target, ref message.Ref) error {
	l := q.laneToChange(t.Priority)
	if t.Position < l.next {
		return fmt.Errorf("%v gets position %d twice", q, t.Position)
	}
	l.next = t.Position // the gap was transient messages
	l.push(ref, true)
	return nil
}

// ReplayMove applies a change of state.
func (q *Queue) ReplayMove(r *record.Move) {
	l := q.laneToChange(r.Priority)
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
	if l := q.laneToChange(r.Priority); l.live.Contains(r.Position) {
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
