package mqtt

import (
	"errors"

	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/mqtt/packet"
)

// deliveries are how far a client has got with its messages of QoS 1 and 2. A
// new leader repeats each exchange from the step that the log has. What the
// client has seen of that is kept from it, and what it has answered is answered again.
type deliveries struct {
	window int
	open   map[uint16]delivery
	// finished are the latest, since no more than a window of them can be missing from the log.
	finished fifo.List[outcome]
	doubted  map[outcome]struct{} // those that the present leader may yet repeat
}

type delivery struct {
	place  uint64      // or 0 if that is not known, as for a shared subscription
	awaits packet.Type // from the client, but for a PUBREL
	// stale means that the present leader has not repeated it yet, and would not know what an answer is about.
	stale bool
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
		d.stale = false
		if ds.open[p.ID] = d; d.awaits == packet.TypePubrel {
			answer = first
		}
		return false, answer, nil
	case ds.confirm(outcome{place: place}):
		if p.QoS == 2 { // the client has refused it
			first.Reason = packet.Unspecified
		}
		return false, first, nil
	case place != 0 && !p.Dup: // the repeats come first
		ds.doubted = nil
	}
	put(&ds.open, p.ID, delivery{place: place, awaits: first.Type})
	return true, answer, nil
}

// release is publish for a PUBREL.
func (ds *deliveries) release(id uint16) (news bool, answer packet.Ack) {
	d, open := ds.open[id]
	if !open && ds.confirm(outcome{id: id}) {
		return false, packet.Ack{Type: packet.TypePubcomp, ID: id}
	}
	put(&ds.open, id, delivery{awaits: packet.TypePubcomp})
	return !d.stale || d.awaits != packet.TypePubcomp, answer
}

// confirm reports whether the client has finished with something that the leader repeats.
func (ds *deliveries) confirm(o outcome) bool {
	_, doubted := ds.doubted[o]
	if doubted {
		delete(ds.doubted, o)
		ds.finish(o)
	}
	return doubted
}

func (ds *deliveries) finish(o outcome) {
	if ds.finished.Push(o); ds.finished.Len() > ds.window {
		ds.finished.Pop()
	}
}

// acknowledge takes the client's PUBACK, PUBREC or PUBCOMP, and reports whether the leader is to have it now.
func (ds *deliveries) acknowledge(a packet.Ack) bool {
	d := ds.open[a.ID]
	if d.awaits != a.Type {
		return true
	}
	if a.Type == packet.TypePubrec && !a.Reason.Failed() {
		d.awaits = packet.TypePubrel
		ds.open[a.ID] = d
		return !d.stale
	}
	delete(ds.open, a.ID)
	o := outcome{place: d.place}
	if a.Type == packet.TypePubcomp {
		o.id = a.ID
	}
	switch {
	case o == outcome{}:
	case d.stale:
		put(&ds.doubted, o, struct{}{})
	default:
		ds.finish(o)
	}
	return !d.stale
}

// doubt readies them for a new leader, and returns the identifiers that it will not repeat:
// the messages of a shared subscription have gone back to their queue, for any member.
func (ds *deliveries) doubt() (held []uint16) {
	for o, ok := ds.finished.Pop(); ok; o, ok = ds.finished.Pop() {
		put(&ds.doubted, o, struct{}{})
	}
	for id, d := range ds.open {
		if d.stale = d.place != 0 || d.awaits != packet.TypePuback; !d.stale {
			held = append(held, id)
		}
		ds.open[id] = d
	}
	return held
}
