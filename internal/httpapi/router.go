package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// route is a method and a path under /api. A segment in braces matches any
// name. The first route that matches is taken.
type route struct {
	method   string
	segments []string
	handle   handler
	public   bool // it needs no login
	ofNode   bool // a follower answers it itself
}

type handler func(*request) error

// on makes a route of a pattern such as "GET /queues/{vhost}".
func on(pattern string, h handler) route {
	method, path, _ := strings.Cut(pattern, " /")
	return route{method: method, segments: strings.Split(path, "/"), handle: h}
}

func (rt route) withoutLogin() route {
	rt.public = true
	return rt
}

func (rt route) aboutNode() route {
	rt.ofNode = true
	return rt
}

// aboutNode marks several routes.
func aboutNode(routes ...route) []route {
	for i := range routes {
		routes[i] = routes[i].aboutNode()
	}
	return routes
}

func allRoutes() []route {
	return slices.Concat(topologyRoutes(), repairRoutes(), clientRoutes(), accessRoutes(), policyRoutes(), definitionRoutes(), nodeRoutes(), healthRoutes(), findingRoutes(), migrationRoutes(), controlRoutes(), clusterRoutes())
}

func (rt *route) fits(segments []string) bool {
	return slices.EqualFunc(rt.segments, segments, func(want, got string) bool {
		// Only an exchange can have the empty name; elsewhere it would stand for all.
		return want == got || want[0] == '{' && (got != "" || want == "{exchange}")
	})
}

// match finds the route for an escaped path and notes its names. Failing that,
// it returns the methods that the path has.
func (r *request) match(routes []route, path string) (_ *route, allowed []string) {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i, escaped := range segments {
		segments[i], _ = url.PathUnescape(escaped) // the server has parsed it already
	}
	for i := range routes {
		switch rt := &routes[i]; {
		case !rt.fits(segments):
		case rt.method == r.Method || rt.method == http.MethodGet && r.Method == http.MethodHead:
			for at, segment := range rt.segments {
				if segment[0] == '{' {
					r.SetPathValue(strings.Trim(segment, "{}"), segments[at])
				}
			}
			return rt, nil
		case rt.method == http.MethodGet:
			allowed = append(allowed, http.MethodHead, http.MethodGet)
		default:
			allowed = append(allowed, rt.method)
		}
	}
	return nil, allowed
}

// answerOtherMethod answers a method that has no route: OPTIONS, which may be a browser's preflight, or a wrong one.
func (r *request) answerOtherMethod(allowed []string) error {
	if len(allowed) == 0 {
		return errNoSuchPath
	}
	h, methods := r.w.Header(), strings.Join(slices.Compact(slices.Sorted(slices.Values(append(allowed, http.MethodOptions)))), ", ")
	if h.Set("Allow", methods); r.Method != http.MethodOptions {
		return &problem{http.StatusMethodNotAllowed, "method_not_allowed", "use " + methods}
	}
	if h.Get("Access-Control-Allow-Origin") != "" {
		h.Set("Access-Control-Allow-Methods", methods)
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, If-None-Match, X-Reason")
		h.Set("Access-Control-Max-Age", "1800")
	}
	return nil
}
