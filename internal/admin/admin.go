// Package admin is the management of a broker: what can be seen and changed,
// and by whom. Every operation is a method of an [Actor] and checks that
// actor's rights itself, so the HTTP API and the console hold no rule of their own.
//
// Views carry RabbitMQ's field names as JSON tags, and their counts are read
// when they are asked for. Where a method lists, the vhost "" means all that
// the actor may see.
package admin

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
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
	// Cluster is nil on a single broker.
	Cluster Cluster
}

// Admin manages one broker.
type Admin struct {
	broker  *broker.Broker
	engine  *engine.Engine
	catalog *catalog.Catalog
	host    Host
	options Options
	sampler *sampler

	loginsAccepted, loginsRefused atomic.Uint64

	// editing is held from reading a setting to storing what was made of it.
	// It ranks above the broker's lock.
	editing sync.Mutex
}

// New starts managing a broker. It does not call the host.
func New(b *broker.Broker, host Host, o Options) *Admin {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.HashingAlgorithm = cmp.Or(o.HashingAlgorithm, broker.PBKDF2)
	o.DefaultQueueType = cmp.Or(o.DefaultQueueType, queue.Classic)
	a := &Admin{broker: b, engine: b.Engine, catalog: b.Catalog, host: host, options: o}
	a.sampler = startSampler(a)
	return a
}

// Close stops the background work. It may be called again.
func (a *Admin) Close() { a.sampler.stop() }

// ClusterName returns the name that clients are told.
func (a *Admin) ClusterName() string {
	name := a.options.ClusterName
	if p := catalog.Find(a.catalog, &catalog.Parameter{Name: clusterNameParameter}); p != nil {
		_ = json.Unmarshal(p.Value, &name) // only a string is ever stored
	}
	return name
}

// convert makes a view of each item. The result is never nil, so its JSON is a list.
func convert[T, V any](items []T, view func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = view(item)
	}
	return views
}

// keep removes, in place, the items that are not wanted.
func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(items, func(item T) bool { return !wanted(item) })
}

// matches compares a name with a filter, which is empty to let all through.
func matches(filter, name string) bool { return filter == "" || filter == name }

// orEmpty keeps null out of the JSON of a list.
func orEmpty[S ~[]E, E any](s S) S {
	if s == nil {
		return S{}
	}
	return s
}
