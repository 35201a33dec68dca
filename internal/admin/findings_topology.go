package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/spelling"
	"github.com/warren/warren/internal/wire"
)

func shownName(x *catalog.Exchange) string { return cmp.Or(x.Name, "amq.default") }

func (e *examination) checkExchanges(v *catalog.VHost) {
	var dropping []engine.ExchangeStats
	for _, s := range e.engine.ExchangeStats(v.Exchanges()) {
		x := s.Exchange
		about := Finding{VHost: v.Name, Exchange: shownName(x)}
		if n := s.Parked.Messages; n > 0 {
			e.report(ParkedMessages, about,
				fmt.Sprintf("Exchange '%s' has parked %s that fell due while the queues for them were full.", x.Name, count(n, "delayed message")),
				"Make room in those queues, then replay the messages with `warren queue replay --exchange --status parked`.")
		}
		for name := range x.Arguments.All() {
			if meant, ok := spelling.Nearest(string(name), []string{catalog.AlternateExchange}); ok && meant != string(name) {
				e.reportMistyped(about, "Exchange '"+x.Name+"' has the argument", string(name), meant, "Set alternate-exchange in a policy, and correct the application's declare.")
			}
		}
		if e.droppedLately(v, &s) > 0 && !e.needsNoListener(&s) && !e.routes(v, x.Name, s.UnroutedKey) {
			dropping = append(dropping, s)
		}
	}
	if len(dropping) == 0 {
		return
	}
	lasting := lastingSources(v)
	for _, s := range dropping {
		if x := s.Exchange; x.RoutesAs != "topic" || lasting[x.Name] || !x.InUse() {
			e.reportUnroutable(v, &s)
		}
	}
}

func (e *examination) droppedLately(v *catalog.VHost, s *engine.ExchangeStats) int64 {
	past := e.history[subject{vhost: v.Name, exchange: s.Exchange.Name, kind: ofExchange}]
	return int64(s.Unrouted) - past.at(e.ago(e.patience)).value(dropped)
}

// needsNoListener recognises a broadcast, and a reply to a caller that has gone.
func (e *examination) needsNoListener(s *engine.ExchangeStats) bool {
	switch x := s.Exchange; x.Name {
	case "":
		return isReserved(s.UnroutedKey)
	case "amq.topic":
		return slices.ContainsFunc(e.host.Listeners(), func(l Listener) bool { return strings.Contains(l.Protocol, "mqtt") })
	default:
		return x.RoutesAs == "fanout"
	}
}

// lastingSources returns the exchanges that feed more than the temporary queues of subscribers.
func lastingSources(v *catalog.VHost) map[string]bool {
	lasting := map[string]bool{}
	for _, b := range declaredBindings(v, func(Ends) bool { return true }) {
		if q := v.Queue(b.Destination); b.DestinationType != ToQueue || q != nil && q.Owner == 0 && !q.AutoDelete {
			lasting[b.Source] = true
		}
	}
	return lasting
}

func (e *examination) reportUnroutable(v *catalog.VHost, s *engine.ExchangeStats) {
	f, from := Finding{VHost: v.Name, Exchange: shownName(s.Exchange)}, ""
	if c := e.bySession[s.UnroutedBy]; c != nil {
		from = " from " + e.name(c, &f)
	}
	remedy := "Bind a queue for that key or correct the publisher; an alternate exchange or the mandatory flag keeps such messages from being lost."
	if s.Exchange.Name == "" {
		remedy = "Declare a queue of that name, or correct the publisher's routing key."
	}
	e.report(UnroutablePublishes, f,
		fmt.Sprintf("Exchange '%s' dropped %s in the last %s for lack of a queue, the last with routing key '%s'%s.",
			f.Exchange, count(e.droppedLately(v, s), "message"), roughly(max(e.since(e.ago(e.patience)), e.patience)), s.UnroutedKey, from), remedy)
}

func (e *examination) checkQueueArguments(p *patient) {
	for key := range p.Queue.Arguments().All() {
		if meant := e.meaning(key); meant != "" && meant != string(key) {
			e.reportMistyped(p.about, "Queue '"+p.Queue.Name+"' has the argument", string(key), meant,
				"Correct the application's declare, and the queue itself with `warren queue edit`.")
		}
	}
}

// meaning returns the queue argument that a name is or resembles, with or without its x-.
// A name that resembles none is the application's own.
func (e *examination) meaning(name []byte) string {
	meant, known := e.meanings[string(name)]
	if !known {
		meant = "x-" + strings.TrimPrefix(string(name), "x-")
		if len(meant) > 255 {
			meant = ""
		} else if unknown := queue.UnknownArguments(wire.Table(nil).With(meant, wire.TextValue(""))); len(unknown) > 0 {
			meant = unknown[0].Nearest
		}
		e.meanings[string(name)] = meant
	}
	return meant
}

func (e *examination) reportMistyped(f Finding, owner, name, meant, remedy string) {
	e.report(MistypedArgument, f, fmt.Sprintf("%s '%s', which has no effect and looks like '%s'.", owner, name, meant), remedy)
}
