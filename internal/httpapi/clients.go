package httpapi

import (
	"github.com/warren/warren/internal/admin"
)

func clientRoutes() []route {
	connections := paged(func(r *request) ([]admin.Connection, error) { return r.actor.Connections(r.vhost(), r.ranges()) })
	channels := paged(func(r *request) ([]admin.Channel, error) { return r.actor.Channels(r.vhost(), r.ranges()) })
	consumers := list(func(r *request) ([]admin.Consumer, error) { return r.actor.Consumers(r.vhost()) })
	return []route{
		on("GET /connections", connections),
		on("GET /vhosts/{vhost}/connections", connections),
		on("GET /connections/username/{user}", paged(func(r *request) ([]admin.Connection, error) {
			return r.actor.ConnectionsOf(r.user(), r.ranges())
		})),
		on("DELETE /connections/username/{user}", func(r *request) error {
			return r.done(r.actor.CloseConnectionsOf(r.user(), r.Header.Get("X-Reason")))
		}),
		on("GET /connections/{name}", func(r *request) error { return r.show(r.actor.Connection(r.name(), r.ranges())) }),
		on("DELETE /connections/{name}", func(r *request) error { return r.done(r.actor.CloseConnection(r.name(), r.Header.Get("X-Reason"))) }),
		on("GET /connections/{name}/channels", paged(func(r *request) ([]admin.Channel, error) { return r.actor.ChannelsOf(r.name(), r.ranges()) })),

		on("GET /channels", channels),
		on("GET /vhosts/{vhost}/channels", channels),
		on("GET /channels/{name}", func(r *request) error { return r.show(r.actor.Channel(r.name(), r.ranges())) }),

		on("GET /consumers", consumers),
		on("GET /consumers/{vhost}", consumers),
	}
}
