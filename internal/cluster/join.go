package cluster

import (
	"context"
	"fmt"
	"slices"
)

type joinRequest struct {
	ID uint64 `json:"id"`
}

type joinAnswer struct {
	Refusal string `json:"refusal,omitempty"`
}

// join has the leader take this node as a learner, and installs its checkpoint.
func (m *Member) join(cluster, leader string, id uint64) error {
	m.mu.Lock()
	m.members.Cluster = cluster
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(m.ctx, 2*changeTimeout)
	defer cancel()
	switch answer, err := call[joinRequest, joinAnswer](ctx, m, leader, forJoin, &joinRequest{id}); {
	case err != nil:
		return obstaclef("cannot ask %s to join: %w", leader, rootCause(err))
	case answer.Refusal != "":
		return obstaclef("%s", answer.Refusal)
	}
	m.setProblem("this node is fetching the cluster's data")
	manifest, err := m.fetch(m.ctx, leader)
	if err != nil {
		return obstaclef("cannot fetch the data from %s: %w", leader, err)
	}
	return install(m.options.Disk, manifest, id, hardState{})
}

func (m *Member) answerJoin(l *Link) {
	var request joinRequest
	if Receive(l, &request) != nil {
		return
	}
	var answer joinAnswer
	if err := m.admit(node{Address: l.Hello.Address, Name: l.Hello.Name, ID: request.ID}); err != nil {
		answer.Refusal = err.Error()
	}
	_ = Send(l, &answer) // if it is lost, the node asks again
}

// admit takes a node as a learner. If it has been a member, that identity goes
// first: its votes and its promises were in the data that it no longer has.
func (m *Member) admit(n node) error {
	for admitted := false; !admitted; {
		err := m.changeMembers(m.ctx, func(g *group, members *membership) (*change, error) {
			old, listed := members.named(n.Address)
			namesake, taken := members.named(n.Name)
			switch admitted = old.ID == n.ID; {
			case admitted:
				return nil, nil
			case !listed && (!slices.Contains(m.options.Peers, n.Address) || slices.Contains(members.Removed, n.Address)):
				return nil, fmt.Errorf("%s is not a member of the cluster; run `warren cluster add %[1]s` on one", n.Address)
			case taken && namesake.Address != n.Address:
				return nil, fmt.Errorf("the name %s is taken by %s; set RABBITMQ_NODENAME", n.Name, namesake.Address)
			case old.ID == g.store.id:
				return nil, fmt.Errorf("%s is the leader's own address; correct cluster.address", n.Address)
			case old.ID != 0:
				return members.put(node{Address: n.Address, Name: old.Name}), nil
			}
			return members.put(n), nil
		})
		if err != nil {
			return err
		}
	}
	m.logger.Info("a node is joining", "node", n.Address)
	return nil
}
