package cluster

import "errors"

// Role is what a node does in its cluster.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	Learner  Role = "learner" // it is catching up, and has no vote yet
	Invited  Role = "invited" // it has been added, and has yet to join
)

// Status is the cluster as one node sees it.
type Status struct {
	Self   string `json:"self"`   // this node's address
	Leader string `json:"leader"` // its address, or empty while this node knows of none
	// Problem says why this node cannot serve clients, and is empty if it can.
	Problem string `json:"problem"`
	Term    uint64 `json:"term"`
	Commit  uint64 `json:"commit_index"`
	// LastTerm and LastIndex are where this node's own log ends.
	LastTerm  uint64       `json:"last_term"`
	LastIndex uint64       `json:"last_index"`
	Nodes     []NodeStatus `json:"nodes"` // by address
}

// NodeStatus is one node of a Status. Only the leader knows Reachable and the
// lag of all; another node fills them in for itself and its leader.
type NodeStatus struct {
	Address   string `json:"address"`
	Name      string `json:"name"` // such as "rabbit@host"; empty until it has joined
	Role      Role   `json:"role"`
	Reachable bool   `json:"reachable"`
	// LagEntries counts the committed entries of the log that it has not stored.
	LagEntries uint64 `json:"lag_entries"`
	// SnapshotBytes is the size of the snapshot that it is being sent, or 0, and SnapshotSent how much of that it has.
	SnapshotBytes int64 `json:"snapshot_bytes"`
	SnapshotSent  int64 `json:"snapshot_sent"`
}

// The errors that an operator's requests wrap.
var (
	ErrNoLeader    = errors.New("the cluster has no leader")
	ErrUnknownNode = errors.New("no such node")
	ErrRefused     = errors.New("refused")
)
