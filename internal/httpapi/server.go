// Package httpapi serves RabbitMQ's management API.
package httpapi

import (
	"log/slog"
	"net/http"

	"github.com/warren/warren/internal/admin"
)

// Options configure the API.
type Options struct {
	Logger *slog.Logger
	// PathPrefix goes before /api, such as "/rabbitmq".
	PathPrefix string
	// AllowedHosts are the names, besides localhost and IP addresses, under
	// which a browser may log in as a loopback user. "*" is any.
	AllowedHosts []string
	// AllowedOrigins are the origins whose pages may call the API. "*" is any.
	AllowedOrigins []string
	// MaxBodyBytes bounds a request's body. The default is 20 MB.
	MaxBodyBytes int64
}

// New returns the API for users, who log in with each request.
func New(_ *admin.Admin, _ Options) http.Handler { return http.NotFoundHandler() }

// NewLocal returns the API with no login and the operator's rights, for a
// socket that only the owner of the data directory can open.
func NewLocal(_ *admin.Admin) http.Handler { return http.NotFoundHandler() }
