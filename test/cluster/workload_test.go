package cluster_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/wire"
)

const delayingExchange = "later"

// Clients work in a short rush at the start of each beat, and faults strike in
// a rush. So faults meet much in flight, and waiting out a timeout costs little.
const (
	beat = 500 * time.Millisecond
	rush = 30 * time.Millisecond
)

func sinceBeat() time.Duration { return time.Duration(time.Now().UnixNano()) % beat }

// role is what a client does on one channel.
type role struct {
	name string
	play func(*actor)
}

// actor plays a role, on one channel after another.
type actor struct {
	*workload
	*channel
	name         string
	node         int
	play         func(*actor)
	random       *rand.Rand
	leaving      *atomic.Bool // the connection is to close
	current      atomic.Pointer[witness]
	deduplicated []*letter // that it has published
}

// busy reports whether to go on with this channel.
func (a *actor) busy() bool { return a.err == nil && !a.over() && a.random.IntN(300) > 0 }

func (a *actor) over() bool { return a.leaving.Load() || a.stopping.Load() }

func (a *actor) pause() {
	d := between(a.random, 0, rush/2)
	if since := sinceBeat(); since > rush {
		d += beat - since
	}
	a.idle(d)
}

func (a *actor) act(c *connection, number uint16) {
	for !a.over() {
		a.channel = c.open(number)
		a.current.Store(a.witness)
		a.play(a)
		if a.close(); a.err != nil {
			if !errors.Is(a.err, errLost) && !errors.Is(a.err, errHungUp) {
				a.violate("%s %v", a.name, a.err)
				_ = c.end(errHungUp)
			}
			return
		}
	}
}

// loss is a connection that was closed or refused.
type loss struct {
	node int
	when time.Time
	err  error
}

// workload keeps clients busy on every node. Each comes back to its own node.
type workload struct {
	*ledger
	connectTo func(node int) (net.Conn, error)
	actors    []*actor
	round     atomic.Int64 // counts faults
	stopping  atomic.Bool
	clients   sync.WaitGroup

	lossMu sync.Mutex // guards losses; a leaf
	losses []loss
}

func startWorkload(seed uint64, nodes int, dial func(node int) (net.Conn, error)) *workload {
	w := &workload{ledger: new(ledger), connectTo: dial}
	w.visit("setting up", declareAll)
	random := rand.New(rand.NewPCG(seed, 1))
	publisher, lodger := role{"publisher", (*actor).produce}, role{"lodger", (*actor).lodge}
	for node := range nodes {
		w.addClient(node, random, false, publisher, consumerOf(sharedQueue), role{"transactor", (*actor).transact})
		roles := []role{lodger, {"reshaper", (*actor).reshape}}
		for i, queue := range []string{singleQueue, uniqueQueue, dueQueue, deadQueue} {
			if i%nodes == node {
				roles = append(roles, consumerOf(queue))
			}
		}
		w.addClient(node, random, false, roles...)
		w.addClient(node, random, true, publisher, consumerOf(sharedQueue), lodger)
	}
	return w
}

func declareAll(ch *channel) {
	argument := func(name string, v wire.Value) wire.Table { return wire.AppendField(nil, name, v) }
	for _, q := range []*wire.QueueDeclare{
		{Queue: sharedQueue, Durable: true, Arguments: argument("x-dead-letter-exchange", wire.TextValue("")).With("x-dead-letter-routing-key", wire.TextValue(deadQueue))},
		{Queue: singleQueue, Durable: true, Arguments: argument("x-queue-type", wire.TextValue("quorum")).With("x-delivery-limit", wire.Int64Value(-1))},
		{Queue: uniqueQueue, Durable: true, Arguments: argument("x-message-deduplication", wire.BoolValue(true)).With("x-cache-ttl", wire.Int64Value(1e9))},
		{Queue: jobQueue, Durable: true}, {Queue: deadQueue, Durable: true}, {Queue: dueQueue},
	} {
		call[*wire.QueueDeclareOk](ch, q)
	}
	call[*wire.ExchangeDeclareOk](ch, &wire.ExchangeDeclare{
		Exchange: delayingExchange, Type: "x-delayed-message", Durable: true, Arguments: argument("x-delayed-type", wire.TextValue("fanout")),
	})
	for queue, exchange := range map[string]string{sharedQueue: "amq.fanout", singleQueue: "amq.fanout", dueQueue: delayingExchange} {
		call[*wire.QueueBindOk](ch, &wire.QueueBind{Queue: queue, Exchange: exchange})
	}
}

func (w *workload) connect(node, frameMax int) (*connection, error) {
	socket, err := w.connectTo(node)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errLost, err)
	}
	return handshake(socket, frameMax, &w.clock)
}

// visit runs a script that must succeed, on a connection of its own.
func (w *workload) visit(purpose string, script func(*channel)) {
	c, err := w.connect(0, wire.FrameMinSize)
	if err == nil {
		ch := c.open(1)
		if script(ch); ch.err != nil {
			_ = c.end(ch.err)
		}
		err = c.close()
	}
	if !errors.Is(err, errHungUp) {
		w.violate("the client for %s %v", purpose, err)
	}
}

// addClient starts a client. A restless one leaves every few seconds, with or without a goodbye.
func (w *workload) addClient(node int, parent *rand.Rand, restless bool, roles ...role) {
	random, leaving := fork(parent), new(atomic.Bool)
	var actors []*actor
	for _, r := range roles {
		a := &actor{workload: w, name: fmt.Sprintf("%s %d on node %d", r.name, len(w.actors), node), node: node, play: r.play, random: fork(parent), leaving: leaving}
		a.current.Store(new(witness))
		actors, w.actors = append(actors, a), append(w.actors, a)
	}
	session := func(c *connection) error {
		if leaving.Store(false); restless {
			leave := pick(random, func() { leaving.Store(true) }, func() { _ = c.end(errHungUp) })
			defer time.AfterFunc(time.Duration(2+random.IntN(10))*beat-sinceBeat()+between(random, 0, rush), leave).Stop()
		}
		var playing sync.WaitGroup
		for i, a := range actors {
			playing.Go(func() { a.act(c, uint16(i+1)) })
		}
		playing.Wait()
		return c.close()
	}
	w.clients.Go(func() {
		for !w.stopping.Load() && !w.violated() {
			c, err := w.connect(node, pick(random, wire.FrameMinSize, 128<<10))
			if err == nil {
				err = session(c)
			}
			if errors.Is(err, errLost) {
				w.lossMu.Lock()
				w.losses = append(w.losses, loss{node, time.Now(), err})
				w.lossMu.Unlock()
				time.Sleep(between(random, 0, beat))
			} else if !errors.Is(err, errHungUp) {
				w.violate("a client of node %d %v", node, err)
			}
		}
	})
}

// rollCall waits until every actor has had an answer to a new request, but for those of absent nodes.
func (w *workload) rollCall(absent ...int) {
	since, missing := w.clock.tick(), slices.Clone(w.actors)
	if !poll(func() bool {
		missing = slices.DeleteFunc(missing, func(a *actor) bool { return a.current.Load().Load() > since || slices.Contains(absent, a.node) })
		return len(missing) == 0 || w.violated()
	}) {
		w.violate("stuck: %s and %d others are not served", missing[0].name, len(missing)-1)
	}
}

// judgeLosses allows only the clients of some nodes to have lost their connections since the last call.
func (w *workload) judgeLosses(excused []int) {
	w.lossMu.Lock()
	losses := w.losses
	w.losses = nil
	w.lossMu.Unlock()
	for _, l := range losses {
		if !slices.Contains(excused, l.node) {
			w.violate("disconnected: at %s a client of node %d %v", l.when.Format(stamp), l.node, l.err)
		}
	}
}

// finish stops the clients, and takes what they have left in the queues.
func (w *workload) finish() {
	w.stopping.Store(true)
	w.clients.Wait()
	if w.judgeLosses(nil); w.violated() {
		return
	}
	time.Sleep(longestDelay + time.Second)
	for _, queue := range []string{sharedQueue, singleQueue, jobQueue, uniqueQueue, dueQueue, deadQueue} {
		w.visit("emptying "+queue, func(ch *channel) {
			if !poll(func() bool { q := ch.inspect(queue); return q == nil || q.ConsumerCount == 0 }) {
				ch.fail("finds consumers whose clients have gone")
			}
			s := (&actor{workload: w, channel: ch, name: "sweeper"}).subscribe(queue, 200)
			for ch.err == nil && (s.probe() > 0 || len(s.held) > 0) {
				if ch.until("the rest", func() bool { return len(s.held) > 0 }); ch.err == nil {
					s.ackFirst(len(s.held))
				}
			}
		})
	}
	w.visit("temporary queues", func(ch *channel) {
		for _, queue := range w.temporary {
			probe := ch.conn.open(2)
			if probe.inspect(queue); !probe.closedWith(wire.NotFound) {
				ch.fail("finds that %s has outlived its client (%v)", queue, probe.err)
				return
			}
		}
	})
}
