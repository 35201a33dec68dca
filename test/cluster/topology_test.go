package cluster_test

import (
	"fmt"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/warren/warren/internal/wire"
)

type verb string

const (
	declare verb = "declare"
	inspect verb = "inspect"
	remove  verb = "delete"
	bind    verb = "bind"
	unbind  verb = "unbind"
	route   verb = "publish"
	purge   verb = "purge"
)

type request struct {
	verb  verb
	queue string
}

// answer is what came of a request. A publish is found unless it is returned.
type answer struct {
	unknown  bool // the connection ended first
	found    bool
	messages uint32
}

// shape is the model of one queue, and of its binding.
type shape struct {
	exists, bound bool
	messages      uint32
}

func (s shape) apply(v verb) (shape, answer) {
	counted := answer{found: s.exists, messages: s.messages}
	switch v {
	case declare:
		s.exists, counted.found = true, true
	case remove:
		s, counted.found = shape{}, true
	case purge:
		s.messages = 0
	case bind:
		s.bound, counted.messages = s.exists, 0
	case unbind:
		s.bound, counted = false, answer{found: true}
	case route:
		if counted = (answer{found: s.bound}); s.bound {
			s.messages++
		}
	}
	return s, counted
}

// record enters a request that has just ended. One with no answer may take effect at any later time.
func (l *ledger) record(r request, calledAt int64, a answer) {
	op := porcupine.Operation{Input: r, Call: calledAt, Output: a, Return: l.clock.tick()}
	if a.unknown {
		op.Return = forever
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.topology = append(l.topology, op)
}

func (l *ledger) auditTopology() {
	model := porcupine.Model{
		Init: func() any { return shape{} },
		Step: func(state, input, output any) (bool, any) {
			next, want := state.(shape).apply(input.(request).verb)
			return output.(answer).unknown || output == want, next
		},
	}
	histories := map[string][]porcupine.Operation{}
	for _, op := range l.topology {
		queue := op.Input.(request).queue
		histories[queue] = append(histories[queue], op)
	}
	for queue, history := range histories {
		if result := porcupine.CheckOperationsTimeout(model, history, patience); result != porcupine.Ok {
			var lines strings.Builder
			for _, op := range history {
				fmt.Fprintf(&lines, "\n\t%d to %d: %s %+v", op.Call, op.Return, op.Input.(request).verb, op.Output)
			}
			l.violate("not linearizable (%s): the history of %s:%s", result, queue, &lines)
		}
	}
}

// reshape changes and observes queues that clients of the other nodes change too.
func (a *actor) reshape() {
	confirms := a.confirms()
	for a.busy() {
		// New names for each fault keep the requests without an answer few, and so the search short.
		r := request{pick(a.random, declare, declare, inspect, remove, bind, bind, unbind, route, route, route, purge), fmt.Sprint("shape-", a.round.Load())}
		calledAt := a.clock.tick()
		got := a.ask(r, confirms)
		missing := a.closedWith(wire.NotFound)
		got.unknown = a.err != nil && !missing
		if a.record(r, calledAt, got); missing {
			a.channel = a.conn.open(a.number)
			return
		}
		a.pause()
	}
}

func (a *actor) ask(r request, confirms *confirms) answer {
	got := answer{found: true}
	switch r.verb {
	case declare, inspect:
		if ok := call[*wire.QueueDeclareOk](a.channel, &wire.QueueDeclare{Queue: r.queue, Durable: true, Passive: r.verb == inspect}); ok != nil {
			got.messages = ok.MessageCount
		}
	case remove:
		if ok := call[*wire.QueueDeleteOk](a.channel, &wire.QueueDelete{Queue: r.queue}); ok != nil {
			got.messages = ok.MessageCount
		}
	case purge:
		if ok := call[*wire.QueuePurgeOk](a.channel, &wire.QueuePurge{Queue: r.queue}); ok != nil {
			got.messages = ok.MessageCount
		}
	case bind:
		call[*wire.QueueBindOk](a.channel, &wire.QueueBind{Queue: r.queue, Exchange: "amq.direct", RoutingKey: r.queue})
	case unbind:
		call[*wire.QueueUnbindOk](a.channel, &wire.QueueUnbind{Queue: r.queue, Exchange: "amq.direct", RoutingKey: r.queue})
	case route:
		a.onReturn = func([]byte) { got.found = false }
		confirms.expect(func() {})
		a.publish(&wire.BasicPublish{Exchange: "amq.direct", RoutingKey: r.queue, Mandatory: true}, persistent(), nil, nil)
		confirms.await(0)
	}
	got.found = got.found && a.err == nil
	return got
}
