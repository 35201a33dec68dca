package admin

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
)

const (
	// usualConsumerTimeout is the default. Whoever sets a longer one expects jobs that are longer in proportion.
	usualConsumerTimeout = 30 * time.Minute

	// A leak is leakConnections unused ones, opened in leakSteps different fifths of the patience.
	leakConnections = 50
	leakSteps       = 5
)

// audience is the consumers of one queue.
type audience struct {
	active, stuck int
	first         *broker.Client
	returner      *broker.Client // whose channel has had the most redeliveries of late
	returns       int64
}

func (e *examination) audienceOf(queueID uint64) *audience {
	if a := e.audiences[queueID]; a != nil {
		return a
	}
	return new(audience)
}

// origin tells the connections of one application from the rest, as far as a broker can.
type origin struct {
	vhost, user, clientID string
	host                  netip.Addr
}

// hoard is an origin's connections that consume nothing.
type hoard struct {
	unused, recent int
	steps          map[time.Duration]bool // when they were opened
	newest         *broker.Client
}

func (e *examination) checkClients() {
	hoards := map[origin]*hoard{}
	for _, c := range e.clients {
		e.bySession[c.SessionID()] = c.Client
		consumes, used := false, e.now.Sub(c.ConnectedAt) < e.patience
		for i := range c.stats.Channels {
			ch := &c.stats.Channels[i]
			past := e.history[subject{kind: ofChannel, session: c.SessionID(), channel: ch.Number}]
			then := past.at(e.ago(e.patience))
			consumes = consumes || len(ch.Consumers) > 0
			used = used || int64(ch.Published) != then.value(published) || int64(ch.Delivered) != then.value(delivered)
			if e.actor.enters(c.VHost) {
				e.checkChannel(c.Client, ch, past)
			}
		}
		if !consumes && e.actor.watches(c.Client) {
			e.addToHoard(hoards, c.Client, used)
		}
	}
	for _, h := range hoards {
		e.checkHoard(h)
	}
}

func (e *examination) checkChannel(c *broker.Client, ch *engine.ChannelStats, past series) {
	returns := int64(ch.Redelivered) - past.at(e.ago(min(e.patience, loopWindow))).value(redelivered)
	fetched := ch.Unacknowledged - ch.UncommittedAcks
	for _, consumer := range ch.Consumers {
		fetched -= consumer.Held
		a := e.audienceOf(consumer.Queue.ID)
		e.audiences[consumer.Queue.ID] = a
		if consumer.IsActive {
			a.active, a.first = a.active+1, cmp.Or(a.first, c)
		}
		if returns > a.returns {
			a.returner, a.returns = c, returns
		}
		if e.checkConsumer(c, consumer) {
			a.stuck++
		}
	}
	// What basic.get took, or a cancelled consumer left, belongs to no consumer.
	long := longPatience * e.patience
	then := past.at(e.ago(long))
	if held := then.value(delivered) - then.value(acked); fetched > 0 && held > 0 &&
		then.value(acked) == int64(ch.AckCount) && int64(ch.Delivered)-then.value(delivered) < int64(fetched) {
		f := Finding{VHost: c.VHost}
		who := e.name(c, &f)
		e.report(StuckConsumer, f,
			fmt.Sprintf("Channel %d of %s holds %s outside any subscription, and has acknowledged none for over %s.", ch.Number, who, count(fetched, "message"), roughly(long)),
			"Have the client acknowledge what it fetches, or close its connection to requeue them.")
	}
}

func (e *examination) checkConsumer(c *broker.Client, consumer queue.ConsumerStats) (stuck bool) {
	silence := e.sinceMillis(max(consumer.SettledMillis, consumer.BusyMillis))
	allowance := max(1, float64(consumer.TimeoutMillis)/float64(usualConsumerTimeout.Milliseconds()))
	if consumer.Held == 0 || silence.Seconds() < allowance*(longPatience*e.patience).Seconds() {
		return false
	}
	f := Finding{VHost: c.VHost, Queue: consumer.Queue.Name}
	who := e.name(c, &f)
	e.report(StuckConsumer, f,
		fmt.Sprintf("Consumer '%s' of %s holds %s of queue '%s' and has acknowledged none for %s.", consumer.Tag, who, count(consumer.Held, "message"), f.Queue, roughly(silence)),
		"Restart the client or take the messages back with `warren queue release`; if its jobs do take this long, raise the queue's consumer-timeout.")
	return true
}

func (e *examination) addToHoard(hoards map[origin]*hoard, c *broker.Client, used bool) {
	from := origin{c.VHost, c.User, c.ClientID, c.Peer.Addr()}
	h := hoards[from]
	if h == nil {
		h = &hoard{steps: map[time.Duration]bool{}, newest: c}
		hoards[from] = h
	}
	age := e.now.Sub(c.ConnectedAt)
	if h.steps[age/(e.patience/leakSteps)] = true; !used {
		h.unused++
	}
	if age < e.since(e.leakStart()) {
		h.recent++
	}
	if c.ConnectedAt.After(h.newest.ConnectedAt) {
		h.newest = c
	}
}

// leakStart is where growth is measured from: after the unused connections were opened, so that a pool's start is none.
func (e *examination) leakStart() tick { return e.ago(e.patience - e.patience/leakSteps) }

// checkHoard tells a leak from a pool, which is opened at once, stops growing, or closes as many as it opens.
func (e *examination) checkHoard(h *hoard) {
	if h.unused < leakConnections || len(h.steps) < leakSteps || h.recent == 0 {
		return
	}
	churn, then := e.broker.Churn(), e.history[subject{kind: ofBroker}].at(e.leakStart())
	grown := int64(churn.ConnectionsOpened-churn.ConnectionsClosed) - (then.value(connectionsCreated) - then.value(connectionsClosed))
	if 2*grown < int64(h.recent) {
		return
	}
	f := Finding{VHost: h.newest.VHost}
	who := e.name(h.newest, &f)
	e.report(ConnectionLeak, f,
		fmt.Sprintf("The host of %s keeps opening connections, %d in the last %s, and leaves %d open and unused.", who, h.recent, roughly(e.since(e.leakStart())), h.unused),
		"Have the application share one connection or close each after use; the user limit max-connections protects the broker meanwhile.")
}
