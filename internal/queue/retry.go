package queue

import (
	"math"

	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
)

// MaxWaiting is how many messages may wait for a retry before their queue stops
// delivering. Each takes memory, and when so many fail the rest would too.
const MaxWaiting = 250_000

// Retry says which requeued messages wait before they are ready again, and for how long.
type Retry struct {
	OnFailed, OnReturned bool // the outcomes Requeue and Return
	MinMillis, MaxMillis int64
	Multiplier           float64 // 0 makes the wait grow by MinMillis each time
}

func (r *Retry) enabled() bool { return r.MinMillis > 0 && (r.OnFailed || r.OnReturned) }

// delay returns how long a message waits that has come back count times.
func (r *Retry) delay(outcome Outcome, count uint32) int64 {
	if outcome == Requeue && !r.OnFailed || outcome == Return && !r.OnReturned {
		return 0
	}
	factor := float64(count)
	if r.Multiplier > 0 {
		factor = math.Pow(r.Multiplier, float64(count-1))
	}
	if millis := factor * float64(r.MinMillis); millis < float64(r.MaxMillis) {
		return int64(millis)
	}
	return r.MaxMillis
}

// retries are a lane's messages in the state Waiting. They keep a position, not a body.
type retries struct {
	waiting map[uint64]retry
	due     deadlineHeap // it may hold more than waiting does, which decides
}

type retry struct {
	item
	dueMillis int64
}

// forget drops the retries of messages that a replay shows to wait no longer.
func (rs *retries) forget(ended *positions.Set) {
	for left := ended.Clone(); left.Len() > 0; left.Remove(left.Min()) {
		delete(rs.waiting, left.Min())
	}
	for len(rs.due) > 0 && rs.waiting[rs.due[0].First].dueMillis != rs.due[0].DueMillis {
		rs.due.pop()
	}
}

// countsReturns reports whether messages carry a delivery count.
func (q *Queue) countsReturns() bool {
	return q.quorum || q.options.DeliveryLimit != Unlimited || q.options.Retry.enabled()
}

// requeue puts a delivered message back in its place, at once or after its
// back-off, unless it has come back too often.
func (l *lane) requeue(it item, outcome Outcome) {
	q, s := l.queue, l.queue.scheduler
	q.activate()
	l.noteRepeat(it.position)
	if !q.countsReturns() || s.Stopping {
		l.makeReady(it)
		return
	}
	count := max(l.returns[it.position]+1, l.returns[it.position])
	if int64(count) > q.options.DeliveryLimit {
		l.kill(it, record.DeliveryLimit)
		return
	}
	l.setReturns(it.position, count)
	if it.kept {
		s.Returns = append(s.Returns, record.Returns{LaneID: l.id(), Position: it.position, Count: count})
	}
	delay := q.options.Retry.delay(outcome, count)
	if delay == 0 {
		l.makeReady(it)
		return
	}
	r := retry{it, after(s.now+1, delay)} // the clock's last millisecond has partly gone
	l.setAside(it, record.Active, record.Waiting)
	if l.schedule(r); it.kept {
		s.Retries = append(s.Retries, *l.retryRecord(r))
	}
}

// repeater is the oldest live message that has come back. A poison message soon
// is that, so one counter finds it in a queue that counts no others.
type repeater struct {
	position uint64
	returns  int64
}

func (l *lane) noteRepeat(position uint64) {
	if r := &l.repeater; position == r.position {
		r.returns++
	} else if position < r.position || l.repeats() == 0 {
		*r = repeater{position, 1}
	}
}

func (l *lane) repeats() int64 {
	if !l.live.Contains(l.repeater.position) {
		return 0
	}
	return l.repeater.returns
}

func (l *lane) retryRecord(r retry) *record.Retry {
	return &record.Retry{LaneID: l.id(), Position: r.position, BodySize: r.bodySize, DueMillis: r.dueMillis}
}

func (l *lane) makeReady(it item) {
	if l.ready.add(it); l.mayExpire { // its span may have been looked at while it was out
		l.deadlines.push(record.Deadline{First: it.position, Count: 1, DueMillis: l.queue.scheduler.now})
	}
}

func (l *lane) setReturns(position uint64, count uint32) {
	if l.returns == nil {
		l.returns = map[uint64]uint32{}
	}
	l.returns[position] = count
}

func (l *lane) schedule(r retry) {
	if l.retries.waiting == nil {
		l.retries.waiting = map[uint64]retry{}
	}
	l.retries.waiting[r.position] = r
	l.retries.due.push(record.Deadline{First: r.position, DueMillis: r.dueMillis})
}

// endWaits makes the messages ready whose back-off is over.
func (q *Queue) endWaits() {
	s := q.scheduler
	for _, l := range q.lanes {
		if len(l.retries.due) == 0 {
			continue
		}
		waiting := l.groupOf(record.Waiting)
		for ; l.retries.due.next() <= s.now && s.budget > 0; s.budget -= 4 {
			position := l.retries.due[0].First
			l.retries.due.pop()
			r, ok := l.retries.waiting[position]
			if !ok || r.dueMillis > s.now {
				continue
			}
			if delete(l.retries.waiting, position); waiting.Contains(position) {
				waiting.remove(r.item)
				if l.makeReady(r.item); r.kept {
					l.recordMove(r.item, record.Waiting, record.Active)
				}
			}
		}
		if waiting.Len() == 0 {
			l.retries = retries{}
		}
		s.wakeBy(&q.timer, l.retries.due.next())
	}
}
