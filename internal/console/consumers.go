package console

import (
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/internal/admin"
)

func consumedQueue() column[admin.Consumer] {
	return words("Queue", func(c *admin.Consumer) string { return c.Queue.Name }).
		as(func(c *admin.Consumer) cell { return queueCell(c.Queue.VHost, c.Queue.Name) })
}

func consumingChannel() column[admin.Consumer] {
	return words("Channel", func(c *admin.Consumer) string { return c.Channel.Name }).as(func(c *admin.Consumer) cell {
		return channelCell(c.Channel.Name, c.Channel.PeerHost, c.Channel.PeerPort, c.Channel.Number)
	}).wide()
}

// consumerColumns puts some columns after the tag.
func consumerColumns(own ...column[admin.Consumer]) []column[admin.Consumer] {
	type row = admin.Consumer
	return slices.Insert([]column[row]{
		words("Tag", func(c *row) string { return c.Tag }).as(func(c *row) cell {
			return text(c.Tag).with(labels(when(!c.Active, "standing by"), when(c.Exclusive, "exclusive"), when(!c.AckRequired, "no acks"))...).
				noting(encodePairs(c.Arguments))
		}),
		figure("Holds", count, func(c *row) int { return c.Unacknowledged }),
		figure("Prefetch", orDash(count), func(c *row) int { return c.Prefetch }).wide(),
		figure("Last ack", count, func(c *row) int64 { return c.SettledMillis }).as(func(c *row) cell {
			if !c.AckRequired {
				return text("")
			}
			if c.SettledMillis == 0 {
				return text("never")
			}
			return moment(time.UnixMilli(c.SettledMillis))
		}),
	}, 1, own...)
}

func showConsumers(r *request) (*page, error) {
	consumers, err := r.actor.Consumers(r.vhost())
	type row = admin.Consumer
	list := listing[row]{
		text:    func(c *row) string { return c.Tag + " " + c.Queue.Name + " " + c.Channel.Name },
		none:    empty{Title: "No consumers", Text: "Consumers appear here as clients subscribe to queues."},
		columns: consumerColumns(consumedQueue(), vhostColumn(r, func(c *row) string { return c.Queue.VHost }), consumingChannel()),
	}
	return (&page{Title: "Consumers", Scoped: true, Live: true}).add(list.of(r, consumers)), err
}

func (r *request) consumersOf(q *admin.Queue, may admin.Rights) *section {
	release := shown("", func(c *admin.Consumer) cell {
		return when(may.Read && c.Unacknowledged > 0, cell{Text: "Release", Post: r.action("release", c.Channel.Connection, strconv.Itoa(int(c.Channel.Number)), c.Tag)})
	})
	return listing[admin.Consumer]{
		id: "consumers-", title: "Consumers", none: empty{Text: "Nobody is consuming from this queue."},
		columns: append(consumerColumns(consumingChannel()), release),
	}.of(r, q.ConsumerDetails)
}

func releaseMessages(r *request) error {
	channel, err := strconv.ParseUint(r.which(1), 10, 16)
	if err != nil {
		return invalid("%s is no channel's number", quoted(r.which(1)))
	}
	if !r.confirmed() {
		return &question{
			title: "Release what " + quoted(r.which(2)) + " holds?", answer: "Release the messages",
			consequence: "Its messages become ready for other consumers, and it is cancelled. Any that it is still working on will be handled twice.",
		}
	}
	n, err := r.actor.ReleaseMessages(r.vhost(), r.name(), admin.Holder{Connection: r.which(0), Channel: uint16(channel), Tag: r.which(2)})
	return r.done(err, r.here(), "Released "+counted(n, "message")+".")
}
