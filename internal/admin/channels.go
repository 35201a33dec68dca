package admin

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
)

// Channel is a channel at one moment.
type Channel struct {
	Name            string         `json:"name"`
	Number          uint16         `json:"number"`
	VHost           string         `json:"vhost"`
	User            string         `json:"user"`
	Node            string         `json:"node"`
	State           string         `json:"state"`
	IdleSince       string         `json:"idle_since,omitempty"`
	Connection      ConnectionLink `json:"connection_details"`
	Confirming      bool           `json:"confirm"`
	Transactional   bool           `json:"transactional"`
	Prefetch        int            `json:"prefetch_count"`
	GlobalPrefetch  int            `json:"global_prefetch_count"`
	Consumers       int            `json:"consumer_count"`
	Unacknowledged  int            `json:"messages_unacknowledged"`
	Unconfirmed     int            `json:"messages_unconfirmed"`
	UncommittedAcks int            `json:"acks_uncommitted"`
	MessageStats    *MessageStats  `json:"message_stats,omitempty"`
	// ConsumerDetails is nil in a listing.
	ConsumerDetails []Consumer `json:"consumer_details,omitzero"`
}

// Consumer is a consumer at one moment.
type Consumer struct {
	Tag           string      `json:"consumer_tag"`
	Queue         QueueLink   `json:"queue"`
	Channel       ChannelLink `json:"channel_details"`
	AckRequired   bool        `json:"ack_required"`
	Exclusive     bool        `json:"exclusive"`
	Active        bool        `json:"active"`
	Activity      string      `json:"activity_status"`
	Prefetch      int         `json:"prefetch_count"`
	TimeoutMillis int64       `json:"consumer_timeout"`
	Arguments     Table       `json:"arguments"`

	// The rest are Warren's own.

	Unacknowledged int `json:"messages_unacknowledged"`
	// SettledMillis is when it last settled a delivery, or 0 if it never has.
	SettledMillis int64 `json:"last_settled_at"`
}

// QueueLink names a queue.
type QueueLink struct {
	Name  string `json:"name"`
	VHost string `json:"vhost"`
}

// ChannelLink names a channel.
type ChannelLink struct {
	Name       string `json:"name"`
	Number     uint16 `json:"number"`
	Connection string `json:"connection_name"`
	Node       string `json:"node"`
	User       string `json:"user"`
	PeerHost   string `json:"peer_host"`
	PeerPort   uint16 `json:"peer_port"`
}

func (c client) channelName(number uint16) string {
	return c.Name + " (" + strconv.Itoa(int(number)) + ")"
}

// Channels lists channels, by vhost, connection and number.
func (u *Actor) Channels(vhost string, r Ranges) ([]Channel, error) {
	clients, err := u.clientsIn(vhost)
	if err != nil {
		return nil, err
	}
	return u.admin.channelViews(clients, r)
}

// ChannelsOf lists a connection's channels.
func (u *Actor) ChannelsOf(connection string, r Ranges) ([]Channel, error) {
	c, err := u.findClient(connection)
	if err != nil {
		return nil, err
	}
	return u.admin.channelViews([]client{c}, r)
}

// Channel returns a channel with its consumers.
func (u *Actor) Channel(name string, r Ranges) (Channel, error) {
	c, err := u.findClient(name[:max(strings.LastIndex(name, " ("), 0)])
	if err != nil {
		return Channel{}, err
	}
	c.stats.Channels = keep(c.stats.Channels, func(ch engine.ChannelStats) bool { return c.channelName(ch.Number) == name })
	views, err := u.admin.channelViews([]client{c}, r)
	if len(views) == 0 {
		return Channel{}, cmp.Or(err, missing("channel", name))
	}
	views[0].ConsumerDetails = u.admin.consumers([]client{c}, isListed)
	return views[0], nil
}

func (a *Admin) channelViews(clients []client, ranges Ranges) ([]Channel, error) {
	count := 0
	for _, c := range clients {
		count += len(c.stats.Channels)
	}
	r, err := a.read(ranges, count)
	if err != nil {
		return nil, err
	}
	node, views := a.host.Info().Name, make([]Channel, 0, count)
	for _, c := range clients {
		for _, ch := range c.stats.Channels {
			m := r.meter(channelFigures(&ch), subject{kind: ofChannel, session: c.SessionID(), channel: ch.Number})
			v := Channel{
				Name: c.channelName(ch.Number), Number: ch.Number, VHost: c.VHost, User: c.User, Node: cmp.Or(c.Node, node), State: "running",
				IdleSince: m.idleSince(), Connection: linkTo(c.Client), Confirming: ch.Confirming, Transactional: ch.Transactional,
				Prefetch: ch.Prefetch, GlobalPrefetch: ch.GlobalPrefetch, Consumers: len(ch.Consumers),
				Unacknowledged: ch.Unacknowledged, Unconfirmed: ch.Unconfirmed, UncommittedAcks: ch.UncommittedAcks,
			}
			if m.hasTraffic() {
				v.MessageStats = m.messageStats()
				v.MessageStats.Confirms = m.confirms()
			}
			views = append(views, v)
		}
	}
	return views, nil
}

// Consumers lists consumers, by vhost, connection and channel.
func (u *Actor) Consumers(vhost string) ([]Consumer, error) {
	if vhost != "" && u.admin.catalog.VHost(vhost) == nil {
		return nil, missing("vhost", vhost)
	}
	return u.admin.consumers(u.admin.clients(func(c *broker.Client) bool { return matches(vhost, c.VHost) && u.enters(c.VHost) }), isListed), nil
}

func isListed(q *queue.Queue) bool { return !q.Hidden }

func (a *Admin) consumers(clients []client, wanted func(*queue.Queue) bool) []Consumer {
	node, views := a.host.Info().Name, []Consumer{}
	for _, c := range clients {
		for _, ch := range c.stats.Channels {
			for _, s := range ch.Consumers {
				if !wanted(s.Queue) {
					continue
				}
				views = append(views, Consumer{
					Tag: s.Tag, Queue: QueueLink{s.Queue.Name, c.VHost},
					Channel:     ChannelLink{c.channelName(ch.Number), ch.Number, c.Name, cmp.Or(c.Node, node), c.User, c.Peer.Addr().String(), c.Peer.Port()},
					AckRequired: !s.NoAck, Exclusive: s.Exclusive, Active: s.IsActive, Activity: activity(s), Prefetch: s.Prefetch,
					TimeoutMillis: s.TimeoutMillis, Arguments: Table(s.Arguments), Unacknowledged: s.Held, SettledMillis: s.SettledMillis,
				})
			}
		}
	}
	return views
}

func activity(s queue.ConsumerStats) string {
	argument, _ := s.Queue.Arguments().Get("x-single-active-consumer")
	switch single, _ := argument.Bool(); {
	case !s.IsActive:
		return "waiting"
	case single:
		return "single_active"
	}
	return "up"
}
