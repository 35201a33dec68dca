// Package roster is a cluster's sessions as the log describes them: their
// channels, consumers and unacknowledged deliveries. Every node keeps it, as
// plain data that no queue depends on, and a new leader brings it to life.
package roster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
)

// Roster holds the open sessions by their ids.
type Roster map[uint64]*Session

// Session is one client's.
type Session struct {
	*record.Session
	Input, Output uint64
	Blocked       *record.Tell // the last news of an alarm, while that lasts
	Channels      map[uint16]*Channel
}

// Channel is an open channel.
type Channel struct {
	record.Channel
	Consumers map[string]*record.Consumer
	// Deliveries are in the order of their tags, and may include settled ones.
	Deliveries []*record.Deliveries
	Unsettled  positions.Set // their tags
	TakenBack  positions.Set // those of them whose messages have been requeued
}

// Apply carries out a record and returns its session. It may keep the record, which must not change afterwards.
func (r Roster) Apply(rec record.OfSession) (*Session, error) {
	if start, ok := rec.(*record.Session); ok {
		r[start.Session] = &Session{Session: start, Channels: map[uint16]*Channel{}}
	}
	s := r[rec.SessionID()]
	if s == nil {
		return nil, fmt.Errorf("a record is about session %d, which is not open", rec.SessionID())
	}
	switch rec := rec.(type) {
	case *record.Progress:
		if s.Input, s.Output = rec.Input, rec.Output; rec.Ending != nil {
			delete(r, rec.Session)
		}
	case *record.Channel:
		s.change(rec)
	case *record.Consumer:
		s.on(rec.On, func(ch *Channel) { ch.subscribe(rec) })
	case *record.Deliveries:
		s.on(rec.On, func(ch *Channel) { ch.deliver(rec) })
	case *record.Settled:
		s.on(rec.On, func(ch *Channel) { ch.settle(rec) })
	case *record.Tell:
		s.tell(rec)
	}
	return s, nil
}

func (s *Session) tell(r *record.Tell) {
	switch r.News {
	case record.NewsConfirmed, record.NewsRefused:
		s.on(r.On, func(ch *Channel) { ch.LastConfirm = r.Tag })
	case record.NewsBlocked:
		s.Blocked = r
	case record.NewsUnblocked:
		s.Blocked = nil
	}
}

// on passes over a closed channel, whose last records may follow the one that closed it.
func (s *Session) on(on record.On, change func(*Channel)) {
	if ch := s.Channels[on.Channel]; ch != nil {
		change(ch)
	}
}

func (s *Session) change(r *record.Channel) {
	switch ch := s.Channels[r.Channel]; {
	case !r.Open:
		delete(s.Channels, r.Channel)
	case ch == nil:
		s.Channels[r.Channel] = &Channel{Channel: *r, Consumers: map[string]*record.Consumer{}}
	default:
		ch.Channel = *r
	}
}

func (ch *Channel) subscribe(r *record.Consumer) {
	if r.Queue == 0 {
		delete(ch.Consumers, r.Tag)
	} else {
		ch.Consumers[r.Tag] = r
	}
}

func (ch *Channel) deliver(r *record.Deliveries) {
	if ch.LastTag = max(ch.LastTag, r.EndTag()-1); !r.NoAck {
		tags := positions.Range(r.Tag, r.EndTag())
		ch.Unsettled.Merge(&tags)
		ch.Deliveries = append(ch.Deliveries, r)
	}
}

// slack is how many settled runs of deliveries may wait for the next sweep.
const slack = 64

func (ch *Channel) settle(r *record.Settled) {
	if r.TakenBack {
		ch.TakenBack.Merge(&r.Tags)
		return
	}
	ch.Unsettled.Subtract(&r.Tags)
	ch.TakenBack.Subtract(&r.Tags)
	settled := func(d *record.Deliveries) bool { return ch.Unsettled.CountIn(d.Tag, d.EndTag()) == 0 }
	for len(ch.Deliveries) > 0 && settled(ch.Deliveries[0]) {
		ch.Deliveries[0], ch.Deliveries = nil, ch.Deliveries[1:]
	}
	if len(ch.Deliveries) > 2*ch.Unsettled.Len()+slack {
		ch.Deliveries = slices.DeleteFunc(ch.Deliveries, settled)
	}
}

// Records appends those that rebuild the roster. They never change, so they can be encoded later.
func (r Roster) Records(dst []record.Record) []record.Record {
	for _, id := range slices.Sorted(maps.Keys(r)) {
		s := r[id]
		dst = append(dst, s.Session, &record.Progress{In: s.In, Input: s.Input, Output: s.Output})
		if s.Blocked != nil {
			dst = append(dst, s.Blocked)
		}
		for _, ch := range s.Channels {
			dst = ch.records(dst)
		}
	}
	return dst
}

func (ch *Channel) records(dst []record.Record) []record.Record {
	dst = append(dst, new(ch.Channel))
	for _, c := range ch.Consumers {
		dst = append(dst, c)
	}
	if len(ch.Deliveries) == 0 {
		return dst
	}
	var settled positions.Set
	for _, d := range ch.Deliveries {
		tags := positions.Range(d.Tag, d.EndTag())
		settled.Merge(&tags)
		dst = append(dst, d)
	}
	settled.Subtract(&ch.Unsettled)
	return append(dst, &record.Settled{On: ch.On, Tags: settled}, &record.Settled{On: ch.On, Tags: ch.TakenBack.Clone(), TakenBack: true})
}
