package mqtt

import (
	"errors"

	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/mqtt/packet"
)

// deliveries are how far a client has got with its messages of QoS 1 and 2. A
// new leader repeats each exchange from the step that the log has. What the
// client has seen of that is kept from it, and what it has answered is answered again:
//
//	The client has sent    The leader repeats PUBLISH       The leader repeats PUBREL
//	nothing                dropped                          passed on
//	PUBREC                 answered with PUBREC             passed on, unless it has been
//	its last answer        answered with PUBACK or PUBREC   answered with PUBCOMP
type deliveries struct {
	window int
	open   map[uint16]delivery
	// finished are the latest, since no more than a window of them can be missing from the log.
	finished   fifo.List[outcome]
	repeatable map[outcome]struct{} // those that the present leader may yet repeat
}

type delivery struct {
	place  uint64      // or 0 if that is not known, as for a shared subscription
	awaits packet.Type // from the client, but for a PUBREL
	// stale means that the present leader has not repeated it yet, and would not know what an answer is about.
	stale bool
	// reserved means that the leader keeps room for it, since its queue may have dropped it.
	reserved bool
	// raised means that the client has no more to do with it than a PUBACK, while the leader has repeated it at QoS 2.
	raised bool
}

// outcome is either the place of a message that was acknowledged, or an identifier that had its PUBCOMP.
type outcome struct {
	place uint64
	id    uint16
}

var errIDInUse = errors.New("the cluster's new leader has used a packet identifier that the client has yet to acknowledge")

// publish takes one from the leader. It reports whether that is news to the client, and otherwise may return an answer.
func (ds *deliveries) publish(p *packet.Publish, place uint64) (news bool, answer packet.Ack, err error) {
	first := packet.Ack{Type: packet.TypePuback, ID: p.ID}
	if p.QoS == 2 {
		first.Type = packet.TypePubrec
	}
	switch d := ds.open[p.ID]; {
	case d.stale && place != d.place && place != 0 && d.place != 0:
		return false, answer, errIDInUse
	case d.stale:
		if d.stale = false; d.awaits == packet.TypePubrel {
			answer = first
		} else {
			d.raised = d.awaits == packet.TypePuback && p.QoS == 2
		}
		ds.open[p.ID] = d
		return false, answer, nil
	case ds.recognise(outcome{place: place}):
		if p.QoS == 2 {
			put(&ds.open, p.ID, delivery{place: place, awaits: packet.TypePubrel, raised: true})
		}
		return false, first, nil
	case place != 0 && !p.Dup: // the repeats come first
		ds.repeatable = nil
	}
	put(&ds.open, p.ID, delivery{place: place, awaits: first.Type})
	return true, answer, nil
}

// hasHad is publish for a message that comes again at QoS 0, since its subscription has changed.
func (ds *deliveries) hasHad(place uint64) bool {
	for _, d := range ds.open {
		if d.stale && d.place == place {
			return true
		}
	}
	return ds.recognise(outcome{place: place})
}

// release is publish for a PUBREL.
func (ds *deliveries) release(id uint16) (news bool, answer packet.Ack) {
	d, open := ds.open[id]
	switch {
	case d.raised && d.awaits == packet.TypePubrel:
		delete(ds.open, id)
		ds.finish(outcome{id: id})
		fallthrough
	case !open && ds.recognise(outcome{id: id}):
		return false, packet.Ack{Type: packet.TypePubcomp, ID: id}
	}
	put(&ds.open, id, delivery{awaits: packet.TypePubcomp, reserved: d.reserved})
	return !d.stale || d.awaits != packet.TypePubcomp, answer
}

// recognise reports whether the client has finished with something that the leader repeats.
func (ds *deliveries) recognise(o outcome) bool {
	_, known := ds.repeatable[o]
	if known {
		delete(ds.repeatable, o)
		ds.finish(o)
	}
	return known
}

func (ds *deliveries) finish(o outcome) {
	if ds.finished.Push(o); ds.finished.Len() > ds.window {
		ds.finished.Pop()
	}
}

// acknowledge takes the client's PUBACK, PUBREC or PUBCOMP. It returns what the
// leader is to have for that now, if anything, and 1 if it is to have room back too.
func (ds *deliveries) acknowledge(a packet.Ack) (instead packet.Ack, room uint64) {
	d := ds.open[a.ID]
	if d.awaits != a.Type {
		return a, 0
	}
	if d.reserved {
		room, d.reserved = 1, false
	}
	if d.raised {
		a = packet.Ack{Type: packet.TypePubrec, ID: a.ID}
	}
	o := outcome{place: d.place}
	if a.Type == packet.TypePubcomp {
		o.id = a.ID
	}
	switch delete(ds.open, a.ID); {
	case a.Type == packet.TypePubrec && !a.Reason.Failed():
		d.awaits = packet.TypePubrel
		ds.open[a.ID] = d
	case o == outcome{}:
	case d.stale:
		put(&ds.repeatable, o, struct{}{})
	default:
		ds.finish(o)
	}
	if d.stale {
		return packet.Ack{}, room
	}
	return a, room
}

// repeat readies them for a new leader, and fills in its greeting.
func (ds *deliveries) repeat(g *greeting) {
	for o, ok := ds.finished.Pop(); ok; o, ok = ds.finished.Pop() {
		put(&ds.repeatable, o, struct{}{})
	}
	g.Held, g.Reserved = nil, 0
	for id, d := range ds.open {
		// The messages of a shared subscription have gone back to their queue, for any member.
		if d.stale = d.place != 0 || d.awaits != packet.TypePuback; !d.stale {
			g.Held = append(g.Held, id)
		}
		if d.reserved = d.place != 0 && d.awaits != packet.TypePubrel; d.reserved {
			g.Reserved++
		}
		ds.open[id] = d
	}
}
