package mqtt

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/mqtt/packet"
)

// requests are what a client has sent and no leader has answered yet, which
// the next leader is sent again. That one skips the publishes that the log has
// already, and any other request does no harm twice.
type requests struct {
	version packet.Version
	count   uint64
	bytes   int // about what they take

	// Each kind is answered in order.
	publishes, releases, subscribes, unsubscribes, pings fifo.List[request]
	closing                                              fifo.List[request] // those that end the connection

	retired, committed uint64            // numbers of publishes
	aliases            map[uint16][]byte // that the retired ones have set
	subacked           bool              // the client has the answer to the first of the subscribes
}

type request struct {
	serial uint64
	packet []byte
}

const requestBytes = 32

// add keeps a whole packet.
func (rs *requests) add(whole []byte) {
	list := &rs.closing
	switch packet.Header(whole[0]).Type() {
	case packet.TypePublish:
		list = &rs.publishes
	case packet.TypePubrel:
		list = &rs.releases
	case packet.TypeSubscribe:
		list = &rs.subscribes
	case packet.TypeUnsubscribe:
		list = &rs.unsubscribes
	case packet.TypePingreq:
		list = &rs.pings
	}
	rs.count, rs.bytes = rs.count+1, rs.bytes+len(whole)+requestBytes
	list.Push(request{rs.count, whole})
}

func (rs *requests) drop(list *fifo.List[request]) []byte {
	r, ok := list.Pop()
	if ok {
		rs.bytes -= len(r.packet) + requestBytes
	}
	if list.Len() == 0 && modest(list.All()) == nil { // a burst has stretched it
		*list = fifo.List[request]{}
	}
	return r.packet
}

// answer takes a packet from the leader, and reports whether it is news to the client.
func (rs *requests) answer(t packet.Type) (news bool) {
	switch t {
	case packet.TypePuback, packet.TypePubrec:
		for rs.publishes.Len() > 0 && rs.retire() == 0 {
			continue
		}
		rs.commit(rs.committed)
	case packet.TypePubcomp:
		rs.drop(&rs.releases)
	case packet.TypeSuback: // its retained messages are still to be queued
		news, rs.subacked = !rs.subacked, true
		return news
	case packet.TypeUnsuback:
		rs.drop(&rs.unsubscribes)
	case packet.TypePingresp:
		rs.drop(&rs.pings)
	}
	return true
}

func (rs *requests) subscribed() {
	rs.drop(&rs.subscribes)
	rs.subacked = false
}

// commit lets go of the publishes of QoS 0 up to a number, as far as none that awaits its answer is before them.
func (rs *requests) commit(number uint64) {
	rs.committed = number
	for p := rs.publishes.Front(); p != nil && rs.retired < number && packet.Header(p.packet[0]).QoS() == 0; p = rs.publishes.Front() {
		rs.retire()
	}
}

// retire drops the first publish, and returns its QoS.
func (rs *requests) retire() uint8 {
	whole := rs.drop(&rs.publishes)
	if rs.retired++; rs.version == packet.V5 {
		var p packet.Publish
		h, body, _, _ := packet.Split(whole, len(whole))
		_ = p.Parse(h, body, rs.version) // the leader has taken it
		if alias, ok := p.Properties.Get(packet.TopicAlias); ok && len(p.Topic) > 0 {
			put(&rs.aliases, uint16(alias.Number), bytes.Clone(p.Topic))
		}
	}
	return packet.Header(whole[0]).QoS()
}

// repeat fills in a greeting, and returns the packets to follow it.
func (rs *requests) repeat(g *greeting) (b []byte) {
	g.Published, g.Aliases, g.Resubscribes = rs.retired, rs.aliases, rs.subscribes.Len()
	all := slices.Concat(rs.publishes.All(), rs.releases.All(), rs.subscribes.All(), rs.unsubscribes.All(), rs.pings.All(), rs.closing.All())
	slices.SortFunc(all, func(a, b request) int { return cmp.Compare(a.serial, b.serial) })
	for _, r := range all {
		b = append(b, r.packet...)
	}
	return b
}
