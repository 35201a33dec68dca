package routing

import (
	"math/big"
	"slices"

	"github.com/warren/warren/internal/wire"
)

const (
	// hashGroups bounds the first draw of a match. It is large enough that the
	// destinations of an ordinary exchange seldom share a group.
	hashGroups = 1024

	// maxWeight stands in for any larger weight, so that sums stay exact.
	maxWeight = 1 << 40
)

// consistentHash sends each message to one destination, chosen by a hash in
// proportion to the weights that the binding keys give.
//
// A destination's name puts it in a group. A match draws a group and then one
// of its members, which costs about a thousand steps for 100,000 destinations.
// When a destination that has a group to itself comes or goes, only its own
// keys move; otherwise less than as many again move to or from its group.
type consistentHash[D comparable] struct {
	source  hashSource
	name    func(D) string
	draw    draw[*hashGroup[D]]
	groups  shrinkingMap[uint64, *hashGroup[D]]
	members shrinkingMap[D, *hashMember[D]]
}

type hashGroup[D comparable] struct {
	draw   draw[*hashMember[D]]
	id     uint64
	place  int    // in the exchange's draw
	weight uint64 // of all members
}

type hashMember[D comparable] struct {
	destination D
	group       *hashGroup[D]
	place       int // in the group's draw

	// One for each binding, in ascending order. Only one binding counts: in
	// RabbitMQ the oldest, and here, where age is unknown, the lightest.
	weights []uint64
}

func (h *hashMember[D]) weight() uint64 {
	if len(h.weights) == 0 {
		return 0
	}
	return h.weights[0]
}

func parseWeight(key string) (uint64, error) {
	n, ok := new(big.Int).SetString(key, 10)
	switch {
	case !ok:
		return 0, wire.Errorf(wire.PreconditionFailed, "The binding key must be an integer: %s", erlangBinary(key))
	case n.Sign() <= 0:
		return 0, wire.Errorf(wire.PreconditionFailed, "The binding key must be greater than 0")
	case !n.IsUint64():
		return maxWeight, nil
	}
	return min(n.Uint64(), maxWeight), nil
}

func (m *consistentHash[D]) KeyOnly() bool { return m.source.part == hashKey }

func (*consistentHash[D]) Check(key string, _ wire.Table) error {
	_, err := parseWeight(key)
	return err
}

func (m *consistentHash[D]) Add(b Binding[D]) {
	weight, _ := parseWeight(b.Key) // Check has accepted it
	member := m.members.items[b.Destination]
	if member == nil {
		member = m.join(b.Destination)
	}
	before := member.weight()
	i, _ := slices.BinarySearch(member.weights, weight+1)
	member.weights = slices.Insert(member.weights, i, weight)
	m.reweigh(member, before)
}

func (m *consistentHash[D]) Remove(b Binding[D]) {
	weight, _ := parseWeight(b.Key)
	member := m.members.items[b.Destination]
	before := member.weight()
	i, _ := slices.BinarySearch(member.weights, weight+1)
	member.weights = shrink(slices.Delete(member.weights, i-1, i))
	m.reweigh(member, before)
	if len(member.weights) == 0 {
		m.leave(member)
	}
}

func (m *consistentHash[D]) join(d D) *hashMember[D] {
	seed := stableHash(m.name(d))
	id := seed % hashGroups
	group := m.groups.items[id]
	if group == nil {
		group = &hashGroup[D]{id: id}
		group.place = m.draw.enter(mix(^id), group)
		m.groups.put(id, group)
	}
	member := &hashMember[D]{destination: d, group: group}
	// Mixed again, or a routing key equal to the name would cancel the seed.
	member.place = group.draw.enter(mix(seed), member)
	m.members.put(d, member)
	return member
}

func (m *consistentHash[D]) leave(member *hashMember[D]) {
	group := member.group
	group.draw.leave(member.place).place = member.place
	m.members.remove(member.destination)
	if group.weight == 0 {
		m.draw.leave(group.place).place = group.place
		m.groups.remove(group.id)
	}
}

func (m *consistentHash[D]) reweigh(member *hashMember[D], before uint64) {
	group := member.group
	group.weight = group.weight - before + member.weight()
	group.draw.tickets[member.place].weight = float64(member.weight())
	m.draw.tickets[group.place].weight = float64(group.weight)
}

func (m *consistentHash[D]) Match(dst []D, key []byte, props wire.Properties) []D {
	if len(m.draw.owners) == 0 {
		return dst
	}
	hash := m.source.hash(key, props)
	return append(dst, m.draw.winner(hash).draw.winner(hash).destination)
}
