package broker

import (
	"encoding/json"

	"github.com/warren/warren/internal/certs"
	"github.com/warren/warren/internal/engine"
)

// encodedConnection is in a cluster's log, so its fields and those of Connection keep their names.
type encodedConnection struct {
	Connection
	TLS *certs.Summary
}

// Encode returns the description as JSON, for another node.
func (c *Connection) Encode() []byte {
	text, _ := json.Marshal(encodedConnection{*c, certs.Summarise(c.TLS)}) // no field can fail
	return text
}

// DecodeConnection reads what Encode has returned.
func DecodeConnection(text []byte) (Connection, error) {
	var e encodedConnection
	err := json.Unmarshal(text, &e)
	e.Connection.TLS = e.TLS.State()
	return e.Connection, err
}

// Relay is engine.Session.Relay, and returns the session for its acts.
func (c *Client) Relay(origin engine.Origin) *engine.Session {
	c.session.Relay(origin)
	return c.session
}

// SetLastQueue is engine.Session.SetLastQueue.
func (ch *Channel) SetLastQueue(name string) { ch.client.session.SetLastQueue(ch.state, name) }

// Transactional reports whether SelectTransactions was called.
func (ch *Channel) Transactional() bool { return ch.transaction != nil }

// Resumed is a channel that was opened under an earlier leader.
type Resumed struct {
	*Channel
	Number    uint16
	LastQueue string
}

// Resume takes up a client that an earlier leader has let in, and holds it to the settings as they are now.
func (b *Broker) Resume(connection Connection, frontend Frontend, session *engine.Session) (c *Client, channels []Resumed) {
	c = &Client{Connection: connection, Frontend: frontend, broker: b, session: session}
	for _, r := range session.Resumed() {
		ch := &Channel{client: c, state: r.Channel}
		if r.Transactional {
			ch.beginTransactions()
		}
		for _, consumer := range r.Consumers {
			if isReplyAddress(consumer.Queue.Name) {
				ch.replyQueue, ch.replyTag = consumer.Queue.Name, consumer.Tag
			}
		}
		channels = append(channels, Resumed{ch, r.Number, r.LastQueue})
	}
	b.mu.Lock()
	c.channels = len(channels)
	b.channels.add(c.User, c.channels)
	b.churn.ChannelsOpened += uint64(c.channels)
	b.listLocked(c)
	b.mu.Unlock()
	c.reviewAccess()
	return c, channels
}
