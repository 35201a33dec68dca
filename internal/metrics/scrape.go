package metrics

import (
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
)

// scrape is one request's view of the broker. Each list is read when a metric
// first needs it, and at most once.
type scrape struct {
	*server
	endpoint         string
	families, vhosts []string // that the detailed endpoint is asked for
	itemized         bool     // each object has its own series

	now     time.Time
	status  engine.Status
	churn   broker.Churn
	cluster cluster.Status   // zero on a single broker
	hidden  []*catalog.Queue // known once the queues have been read

	usage       func() admin.Usage
	counters    func() *lifetimeCounters
	queues      func() objects[engine.QueueStats]
	exchanges   func() objects[engine.ExchangeStats]
	connections func() objects[connection]
	channels    func() objects[channel]
}

// objects are things of one kind. They have labels only in a scrape that is itemized.
type objects[T any] struct {
	items  []T
	labels []string
}

func labelled[T any](s *scrape, items []T, label func(*T) string) objects[T] {
	o := objects[T]{items: items}
	if s.itemized {
		o.labels = make([]string, len(items))
		for i := range items {
			o.labels[i] = label(&items[i])
		}
	}
	return o
}

type connection struct {
	*broker.Client
	stats          engine.SessionStats
	received, sent uint64
}

type channel struct {
	*engine.ChannelStats
	client *broker.Client
}

func newScrape(server *server, endpoint string, query url.Values) *scrape {
	s := &scrape{
		server: server, endpoint: endpoint, itemized: endpoint != aggregated || server.options.PerObject,
		now: time.Now(), status: server.broker.Engine.Status(), churn: server.broker.Churn(),
	}
	if c := server.options.Cluster; c != nil {
		s.cluster = c.Status()
	}
	if endpoint == detailed {
		s.families, s.vhosts = query["family"], query["vhost"]
	}
	s.usage, s.counters = sync.OnceValue(server.host.Usage), sync.OnceValue(s.sumCounters)
	s.queues, s.exchanges = sync.OnceValue(s.readQueues), sync.OnceValue(s.readExchanges)
	s.connections, s.channels = sync.OnceValue(s.readConnections), sync.OnceValue(s.readChannels)
	return s
}

func (s *scrape) excludes(vhost string) bool {
	return s.vhosts != nil && !slices.Contains(s.vhosts, vhost)
}

func (s *scrape) includedVHosts() []*catalog.VHost {
	return slices.DeleteFunc(s.broker.Catalog.VHosts(), func(v *catalog.VHost) bool { return s.excludes(v.Name) })
}

func (s *scrape) readQueues() objects[engine.QueueStats] {
	queues := slices.DeleteFunc(s.broker.Catalog.Queues(), func(q *catalog.Queue) bool {
		if q.Hidden {
			s.hidden = append(s.hidden, q)
		}
		return q.Hidden || s.excludes(q.VHost)
	})
	return labelled(s, s.broker.Engine.QueueStats(queues), func(q *engine.QueueStats) string {
		return labels("vhost", q.Queue.VHost, "queue", q.Queue.Name)
	})
}

func (s *scrape) readExchanges() objects[engine.ExchangeStats] {
	var exchanges []*catalog.Exchange
	for _, v := range s.includedVHosts() {
		exchanges = append(exchanges, v.Exchanges()...)
	}
	return labelled(s, s.broker.Engine.ExchangeStats(exchanges), func(x *engine.ExchangeStats) string {
		return labels("vhost", x.Exchange.VHost, "exchange", x.Exchange.Name)
	})
}

func (s *scrape) readConnections() objects[connection] {
	clients := slices.DeleteFunc(s.broker.Clients(), func(c *broker.Client) bool { return s.excludes(c.VHost) })
	ids := make([]uint64, len(clients))
	for i, c := range clients {
		ids[i] = c.SessionID()
	}
	stats := s.broker.Engine.SessionStats(ids)
	connections := make([]connection, len(clients))
	for i, c := range clients {
		received, sent := c.Traffic()
		connections[i] = connection{c, stats[ids[i]], received, sent}
	}
	// RabbitMQ calls this label "channel" for connections too.
	return labelled(s, connections, func(c *connection) string { return labels("channel", c.Name) })
}

func (s *scrape) readChannels() objects[channel] {
	var channels []channel
	for _, c := range s.connections().items {
		for i := range c.stats.Channels {
			channels = append(channels, channel{&c.stats.Channels[i], c.Client})
		}
	}
	return labelled(s, channels, func(ch *channel) string {
		return labels("channel", fmt.Sprintf("%s (%d)", ch.client.Name, ch.Number))
	})
}

// lifetimeCounters are the sums over all the queues that there have been.
type lifetimeCounters struct{ all, quorum queue.Counters }

// sumCounters adds the living queues to the deleted ones. The status was read
// before the queues, so none is counted as both.
func (s *scrape) sumCounters() *lifetimeCounters {
	sums := &lifetimeCounters{s.status.Retired, s.status.RetiredQuorum}
	listed := s.queues().items
	for _, queues := range [][]engine.QueueStats{listed, s.broker.Engine.QueueStats(s.hidden)} {
		for i := range queues {
			if sums.all.Add(&queues[i].Counters); typeOf(queues[i].Queue) == queue.Quorum {
				sums.quorum.Add(&queues[i].Counters)
			}
		}
	}
	return sums
}

// ofType returns the share of a count that one type of queue has.
func (c *lifetimeCounters) ofType(queueType string, count func(*queue.Counters) uint64) uint64 {
	if queueType == queue.Quorum {
		return count(&c.quorum)
	}
	return count(&c.all) - count(&c.quorum)
}

func typeOf(q *catalog.Queue) string {
	if q.Type == queue.Quorum {
		return queue.Quorum
	}
	return queue.Classic
}

func typeLabel(queueType string) string { return "rabbit_" + queueType + "_queue" }
