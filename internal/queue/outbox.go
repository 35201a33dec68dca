package queue

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/message"
)

const (
	// outboxBytes bounds the deliveries that are assigned to a connection but
	// not yet collected, so that a stuck client ties up next to nothing.
	outboxBytes = 512 << 10
	// eventBytes is roughly what an event adds to its message on the wire.
	eventBytes = 48
	// pinnedBytes bounds the chunks that they keep alive, which other traffic may have filled.
	pinnedBytes = 4 << 20
)

// EventKind tells events apart.
type EventKind uint8

// The kinds of event, with the fields that they use besides Channel.
const (
	Deliver    EventKind = iota // Consumer, Tag, Position, Message, Redelivered, Returns
	GetOk                       // as Deliver, and Remaining
	Returned                    // Message: it was mandatory, and no queue took it
	Confirmed                   // Tag: the publishes up to it are safe
	Refused                     // Tag: the publishes since the last confirm, up to it, were turned away
	Subscribed                  // Consumer
	Cancelled                   // Consumer: the broker ended it
	Failed                      // Channel.Failure has the cause
	Blocked                     // as Posted, with the reason why publishing has to wait
	Unblocked
	Posted // Tag is the length of the next part of Events.Posted

	// Only a relayed outbox has these, and front ends pass over them.
	channelChanged
	consumerChanged
	settled
	takenBack
)

// Event is something that a client has to be told.
type Event struct {
	Kind        EventKind
	Redelivered bool
	Multiple    bool   // a confirm covers more than one publish
	priority    uint8  // of its lane
	Returns     uint32 // how often the message came back, if its queue counts that
	Remaining   uint32
	Tag         uint64
	Position    uint64 // in its lane, which tells a redelivery from another message
	Channel     *Channel
	Consumer    *Consumer
	Message     message.Ref
}

// Place tells a delivery's message from every other of its queue, and is never 0.
func (e *Event) Place() uint64 { return (e.Position+1)<<8 | uint64(e.priority) }

// Events is a batch of events, in order. It keeps their messages alive until Release.
type Events struct {
	List   []Event
	Posted []byte
	Bytes  int // about their size on the wire

	pinned     int // the size of chunks
	replyBytes int // the part that is not deliveries
	chunks     []*message.Chunk
	pool       *sync.Pool
}

// Release ends the use of the events. It needs no lock.
func (es *Events) Release() {
	for _, c := range es.chunks {
		c.Release()
	}
	clear(es.chunks)
	clear(es.List)
	*es = Events{List: es.List[:0], Posted: es.Posted[:0], chunks: es.chunks[:0], pool: es.pool}
	if es.pool != nil {
		es.pool.Put(es)
	}
}

// PostedEvents returns what an outbox would hold after one Post.
func PostedEvents(bytes []byte) *Events {
	return &Events{List: []Event{{Kind: Posted, Tag: uint64(len(bytes))}}, Posted: slices.Clone(bytes), Bytes: len(bytes)}
}

// Outbox collects the events of one connection.
type Outbox struct {
	// Wake is called, outside the engine's lock, when the outbox is no longer
	// empty. With inline it may do a little work before it returns.
	Wake func(inline bool)

	scheduler *Scheduler
	events    *Events // nil while empty
	waiting   waitingList
	clogged   atomic.Bool
	relay     *relay // or nil
}

// NewOutbox returns an empty outbox.
func NewOutbox(s *Scheduler, wake func(inline bool)) *Outbox {
	o := &Outbox{Wake: wake, scheduler: s}
	o.waiting.room = o
	return o
}

// Size returns Bytes of the events that wait.
func (o *Outbox) Size() int {
	if o.events == nil {
		return 0
	}
	return o.events.Bytes
}

// Clogged reports, without the lock, that so many answers wait to be collected
// that the client's further requests should wait too.
func (o *Outbox) Clogged() bool { return o.clogged.Load() }

func (o *Outbox) grow(kind EventKind, bytes int) {
	es := o.events
	if es.Bytes += bytes; kind != Deliver {
		if es.replyBytes += bytes; es.replyBytes > outboxBytes {
			o.clogged.Store(true)
		}
	}
}

func (o *Outbox) full() bool {
	if r := o.relay; r != nil {
		return r.absent || r.told-r.collected+uint64(o.Size()) >= RelayWindowBytes
	}
	return o.events != nil && (o.events.Bytes >= outboxBytes || o.events.pinned >= pinnedBytes)
}

// Collect takes the events, or nil. It reports whether consumers were waiting
// for the room, in which case their queues must get a turn.
func (o *Outbox) Collect() (events *Events, more bool) {
	events, more = o.events, o.waiting.len() > 0
	o.events = nil
	o.clogged.Store(false)
	o.waiting.offer(o.scheduler)
	return events, more
}

func (o *Outbox) open() {
	s := o.scheduler
	if o.events, _ = s.events.Get().(*Events); o.events == nil {
		o.events = &Events{pool: &s.events}
	}
	if o.relay != nil {
		s.Relayed = append(s.Relayed, o)
	} else {
		s.Woken = append(s.Woken, o)
	}
}

// add returns the new event, to be filled in before the next is added.
func (o *Outbox) add(kind EventKind, ch *Channel) *Event {
	if o.events == nil {
		o.open()
	}
	es := o.events
	o.grow(kind, eventBytes)
	if len(es.List) == cap(es.List) {
		es.List = append(es.List, Event{})
	} else {
		es.List = es.List[:len(es.List)+1] // Release has cleared it
	}
	e := &es.List[len(es.List)-1]
	e.Kind, e.Channel = kind, ch
	return e
}

func (o *Outbox) addMessage(kind EventKind, ch *Channel, ref message.Ref) *Event {
	e := o.add(kind, ch)
	e.Message = ref
	es := o.events
	o.grow(kind, int(ref.Size))
	// Several publishers fill several chunks by turns, so look back a little.
	if n := len(es.chunks); n == 0 || es.chunks[n-1] != ref.Chunk && !slices.Contains(es.chunks[max(n-16, 0):], ref.Chunk) {
		ref.Chunk.Retain()
		es.chunks = append(es.chunks, ref.Chunk)
		if es.pinned += len(ref.Chunk.Bytes); kind != Deliver && es.pinned > pinnedBytes {
			o.clogged.Store(true)
		}
	}
	return e
}

// Post adds bytes of the front end's own, to go out in order with the events.
func (o *Outbox) Post(bytes []byte) { o.addBytes(Posted, bytes) }

// Block says why publishing has to wait, or with no reason that it may go on.
func (o *Outbox) Block(reason string) {
	if reason == "" {
		o.add(Unblocked, nil)
	} else {
		o.addBytes(Blocked, []byte(reason))
	}
}

func (o *Outbox) addBytes(kind EventKind, bytes []byte) {
	o.add(kind, nil).Tag = uint64(len(bytes))
	o.events.Posted = append(o.events.Posted, bytes...)
	o.grow(kind, len(bytes))
}

// Return hands an unroutable message back.
func (ch *Channel) Return(ref message.Ref) { ch.outbox.addMessage(Returned, ch, ref) }

// Confirm answers count publishes, the last of which has the number tag.
func (ch *Channel) Confirm(tag uint64, count int, accepted bool) {
	kind := Refused
	if accepted {
		kind = Confirmed
	}
	if es := ch.outbox.events; es != nil {
		if last := &es.List[len(es.List)-1]; last.Kind == kind && last.Channel == ch {
			last.Tag, last.Multiple = tag, true
			return
		}
	}
	e := ch.outbox.add(kind, ch)
	e.Tag, e.Multiple = tag, count > 1
}
