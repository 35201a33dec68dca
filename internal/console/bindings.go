package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
)

// direction says which end of its bindings a page is about.
type direction bool

const (
	incoming direction = false
	outgoing direction = true
)

// bindingLabel says what a binding matches.
func bindingLabel(b *admin.Binding) string {
	return strings.TrimSpace(b.RoutingKey + " " + strings.ReplaceAll(encodePairs(b.Arguments), "\n", ", "))
}

func (r *request) bindingList(title, id string, bindings []admin.Binding, d direction) *section {
	type row = admin.Binding
	other := words("From", func(b *row) string { return b.Source }).as(func(b *row) cell { return exchangeCell(b.VHost, b.Source) })
	if d == outgoing {
		other = words("To", func(b *row) string { return b.Destination }).as(func(b *row) cell { return destinationCell(&b.Ends) })
	}
	return listing[row]{
		id: id, title: title, none: empty{Text: "Nothing is bound to it, so only an alternate exchange could take its messages."},
		text: when(len(bindings) > pageSize, func(b *row) string { return b.Source + " " + b.Destination + " " + b.RoutingKey }),
		columns: []column[row]{
			other,
			words("Routing key", func(b *row) string { return b.RoutingKey }).as(func(b *row) cell { return code(b.RoutingKey) }),
			when(slices.ContainsFunc(bindings, func(b row) bool { return len(b.Arguments) > 0 }),
				shown("Arguments", func(b *row) cell { return code(encodePairs(b.Arguments)) })),
			shown("", func(b *row) cell {
				may := b.Source != "" && r.actor.Rights(b.VHost, b.Source).Read && r.actor.Rights(b.VHost, b.Destination).Write
				return when(may, destroyer("Unbind", r.action("unbind", b.Source, b.DestinationType, b.Destination, b.PropertiesKey)))
			}),
		},
	}.of(r, bindings)
}

func bindingFields() []field {
	return []field{input("key", "Routing key", ""), area("arguments", "Arguments", "").like("x-match = all").hint(pairsHint)}
}

func (r *request) bind(source, destinationType, destination string) error {
	arguments, err := decodePairs[admin.Table](r.field("arguments"))
	if err == nil {
		ends := admin.Ends{VHost: r.vhost(), Source: source, Destination: destination, DestinationType: destinationType}
		_, err = r.actor.Bind(ends, admin.BindingSettings{RoutingKey: r.field("key"), Arguments: arguments})
	}
	return r.done(err, r.here(), "Added the binding.")
}

func bindQueue(r *request) error { return r.bind(r.field("source"), admin.ToQueue, r.name()) }

func bindFromExchange(r *request) error {
	return r.bind(r.exchange(), r.field("type"), r.field("destination"))
}

func unbind(r *request) error {
	ends := admin.Ends{VHost: r.vhost(), Source: r.which(0), DestinationType: r.which(1), Destination: r.which(2)}
	if !r.confirmed() {
		b, err := r.actor.Binding(ends, r.which(3))
		return cmp.Or[error](err, &question{
			title: "Remove this binding?", answer: "Unbind",
			consequence: quoted(ends.Destination) + " will no longer get the messages of " + quoted(ends.Source) + " that match " + quoted(bindingLabel(&b)) +
				". An auto-delete exchange goes with its last binding.",
		})
	}
	return r.done(r.actor.Unbind(ends, r.which(3)), r.here(), "Removed the binding.")
}
