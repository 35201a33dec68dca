package cluster_test

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/internal/wire"
)

const longestDelay = 2 * time.Second

// confirms checks that each publish on a channel is confirmed exactly once.
type confirms struct {
	ch      *channel
	lastTag uint64
	waiting map[uint64]func()
}

func (ch *channel) confirms() *confirms {
	c := &confirms{ch: ch, waiting: map[uint64]func(){}}
	ch.onConfirm = func(m *wire.BasicAck) {
		if c.waiting[m.DeliveryTag] == nil {
			ch.fail("got the confirm %+v, which it has had or is not owed, after %d publishes", *m, c.lastTag)
			return
		}
		for tag, then := range c.waiting {
			if tag == m.DeliveryTag || m.Multiple && tag < m.DeliveryTag {
				delete(c.waiting, tag)
				then()
			}
		}
	}
	call[*wire.ConfirmSelectOk](ch, &wire.ConfirmSelect{})
	return c
}

// expect has then called at the confirm of the next publish.
func (c *confirms) expect(then func()) {
	sentAt := c.ch.conn.clock.tick()
	c.lastTag++
	c.waiting[c.lastTag] = func() {
		c.ch.witness.Store(max(c.ch.witness.Load(), sentAt))
		then()
	}
}

// await returns when at most so many publishes lack a confirm.
func (c *confirms) await(atMost int) {
	c.ch.until(fmt.Sprint("confirms up to ", c.lastTag), func() bool { return len(c.waiting) <= atMost })
}

// produce pipelines messages of every kind.
func (a *actor) produce() {
	confirms, window := a.confirms(), pick(a.random, 0, 8, 64)
	returned := map[*letter]bool{}
	a.onReturn = func(body []byte) {
		m := a.identify(body)
		if m == nil || len(m.queues) > 0 || returned[m] || m.promise == confirmed {
			a.fail("got a return of %v that is wrong, repeated or late", m)
		}
		returned[m] = true
	}
	send := func(m *letter) {
		confirms.expect(func() {
			if m.promise = confirmed; len(m.queues) == 0 && !returned[m] {
				a.fail("got no return of unroutable %v before its confirm", m)
			}
		})
		a.post(m)
	}
	for _, m := range a.deduplicated {
		if m.promise != confirmed {
			send(m)
		}
	}
	for a.busy() {
		for range 1 + a.random.IntN(4) {
			m := a.compose(pick(a.random, [][]string{
				{sharedQueue}, {sharedQueue}, {singleQueue}, {sharedQueue, singleQueue}, {jobQueue}, {uniqueQueue}, {dueQueue}, nil,
			}...), nil)
			if send(m); m.goesTo(uniqueQueue) {
				a.deduplicated = append(a.deduplicated, m)
				send(pick(a.random, a.deduplicated...))
			}
		}
		confirms.await(window)
		a.pause()
	}
	confirms.await(0)
}

func (a *actor) compose(queues []string, tx *transaction) *letter {
	m := &letter{queues: queues, stream: a.witness, tx: tx, promise: sent, bytes: a.random.IntN(200)}
	switch chance := a.random.IntN(2000); {
	case chance == 0:
		m.bytes = 1200 << 10 // more than a frame of the journal
	case chance < 100:
		m.bytes = a.random.IntN(20 << 10)
	}
	if m.goesTo(dueQueue) {
		m.due = time.Now().Add(between(a.random, 0, longestDelay))
	}
	if tx != nil {
		m.promise, tx.letters = withheld, append(tx.letters, m)
	}
	return a.ledger.write(m)
}

// post publishes a letter. Sometimes it stops halfway, so that faults meet unfinished messages.
func (a *actor) post(m *letter) {
	to, properties := &wire.BasicPublish{RoutingKey: "nowhere", Mandatory: true}, pick(a.random, persistent(), wire.NoProperties())
	header := func(name string, v wire.Value) {
		properties = properties.With(wire.Headers, wire.AppendField(nil, name, v))
	}
	switch {
	case len(m.queues) > 1:
		to.Exchange = "amq.fanout"
	case m.goesTo(dueQueue):
		to.Exchange = delayingExchange
		header("x-delay", wire.Int64Value(time.Until(m.due).Milliseconds()+1))
	case m.goesTo(uniqueQueue):
		header("x-deduplication-header", wire.TextValue(strconv.Itoa(m.id)))
		fallthrough
	case len(m.queues) == 1:
		to.RoutingKey = m.queues[0]
	}
	var midway func()
	if a.random.IntN(30) == 0 {
		midway = a.pause
	}
	a.publish(to, properties, m.body(), midway)
}

// transact turns jobs into messages for two queues, in transactions.
func (a *actor) transact() {
	call[*wire.TxSelectOk](a.channel, &wire.TxSelect{})
	s := a.subscribe(jobQueue, 6)
	for ; a.busy(); a.pause() {
		if len(s.held) == 0 {
			s.probe()
			continue
		}
		tx, jobs := new(transaction), slices.Clone(s.held)
		a.post(a.compose([]string{sharedQueue}, tx))
		a.send(&wire.BasicAck{DeliveryTag: jobs[len(jobs)-1].tag, Multiple: true})
		a.post(a.compose([]string{singleQueue}, tx))
		if a.random.IntN(6) == 0 {
			call[*wire.TxRollbackOk](a.channel, &wire.TxRollback{})
			continue
		}
		promise := func(p promise) {
			for _, m := range tx.letters {
				m.promise = p
			}
		}
		promise(sent)
		s.held = s.held[len(jobs):]
		a.settle(acked, jobs...)
		for _, job := range jobs {
			job.ackedIn = tx
		}
		if call[*wire.TxCommitOk](a.channel, &wire.TxCommit{}) != nil {
			promise(confirmed)
		}
	}
}
