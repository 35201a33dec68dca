package admin

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/config"
)

// changePatience bounds a change of the cluster, which takes a few round trips if it can be made at all.
const changePatience = 30 * time.Second

// AddNode lets the node at an address join.
func (u *Actor) AddNode(ctx context.Context, address string) error {
	if err := u.mayChangeCluster(); err != nil {
		return err
	}
	spelt, err := config.NodeAddress(address)
	if err != nil {
		return invalid("'%.100s' is not a node's cluster.address: %v", address, err)
	}
	return u.changeCluster(ctx, "invited a node", spelt, u.admin.options.Cluster.Add)
}

// RemoveNode takes a node, by its name or address, out of the cluster for good.
func (u *Actor) RemoveNode(ctx context.Context, node string) error {
	address, err := u.addressOf(node)
	if err != nil {
		return err
	}
	return u.changeCluster(ctx, "removed a node", address, u.admin.options.Cluster.Remove)
}

// TransferLeadership makes a node the leader, or with "" the fittest other one.
func (u *Actor) TransferLeadership(ctx context.Context, node string) error {
	err := u.mayChangeCluster()
	if node != "" {
		node, err = u.addressOf(node)
	}
	if err != nil {
		return err
	}
	return u.changeCluster(ctx, "handed the leadership over", node, u.admin.options.Cluster.Transfer)
}

func (u *Actor) mayChangeCluster() error {
	if err := u.Require(Administrator); err != nil || u.admin.InCluster() {
		return err
	}
	return invalid("this broker is not in a cluster; to make it the first node of one, set cluster.address and a secret, and restart it")
}

// addressOf finds a node for an actor who is to change the cluster.
func (u *Actor) addressOf(node string) (string, error) {
	if err := u.mayChangeCluster(); err != nil {
		return "", err
	}
	address, _ := config.NodeAddress(node) // a name is none
	nodes := u.admin.clusterStatus().Nodes
	for _, n := range nodes {
		if n.Address == address || titleOf(n) == node {
			return n.Address, nil
		}
	}
	return "", invalid("the cluster has no node '%.100s'; its nodes are %s", node, strings.Join(convert(nodes, titleOf), ", "))
}

func (u *Actor) changeCluster(ctx context.Context, done, address string, change func(context.Context, string) error) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	switch err := change(ctx, address); {
	case err == nil:
		u.audit(done, "node", address)
		return nil
	case errors.Is(err, cluster.ErrUnknownNode):
		return invalid("%v", err)
	case errors.Is(err, cluster.ErrRefused):
		return refusal(Conflict, "%v", err)
	default:
		return refusal(Unavailable, "%v; `warren cluster status` shows whether the change was made", err)
	}
}
