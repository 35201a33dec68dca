package httpapi

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/admin"
)

func healthRoutes() []route {
	const (
		checks     = "GET /health/checks/"
		leaderless = checks + "quorum-queues-without-elected-leaders/"
	)
	check := func(run func(*admin.Actor) admin.Health) handler {
		return func(r *request) error { return r.health(run(r.actor), nil) }
	}
	inService := check((*admin.Actor).CheckInService)
	vhostInService := func(r *request) error { return r.health(r.actor.CheckVHost(r.vhost())) }
	return append(aboutNode(
		on(checks+"alarms", check((*admin.Actor).CheckAlarms)),
		on(checks+"local-alarms", check((*admin.Actor).CheckLocalAlarms)),
		on(checks+"ready-to-serve-clients", check((*admin.Actor).CheckReady)),
		on(checks+"below-node-connection-limit", check((*admin.Actor).CheckConnectionLimit)),
		on(checks+"node-is-quorum-critical", check((*admin.Actor).CheckQuorumCritical)),
		on(checks+"port-listener/{port}", checkPort),
		on(checks+"protocol-listener/{name}", func(r *request) error { return r.health(r.actor.CheckProtocols(strings.Split(r.name(), ",")), nil) }),
		on(checks+"certificate-expiration/{count}/{unit}", checkCertificates),

		// One engine holds every vhost and queue, so these all stand or fall with it.
		on(checks+"is-in-service", inService),
		on(checks+"virtual-hosts", inService),
		on(checks+"metadata-store/initialized", inService),
		on(checks+"metadata-store/initialized/with-data", inService),
		on(leaderless+"all-vhosts", inService),
		on(leaderless+"all-vhosts/pattern/{name}", inService),
		on("GET /healthchecks/node", inService),
	),
		on(leaderless+"vhost/{vhost}", vhostInService),
		on(leaderless+"vhost/{vhost}/pattern/{name}", vhostInService),
		on("GET /aliveness-test/{vhost}", vhostInService),
	)
}

func (r *request) health(h admin.Health, err error) error {
	switch {
	case err != nil:
		return err
	case h.OK():
		return r.send(http.StatusOK, h)
	}
	return r.send(http.StatusServiceUnavailable, h)
}

func checkPort(r *request) error {
	port, err := strconv.ParseUint(r.PathValue("port"), 10, 16)
	if err != nil {
		return badRequest("Invalid port")
	}
	return r.health(r.actor.CheckPort(uint16(port)), nil)
}

func checkCertificates(r *request) error {
	const day, longestDays = 24 * time.Hour, 100_000 // a Duration holds little more
	days, known := map[string]float64{"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}[strings.ToLower(r.PathValue("unit"))]
	count, err := strconv.ParseUint(r.PathValue("count"), 10, 32)
	if err != nil || !known {
		return badRequest("give a whole number, and one of the units days, weeks, months and years")
	}
	return r.health(r.actor.CheckCertificates(time.Duration(min(float64(count)*days, longestDays)*float64(day))), nil)
}
