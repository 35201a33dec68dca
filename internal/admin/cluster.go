package admin

import (
	"context"

	"github.com/warren/warren/internal/cluster"
)

// Cluster is the cluster that a node belongs to. Any goroutine may call it.
// Add, Remove and Transfer work on the leader, and take a node by its address or its name.
type Cluster interface {
	// Status returns this node's view, and does not wait.
	Status() cluster.Status
	Add(ctx context.Context, address string) error
	Remove(ctx context.Context, node string) error
	// Transfer makes a node the leader, or with "" the fittest one.
	Transfer(ctx context.Context, node string) error
	// Ask makes a GET of a path and query on another node's operator API, which
	// answers itself. Any status but 200 is an error.
	Ask(ctx context.Context, address, path string) ([]byte, error)
}

// OwnView returns the cluster as this node sees it, which takes no other node.
func (u *Actor) OwnView() (cluster.Status, error) {
	if err := u.Require(Monitoring); err != nil {
		return cluster.Status{}, err
	}
	if u.admin.options.Cluster == nil {
		return cluster.Status{}, errAlone
	}
	return u.admin.options.Cluster.Status(), nil
}

var errAlone = invalid("this broker is not in a cluster; to form one, set cluster.address, cluster.peers and a secret, and restart it")
