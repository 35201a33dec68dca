package httpapi

import (
	"strconv"
	"time"

	"github.com/warren/warren/internal/admin"
)

func findingRoutes() []route {
	return []route{on("GET /warren/findings", list(findings)), on("GET /warren/findings/{vhost}", list(findings))}
}

func findings(r *request) ([]admin.Finding, error) {
	patience := admin.DefaultPatience
	if r.query.Has("patience") {
		seconds, err := strconv.ParseUint(r.query.Get("patience"), 10, 32)
		if err != nil {
			return nil, badRequest("patience must be a whole number of seconds")
		}
		patience = time.Duration(seconds) * time.Second
	}
	return r.actor.Diagnose(r.vhost(), patience)
}
