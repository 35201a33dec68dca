// Package admin is the management of a broker: what can be seen and changed, and by whom.
package admin

import (
	"errors"
	"log/slog"

	"github.com/warren/warren/internal/broker"
)

// Options configure management.
type Options struct {
	Logger *slog.Logger
	// HashingAlgorithm is for new passwords. The default is broker.PBKDF2.
	HashingAlgorithm string
	// DefaultQueueType is the node's, for vhosts that name none.
	DefaultQueueType string
	// ClusterName holds until an operator sets one.
	ClusterName string
}

// Admin manages one broker.
type Admin struct{ options Options }

// New starts managing a broker. It does not call the host.
func New(_ *broker.Broker, _ Host, o Options) *Admin { return &Admin{o} }

// Close stops the background work.
func (a *Admin) Close() {}

// ClusterName returns the name that clients are told.
func (a *Admin) ClusterName() string { return a.options.ClusterName }

// ImportDefinitions applies definitions files as one, with the operator's rights: all or nothing.
func (a *Admin) ImportDefinitions(_ ...[]byte) error {
	return errors.New("importing definitions is not built yet")
}
