package console

import (
	"cmp"
	"strings"

	"github.com/warren/warren/internal/admin"
)

const delayingType = "x-delayed-message"

func exchangeRoutes() map[string]route {
	return map[string]route{
		"exchanges":        {"Exchanges", showExchanges, actions{"create": createExchange}},
		"exchange":         {"Exchanges", showExchange, actions{"delete": deleteExchange, "bind": bindFromExchange, "unbind": unbind}},
		"exchange-publish": {"Exchanges", showExchangePublishing, actions{"publish": publishToExchange}},
	}
}

func exchangeBadges(x *admin.Exchange) []badge {
	return labels(when(!bool(x.Durable), "transient"), when(bool(x.AutoDelete), "auto-delete"), when(bool(x.Internal), "internal"))
}

func showExchanges(r *request) (*page, error) {
	exchanges, err := r.actor.Exchanges(r.vhost(), admin.Ranges{})
	if err != nil {
		return nil, err
	}
	type row = admin.Exchange
	name := func(x *row) string { return exchangeLabel(x.Name) }
	list := listing[row]{text: name, none: empty{Title: "No exchanges", Text: "Your user has permissions in no virtual host."}, columns: []column[row]{
		words("Name", name).as(func(x *row) cell { return exchangeCell(x.VHost, x.Name).with(exchangeBadges(x)...) }),
		vhostColumn(r, func(x *row) string { return x.VHost }),
		words("Type", func(x *row) string { return x.Type }),
		words("Policy", func(x *row) string { return string(x.Policy) }).wide(),
		figure("In", rate, func(x *row) float64 { return orZero(x.MessageStats).InDetails.Rate }),
		figure("Out", rate, func(x *row) float64 { return orZero(x.MessageStats).OutDetails.Rate }),
	}}
	p := &page{Title: "Exchanges", Scoped: true, Live: true}
	return p.add(when(len(exchanges) > 0, r.fold("New exchange", "create", "Create exchange",
		input("name", "Name", "").needed(), r.vhostField(),
		selector("type", "Type", "", "direct", "topic", "fanout", "headers", "x-consistent-hash", delayingType, "x-message-deduplication"),
		checkbox("durable", "Durable", true).hint("Survives a restart."),
		checkbox("auto-delete", "Auto-delete", false).hint("Goes with its last binding."),
		checkbox("internal", "Internal", false).hint("Only other exchanges reach it."),
		area("arguments", "Arguments", "").like("alternate-exchange = unrouted").hint(pairsHint),
	)), list.of(r, exchanges)), nil
}

func createExchange(r *request) error {
	vhost, name := r.field("vhost"), r.field("name")
	arguments, err := decodePairs[admin.Table](r.field("arguments"))
	if err != nil {
		return err
	}
	created, err := r.actor.DeclareExchange(vhost, name, admin.ExchangeSettings{
		Type: r.field("type"), Durable: admin.Flag(r.checked("durable")), AutoDelete: admin.Flag(r.checked("auto-delete")),
		Internal: admin.Flag(r.checked("internal")), Arguments: arguments,
	})
	return r.done(err, pageOf("exchange", vhost, name), declared("exchange", created))
}

// exchangePage returns the exchange of the request, and a page with its title and tabs.
func (r *request) exchangePage(ranges admin.Ranges) (*admin.Exchange, *page, error) {
	x, err := r.actor.Exchange(r.vhost(), r.exchange(), ranges)
	may := r.actor.Rights(x.VHost, x.Name)
	return &x, &page{Title: exchangeLabel(x.Name), Badges: append(labels(x.Type), exchangeBadges(&x)...), Tabs: r.tabs(
		choice{Text: "Overview", Href: r.sibling("exchange")},
		choice{Text: when(may.Read && x.Type == delayingType, "Delayed messages"), Href: r.sibling("exchange-messages")},
		choice{Text: when(may.Write && !bool(x.Internal), "Publish"), Href: r.sibling("exchange-publish")},
	)}, err
}

func showExchange(r *request) (*page, error) {
	t := r.timeline(r.actor.ObjectSpans())
	x, p, err := r.exchangePage(t.Ranges())
	if err != nil {
		return nil, err
	}
	from, badFrom := r.actor.BindingsFrom(x.VHost, x.Name)
	to, badTo := r.actor.BindingsTo(x.VHost, admin.ToExchange, x.Name)
	if err := cmp.Or(badFrom, badTo); err != nil {
		return nil, err
	}
	may, stats := r.actor.Rights(x.VHost, x.Name), orZero(x.MessageStats)
	builtIn := x.Name == "" || strings.HasPrefix(x.Name, "amq.")
	p.Live, p.Buttons = true, []cell{when(may.Configure && !builtIn, destroyer("Delete", r.action("delete")))}
	tester, hops := r.routeTester(x)
	return p.add(
		picture(x, to, from, hops), tester,
		r.bindingList("Bindings from this exchange", "out-", from, outgoing),
		when(len(to) > 0, r.bindingList("Bindings to this exchange", "in-", to, incoming)),
		when(may.Read && x.Name != "", r.fold("New binding", "bind", "Bind", append([]field{
			selector("type", "To", "", admin.ToQueue, admin.ToExchange), input("destination", "Named", "").needed(),
		}, bindingFields()...)...)),
		t.section(plot("Message rates", t.Span, rateUnit(), curve{"In", t.Rates(stats.InDetails)}, curve{"Out", t.Rates(stats.OutDetails)})),
		facts("Details",
			fact{"Policy", r.policyCell(admin.UserPolicy, x.VHost, string(x.Policy))},
			fact{"Arguments", code(encodePairs(x.Arguments))},
			fact{"Since the broker started", text(count(stats.In) + " in, " + count(stats.Out) + " out")},
			when(x.Type == delayingType, fact{"Waiting", text(count(x.Delayed) + " delayed, " + count(x.Parked) + " parked")}),
			when(x.RememberedIDs > 0, fact{"Deduplication", text(counted(x.Duplicates, "duplicate") + " dropped, " + counted(x.RememberedIDs, "id") + " remembered")}),
		),
	), nil
}

func (r *request) routeTester(x *admin.Exchange) (*section, []admin.Hop) {
	s := &section{Title: "Route tester", Hint: "See where a message would go. Nothing is published."}
	headers := area("headers", "Headers", "").like("format = pdf")
	headers.Wide = false
	s.Form = r.search("Test the route", input("key", "Routing key", "").like("orders.eu.created"), headers)
	if !r.query.Has("key") {
		return s, nil
	}
	var trace admin.Trace
	properties, err := typedProperties("", r.query.Get("headers"))
	if err == nil {
		trace, err = r.actor.TraceRoute(x.VHost, x.Name, r.query.Get("key"), properties)
	}
	switch {
	case err != nil:
		s.Verdict = &badge{sentence(admin.Explain(err).Reason), bad}
	case len(trace.Queues) == 0:
		s.Verdict = &badge{"No queue would get it: it would be dropped, or returned if it is mandatory.", warning}
	default:
		s.Verdict = &badge{counted(len(trace.Queues), "queue") + " would get it: " + shorten(strings.Join(trace.Queues, ", "), 400) + "." +
			when(trace.Gated, " An exchange on the way may delay it, or drop it as a duplicate."), good}
	}
	s.Table = listing[admin.Hop]{id: "hops-", columns: []column[admin.Hop]{
		shown("From", func(h *admin.Hop) cell { return exchangeCell(h.VHost, h.Source) }),
		shown("Through", func(h *admin.Hop) cell {
			if h.Alternate {
				return cell{Text: "no binding matched, so its alternate exchange", Tone: warning}
			}
			return code(bindingLabel(&h.Binding))
		}),
		shown("To", func(h *admin.Hop) cell { return destinationCell(&h.Ends) }),
	}}.of(r, trace.Hops).Table
	return s, trace.Hops
}

func deleteExchange(r *request) error {
	if !r.confirmed() {
		x, gone := r.actor.Exchange(r.vhost(), r.exchange(), admin.Ranges{})
		from, err := r.actor.BindingsFrom(r.vhost(), r.exchange())
		return cmp.Or[error](gone, err, &question{
			title: "Delete the exchange " + quoted(r.name()) + "?", answer: "Delete the exchange",
			consequence: "This destroys the exchange, its " + counted(len(from), "binding") + when(x.Delayed+x.Parked > 0, ", "+counted(x.Delayed+x.Parked, "waiting message")) +
				" and any binding that leads to it. Clients that publish to it will get an error.",
		})
	}
	err := r.actor.DeleteExchange(r.vhost(), r.exchange(), false)
	return r.done(err, link("exchanges", "vhost", r.vhost()), "Deleted the exchange "+quoted(r.name())+".")
}
