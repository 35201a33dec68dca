package console

import (
	"cmp"

	"github.com/warren/warren/internal/admin"
)

// defaultExchange is what people, links and permissions call the exchange that has no name.
const defaultExchange = "amq.default"

func exchangeLabel(name string) string { return cmp.Or(name, defaultExchange) }

func (r *request) exchange() string { return when(r.name() != defaultExchange, r.name()) }

func pageOf(page, vhost, name string) string { return link(page, "vhost", vhost, "name", name) }

// sibling returns another page about the same thing.
func (r *request) sibling(page string) string { return pageOf(page, r.vhost(), r.name()) }

func named(page, vhost, name string) cell {
	if name == "" {
		return text("")
	}
	return cell{Text: name, Href: pageOf(page, vhost, name)}
}

func queueCell(vhost, name string) cell    { return named("queue", vhost, name) }
func exchangeCell(vhost, name string) cell { return named("exchange", vhost, exchangeLabel(name)) }
func connectionCell(name string) cell      { return named("connection", "", name) }

func destinationCell(e *admin.Ends) cell {
	if e.DestinationType == admin.ToQueue {
		return queueCell(e.VHost, e.Destination)
	}
	return exchangeCell(e.VHost, e.Destination).with(badge{Text: "exchange"})
}

func (r *request) policyCell(kind admin.PolicyKind, vhost, name string) cell {
	if name == "" || !r.actor.MaySetPolicy(kind) {
		return text(name)
	}
	return named(policyPage(kind), vhost, name)
}

func (c cell) with(all ...badge) cell  { c.Badges = badges(all...); return c }
func (c cell) noting(note string) cell { c.Note = note; return c }
