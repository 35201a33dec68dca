package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
)

const (
	// A loop is redeliveries at loopRate a second or more, all through loopWindow,
	// that outnumber the messages which they could be of by loopFactor, or of
	// which one message has had enough by itself.
	loopWindow = 45 * time.Second
	loopRate   = 1
	loopFactor = 2

	// mqttSessionPrefix begins the names of queues that wait for a device to come back.
	mqttSessionPrefix = "mqtt-subscription-"
)

// patient is a queue with its past.
type patient struct {
	*engine.QueueStats
	about Finding
	live  figures
	past  series
	*audience
}

// since returns how much a figure has changed since a tick.
func (p *patient) since(t tick, f figure) int64 { return p.live[f] - p.past.at(t).value(f) }

func (e *examination) checkQueues(stats []engine.QueueStats) {
	for i := range stats {
		s := &stats[i]
		if s.Queue.Hidden {
			continue
		}
		p := patient{QueueStats: s, about: Finding{VHost: s.Queue.VHost, Queue: s.Queue.Name}}
		if s.Ready.Messages > 0 || s.Counters.Redelivered > 0 { // no other queue has a past worth looking up
			p.live, p.past, p.audience = queueFigures(&s.Stats), e.history[subject{queue: s.Queue.ID}], e.audienceOf(s.Queue.ID)
			// A loop or a stuck consumer is the cause of the backlog behind it.
			if !e.checkLoop(&p) && (p.stuck == 0 || p.stuck < p.active) {
				e.checkBacklog(&p)
			}
			e.growing.consider(&p, e.ago(e.patience))
		}
		e.checkLosses(&p)
		e.checkDeadLetterExchange(&p)
		e.checkQueueArguments(&p)
	}
}

// checkLoop reports whether a loop takes up most of the deliveries.
func (e *examination) checkLoop(p *patient) bool {
	window, retry := min(e.patience, loopWindow), &p.Options.Retry
	from := e.ago(window)
	again := p.since(from, redelivered)
	enough := loopRate * int64(window.Seconds())
	if from < 0 || again < enough || retry.MinMillis > 0 && (retry.OnFailed || retry.OnReturned) {
		return false
	}
	// A consumer that reconnects gets all that it held again, but only once.
	early, late := p.since(e.ago(window*2/3), redelivered), p.since(e.ago(window/3), redelivered)
	finished := p.since(from, published) - p.since(from, messages)
	if again == early || early == late || late == 0 {
		return false
	}
	dominates, culprit := again > loopFactor*(finished+p.live[unacknowledged]), ""
	if p.Repeats >= enough {
		culprit = fmt.Sprintf(", and one message has come back %d times", p.Repeats)
	} else if !dominates {
		return false
	}
	f, who := p.about, "its consumers"
	if p.returner != nil {
		who = e.name(p.returner, &f)
	}
	e.report(RedeliveryLoop, f,
		fmt.Sprintf("Queue '%s' redelivered %d times in %s to %s, while %d were acknowledged%s.", f.Queue, again, roughly(e.since(from)), who, p.since(from, acked), culprit),
		"Have the consumer reject without requeueing what it cannot process, or set delivery-limit or delayed-retry-type and delayed-retry-min in a policy.")
	return dominates
}

func (e *examination) checkBacklog(p *patient) {
	from, age := e.ago(e.patience), e.sinceMillis(p.OldestMillis)
	if from < 0 || p.OldestMillis == 0 || age < e.patience {
		return
	}
	switch {
	case p.Consumers > 0 || p.since(from, deliveredOrGot) > 0:
		e.checkPace(p, from, age)
	case !p.waitsOnPurpose():
		e.report(NoConsumer, p.about,
			fmt.Sprintf("Queue '%s' has no consumer and holds %s, the oldest for %s.", p.Queue.Name, count(p.Ready.Messages, "message"), roughly(age)),
			"Start its consumer; if nothing is meant to read it, move or purge the messages, or delete the queue.")
	}
}

// waitsOnPurpose recognises an offline MQTT session, and a delay queue: one
// whose messages expire into an exchange, and which has never fed a consumer.
func (p *patient) waitsOnPurpose() bool {
	return strings.HasPrefix(p.Queue.Name, mqttSessionPrefix) ||
		p.OldestExpires && p.Options.DeadLetters && p.live[delivered]+p.live[deliveredNoAck] == 0
}

// checkPace takes the best pace since any of several moments, so that the arrival of a burst does not hide its draining.
func (e *examination) checkPace(p *patient, from tick, age time.Duration) {
	const moments = 5
	var perSecond float64
	for i := range time.Duration(moments) {
		t := e.ago(e.patience * (i + 1) / moments)
		if i+1 < moments && p.past.at(t).value(ready) == 0 {
			return // it has been empty, so what is old has come back from a consumer or a back-off
		}
		perSecond = max(perSecond, -float64(p.since(t, ready))/e.since(t).Seconds())
	}
	outlook := "it will never drain"
	if seconds := float64(p.Ready.Messages) / perSecond; seconds <= (longPatience * e.patience).Seconds() {
		return
	} else if perSecond > 0 {
		outlook = "it will take " + roughly(time.Duration(min(seconds, 1e9))*time.Second) + " to drain"
	}
	f, who, seconds := p.about, "clients that come and go", e.since(from).Seconds()
	if p.first != nil {
		if who = e.name(p.first, &f); p.Consumers > 1 {
			who = fmt.Sprintf("%d consumers, among them %s", p.Consumers, who)
		}
	}
	e.report(SlowConsumers, f,
		fmt.Sprintf("Queue '%s' holds %s, the oldest for %s, and with %.1f a second coming in and %.1f going to %s, %s.",
			f.Queue, count(p.Ready.Messages, "message"), roughly(age),
			float64(p.since(from, published))/seconds, float64(p.since(from, deliveredOrGot))/seconds, who, outlook),
		"Add consumers, raise their prefetch, or publish less.")
}

func (e *examination) checkLosses(p *patient) {
	if n := p.Parked.Messages; n > 0 {
		e.report(ParkedMessages, p.about,
			fmt.Sprintf("Queue '%s' has parked %s that died with no dead-letter queue to go to.", p.Queue.Name, count(n, "message")),
			"Look at them with `warren queue browse --status parked`, then replay or delete them with the same flag.")
	}
	if n := p.Counters.Dropped[record.Damaged]; n > 0 {
		e.report(DamagedMessages, p.about,
			fmt.Sprintf("Queue '%s' has lost %s to damage on the disk since the broker started.", p.Queue.Name, count(n, "message")),
			"Check the disk, stop the broker and run `warren check`, and publish the messages again from their source.")
	}
}

func (e *examination) checkDeadLetterExchange(p *patient) {
	o, v := &p.Options, p.Queue.Host
	if !o.DeadLetters {
		return
	}
	x, lost := v.Exchange(o.DeadLetterExchange), p.Counters.Dropped[record.Unroutable]
	switch {
	case x == nil:
		e.report(MissingDeadLetterExchange, p.about,
			fmt.Sprintf("Queue '%s' sends its dead letters to exchange '%s', which does not exist.", p.Queue.Name, o.DeadLetterExchange),
			"Declare that exchange and bind a queue to it, or correct the name in the queue's arguments or policy.")
	case lost == 0:
	case o.RekeysDeadLetters && !e.routes(v, x.Name, o.DeadLetterKey) && x.RoutesAs != "headers", x.Name != "" && !x.InUse():
		e.report(MissingDeadLetterExchange, p.about,
			fmt.Sprintf("Queue '%s' has dropped %s, because exchange '%s' routes them to no queue.", p.Queue.Name, count(lost, "dead letter"), shownName(x)),
			"Bind a queue to that exchange, or correct the dead-letter routing key.")
	}
}
