package console

import (
	"cmp"
	"net"
	"strconv"
	"time"

	"github.com/warren/warren/internal/admin"
)

func clientRoutes() map[string]route {
	return map[string]route{
		"connections": {menu: "Connections", show: showConnections},
		"connection":  {"Connections", showConnection, actions{"close": closeConnection}},
		"channels":    {menu: "Channels", show: showChannels},
		"channel":     {menu: "Channels", show: showChannel},
		"consumers":   {menu: "Consumers", show: showConsumers},
	}
}

func address(host string, port uint16) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func connectionBadges(c *admin.Connection) []badge {
	return badges(badge{when(c.TLS, "TLS"), good}, badge{when(c.State != "running", c.State), cmp.Or(when(c.State == "blocked", bad), warning)})
}

func connectionTitle(c *admin.Connection) string {
	return cmp.Or(c.GivenName, c.ClientID, address(c.PeerHost, c.PeerPort))
}

func showConnections(r *request) (*page, error) {
	connections, err := r.actor.Connections(r.vhost(), admin.Ranges{})
	type row = admin.Connection
	list := listing[row]{
		text: func(c *row) string { return c.GivenName + " " + c.ClientID + " " + c.Name + " " + c.User },
		none: empty{Title: "No connections", Text: "Clients appear here as they connect."},
		columns: []column[row]{
			words("Client", func(c *row) string { return cmp.Or(c.GivenName, c.ClientID, c.Name) }).as(func(c *row) cell {
				return cell{Text: connectionTitle(c), Href: connectionCell(c.Name).Href, Badges: connectionBadges(c)}
			}),
			words("From", func(c *row) string { return c.Name }).as(func(c *row) cell { return text(address(c.PeerHost, c.PeerPort)) }).wide(),
			words("User", func(c *row) string { return c.User }),
			vhostColumn(r, func(c *row) string { return c.VHost }),
			nodeColumn(r, func(c *row) string { return c.Node }),
			words("Protocol", func(c *row) string { return c.Protocol }).wide(),
			figure("Channels", count, func(c *row) int { return c.Channels }),
			figure("In", sizeRate, func(c *row) float64 { return c.ReceivedDetails.Rate }).wide(),
			figure("Out", sizeRate, func(c *row) float64 { return c.SentDetails.Rate }).wide(),
			figure("Connected", count, func(c *row) int64 { return c.ConnectedAtMillis }).as(func(c *row) cell { return moment(time.UnixMilli(c.ConnectedAtMillis)) }),
		},
	}
	return (&page{Title: "Connections", Scoped: true, Live: true}).add(list.of(r, connections)), err
}

func showConnection(r *request) (*page, error) {
	t := r.timeline(r.actor.ObjectSpans())
	c, gone := r.actor.Connection(r.name(), t.Ranges())
	channels, err := r.actor.ChannelsOf(r.name(), admin.Ranges{})
	if err := cmp.Or(gone, err); err != nil {
		return nil, err
	}
	p := &page{Title: connectionTitle(&c), Badges: connectionBadges(&c), Live: true}
	p.Buttons = []cell{when(r.actor.MayClose(c.User), destroyer("Close", r.action("close")))}
	properties := pairFacts("Client properties", pairsOf(c.ClientProperties))
	return p.add(
		t.section(t.traffic(&c.Traffic)), r.channelList("Channels", channels),
		facts("Details",
			fact{"Addresses", text(c.Name)}, fact{"User", text(c.User)}, fact{"Virtual host", text(c.VHost)},
			when(r.server.admin.InCluster(), fact{"Node", text(c.Node)}),
			fact{"Protocol", text(c.Protocol)}, fact{"Logged in by", text(string(c.Mechanism))},
			fact{"Connected", moment(time.UnixMilli(c.ConnectedAtMillis))},
			fact{"Traffic", text(size(float64(c.Received)) + " in, " + size(float64(c.Sent)) + " out")},
			fact{"Heartbeat", text(orDash(millis)(float64(c.HeartbeatSeconds) * 1000))},
			fact{"Largest frame", text(orDash(size)(float64(c.FrameMax)))}, fact{"Most channels", text(orDash(count)(float64(c.ChannelMax)))},
			when(c.TLS, fact{"TLS", text(string(c.TLSVersion + ", " + c.Cipher))}),
			when(c.Subject != "", fact{"Certificate", text(string(c.Subject)).noting(string("From " + c.Issuer + ", valid " + c.Validity))}),
		).half(),
		when(len(properties.Facts) > 0, properties.half()),
	), nil
}

func closeConnection(r *request) error {
	if !r.confirmed() {
		c, err := r.actor.Connection(r.name(), admin.Ranges{})
		return cmp.Or[error](err, &question{
			title: "Close the connection " + quoted(connectionTitle(&c)) + "?", answer: "Close the connection",
			consequence: "This closes its " + counted(c.Channels, "channel") + ", requeues what they hold, and destroys its exclusive queues with their messages.",
			fields:      []field{input("reason", "Reason to tell the client", "")},
		})
	}
	return r.done(r.actor.CloseConnection(r.name(), r.field("reason")), "connections", "Told the connection to close.")
}

func channelBadges(c *admin.Channel) []badge {
	return labels(when(c.Confirming, "confirms"), when(c.Transactional, "transactions"))
}

func channelCell(name, host string, port, number uint16) cell {
	return cell{Text: address(host, port) + " (" + count(int(number)) + ")", Href: pageOf("channel", "", name)}
}

func (r *request) channelList(title string, channels []admin.Channel) *section {
	type row = admin.Channel
	whole := title == ""
	return listing[row]{
		title: title, text: when(whole, func(c *row) string { return c.Name + " " + c.User }),
		none: empty{Title: when(whole, "No channels"), Text: "Channels appear here as clients open them."},
		columns: []column[row]{
			words("Channel", func(c *row) string { return c.Name }).as(func(c *row) cell {
				return channelCell(c.Name, c.Connection.PeerHost, c.Connection.PeerPort, c.Number).with(channelBadges(c)...)
			}),
			when(whole, words("User", func(c *row) string { return c.User }).wide()),
			when(whole, vhostColumn(r, func(c *row) string { return c.VHost })),
			figure("Consumers", count, func(c *row) int { return c.Consumers }),
			figure("Prefetch", orDash(count), func(c *row) int { return c.Prefetch }).wide(),
			figure("Unacked", count, func(c *row) int { return c.Unacknowledged }),
			figure("Unconfirmed", count, func(c *row) int { return c.Unconfirmed }).wide(),
			figure("Published", rate, func(c *row) float64 { return orZero(c.MessageStats).PublishDetails.Rate }).wide(),
			figure("Delivered", rate, func(c *row) float64 { return orZero(c.MessageStats).DeliverGetDetails.Rate }).wide(),
		},
	}.of(r, channels)
}

func showChannels(r *request) (*page, error) {
	channels, err := r.actor.Channels(r.vhost(), admin.Ranges{})
	return (&page{Title: "Channels", Scoped: true, Live: true}).add(r.channelList("", channels)), err
}

func showChannel(r *request) (*page, error) {
	t := r.timeline(r.actor.ObjectSpans())
	c, err := r.actor.Channel(r.name(), t.Ranges())
	if err != nil {
		return nil, err
	}
	p := &page{Title: channelCell(c.Name, c.Connection.PeerHost, c.Connection.PeerPort, c.Number).Text, Badges: channelBadges(&c), Live: true}
	consumers := listing[admin.Consumer]{title: "Consumers", none: empty{Text: "It consumes from no queue."}, columns: consumerColumns(consumedQueue())}
	return p.add(
		tiles(
			tile{Name: "Unacknowledged", Value: count(c.Unacknowledged)}, tile{Name: "Unconfirmed", Value: count(c.Unconfirmed)},
			when(c.Transactional, tile{Name: "Uncommitted acks", Value: count(c.UncommittedAcks)}),
			tile{Name: "Prefetch", Value: orDash(count)(float64(c.Prefetch)), Note: when(c.GlobalPrefetch > 0, count(c.GlobalPrefetch)+" for all together")},
		),
		t.section(t.messageRates(c.MessageStats)), consumers.of(r, c.ConsumerDetails),
		facts("Details", fact{"Connection", connectionCell(c.Connection.Name)}, fact{"User", text(c.User)}, fact{"Virtual host", text(c.VHost)}),
	), nil
}
