package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/roster"
)

// termShift leaves each term this many bits for the ids of its sessions.
const termShift = 36

// ReturnTime is how long a new leader lets no queue expire, since clients that are not in the log have yet to return to theirs.
const ReturnTime = 30 * time.Second

// Lead makes a leader of a follower that has applied its whole log. It returns
// the relayed sessions, which have all that they had under the last leader, and
// get nothing more until Collected says that their nodes are in touch.
func (e *Engine) Lead(term uint64) ([]*Session, error) {
	e.recallMu.Lock()
	defer e.recallMu.Unlock()
	if err := e.recallIDs(); err != nil {
		return nil, err
	}
	e.begin()
	defer e.end()
	if e.stopping() {
		return nil, cmp.Or(e.err, ErrStopped)
	}
	e.following, e.lastOwner = false, term<<termShift
	var sessions []*Session
	var consumers []agedConsumer
	for _, id := range slices.Sorted(maps.Keys(e.roster)) {
		s := e.restoreSession(e.roster[id])
		sessions = append(sessions, s)
		for _, ch := range e.roster[id].Channels {
			consumers = s.restoreChannel(ch, consumers)
		}
	}
	slices.SortFunc(consumers, func(a, b agedConsumer) int { return cmp.Compare(a.serial, b.serial) })
	for _, c := range consumers {
		c.Resubscribe()
	}
	e.startQueues(ReturnTime)
	for _, q := range e.Catalog.Queues() {
		if owner := e.sessions[q.Owner]; owner != nil {
			owner.own(q)
		} else if q.Owner != 0 { // its session has ended, or was the last leader's own
			q.Abandon()
		}
	}
	return sessions, nil
}

// restoreSession gives a session whose vhost has gone an empty one, which its first check refuses.
func (e *Engine) restoreSession(r *roster.Session) *Session {
	s := e.addSession(r.SessionID(), e.Catalog.VHostOrGone(r.VHost), nil)
	s.relay = &relay{Origin: Origin{r.Gateway, r.Ticket, r.Client}, progress: record.Progress{Input: r.Input}}
	e.relayed[s.id] = s
	s.outbox.Relay(s.id, r.Output)
	if s.outbox.Collected(0, true); r.Blocked != nil {
		s.publisher, s.told = true, r.Blocked.Text
		s.tellAlarm()
	}
	return s
}

type agedConsumer struct {
	*queue.Consumer
	serial uint64
}

func (s *Session) restoreChannel(r *roster.Channel, consumers []agedConsumer) []agedConsumer {
	ch := &Channel{
		Channel: queue.NewChannel(s.outbox, r.On.Channel), session: s, transactional: r.Transactional,
		confirming: r.Confirming, confirmable: r.LastConfirm, answered: r.LastConfirm, lastQueue: r.LastQueue,
	}
	s.channels[ch.Number] = ch
	ch.Restore(&r.Channel)
	queueOf := func(id uint64) *queue.Queue {
		if q := s.engine.Catalog.QueueByID(id); q != nil {
			return q.Queue
		}
		return nil
	}
	for _, c := range r.Consumers { // the entry that deletes a queue ends its consumers
		consumers = append(consumers, agedConsumer{ch.RestoreConsumer(queueOf(c.Queue), c), c.Serial})
	}
	for _, d := range r.Deliveries {
		ch.RestoreDeliveries(queueOf(d.Queue), d, func(tag uint64) (unsettled, takenBack bool) {
			return r.Unsettled.Contains(tag), r.TakenBack.Contains(tag)
		})
	}
	return consumers
}

// Resumed is a channel of a session that Lead has returned.
type Resumed struct {
	*Channel
	Transactional bool
	LastQueue     string
	Consumers     []*queue.Consumer
}

// Resumed returns the session's channels.
func (s *Session) Resumed() (channels []Resumed) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for _, ch := range s.channels {
		channels = append(channels, Resumed{ch, ch.transactional, ch.lastQueue, ch.Subscriptions()})
	}
	return channels
}
