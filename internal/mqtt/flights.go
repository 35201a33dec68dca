package mqtt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/queue"
)

// A message that is sent again must have its first packet identifier. That is
// derived from its position in the session's queue, so it survives a crash
// without being stored. Only if it is taken does the message get a spare one,
// which is then pinned to it by a note. Shared subscriptions use spares too.
// A message of QoS 2 is always pinned, so that the client can be told to forget
// the identifier even if a limit or a purge takes the message from its queue.
const derivedIDs = 1 << 15

// flights are the deliveries that the client has not finished with.
type flights struct {
	byID      map[uint16]flight
	pinned    map[uint64]uint16 // by position: those of an earlier connection that are yet to be sent again
	revived   map[uint64]bool   // by position: those that were sent again from their keepsakes
	lastSpare uint16
}

type flight struct {
	tag, position uint64      // the tag is 0 if its queue no longer has it
	keepsake      keepsake    // from an earlier connection
	awaits        packet.Type // 0 until it is sent again
	noted         bool
	exact         bool // an earlier connection sent it at QoS 2
}

// start gives a delivery its identifier, and reports whether that has to be pinned.
func (fs *flights) start(e *queue.Event, qos uint8, own, stored bool) (id uint16, pin bool) {
	f := flight{tag: e.Tag, position: e.Position, awaits: packet.TypePuback}
	if qos == 2 {
		f.awaits = packet.TypePubrec
	}
	if own {
		if id, f.noted = fs.pinned[e.Position]; f.noted {
			delete(fs.pinned, e.Position)
			fs.byID[id] = f
			return id, false
		}
		id, f.noted = uint16(e.Position%derivedIDs)+1, stored && qos == 2
	}
	for _, taken := fs.byID[id]; taken || id == 0; _, taken = fs.byID[id] {
		fs.lastSpare = (fs.lastSpare + 1) % (derivedIDs - 1)
		id, f.noted = derivedIDs+1+fs.lastSpare, own && stored
	}
	put(&fs.byID, id, f)
	return id, f.noted
}

// beganAtQoS2 reports whether a delivery has to go on so, whatever has become of its subscription.
func (fs *flights) beganAtQoS2(e *queue.Event) bool {
	id, pinned := fs.pinned[e.Position]
	return pinned && fs.byID[id].exact && hasOwnPosition(e)
}

// hasOwnPosition reports whether a delivery is from the session's persistent messages. Others are numbered apart.
func hasOwnPosition(e *queue.Event) bool {
	return !isShared(e.Consumer) && e.Message.Message().Is(message.Persistent)
}

// unpinBefore frees the identifiers of messages that have left the queue since they were sent.
func (fs *flights) unpinBefore(position uint64) (freed []uint16) {
	for at, id := range fs.pinned {
		if at < position {
			delete(fs.pinned, at)
			delete(fs.byID, id)
			freed = append(freed, id)
		}
	}
	return freed
}

// acknowledge handles a PUBACK, PUBREC or PUBCOMP.
func (c *connection) acknowledge(ack packet.Ack) error {
	releases := ack.Type == packet.TypePubrec && !ack.Reason.Failed()
	c.mu.Lock()
	f, known := c.flights.byID[ack.ID]
	switch {
	case f.awaits != ack.Type:
	case releases:
		c.flights.byID[ack.ID] = flight{position: f.position, awaits: packet.TypePubcomp, noted: c.session.stored}
	default:
		delete(c.flights.byID, ack.ID)
	}
	c.mu.Unlock()

	pubrel := answer{Ack: packet.Ack{Type: packet.TypePubrel, ID: ack.ID}}
	switch {
	case f.awaits == ack.Type:
	case releases && f.awaits == packet.TypePubcomp:
		c.answer(pubrel)
		return nil
	case releases && !known && !c.session.resumed: // in a resumed one, the message may be about to be sent again
		pubrel.Reason = packet.UnknownPacketID
		c.answer(pubrel)
		return nil
	default:
		return nil
	}
	if ack.Type != packet.TypePubcomp {
		c.inbound.tally[Acknowledged]++
	}
	if releases {
		// The message goes and the note comes in one entry of the log, before the client may forget the identifier.
		if f.tag != 0 {
			c.session.releasing++
			c.adjustWindow()
			c.channel.Settle(f.tag, false, queue.Ack, 0)
		}
		if err := c.noteConfirmed(engine.Always, flightNote, ack.ID, flightValue(packet.TypePubcomp, f.position)); err != nil {
			return err
		}
		c.answer(pubrel)
		return nil
	}
	if f.noted {
		c.channel.Note(c.session.queue, packetNote(flightNote, ack.ID), "")
	}
	if f.tag == 0 {
		c.session.releasing--
		c.adjustWindow()
	} else {
		c.channel.Settle(f.tag, false, queue.Ack, 0)
	}
	return nil
}

// adjustWindow lets the queues deliver what the client has room for. A message
// that awaits its PUBCOMP has left its queue, but still takes room.
func (c *connection) adjustWindow() {
	s := &c.session
	room := s.window - s.releasing
	if room > 0 {
		c.channel.SetPrefetch(room, true)
	}
	if paused := room <= 0; paused != s.paused {
		s.paused = paused
		c.channel.Pause(paused)
	}
}

// appendUnfinished appends what a resumed session has had no answer to, and
// that its queue will not deliver again. Nothing has been delivered yet.
func (c *connection) appendUnfinished(b []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	byID := c.flights.byID
	for _, id := range slices.SortedFunc(maps.Keys(byID), func(a, b uint16) int { return cmp.Compare(byID[a].position, byID[b].position) }) {
		if byID[id].awaits == packet.TypePubcomp {
			b = packet.Ack{Type: packet.TypePubrel, ID: id}.Append(b, c.version)
		} else {
			b = c.reviveLocked(b, id)
		}
	}
	return b
}
