package mqtt

import (
	"strings"

	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/routing"
)

// subscription is one topic filter of a session. It never changes.
type subscription struct {
	filter  string // as the client gave it
	key     string // of its binding
	options packet.Options
	id      uint32 // or 0
	shared  bool
}

func (s *subscription) plain() bool {
	return s.id == 0 && !s.options.Has(packet.NoLocal|packet.RetainAsPublished)
}

// reaches makes the exception for reserved topics, given that the binding has matched.
func (s *subscription) reaches(key []byte) bool {
	return !isReserved(key) || isReserved(s.key)
}

// subscriptions say how a message that has reached a session is to be sent.
// Only the connection's goroutine changes them, so it reads them without the lock.
type subscriptions struct {
	byFilter map[string]*subscription
	queueID  uint64 // of the session's queue
	// ceiling is the highest QoS that the session's queue has ever been granted.
	ceiling uint8
	strict  bool // a message that matches none of them is not sent

	// These count the ones that are not shared. While all are plain and of one QoS, nothing has to be matched.
	own, noLocal int
	plainAt      [3]int
	matcher      routing.Matcher[*subscription] // made when first needed
	matches      []*subscription
}

func (ss *subscriptions) add(s *subscription) {
	ss.remove(s.filter)
	put(&ss.byFilter, s.filter, s)
	if ss.count(s, 1); !s.shared && ss.matcher != nil {
		ss.matcher.Add(s.binding())
	}
}

func (ss *subscriptions) remove(filter string) {
	if s := ss.byFilter[filter]; s != nil {
		delete(ss.byFilter, filter)
		if ss.count(s, -1); !s.shared && ss.matcher != nil {
			ss.matcher.Remove(s.binding())
		}
	}
}

func (s *subscription) binding() routing.Binding[*subscription] {
	return routing.Binding[*subscription]{Key: s.key, Destination: s}
}

func (ss *subscriptions) count(s *subscription, n int) {
	if s.shared {
		return
	}
	ss.own, ss.ceiling = ss.own+n, max(ss.ceiling, s.options.QoS())
	if s.plain() {
		ss.plainAt[s.options.QoS()] += n
	} else if s.options.Has(packet.NoLocal) {
		ss.noLocal += n
	}
}

// sender is what the client's own messages are marked with, if it needs to tell them from others.
func (c *connection) sender() uint64 {
	if c.subscriptions.noLocal == 0 {
		return 0
	}
	return c.subscriptions.queueID
}

// A shared subscription's consumer has its filter for a tag.
func isShared(c *queue.Consumer) bool { return strings.HasPrefix(c.Tag, packet.SharePrefix) }

// grant is what the subscriptions that a message matches ask for together.
type grant struct {
	qos         uint8
	retain      bool
	identifiers packet.Properties
}

func (g *grant) include(s *subscription) {
	g.qos, g.retain = max(g.qos, s.options.QoS()), g.retain || s.options.Has(packet.RetainAsPublished)
	if s.id != 0 {
		g.identifiers = g.identifiers.Append(packet.Field{ID: packet.SubscriptionID, Number: s.id})
	}
}

// grant appends the identifiers to scratch. A message whose subscription has ended since is still sent.
func (ss *subscriptions) grant(from *queue.Consumer, key []byte, a annotation, scratch packet.Properties) (g grant, wanted bool) {
	g.identifiers = scratch
	switch {
	case isShared(from):
		if s := ss.byFilter[from.Tag]; s != nil {
			g.include(s)
			return g, s.reaches(key)
		}
		g.qos = maxSharedQoS
		return g, !isReserved(key)
	case ss.strict && len(ss.match(key)) == 0:
		return g, false
	case a.marks&markReplay != 0:
		g.include(&subscription{options: packet.RetainAsPublished.WithQoS(ss.ceiling), id: uint32(a.number & packet.MaxLength)})
		return g, true
	case ss.plainAt[ss.ceiling] == ss.own && !isReserved(key):
		g.qos = ss.ceiling
		return g, true
	}
	local := a.number == ss.queueID
	for _, s := range ss.match(key) {
		if s.reaches(key) && (!local || !s.options.Has(packet.NoLocal)) {
			g.include(s)
			wanted = true
		}
	}
	if len(ss.matches) == 0 {
		g.qos, wanted = ss.ceiling, !local && !isReserved(key)
	}
	return g, wanted
}

func (ss *subscriptions) match(key []byte) []*subscription {
	if ss.matcher == nil {
		ss.matcher, _ = routing.New[*subscription]("topic", nil, nil) // that kind exists
		for _, s := range ss.byFilter {
			if !s.shared {
				ss.matcher.Add(s.binding())
			}
		}
	}
	// With # only at the end of a pattern, none matches twice.
	ss.matches = ss.matcher.Match(ss.matches[:0], key, nil)
	return ss.matches
}
