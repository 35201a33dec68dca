package httpapi

import (
	"net/http"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cluster"
)

// Unavailable answers a request that no node can serve now.
func Unavailable(w http.ResponseWriter, reason string) {
	(&request{w: w}).fail(&problem{http.StatusServiceUnavailable, "service_unavailable", reason})
}

// NewWaiting stands in for NewLocal on a node that has no data yet. It says
// what the node is waiting for, and stops it on request.
func NewWaiting(node string, status func() cluster.Status, stop func()) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, hr *http.Request) {
		r, s := &request{w: w}, status()
		switch hr.Method + " " + hr.URL.Path {
		case "GET /api/warren/node":
			_ = r.send(http.StatusOK, admin.Presence{Node: node, Problem: s.Problem}) // these always encode
		case "GET /api/warren/cluster":
			_ = r.send(http.StatusOK, s)
		case "POST /api/warren/stop":
			r.acknowledge()
			stop()
		default:
			Unavailable(w, s.Problem)
		}
	})
}
