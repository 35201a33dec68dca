package httpapi

import (
	"net/http"
	"strings"
	"sync"
)

// ViaHeader carries, in a request that is forwarded to the leader, the name of the node that the client asked.
const ViaHeader = "Warren-Via"

var routeTable = sync.OnceValue(allRoutes)

// AboutNode reports whether a request is one that a follower answers itself. Any other is for the leader.
func AboutNode(r *http.Request, pathPrefix string) bool {
	rest, ok := strings.CutPrefix(r.URL.EscapedPath(), apiRoot(pathPrefix))
	if !ok {
		return false
	}
	rt, _ := (&request{Request: &http.Request{Method: r.Method}}).match(routeTable(), rest)
	return rt != nil && rt.ofNode
}

func clusterRoutes() []route {
	return append(aboutNode(
		on("GET /warren/node", func(r *request) error { return r.show(r.actor.Presence(), nil) }),
		on("GET /warren/cluster", func(r *request) error { return r.show(r.actor.ClusterView()) }),
		on("GET /warren/cluster/own", func(r *request) error { return r.show(r.actor.OwnView()) }),
	),
		on("PUT /warren/cluster/nodes/{name}", func(r *request) error { return r.done(r.actor.AddNode(r.Context(), r.name())) }),
		on("DELETE /warren/cluster/nodes/{name}", func(r *request) error { return r.done(r.actor.RemoveNode(r.Context(), r.name())) }),
		on("PUT /warren/cluster/leader", withBody(func(r *request, b struct{ Node string }) error {
			return r.done(r.actor.TransferLeadership(r.Context(), b.Node))
		})),
	)
}
