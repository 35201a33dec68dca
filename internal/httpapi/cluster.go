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
	return []route{
		on("GET /warren/cluster/own", func(r *request) error { return r.show(r.actor.OwnView()) }).aboutNode(),
	}
}
