package queue

import (
	"sort"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
)

// Status is where a message stands, as an operator sees it.
type Status uint8

// The statuses, in the order that a queue is browsed.
const (
	Ready Status = iota
	Unacknowledged
	Delayed
	Parked
	Statuses // their number
)

func (s Status) String() string {
	return [Statuses]string{"ready", "unacknowledged", "delayed", "parked"}[s]
}

// Part is the messages of one status and priority at one moment. Looking at them changes nothing.
type Part struct {
	Status    Status
	Priority  uint8
	Positions positions.Set

	lane *lane
}

// Parts returns the messages of a status, highest priority first.
func (q *Queue) Parts(status Status) (parts []Part) {
	for _, l := range q.lanes {
		if set := l.withStatus(status); set.Len() > 0 {
			parts = append(parts, Part{status, l.priority, set, l})
		}
	}
	return parts
}

func (l *lane) withStatus(status Status) (set positions.Set) {
	// What is ready in the hidden queue of a delaying exchange waits for its time.
	if delays := l.queue.Type == DelaysOfExchange; status == Ready && !delays || status == Delayed && delays {
		return l.ready.Clone()
	}
	if status == Unacknowledged {
		set = l.live.Clone()
		set.Subtract(&l.ready.Set)
	}
	for _, a := range l.aside {
		switch {
		case status == Unacknowledged:
			set.Subtract(&a.Set)
		case status == Delayed && a.state == record.Waiting, status == Parked && a.state.IsParked():
			set.Merge(&a.Set)
		}
	}
	return set
}

// Stretch is where the next few messages of a part lie: in memory, or in one run.
type Stretch struct {
	End     uint64 // it covers the positions from the part's first up to this
	Fresh   []Span // their chunks are retained
	Run     *segment.Run
	Details map[uint64]Details
}

// Details are what a queue knows of a message besides the message itself.
type Details struct {
	Returns     uint32
	RetryMillis int64         // when its back-off ends
	Reason      record.Reason // why it is parked
}

const stretchPositions = 2048

// Stretch finds the first messages of a part that is not empty. Some may have gone since it was made.
func (p *Part) Stretch() Stretch {
	l, first := p.lane, p.Positions.Min()
	s := Stretch{End: first + stretchPositions}
	switch at := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].End > first }); {
	case l.queue.deleted:
		return Stretch{End: p.Positions.End()}
	case first >= l.spilled:
		s.Fresh = l.spans(first, s.End)
	case at == len(l.runs):
		return Stretch{End: l.spilled}
	case l.runs[at].First > first:
		return Stretch{End: l.runs[at].First}
	default:
		s.Run, s.End = &l.runs[at], min(s.End, l.runs[at].End)
	}
	if len(l.returns) == 0 && p.Status != Parked {
		return s
	}
	s.Details = map[uint64]Details{}
	for position := first; position < s.End; position++ {
		if !p.Positions.Contains(position) {
			continue
		}
		d := Details{Returns: l.returns[position]}
		switch state, _ := l.waitingIn(position); {
		case state == record.Waiting:
			d.RetryMillis = l.retries.waiting[position].dueMillis
		case state.IsParked():
			d.Reason = state.Reason()
		}
		s.Details[position] = d
	}
	return s
}

// waitingIn returns the state and the group of a message that is ready,
// delayed or parked, and nil for any other.
func (l *lane) waitingIn(position uint64) (record.State, *group) {
	if l.ready.Contains(position) {
		return record.Active, &l.ready
	}
	for _, a := range l.aside {
		if !a.state.IsLeaving() && a.Contains(position) {
			return a.state, &a.group
		}
	}
	return record.Gone, nil
}

// IsReady reports whether a message that the queue has is ready.
func (q *Queue) IsReady(priority uint8, position uint64) bool {
	return q.laneAt(priority).ready.Contains(position)
}

// Has reports whether a message is there for Take: ready, delayed or parked.
func (q *Queue) Has(priority uint8, position uint64) bool {
	if q.deleted {
		return false
	}
	_, g := q.laneAt(priority).waitingIn(position)
	return g != nil
}

// Weight is what a queue needs to know of a message to account for its removal.
type Weight struct{ item }

// Weigh needs no lock.
func (q *Queue) Weigh(m message.Message) Weight {
	return Weight{item{bodySize: uint32(m.BodySize()), kept: q.Keeps(m)}}
}

// Take removes a message that the queue has.
func (q *Queue) Take(priority uint8, position uint64, w Weight) {
	l, it := q.laneToChange(priority), w.item
	it.position = position
	state, g := l.waitingIn(position)
	g.remove(it)
	l.forget(it, state)
	q.activate()
}
