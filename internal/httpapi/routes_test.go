package httpapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A route that an earlier one shadows would never be reached.
func TestEveryRouteIsReachable(t *testing.T) {
	routes := allRoutes()
	for i, want := range routes {
		r := &request{Request: httptest.NewRequest(want.method, "/", nil)}
		if got, _ := r.match(routes, strings.Join(want.segments, "/")); got != &routes[i] {
			t.Errorf("%s %v is taken by %v", want.method, want.segments, got.segments)
		}
	}
}

// The server has no broker here, so a handler that ran would panic.
func TestEveryRouteNeedsALogin(t *testing.T) {
	s := newServer(nil, Options{})
	for _, rt := range s.routes {
		path, w := strings.Join(rt.segments, "/"), httptest.NewRecorder()
		s.ServeHTTP(w, httptest.NewRequest(rt.method, "/api/"+path, nil))
		if open := w.Code != http.StatusUnauthorized; open != (path == "auth") {
			t.Errorf("%s %s with no login: status %d", rt.method, path, w.Code)
		}
	}
}
