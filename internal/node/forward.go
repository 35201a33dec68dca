package node

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/gateway"
	"github.com/warren/warren/internal/httpapi"
	"github.com/warren/warren/internal/metrics"
)

// Nodes speak HTTP to each other over links that only a node can open. A header says which door a request is for.
const (
	forHTTP cluster.Purpose = "http"

	doorHeader   = "Warren-Door"
	peerHeader   = "Warren-Peer"   // the client's own address
	secureHeader = "Warren-Secure" // it has come over TLS

	retryPause = 20 * time.Millisecond
)

type door string

const (
	managementDoor  door = "management"
	operatorDoor    door = "operator"
	ownDoor         door = "own" // the operator's API of a node that need not lead
	loginDoor       door = "login"
	definitionsDoor door = "definitions"
)

func (m *member) startHTTP() {
	m.transport = &http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return m.Dial(ctx, address, forHTTP) },
	}
	m.server = m.node.newWebServer(http.HandlerFunc(m.servePeer), m.inbound)
	m.server.ReadTimeout, m.server.WriteTimeout = 0, 0 // the node that was asked has its own
	m.server.serve()
}

func (m *member) problem() string {
	return cmp.Or(m.Status().Problem, "the leader is changing; try again")
}

func (m *member) servePeer(w http.ResponseWriter, r *http.Request) {
	d := door(r.Header.Get(doorHeader))
	if d == ownDoor {
		m.serveOwn(w, r, operatorDoor)
		return
	}
	if r.RemoteAddr, r.TLS = r.Header.Get(peerHeader), nil; r.Header.Get(secureHeader) != "" {
		r.TLS = &tls.ConnectionState{}
	}
	if s := m.leading(r.Context()); s != nil {
		s.handler(d).ServeHTTP(w, r)
	} else {
		httpapi.Unavailable(w, m.problem())
	}
}

func (s *service) handler(d door) http.Handler {
	switch d {
	case managementDoor:
		return s.management()
	case loginDoor:
		return judge(s.Broker.LogIn)
	case definitionsDoor:
		return judge(func(_ context.Context, files [][]byte) error { return s.Admin.ImportDefinitions(files...) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == metrics.SharedPath {
			s.sharedMetrics().ServeHTTP(w, r)
		} else {
			s.operator().ServeHTTP(w, r)
		}
	})
}

// ownService waits out the moment between two engines. It returns nil on a node that has no data.
func (m *member) ownService(ctx context.Context) *service {
	for m.service.Load() == nil && len(m.Status().Nodes) > 0 && pause(ctx) {
	}
	return m.service.Load()
}

// pause reports false if ctx ends first.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryPause):
		return true
	case <-ctx.Done():
		return false
	}
}

func (m *member) serveOwn(w http.ResponseWriter, r *http.Request, d door) {
	switch s := m.ownService(r.Context()); {
	case s != nil:
		s.handler(d).ServeHTTP(w, r)
	case d == operatorDoor:
		httpapi.NewWaiting(m.node.options.Config.NodeName, m.Status, m.node.Stop).ServeHTTP(w, r)
	default:
		httpapi.Unavailable(w, m.problem())
	}
}

func (m *member) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if s := m.ownService(r.Context()); s != nil {
		s.metrics().ServeHTTP(w, r)
	} else {
		httpapi.Unavailable(w, m.problem())
	}
}

// forwarder has the leader answer every request that is not about this node.
func (m *member) forwarder(d door, pathPrefix string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Del(httpapi.ViaHeader); httpapi.AboutNode(r, pathPrefix) {
			m.serveOwn(w, r, d)
			return
		}
		view, err := m.gateway.Await(r.Context())
		switch s := m.service.Load(); {
		case err != nil || view.Self && s == nil:
			httpapi.Unavailable(w, m.problem())
		case view.Self:
			s.handler(d).ServeHTTP(w, r)
		default:
			ctx, cancel := m.during(r.Context(), view)
			defer cancel()
			m.proxy(d, view.Leader).ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// during returns a context that ends a moment after a view does, since a leader
// that has gone silent will never answer, and one that has handed over is just about to.
func (m *member) during(ctx context.Context, view cluster.View) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		if now, changed := m.View(); now == view {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(drainTimeout):
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (m *member) proxy(d door, leader string) http.Handler {
	return &httputil.ReverseProxy{
		Transport: m.transport, FlushInterval: -1, ErrorLog: slog.NewLogLogger(m.node.options.Logger.Handler(), slog.LevelDebug),
		Rewrite: func(r *httputil.ProxyRequest) {
			in, out := r.In, r.Out
			out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "http", leader, in.URL.RawQuery
			// The leader must see that there is a proxy in front of this node, or it would take that for a local user.
			for name, values := range in.Header {
				if name == "Forwarded" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
					out.Header[name] = values
				}
			}
			out.Header.Set(doorHeader, string(d))
			out.Header.Set(peerHeader, in.RemoteAddr)
			out.Header.Set(httpapi.ViaHeader, m.node.options.Config.NodeName)
			if out.Header.Del(secureHeader); in.TLS != nil {
				out.Header.Set(secureHeader, "1")
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			httpapi.Unavailable(w, "the leader did not answer, and may or may not have carried the request out; try again")
		},
	}
}

// Ask implements admin.Cluster.
func (m *member) Ask(ctx context.Context, address, path string) ([]byte, error) {
	status, body, err := m.request(ctx, http.MethodGet, address, path, ownDoor, nil)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s answers %d: %.200s", address, status, body)
	}
	return body, err
}

func (m *member) request(ctx context.Context, method, address, path string, d door, body []byte) (status int, answer []byte, err error) {
	r, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	r.Header.Set(doorHeader, string(d))
	response, err := m.transport.RoundTrip(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// judge serves the leader's side of submit.
func judge[Request any](decide func(context.Context, Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request Request
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			err = decide(r.Context(), request)
		}
		if errors.Is(err, engine.ErrStopped) {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
		}
	})
}

var errCutOff error = gateway.CutOff()

// submit returns the verdict of whoever leads on a request that may be repeated, or errCutOff.
func submit[Request any](ctx context.Context, m *member, d door, request Request, decide func(*service) error) error {
	for ; ctx.Err() == nil; pause(ctx) {
		view, err := m.gateway.Await(ctx)
		if err != nil {
			break
		}
		if s := m.service.Load(); view.Self && s != nil {
			if err := decide(s); !errors.Is(err, engine.ErrStopped) {
				return err
			}
			continue
		}
		body, _ := json.Marshal(request) // no field can fail
		asking, cancel := m.during(ctx, view)
		status, answer, err := m.request(asking, http.MethodPost, view.Leader, "/", d, body)
		if cancel(); err == nil && status == http.StatusOK {
			return nil
		} else if err == nil && status == http.StatusForbidden {
			return errors.New(string(bytes.TrimSpace(answer)))
		}
	}
	return errCutOff
}

// logIn asks the leader, since a follower may not have a new password yet.
func (m *member) logIn(ctx context.Context, l broker.Login) error {
	return submit(ctx, m, loginDoor, l, func(s *service) error { return s.Broker.LogIn(ctx, l) })
}

// importDefinitions has the leader import this node's, once there is one.
func (m *member) importDefinitions(files [][]byte) {
	err := m.node.importDefinitions(files, func(files ...[]byte) error {
		for {
			err := submit(m.ctx, m, definitionsDoor, files, func(s *service) error { return s.Admin.ImportDefinitions(files...) })
			if !errors.Is(err, errCutOff) || !pause(m.ctx) {
				return err
			}
		}
	})
	if err == nil {
		close(m.imported)
	} else if m.ctx.Err() == nil {
		m.fail(err)
	}
}
