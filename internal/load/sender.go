package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"
)

// At a fixed rate, each message is due at one of the ticks of a schedule, and
// its latency counts from then: a broker that holds a publisher up is charged
// for every message that had to wait. Go's timers ring about a millisecond
// late, which would drown a quick broker's latency, so a tick for which the
// publisher was asleep is moved to when it woke, by at most timerSlack.
const (
	tick       = time.Millisecond
	timerSlack = 2 * time.Millisecond
)

// sender is a flow's publisher.
type sender struct {
	*Publisher
	r      *run
	id     int
	routes []route
	turn   int      // in routes
	sentTo []uint64 // by the route's queue: the next sequence number
	woke   time.Duration

	timed  []timedSpan // in order; those from oldest on are unconfirmed
	oldest int
}

// timedSpan is messages in a row that share their time.
type timedSpan struct {
	last  uint64 // its confirm tag
	count int
	sent  time.Duration
}

func (r *run) connectSenders() error {
	for id := range r.shape.Publishers {
		c, err := r.broker.Dial(r.ctx)
		if err != nil {
			return fmt.Errorf("publisher %d: %w", id+1, err)
		}
		s := &sender{r: r, id: id, routes: r.routesOf(id), sentTo: make([]uint64, r.shape.Queues)}
		if s.Publisher, err = NewPublisher(c, r.shape.Confirms); err != nil {
			return err
		}
		s.answered = s.noteAnswer
		r.senders = append(r.senders, s)
	}
	return nil
}

func (s *sender) run() error {
	defer s.Abort()
	shape := s.r.shape
	left := math.MaxInt
	if shape.Messages > 0 {
		left = (shape.Messages + shape.Publishers - 1 - s.id) / shape.Publishers
	}
	batch := min(s.Batch(s.routes[0].template), max(1, shape.InFlight/s.r.copies()))
	for first := true; left > 0; first = false {
		if err := s.awaitTick(); err != nil {
			return err
		}
		if err := s.awaitConsumers(); err != nil {
			return err
		}
		if s.stopped() {
			break
		}
		left -= s.send(min(batch, left))
		if err := s.MakeRoom(batch); err != nil {
			return err
		}
		// Without confirms nothing is read, so it would not learn that its messages are not allowed.
		if first && s.window == 0 {
			if err := s.Sync(); err != nil {
				return err
			}
		}
	}
	if err := s.Settle(); err != nil {
		return err
	}
	return s.Close()
}

func (s *sender) stopped() bool {
	select {
	case <-s.r.stop:
		return true
	default:
		return false
	}
}

// due returns when the next message is. The publishers take turns.
func (s *sender) due() time.Duration {
	before := float64(s.sent)*float64(s.r.shape.Publishers) + float64(s.id)
	return time.Duration(before*float64(time.Second/tick)/float64(s.r.shape.Rate)) * tick
}

// send adds the messages that are due, up to a number, and returns how many.
func (s *sender) send(most int) (count int) {
	now, paced := time.Since(s.r.start), s.r.shape.Rate > 0
	for stamp := (Stamp{Publisher: uint16(s.id), Sent: now}); count < most; count++ {
		if paced {
			if stamp.Sent = max(s.due(), s.woke); stamp.Sent > now {
				break
			}
		}
		route := s.routes[s.turn]
		if s.turn++; s.turn == len(s.routes) {
			s.turn = 0
		}
		stamp.Sequence = s.sentTo[route.queue]
		s.sentTo[route.queue]++
		if s.Publish(route.template, stamp); s.window > 0 {
			s.noteSent(stamp.Sent)
		}
	}
	s.r.published.Add(int64(count))
	return count
}

func (s *sender) noteSent(at time.Duration) {
	if n := len(s.timed); n == s.oldest || s.timed[n-1].sent != at {
		s.timed = append(s.timed, timedSpan{sent: at})
	}
	span := &s.timed[len(s.timed)-1]
	span.last, span.count = s.sent, span.count+1
}

// noteAnswer counts a message as confirmed when those written with it and before it are too.
func (s *sender) noteAnswer(confirmed, refused int) {
	if s.r.confirmed.Add(int64(confirmed)); refused > 0 {
		s.r.refused.Add(int64(refused))
		s.r.noteRoom()
	}
	for ; s.oldest < len(s.timed); s.oldest++ {
		span := s.timed[s.oldest]
		if s.unconfirmed.Len() > 0 && s.unconfirmed.Min() <= span.last {
			break
		}
		if span.sent >= s.r.shape.WarmUp {
			s.r.confirm.Record(time.Since(s.r.start)-span.sent, span.count)
		}
	}
	if s.oldest > len(s.timed)/2 {
		s.timed, s.oldest = s.timed[:copy(s.timed, s.timed[s.oldest:])], 0
	}
}

// awaitTick returns when a message is due, or it is time to stop. It takes confirms meanwhile.
func (s *sender) awaitTick() error {
	if s.r.shape.Rate == 0 || s.due() <= time.Since(s.r.start) {
		return nil
	}
	due := s.r.start.Add(s.due())
	defer func() { s.woke = min(time.Since(s.r.start), s.due()+timerSlack) }()
	if s.unconfirmed.Len() > 0 {
		_ = s.socket.SetReadDeadline(due) // Settle reports a closed socket
		err := s.Settle()
		_ = s.socket.SetReadDeadline(time.Time{})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		} else if err != nil {
			return err
		}
	}
	select {
	case <-time.After(time.Until(due)):
	case <-s.r.stop:
	case <-s.r.ctx.Done():
	}
	return context.Cause(s.r.ctx)
}

// awaitConsumers returns when they are not too far behind, or it is time to stop. It takes confirms meanwhile.
func (s *sender) awaitConsumers() error {
	waited := false
	for !s.r.shape.Backlog && s.r.owed() >= int64(s.r.shape.InFlight) {
		if s.unconfirmed.Len() > 0 {
			if err := s.readConfirm(); err != nil {
				return err
			}
			continue
		}
		select {
		case <-s.r.room:
			waited = true
		case <-s.r.stop:
			return nil
		case <-s.r.ctx.Done():
			return context.Cause(s.r.ctx)
		}
	}
	if waited {
		s.r.noteRoom() // for the next in line
	}
	return nil
}
