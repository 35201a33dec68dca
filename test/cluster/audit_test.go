package cluster_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

const forever = math.MaxInt64

// place is a letter in a queue.
type place struct {
	*letter
	queue string
}

type audit struct {
	*ledger
	seen    map[place][]*delivery
	arrived map[*letter]bool // anywhere
}

// audit returns every broken promise. The queues must have been emptied.
func (l *ledger) audit() []string {
	a := audit{ledger: l, seen: map[place][]*delivery{}, arrived: map[*letter]bool{}}
	for _, d := range l.deliveries {
		p := place{d.letter, d.queue}
		a.seen[p], a.arrived[d.letter] = append(a.seen[p], d), true
	}
	a.nothingLost()
	for p, deliveries := range a.seen {
		a.nothingInvented(p)
		a.nothingDoubled(p, deliveries)
	}
	a.nothingReordered()
	l.auditTopology()
	slices.Sort(l.violations)
	return l.violations
}

func (a audit) happened(tx *transaction) bool {
	return slices.ContainsFunc(tx.letters, func(m *letter) bool { return m.promise == confirmed || a.arrived[m] })
}

// mayHaveEnded reports whether the broker may have been asked to remove the message.
func (a audit) mayHaveEnded(d *delivery) bool {
	switch {
	case d.ackedIn != nil:
		return a.happened(d.ackedIn)
	case d.outcome == rejected:
		return a.seen[place{d.letter, deadQueue}] != nil
	}
	return d.outcome == acked
}

// heldUntil returns the last tick at which the message was certainly no other consumer's to have.
func (a audit) heldUntil(d *delivery) int64 {
	alive := d.channel.Load()
	switch {
	case a.mayHaveEnded(d) && (d.ackedIn != nil || d.settledAt < alive):
		return forever
	case d.outcome == held:
		return alive
	}
	return min(alive, d.settledAt)
}

func (a audit) nothingLost() {
	overtaken := map[*witness]bool{} // streams of which a later letter has arrived
	for _, m := range slices.Backward(a.letters) {
		var owed string
		switch {
		case m.promise == withheld:
			continue
		case m.promise == confirmed:
			owed = "lost: confirmed"
		case m.tx != nil && a.happened(m.tx):
			owed = "half a transaction:"
		case a.arrived[m]:
			owed = "lost: once seen,"
		case overtaken[m.stream]:
			owed = "lost: overtaken"
		default:
			continue
		}
		for _, queue := range m.queues {
			if got := a.seen[place{m, queue}]; !slices.ContainsFunc(got, a.mayHaveEnded) {
				a.violate("%s %v is gone from %s after the deliveries %v", owed, m, queue, got)
			}
		}
		// One that is deduplicated may have come by a later channel.
		overtaken[m.stream] = overtaken[m.stream] || a.arrived[m] && !m.goesTo(uniqueQueue)
	}
}

func (a audit) nothingInvented(p place) {
	switch origin := a.seen[place{p.letter, sharedQueue}]; {
	case p.promise == withheld:
		a.violate("invented: %v is in %s, but was never committed", p.letter, p.queue)
	case p.queue != deadQueue:
		if !p.goesTo(p.queue) {
			a.violate("invented: %v is in %s, but was routed to %v", p.letter, p.queue, p.queues)
		}
	case !slices.ContainsFunc(origin, func(d *delivery) bool { return d.outcome == rejected }),
		slices.ContainsFunc(origin, func(d *delivery) bool { return d.outcome == acked && a.heldUntil(d) == forever }):
		a.violate("invented: %v is a dead letter after the deliveries %v", p.letter, origin)
	case !slices.ContainsFunc(a.seen[p], a.mayHaveEnded):
		a.violate("lost: dead letter %v is gone after the deliveries %v", p.letter, a.seen[p])
	}
}

// nothingDoubled allows for a delivery that reaches a client late, when the broker has already given it up.
func (a audit) nothingDoubled(p place, deliveries []*delivery) {
	for i, d := range deliveries {
		for _, earlier := range deliveries[:i] {
			bothNew := !d.redelivered && !earlier.redelivered
			if bothNew || d.receivedAt < min(a.heldUntil(d), a.heldUntil(earlier)) {
				a.violate("doubled: %v in %s went %v and %v", p.letter, p.queue, earlier, d)
			}
		}
	}
}

// nothingReordered checks that each consumer gets each channel's messages in order, unless they have been requeued.
func (a audit) nothingReordered() {
	type path struct {
		from      *witness
		queue, to string
	}
	last := map[path]*delivery{}
	for _, d := range a.deliveries {
		if d.redelivered || d.queue == dueQueue || d.queue == deadQueue {
			continue
		}
		r := path{d.stream, d.queue, d.consumer}
		if before := last[r]; before != nil && before.id > d.id {
			a.violate("reordered: in %s, %v %v came before %v %v", d.queue, before.letter, before, d.letter, d)
		}
		last[r] = d
	}
}

// summary says how much there was to audit.
func (l *ledger) summary() string {
	return fmt.Sprintf("%d messages, %d deliveries, %d operations on topology", len(l.letters), len(l.deliveries), len(l.topology))
}

// forgery writes a ledger by hand, for one publisher and consumers that answer for all that they do.
type forgery struct {
	ledger
	stream witness
}

func (f *forgery) publish(p promise, tx *transaction, queues ...string) *letter {
	m := f.write(&letter{queues: queues, stream: &f.stream, promise: p, tx: tx})
	if tx != nil {
		tx.letters = append(tx.letters, m)
	}
	return m
}

func (f *forgery) deliver(m *letter, queue string, o outcome) *delivery {
	again := slices.ContainsFunc(f.deliveries, func(d *delivery) bool { return d.letter == m && d.queue == queue })
	d := &delivery{queue: queue, channel: new(witness), redelivered: again}
	f.receive(d, m.body())
	f.settle(o, d)
	d.channel.Store(forever)
	return d
}

func TestAuditFindsEachKindOfViolation(t *testing.T) {
	const q, other = sharedQueue, singleQueue
	for want, forge := range map[string]func(f *forgery){
		"lost: confirmed message 0 is gone from shared":  func(f *forgery) { f.publish(confirmed, nil, q) },
		"lost: once seen, message 0 is gone from single": func(f *forgery) { f.deliver(f.publish(sent, nil, q, other), q, acked) },
		"lost: once seen, message 0 is gone from shared": func(f *forgery) { f.deliver(f.publish(sent, nil, q), q, requeued) },
		"lost: confirmed message 0":                      func(f *forgery) { f.deliver(f.publish(confirmed, nil, q), q, rejected) },
		"lost: overtaken": func(f *forgery) {
			f.publish(sent, nil, q)
			f.deliver(f.publish(sent, nil, q), q, acked)
		},
		"invented:  got 3 bytes":           func(f *forgery) { f.receive(&delivery{}, []byte("abc")) },
		"invented: message 0 is in shared": func(f *forgery) { f.deliver(f.publish(withheld, nil, q), q, acked) },
		"invented: message 0 is in single": func(f *forgery) { f.deliver(f.publish(sent, nil), other, acked) },
		"invented: message 0 is a dead letter": func(f *forgery) {
			m := f.publish(sent, nil, q)
			f.deliver(m, q, acked)
			f.deliver(m, deadQueue, acked)
		},
		"doubled: message 0 in shared": func(f *forgery) {
			m := f.publish(confirmed, nil, q)
			f.deliver(m, q, acked)
			f.deliver(m, q, acked)
		},
		"doubled: message 0 in single": func(f *forgery) {
			m := f.publish(confirmed, nil, other)
			first := f.deliver(m, other, held)
			f.deliver(m, other, acked)
			f.settle(requeued, first)
		},
		"doubled: message 0 in jobs": func(f *forgery) { // a transaction's publish without its ack
			tx, job := new(transaction), f.publish(confirmed, nil, jobQueue)
			first := f.deliver(job, jobQueue, acked)
			first.ackedIn = tx
			first.channel.Store(0)
			f.deliver(f.publish(sent, tx, q), q, acked)
			f.deliver(job, jobQueue, acked)
		},
		"lost: confirmed message 0 is gone from jobs": func(f *forgery) { // its ack without its publish
			tx := new(transaction)
			f.deliver(f.publish(confirmed, nil, jobQueue), jobQueue, acked).ackedIn = tx
			f.publish(sent, tx, q)
		},
		"half a transaction": func(f *forgery) {
			tx := new(transaction)
			f.deliver(f.publish(sent, tx, q), q, acked)
			f.publish(sent, tx, other)
		},
		"reordered": func(f *forgery) {
			first, second := f.publish(confirmed, nil, q), f.publish(confirmed, nil, q)
			f.deliver(second, q, acked)
			f.deliver(first, q, acked)
		},
		"not linearizable": func(f *forgery) {
			f.record(request{declare, "t"}, f.clock.tick(), answer{found: true})
			f.record(request{inspect, "t"}, f.clock.tick(), answer{found: false})
		},
	} {
		f := new(forgery)
		forge(f)
		if got := f.audit(); len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("got %q, want only %q", got, want)
		}
	}
}
