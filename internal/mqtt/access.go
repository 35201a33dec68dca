package mqtt

import (
	"slices"
	"strings"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/mqtt/packet"
)

// severalUsers stands for the user of a session that has had more than one. No name can hold it.
const severalUsers = "\x00"

// topicPermission returns what limits the topics of the client's user, or nil.
func (c *connection) topicPermission() *catalog.TopicPermission {
	return catalog.Find(c.server.broker.Catalog, &catalog.TopicPermission{VHost: c.Client.VHost, User: c.Client.User, Exchange: c.server.options.Exchange})
}

// checkBinding adds to the broker's checks that a client cannot turn its own topics into everyone's by calling itself * or #.
func (c *connection) checkBinding(s *subscription) error {
	id := c.Client.ClientID
	if slices.ContainsFunc(strings.Split(id, "."), func(word string) bool { return word == "*" || word == "#" }) {
		if p := c.topicPermission(); p != nil && strings.Contains(p.Read, "{client_id}") {
			return packet.Errorf(packet.NotAuthorized, "the client identifier %q would be a wildcard in the user's topic permission; choose one without * and #", id)
		}
	}
	return c.Client.CheckBinding(new(c.bindingOf(s)))
}

// inherit keeps a user whose topics are limited from what another's ended subscriptions have left in the queue.
func (c *connection) inherit(lastUser string) {
	if lastUser == c.Client.User {
		return
	}
	c.channel.Note(c.session.queue, userNote, severalUsers)
	limited := c.topicPermission() != nil
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions.strict = limited
}
