package broker

import (
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// Channel is a client's sequence of publishes and deliveries. Its events name
// it by the number that it was opened with.
type Channel struct {
	client *Client
	state  *engine.Channel

	publisher
	transaction *transaction // nil unless it is transactional

	replyQueue, replyTag string
}

// OpenChannel opens a channel under a number that is not in use.
func (c *Client) OpenChannel(number uint16) (*Channel, error) {
	if b := c.broker; !c.Unlisted {
		user := c.user()
		b.mu.Lock()
		defer b.mu.Unlock()
		if user != nil && !c.Returning && user.Limits.Reached(catalog.MaxChannels, b.channels[c.User]) {
			return nil, wire.Errorf(wire.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)",
				c.User, user.Limits[catalog.MaxChannels])
		}
		c.channels++
		b.channels.add(c.User, 1)
		b.churn.ChannelsOpened++
	}
	return &Channel{client: c, state: c.session.OpenChannel(number)}, nil
}

// Close cancels the consumers and requeues what they hold.
func (ch *Channel) Close() {
	c := ch.client
	c.Submit()
	ch.Abandon()
	c.session.CloseChannel(ch.state)
	if b := c.broker; !c.Unlisted {
		b.mu.Lock()
		defer b.mu.Unlock()
		c.channels--
		b.channels.add(c.User, -1)
		b.churn.ChannelsClosed++
	}
}

// Abandon frees an unfinished message and an open transaction. Call it for
// each channel that is still open when its client closes.
func (ch *Channel) Abandon() {
	ch.draft.Discard()
	if ch.transaction != nil {
		ch.transaction.reset()
	}
}

// Fail stops the channel and has the client told why. Close must still follow.
func (ch *Channel) Fail(err error, cause wire.MethodID) {
	ch.do(func(c *queue.Channel) { c.Fail(err, cause) })
	ch.Abandon()
}

// Failed reports whether the channel has been stopped, by Fail or by the engine.
func (ch *Channel) Failed() bool { return ch.state.Failure() != nil }

// Post is Client.Post, unless the channel has failed.
func (ch *Channel) Post(bytes []byte) { ch.client.session.Post(ch.state, bytes) }

func (ch *Channel) do(change func(*queue.Channel)) {
	ch.client.Submit()
	ch.client.session.Do(ch.state, change)
}

// Subscribe starts a consumer.
func (ch *Channel) Subscribe(name string, s queue.Subscription) error {
	c := ch.client
	c.Submit()
	if name == ReplyTo {
		return ch.subscribeToReplies(s)
	}
	if err := c.check(catalog.Read, "queue", name); err != nil {
		return err
	}
	if err := c.session.Subscribe(ch.state, name, s, c.broker.options.ConsumerMaxPerChannel); err != nil {
		return err
	}
	return c.check(catalog.Read, "queue", name) // it may have been revoked in between
}

// Cancel ends a subscription, if there is one of that tag.
func (ch *Channel) Cancel(tag string) {
	if tag == ch.replyTag {
		ch.replyQueue, ch.replyTag = "", ""
	}
	ch.do(func(c *queue.Channel) { c.Cancel(tag) })
}

// Get has a queue's next message delivered as an event, and reports whether there was one.
func (ch *Channel) Get(name string, noAck bool) (bool, error) {
	c := ch.client
	c.Submit()
	if err := c.check(catalog.Read, "queue", name); err != nil {
		return false, err
	}
	return c.session.Get(ch.state, name, noAck)
}

// Settle is engine.Batch.Settle.
func (ch *Channel) Settle(tag uint64, multiple bool, outcome queue.Outcome, cause wire.MethodID) {
	ch.client.openBatch().Settle(ch.state, tag, multiple, outcome, cause)
}

// Note is engine.Batch.Note, for a queue of the client's vhost or, with nil, for the vhost.
func (ch *Channel) Note(q *catalog.Queue, key, value string) { ch.NoteIf(engine.Always, q, key, value) }

// NoteIf is Note on a condition.
func (ch *Channel) NoteIf(when engine.Condition, q *catalog.Queue, key, value string) {
	ch.client.openBatch().Note(ch.state, ch.note(q, key, value), when)
}

// NoteNow is Note in a batch of its own. Any goroutine may call it.
func (ch *Channel) NoteNow(q *catalog.Queue, key, value string) {
	ch.submitAside(func(batch *engine.Batch) { batch.Note(ch.state, ch.note(q, key, value), engine.Always) })
}

// AckNow acknowledges deliveries in a batch of its own. Any goroutine may call it.
func (ch *Channel) AckNow(tags []uint64) {
	ch.submitAside(func(batch *engine.Batch) {
		for _, tag := range tags {
			batch.Settle(ch.state, tag, false, queue.Ack, 0)
		}
	})
}

func (ch *Channel) submitAside(fill func(*engine.Batch)) {
	c := ch.client
	batch := c.broker.newBatch()
	defer c.broker.recycle(batch)
	fill(batch)
	c.session.Submit(batch)
}

func (ch *Channel) note(q *catalog.Queue, key, value string) *record.Note {
	note := &record.Note{VHost: ch.client.VHost, Key: key, Value: value}
	if q != nil {
		note.Queue = q.ID
	}
	return note
}

// Recover requeues every unacknowledged delivery.
func (ch *Channel) Recover() { ch.do((*queue.Channel).Recover) }

// SetPrefetch is queue.Channel.SetPrefetch.
func (ch *Channel) SetPrefetch(count int, global bool) {
	ch.do(func(c *queue.Channel) { c.SetPrefetch(count, global) })
}

// Pause stops or resumes deliveries.
func (ch *Channel) Pause(paused bool) { ch.do(func(c *queue.Channel) { c.Pause(paused) }) }

// SelectConfirms has publishes confirmed from now on.
func (ch *Channel) SelectConfirms() error {
	ch.client.Submit()
	return ch.client.session.SelectConfirms(ch.state)
}
