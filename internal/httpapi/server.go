// Package httpapi serves RabbitMQ's management API. It turns requests into
// calls of package admin and the answers into JSON, and decides nothing else
// but which web pages may make them.
package httpapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/warren/warren/internal/admin"
)

// Options configure the API.
type Options struct {
	Logger *slog.Logger
	// PathPrefix goes before /api, such as "/rabbitmq".
	PathPrefix string
	// AllowedHosts are further host names under which a loopback user may log
	// in, besides localhost, IP addresses and names with no dot. "*" is any.
	AllowedHosts []string
	// AllowedOrigins are the origins whose pages may call the API. "*" is any,
	// but lends them neither the browser's login nor a loopback user's.
	AllowedOrigins []string
	// MaxBodyBytes bounds a request's body. The default is 20 MB.
	MaxBodyBytes int64
}

const (
	defaultMaxBodyBytes = 20_000_000
	localMaxBodyBytes   = 1 << 30
	loginPatience       = 10 * time.Second
	// transferPatience is how long a client may take to send a body, or to take one write.
	transferPatience = 2 * time.Minute
)

type server struct {
	admin   *admin.Admin
	options Options
	routes  []route
	root    string // the path that the routes are under
	origins *http.CrossOriginProtection
	local   bool
}

// New returns the API for users, who log in with each request. It takes paths
// as they come: a ServeMux in front of it would mangle names such as "..".
func New(a *admin.Admin, o Options) http.Handler { return newServer(a, o) }

// NewLocal returns the API with no login and the operator's rights, for a
// socket that only the owner of the data directory can open.
func NewLocal(a *admin.Admin) http.Handler {
	s := newServer(a, Options{MaxBodyBytes: localMaxBodyBytes})
	s.local = true
	return s
}

func newServer(a *admin.Admin, o Options) *server {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MaxBodyBytes = cmp.Or(o.MaxBodyBytes, defaultMaxBodyBytes)
	return &server{admin: a, options: o, routes: routeTable(), root: apiRoot(o.PathPrefix), origins: http.NewCrossOriginProtection()}
}

func apiRoot(pathPrefix string) string {
	root := url.URL{Path: path.Join("/", pathPrefix, "api") + "/"}
	return root.EscapedPath()
}

func (s *server) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	r := &request{Request: hr, server: s, w: w, query: hr.URL.Query()}
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Security-Policy", cmp.Or(h.Get("Content-Security-Policy"), "default-src 'none'; frame-ancestors 'none'"))
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	if err := s.serve(r); err != nil {
		r.fail(err)
	}
}

func (s *server) serve(r *request) error {
	if err := s.admitOrigin(r); err != nil {
		return err
	}
	rest, ok := strings.CutPrefix(r.URL.EscapedPath(), s.root)
	if !ok {
		return errNoSuchPath
	}
	route, allowed := r.match(s.routes, rest)
	if route == nil {
		return r.answerOtherMethod(allowed)
	}
	if !route.public {
		if err := s.login(r); err != nil {
			return err
		}
	}
	return route.handle(r)
}

func (s *server) login(r *request) (err error) {
	if s.local {
		r.actor = s.admin.Operator()
		return nil
	}
	if name, password, ok := r.BasicAuth(); ok {
		ctx, cancel := context.WithTimeout(r.Context(), loginPatience)
		defer cancel()
		r.actor, err = s.admin.Login(ctx, name, password, s.peer(r.Request))
	} else {
		err = &problem{http.StatusUnauthorized, "not_authorised", "Log in with HTTP Basic authentication"}
	}
	if err != nil {
		r.w.Header().Set("WWW-Authenticate", `Basic realm="RabbitMQ Management"`)
	}
	return err
}
