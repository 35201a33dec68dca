package admin

import (
	"slices"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
)

// figure names a number whose history is kept. Samples are stored without
// their trailing zeros, so those that the most numerous things have come first.
type figure uint8

const (
	in  figure = iota // messages to an exchange, or bytes from a client
	out               // and the other way
	ready
	unacknowledged
	messages
	published
	deliveredOrGot
	delivered
	acked
	redelivered
	deliveredNoAck
	got
	gotNoAck
	gotEmpty
	confirmed
	returned
	dropped
	connectionsCreated
	connectionsClosed
	channelsCreated
	channelsClosed
	queuesDeclared
	queuesCreated
	queuesDeleted
	memoryUsed
	diskFree
	descriptorsUsed
	figureCount
)

// isLevel tells what goes up and down from what only counts up.
func (f figure) isLevel() bool { return ready <= f && f <= messages || f >= memoryUsed }

type figures [figureCount]int64

func (f *figures) add(other *figures) {
	for i, n := range other {
		f[i] += n
	}
}

func (f *figures) trimmed() []int64 {
	end := len(f)
	for end > 0 && f[end-1] == 0 {
		end--
	}
	return f[:end]
}

func counterFigures(c *queue.Counters) (f figures) {
	f[published], f[acked], f[redelivered] = int64(c.Published), int64(c.Acked), int64(c.Redelivered)
	f[delivered], f[deliveredNoAck] = int64(c.Delivered[0][0]), int64(c.Delivered[0][1])
	f[got], f[gotNoAck] = int64(c.Delivered[1][0]), int64(c.Delivered[1][1])
	f[gotEmpty] = int64(c.EmptyGets)
	f[deliveredOrGot] = f[delivered] + f[deliveredNoAck] + f[got] + f[gotNoAck]
	return f
}

func queueFigures(s *queue.Stats) figures {
	f := counterFigures(&s.Counters)
	f[ready], f[unacknowledged] = int64(s.Ready.Messages), int64(s.Unacknowledged.Messages)
	f[messages] = f[ready] + f[unacknowledged] + int64(s.Delayed.Messages)
	return f
}

func exchangeFigures(s engine.ExchangeStats) figures {
	return figures{in: int64(s.In), out: int64(s.Out), dropped: int64(s.Unrouted)}
}

func clientFigures(c *broker.Client) figures {
	received, sent := c.Traffic()
	return figures{in: int64(received), out: int64(sent)}
}

func channelFigures(s *engine.ChannelStats) figures {
	return figures{
		published: int64(s.Published), confirmed: int64(s.Confirmed), acked: int64(s.AckCount),
		delivered: int64(s.Delivered), deliveredOrGot: int64(s.Delivered), redelivered: int64(s.Redelivered),
	}
}

func usageFigures(u Usage, free int64) figures {
	return figures{memoryUsed: u.MemoryBytes, diskFree: free, descriptorsUsed: int64(u.Descriptors)}
}

// ObjectTotals count what exists.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
	Consumers   int `json:"consumers"`
}

// census is the figures of some vhosts, and what exists in them.
type census struct {
	ObjectTotals
	vhosts map[string]*figures
}

// takeCensus adds up vhosts. It shows each queue, exchange and connection on the way to note, if that is not nil.
func (a *Admin) takeCensus(vhosts []*catalog.VHost, note func(subject, figures)) census {
	return a.takeCensusWith(a.engine.QueueStats, vhosts, note)
}

// queueReader returns the statistics of one or more queues of one vhost.
type queueReader func([]*catalog.Queue) []engine.QueueStats

func (a *Admin) takeCensusWith(read queueReader, vhosts []*catalog.VHost, note func(subject, figures)) census {
	if note == nil {
		note = func(subject, figures) {}
	}
	c := census{vhosts: make(map[string]*figures, len(vhosts))}
	for _, v := range vhosts {
		sum := new(figures)
		c.vhosts[v.Name] = sum
		for some := range slices.Chunk(v.Queues(), 256) { // so that the statistics of all are never in memory together
			for _, s := range read(some) {
				f := queueFigures(&s.Stats)
				if sum.add(&f); !s.Queue.Hidden {
					note(subject{queue: s.Queue.ID}, f)
					c.Queues++
					c.Consumers += s.Consumers
				}
			}
		}
		sum[published] = 0 // queues count copies
		for _, s := range a.engine.ExchangeStats(v.Exchanges()) {
			note(subject{vhost: v.Name, exchange: s.Exchange.Name, kind: ofExchange}, exchangeFigures(s))
			sum[published] += int64(s.In)
			c.Exchanges++
		}
	}
	for _, client := range a.broker.Clients() {
		if sum := c.vhosts[client.VHost]; sum != nil {
			f := clientFigures(client)
			note(subject{session: client.SessionID()}, f)
			sum.add(&f)
		}
	}
	return c
}

// brokerFigures completes a census of all vhosts with what only the broker as a whole counts.
func (a *Admin) brokerFigures(c census) figures {
	totals, churn := a.engine.Status().Totals, a.broker.Churn()
	f := counterFigures(&totals.Retired)
	for _, sum := range c.vhosts {
		f.add(sum)
	}
	f[published], f[confirmed] = int64(totals.Published), int64(totals.Confirmed)
	f[returned], f[dropped] = int64(totals.Returned), int64(totals.Unroutable)
	f[connectionsCreated], f[connectionsClosed] = int64(churn.ConnectionsOpened), int64(churn.ConnectionsClosed)
	f[channelsCreated], f[channelsClosed] = int64(churn.ChannelsOpened), int64(churn.ChannelsClosed)
	f[queuesDeclared], f[queuesCreated] = int64(totals.QueuesDeclared), int64(totals.QueuesCreated)
	f[queuesDeleted] = int64(totals.QueuesDeleted)
	return f
}
