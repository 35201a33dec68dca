package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// membership is who is in a cluster. Every change of Raft's configuration
// carries the whole of it. A value is never changed, only replaced.
type membership struct {
	Cluster string   `json:"cluster"` // tells one cluster from another with the same secret
	Version uint64   `json:"version"`
	Nodes   []node   `json:"nodes"`             // by address
	Removed []string `json:"removed,omitempty"` // the addresses that may not join again uninvited
	// Forming keeps clients out until a majority of the first nodes have a vote.
	Forming bool `json:"forming,omitempty"`
}

type node struct {
	Address string `json:"address"`
	Name    string `json:"name,omitempty"`
	ID      uint64 `json:"id,omitempty"` // Raft's, and new with each copy of the data; 0 while it is only invited
	Voter   bool   `json:"voter,omitempty"`
}

// newID returns a number that is not 0, nor one of the two highest, which Raft reserves.
func newID() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	return binary.LittleEndian.Uint64(random[:])>>12 | 1
}

func (m *membership) find(wanted func(node) bool) (node, bool) {
	if at := slices.IndexFunc(m.Nodes, wanted); at >= 0 {
		return m.Nodes[at], true
	}
	return node{}, false
}

func (m *membership) withID(id uint64) (node, bool) {
	return m.find(func(n node) bool { return n.ID == id && id != 0 })
}

// named takes an address or a name.
func (m *membership) named(name string) (node, bool) {
	return m.find(func(n node) bool { return name != "" && (n.Address == name || n.Name == name) })
}

func (m *membership) confState() *pb.ConfState {
	state := &pb.ConfState{}
	for _, n := range m.Nodes {
		if n.Voter {
			state.Voters = append(state.Voters, n.ID)
		} else if n.ID != 0 {
			state.Learners = append(state.Learners, n.ID)
		}
	}
	return state
}

// change is a step from one membership to the next.
type change struct {
	kind pb.ConfChangeType
	id   uint64 // 0 if Raft's configuration stays as it is
	next membership
}

// drop takes a node's row out.
func (m *membership) drop(n node) *change {
	c := &change{pb.ConfChangeRemoveNode, n.ID, *m}
	c.next.Version++
	c.next.Nodes = slices.DeleteFunc(slices.Clone(m.Nodes), func(other node) bool { return other.Address == n.Address })
	return c
}

// put adds a node's row, or replaces it. If it has an id, the old row may have no other.
func (m *membership) put(n node) *change {
	old, _ := m.named(n.Address)
	c := m.drop(node{Address: n.Address, ID: old.ID})
	switch {
	case n.Voter:
		c.kind, c.id = pb.ConfChangeAddNode, n.ID
	case n.ID != 0:
		c.kind, c.id = pb.ConfChangeAddLearnerNode, n.ID
	}
	next := &c.next
	next.Nodes = append(next.Nodes, n)
	slices.SortFunc(next.Nodes, func(a, b node) int { return cmp.Compare(a.Address, b.Address) })
	next.Removed = slices.DeleteFunc(slices.Clone(m.Removed), func(address string) bool { return address == n.Address })
	next.Forming = m.Forming && 2*len(next.confState().GetVoters()) <= len(next.Nodes)
	return c
}

func (c *change) entry() *pb.Entry {
	_, data, _ := pb.MarshalConfChange(&pb.ConfChange{Type: &c.kind, NodeId: &c.id, Context: toJSON(&c.next)}) // no field can fail
	return &pb.Entry{Type: pb.EntryConfChange.Enum(), Data: data}
}

// state is what a node keeps in its manifest, beside the index that this covers.
type state struct {
	ID        uint64     `json:"id"`
	EntryTerm uint64     `json:"entry_term"` // at that index
	Members   membership `json:"members"`    // likewise
	Term      uint64     `json:"term"`
	Vote      uint64     `json:"vote"`
}

// toJSON is for this package's own types, of which none can fail.
func toJSON[T any](value *T) []byte {
	text, _ := json.Marshal(value)
	return text
}
