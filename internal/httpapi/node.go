package httpapi

import (
	"cmp"
	"net/http"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/version"
)

func nodeRoutes() []route {
	type named struct {
		Name string `json:"name"`
	}
	reset := func(r *request) error { return r.done(r.actor.ResetHistory(r.name())) }
	return []route{
		on("GET /overview", func(r *request) error {
			o, err := r.actor.Overview(r.ranges())
			o.SeenFrom(cmp.Or(r.Header.Get(ViaHeader), o.Node))
			return r.show(o, err)
		}),
		on("GET /version", func(r *request) error { return r.send(http.StatusOK, version.RabbitMQ) }),
		on("GET /cluster-name", func(r *request) error { return r.show(named{r.server.admin.ClusterName()}, nil) }),
		on("PUT /cluster-name", withBody(func(r *request, b named) error { return r.done(r.actor.SetClusterName(b.Name)) }, "name")),

		on("GET /nodes", list(func(r *request) ([]admin.Node, error) { return r.actor.Nodes(r.ranges()) })),
		on("GET /nodes/{name}", func(r *request) error { return r.show(r.actor.Node(r.name(), r.ranges())) }),
		on("GET /nodes/{name}/memory", func(r *request) error {
			memory, err := r.actor.NodeMemory(r.name())
			return r.show(map[string]admin.Memory{"memory": memory}, err)
		}),
		on("DELETE /reset", reset),
		on("DELETE /reset/{name}", reset).aboutNode(),
		// Every node has every queue, so they are always balanced.
		on("POST /rebalance/queues", func(r *request) error { return r.done(r.actor.Require(admin.Administrator)) }),

		on("GET /feature-flags", list(func(r *request) ([]admin.FeatureFlag, error) { return r.actor.FeatureFlags(), nil })).aboutNode(),
		on("PUT /feature-flags/{name}/enable", func(r *request) error { return r.done(r.actor.EnableFeatureFlag(r.name())) }),
		on("GET /deprecated-features", list(func(r *request) ([]admin.DeprecatedFeature, error) { return r.actor.DeprecatedFeatures(false), nil })),
		on("GET /deprecated-features/used", list(func(r *request) ([]admin.DeprecatedFeature, error) { return r.actor.DeprecatedFeatures(true), nil })),
		// These are scripts for RabbitMQ's own web pages.
		on("GET /extensions", func(r *request) error { return r.send(http.StatusOK, []string{}) }),

		on("GET /auth", func(r *request) error { return r.show(map[string]bool{"oauth_enabled": false}, nil) }).withoutLogin(),
		on("GET /auth/attempts/{name}", list(func(r *request) ([]admin.LoginAttempts, error) { return r.actor.LoginAttempts(r.name()) })),
		on("DELETE /auth/attempts/{name}", func(r *request) error { return r.done(r.actor.ResetLoginAttempts(r.name())) }).aboutNode(),
	}
}
