package httpapi

import (
	"encoding/json"
	"slices"

	"github.com/warren/warren/internal/admin"
)

func policyRoutes() []route {
	return slices.Concat(policyKindRoutes("/policies", admin.UserPolicy), policyKindRoutes("/operator-policies", admin.OperatorPolicy), parameterRoutes())
}

func policyKindRoutes(path string, kind admin.PolicyKind) []route {
	all, one := list(func(r *request) ([]admin.Policy, error) { return r.actor.Policies(kind, r.vhost()) }), path+"/{vhost}/{name}"
	return []route{
		on("GET "+path, all),
		on("GET "+path+"/{vhost}", all),
		on("GET "+one, func(r *request) error { return r.show(r.actor.Policy(kind, r.vhost(), r.name())) }),
		on("PUT "+one, withBody(func(r *request, s admin.PolicySettings) error {
			return r.stored(r.actor.SetPolicy(kind, r.vhost(), r.name(), s))
		})),
		on("DELETE "+one, func(r *request) error { return r.done(r.actor.ClearPolicy(kind, r.vhost(), r.name())) }),
	}
}

func parameterRoutes() []route {
	type body struct{ Value json.RawMessage }
	const one = "/parameters/{component}/{vhost}/{name}"
	component := func(r *request) string { return r.PathValue("component") }
	all := list(func(r *request) ([]admin.Parameter, error) { return r.actor.Parameters(component(r), r.vhost()) })
	return []route{
		on("GET /parameters", all),
		on("GET /parameters/{component}", all),
		on("GET /parameters/{component}/{vhost}", all),
		on("GET "+one, func(r *request) error { return r.show(r.actor.Parameter(component(r), r.vhost(), r.name())) }),
		on("PUT "+one, withBody(func(r *request, b body) error {
			return r.stored(r.actor.SetParameter(admin.Parameter{VHost: r.vhost(), Component: component(r), Name: r.name(), Value: b.Value}))
		}, "value")),
		on("DELETE "+one, func(r *request) error { return r.done(r.actor.ClearParameter(component(r), r.vhost(), r.name())) }),

		on("GET /global-parameters", list(func(r *request) ([]admin.Parameter, error) { return r.actor.GlobalParameters() })),
		on("GET /global-parameters/{name}", func(r *request) error { return r.show(r.actor.GlobalParameter(r.name())) }),
		on("PUT /global-parameters/{name}", withBody(func(r *request, b body) error {
			return r.stored(r.actor.SetGlobalParameter(r.name(), b.Value))
		}, "value")),
		on("DELETE /global-parameters/{name}", func(r *request) error { return r.done(r.actor.ClearGlobalParameter(r.name())) }),
	}
}
