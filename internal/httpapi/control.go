package httpapi

import (
	"io"
	"net/http"

	"github.com/warren/warren/internal/admin"
)

// controlRoutes are Warren's own, for what RabbitMQ's tools do without HTTP.
func controlRoutes() []route {
	return append(aboutNode(
		on("GET /warren/status", func(r *request) error { return r.show(r.actor.Status()) }),
		on("GET /warren/plugins", list(func(r *request) ([]admin.Plugin, error) { return r.actor.Plugins() })),
		on("PUT /warren/plugins/{name}", withBody(func(r *request, b struct{ Enabled bool }) error {
			return r.done(r.actor.SetPlugin(r.name(), b.Enabled))
		}, "enabled")),
		on("POST /warren/stop", func(r *request) error { return r.actor.Stop(r.acknowledge) }),
		on("PUT /warren/memory-limit", withBody(func(r *request, a admin.Amount) error { return r.done(r.actor.SetMemoryLimit(a)) })),
		on("PUT /warren/disk-free-limit", withBody(func(r *request, a admin.Amount) error { return r.done(r.actor.SetDiskFreeLimit(a)) })),
		on("PUT /warren/log-level", withBody(func(r *request, b struct{ Level string }) error { return r.done(r.actor.SetLogLevel(b.Level)) }, "level")),
	),
		on("POST /warren/authenticate", withBody(func(r *request, b struct{ Username, Password string }) error {
			ok, err := r.actor.CheckPassword(r.Context(), b.Username, b.Password)
			return r.show(map[string]bool{"authenticated": ok}, err)
		}, "username", "password")),
		on("PATCH /warren/users/{user}", withBody(func(r *request, s admin.UserSettings) error { return r.done(r.actor.UpdateUser(r.user(), s)) })),
		on("GET /warren/backup", backup),
	)
}

// acknowledge answers at once a request to stop.
func (r *request) acknowledge() {
	r.w.WriteHeader(http.StatusNoContent)
	_ = http.NewResponseController(r.w).Flush() // the node stops either way
}

func backup(r *request) error {
	r.w.Header().Set("Content-Type", "application/x-tar")
	w := &countingWriter{to: r}
	err := r.actor.Backup(w)
	if err != nil && w.bytes > 0 {
		r.abort(err)
	}
	return err
}

type countingWriter struct {
	to    io.Writer
	bytes int
}

func (w *countingWriter) Write(b []byte) (int, error) {
	w.bytes += len(b)
	return w.to.Write(b)
}
