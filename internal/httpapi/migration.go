package httpapi

import "github.com/warren/warren/internal/admin"

func migrationRoutes() []route {
	return []route{on("POST /warren/migration/{vhost}/{name}", withBody(func(r *request, b struct{ Messages []admin.Arrival }) error {
		return r.show(r.actor.Receive(r.Context(), r.vhost(), r.name(), b.Messages))
	}))}
}
