package httpapi

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/admin"
)

func topologyRoutes() []route {
	queues := paged(func(r *request) ([]admin.Queue, error) { return r.actor.Queues(r.vhost(), r.ranges()) })
	exchanges := paged(func(r *request) ([]admin.Exchange, error) { return r.actor.Exchanges(r.vhost(), r.ranges()) })
	bindings := list(func(r *request) ([]admin.Binding, error) { return r.actor.Bindings(r.vhost()) })
	return slices.Concat([]route{
		on("GET /queues", queues),
		on("GET /queues/detailed", queues),
		on("GET /queues/{vhost}", queues),
		on("GET /queues/{vhost}/{name}", func(r *request) error { return r.show(r.actor.Queue(r.vhost(), r.name(), r.ranges())) }),
		on("PUT /queues/{vhost}/{name}", withBody(func(r *request, s admin.QueueSettings) error {
			return r.stored(r.actor.DeclareQueue(r.vhost(), r.name(), s))
		})),
		on("DELETE /queues/{vhost}/{name}", func(r *request) error {
			return r.discarded(r.actor.DeleteQueue(r.vhost(), r.name(), r.flag("if-empty"), r.flag("if-unused")))
		}),
		on("DELETE /queues/{vhost}/{name}/contents", func(r *request) error { return r.discarded(r.actor.PurgeQueue(r.vhost(), r.name())) }),
		on("POST /queues/{vhost}/{name}/actions", withBody(actOnQueue, "action")),
		on("POST /queues/{vhost}/{name}/get", withBody(getMessages, "count", "ackmode", "encoding")),
		on("GET /queues/{vhost}/{name}/bindings", list(func(r *request) ([]admin.Binding, error) {
			return r.actor.BindingsTo(r.vhost(), admin.ToQueue, r.name())
		})),

		on("GET /exchanges", exchanges),
		on("GET /exchanges/{vhost}", exchanges),
		on("GET /exchanges/{vhost}/{exchange}", func(r *request) error { return r.show(r.actor.Exchange(r.vhost(), r.exchange(), r.ranges())) }),
		on("PUT /exchanges/{vhost}/{exchange}", withBody(func(r *request, s admin.ExchangeSettings) error {
			return r.stored(r.actor.DeclareExchange(r.vhost(), r.exchange(), s))
		})),
		on("DELETE /exchanges/{vhost}/{exchange}", func(r *request) error {
			return r.done(r.actor.DeleteExchange(r.vhost(), r.exchange(), r.flag("if-unused")))
		}),
		on("POST /exchanges/{vhost}/{exchange}/publish", withBody(publish, "routing_key", "properties", "payload", "payload_encoding")),
		on("GET /exchanges/{vhost}/{exchange}/bindings/source", list(func(r *request) ([]admin.Binding, error) {
			return r.actor.BindingsFrom(r.vhost(), r.exchange())
		})),
		on("GET /exchanges/{vhost}/{exchange}/bindings/destination", list(func(r *request) ([]admin.Binding, error) {
			return r.actor.BindingsTo(r.vhost(), admin.ToExchange, r.exchange())
		})),

		on("GET /bindings", bindings),
		on("GET /bindings/{vhost}", bindings),
	}, bindingRoutes("q", admin.ToQueue), bindingRoutes("e", admin.ToExchange))
}

func bindingRoutes(letter, destinationType string) []route {
	path := "/bindings/{vhost}/e/{exchange}/" + letter + "/{name}"
	ends := func(r *request) admin.Ends {
		e := admin.Ends{VHost: r.vhost(), Source: r.exchange(), Destination: r.name(), DestinationType: destinationType}
		if destinationType == admin.ToExchange {
			e.Destination = exchangeNamed(e.Destination)
		}
		return e
	}
	return []route{
		on("GET "+path, list(func(r *request) ([]admin.Binding, error) { return r.actor.BindingsBetween(ends(r)) })),
		on("POST "+path, withBody(func(r *request, s admin.BindingSettings) error {
			key, err := r.actor.Bind(ends(r), s)
			if err == nil {
				// It is relative, as in RabbitMQ. A colon would make the name read as a scheme.
				r.w.Header().Set("Location", strings.ReplaceAll(url.PathEscape(r.name()), ":", "%3A")+"/"+url.PathEscape(key))
			}
			return r.stored(true, err)
		})),
		on("GET "+path+"/{key}", func(r *request) error { return r.show(r.actor.Binding(ends(r), r.PathValue("key"))) }),
		on("DELETE "+path+"/{key}", func(r *request) error { return r.done(r.actor.Unbind(ends(r), r.PathValue("key"))) }),
	}
}

// discarded answers a change that threw messages away.
func (r *request) discarded(count int, err error) error {
	if err == nil {
		r.w.Header().Set("X-Message-Count", strconv.Itoa(count))
	}
	return r.done(err)
}

func actOnQueue(_ *request, body struct{ Action string }) error {
	return badRequest("unknown action '%s': there are no mirrors to synchronise", body.Action)
}
