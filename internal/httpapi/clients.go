package httpapi

import (
	"github.com/warren/warren/internal/admin"
)

func clientRoutes() []route {
	connections := func(r *request) ([]admin.Connection, error) { return r.actor.Connections(r.vhost(), r.ranges()) }
	channels := func(r *request) ([]admin.Channel, error) { return r.actor.Channels(r.vhost(), r.ranges()) }
	consumers := list(func(r *request) ([]admin.Consumer, error) { return r.actor.Consumers(r.vhost()) })
	return []route{
		on("GET /connections", paged(connections)),
		on("GET /vhosts/{vhost}/connections", list(connections)),
		on("GET /connections/username/{user}", paged(func(r *request) ([]admin.Connection, error) {
			return r.actor.ConnectionsOf(r.user(), r.ranges())
		})),
		on("DELETE /connections/username/{user}", func(r *request) error {
			return r.done(r.actor.CloseConnectionsOf(r.user(), r.Header.Get("X-Reason")))
		}),
		on("GET /connections/{name}", func(r *request) error { return r.show(r.actor.Connection(r.name(), r.ranges())) }),
		on("DELETE /connections/{name}", func(r *request) error { return r.done(r.actor.CloseConnection(r.name(), r.Header.Get("X-Reason"))) }),
		on("GET /connections/{name}/channels", paged(func(r *request) ([]admin.Channel, error) { return r.actor.ChannelsOf(r.name(), r.ranges()) })),

		on("GET /channels", paged(channels)),
		on("GET /vhosts/{vhost}/channels", list(channels)),
		on("GET /channels/{name}", func(r *request) error { return r.show(r.actor.Channel(r.name(), r.ranges())) }),

		on("GET /consumers", consumers),
		on("GET /consumers/{vhost}", consumers),
	}
}
