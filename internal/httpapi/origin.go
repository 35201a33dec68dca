package httpapi

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A browser sends its user's login with any page's request, and makes it from
// the user's machine, where guest may log in. This file keeps both from pages
// that are not ours.

// admitOrigin refuses a change that another origin's page asks for, and tells
// the browser what the allowed ones may do.
func (s *server) admitOrigin(r *request) error {
	origin, h := r.Header.Get("Origin"), r.w.Header()
	if len(s.options.AllowedOrigins) > 0 {
		h.Set("Vary", "Origin")
	}
	switch {
	case s.trusts(origin):
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Allow-Credentials", "true")
		return nil
	case slices.Contains(s.options.AllowedOrigins, "*"):
		h.Set("Access-Control-Allow-Origin", "*")
		// These take a preflight, which under "*" fails if the browser would add its own login.
		if r.Method != http.MethodPost || r.mediaType() == "application/json" {
			return nil
		}
	}
	if s.origins.Check(r.Request) != nil {
		return &problem{http.StatusForbidden, "forbidden",
			"a page on another origin may not change anything; to allow it, list the origin in management.cors.allow_origins"}
	}
	return nil
}

func (s *server) trusts(origin string) bool {
	return origin != "" && origin != "*" && slices.Contains(s.options.AllowedOrigins, origin)
}

// peer returns the address that a login counts as coming from. A request that
// only passes through this machine, by a proxy or a browser, is from no known one.
func (s *server) peer(r *http.Request) netip.Addr {
	address, _ := netip.ParseAddrPort(r.RemoteAddr)
	peer := address.Addr().Unmap()
	if peer.IsLoopback() && (isForwarded(r) || s.isForeignPage(r) || !s.isOwnHost(r.Host)) {
		return netip.IPv4Unspecified()
	}
	return peer
}

func isForwarded(r *http.Request) bool {
	return cmp.Or(r.Header.Get("Forwarded"), r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Real-Ip")) != ""
}

func (s *server) isForeignPage(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin != "" && host != r.Host && !s.trusts(origin)
}

// isOwnHost reports whether a stranger's DNS could not have pointed the name here.
func (s *server) isOwnHost(hostPort string) bool {
	host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost") {
		return true
	}
	return slices.ContainsFunc(s.options.AllowedHosts, func(allowed string) bool { return allowed == "*" || strings.EqualFold(allowed, host) })
}

// Peer returns the address that the API would count a login as coming from.
func (o Options) Peer(r *http.Request) netip.Addr { return (&server{options: o}).peer(r) }
