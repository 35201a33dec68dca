package record

import (
	"errors"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
)

// LaneID names the messages of one priority in one queue. Within a lane, a
// message has a position, and positions rise in the order of arrival.
type LaneID struct {
	Queue    uint64
	Priority uint8
}

func (c *codec) lane(id *LaneID) {
	number(c, &id.Queue)
	number(c, &id.Priority)
}

// Publish puts the same messages into several lanes.
type Publish struct {
	Targets []Target
	// Size is the length of the messages, which follow the record. Whoever
	// encodes it adds them, so that they need not be copied here.
	Size int
	// Messages is set by decoding, and borrows the input.
	Messages []byte
}

// Target is where the first of the messages went; the others follow it.
type Target struct {
	LaneID
	Position uint64
}

func (*Publish) kind() kind { return kindPublish }
func (r *Publish) fields(c *codec) {
	list(c, &r.Targets, func(c *codec, t *Target) {
		c.lane(&t.LaneID)
		c.position(&t.Position)
	})
	if !c.decoding {
		number(c, &r.Size)
		return
	}
	r.Messages = c.blob(nil)
	r.Size = len(r.Messages)
	if _, ok := message.Count(r.Messages); !ok {
		c.fail(errors.New("it holds a malformed message"))
	}
}

// Reason is why a message left its queue without being acknowledged.
type Reason uint8

// The reasons. The first four are those of the x-death header.
const (
	Rejected Reason = iota + 1
	Expired
	MaxLength
	DeliveryLimit
	Cycle      // a dead letter would have come back to a queue that it died in
	Unroutable // no queue is bound for a dead letter
	Refused    // the queue for a dead letter is full
	Damaged
	Reasons // one more than the last
)

func (r Reason) String() string {
	return [Reasons]string{"", "rejected", "expired", "maxlen", "delivery_limit",
		"dead_letter_cycle", "dead_letter_unroutable", "dead_letter_refused", "damaged"}[r]
}

// State is where a message stands in its lane.
type State uint8

// The states. Beside these there are those of Parked and Leaving.
const (
	Active State = iota // ready, or delivered and not yet settled
	Gone
	Waiting // requeued, and not ready until its back-off is over

	parked  State = 1 << 4
	leaving State = 2 << 4
	reason  State = 1<<4 - 1
)

// Parked is the state of a message that died with nowhere to go, and is kept.
func Parked(r Reason) State { return parked | State(r) }

// Leaving is the state of a message that will be dead-lettered once its body is at hand.
func Leaving(r Reason) State { return leaving | State(r) }

// IsParked reports whether s comes from Parked.
func (s State) IsParked() bool { return s&^reason == parked }

// IsLeaving reports whether s comes from Leaving.
func (s State) IsLeaving() bool { return s&^reason == leaving }

// Reason returns the reason of a parked or leaving state.
func (s State) Reason() Reason { return Reason(s & reason) }

func (c *codec) state(s *State) {
	number(c, s)
	aside := (s.IsParked() || s.IsLeaving()) && s.Reason() > 0 && s.Reason() < Reasons
	if *s > Waiting && !aside {
		c.fail(errors.New("it has an unknown state"))
	}
}

// Move changes the state of messages.
type Move struct {
	LaneID
	From, To  State
	Positions positions.Set
	BodyBytes int64 // of them all, so that replay need not read them
}

func (*Move) kind() kind { return kindMove }
func (r *Move) fields(c *codec) {
	c.lane(&r.LaneID)
	c.state(&r.From)
	c.state(&r.To)
	c.set(&r.Positions)
	number(c, &r.BodyBytes)
}

// Returns says how often a message has come back from a consumer.
type Returns struct {
	LaneID
	Position uint64
	Count    uint32
}

func (*Returns) kind() kind { return kindReturns }
func (r *Returns) fields(c *codec) {
	c.lane(&r.LaneID)
	c.position(&r.Position)
	number(c, &r.Count)
}

// Retry says when the back-off of a message in the state Waiting ends.
type Retry struct {
	LaneID
	Position  uint64
	BodySize  uint32
	DueMillis int64
}

func (*Retry) kind() kind { return kindRetry }
func (r *Retry) fields(c *codec) {
	c.lane(&r.LaneID)
	c.position(&r.Position)
	number(c, &r.BodySize)
	number(c, &r.DueMillis)
}
