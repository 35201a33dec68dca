package engine

import (
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/record"
)

// promise is something to do once the log is durable up to an index: confirm
// publishes on a channel, or release held messages of a queue.
type promise struct {
	index uint64 // with 0, it is due when those before it are

	channel  *Channel
	tag      uint64
	count    int
	accepted bool

	queue      *catalog.Queue
	target     record.Target
	timeMillis int64
}

// hold has nothing to do in a cluster, where every delivery waits for its commit.
func (e *Engine) hold(q *catalog.Queue, target record.Target) {
	if e.urgent = true; !e.scheduler.Replicated && q.Hold(target, e.appended+1) {
		e.promises.Push(promise{index: e.appended + 1, queue: q, target: target, timeMillis: e.scheduler.Now()})
	}
}

// confirm answers the channel's next publishes: at once if nothing has to be
// synced for them or for any before them, since a confirm covers a prefix.
// A relayed confirm is in the same entry as its publishes.
func (e *Engine) confirm(ch *Channel, count int, accepted, stored bool) {
	if !ch.confirming {
		return
	}
	if !accepted {
		ch.session.nacked = true
	}
	ch.confirmable += uint64(count)
	e.totals.Confirmable += uint64(count)
	p := promise{channel: ch, tag: ch.confirmable, count: count, accepted: accepted}
	if index := e.pendingIndex(); stored && index > e.durable && ch.session.relay == nil {
		p.index, e.urgent = index, true
	} else if ch.promised == 0 {
		e.keep(&p)
		return
	}
	if last := e.promises.Back(); last != nil && last.channel == ch && last.accepted == accepted && p.index <= last.index {
		last.tag, last.count = p.tag, last.count+count
		return
	}
	ch.promised++
	e.promises.Push(p)
}

func (e *Engine) keep(p *promise) {
	switch {
	case p.queue != nil:
		p.queue.Release(p.target, p.timeMillis)
	case !p.channel.Closed():
		p.channel.answered = p.tag
		if p.channel.Confirm(p.tag, p.count, p.accepted); p.accepted {
			e.totals.Confirmed += uint64(p.count)
		}
	}
}

// observer is the engine as the log sees it.
type observer struct{ *Engine }

func (e observer) Durable(index uint64) {
	e.begin()
	defer e.end()
	e.advanceDurable(index)
}

func (e *Engine) advanceDurable(index uint64) {
	e.durable = index
	e.noteDurable()
	for p := e.promises.Front(); p != nil && p.index <= index; p = e.promises.Front() {
		if p.channel != nil {
			p.channel.promised--
		}
		e.keep(p)
		e.promises.Pop()
	}
	e.synced.Broadcast()
}

func (e observer) Stalled(cause error) {
	if cause != nil {
		e.reserve.drop(e.fs)
	}
	e.setAlarm(journalAlarm, cause)
}

func (e observer) Failed(err error) { e.fail(err) }
