package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/warren/warren/internal/admin"
)

const (
	loginPatience     = 10 * time.Second
	maxLoginFormBytes = 16 << 10
)

type loginPage struct{ Action, User, Problem string }

// cookieName has the port in it, since browsers share cookies among a host's ports.
func (r *request) cookieName() string { return "warren_session" + (&url.URL{Host: r.Host}).Port() }

func (r *request) cookie() string {
	if c, err := r.Cookie(r.cookieName()); err == nil {
		return c.Value
	}
	return ""
}

func (r *request) setCookie(value string, maxAge int) {
	http.SetCookie(r.w, &http.Cookie{
		Name: r.cookieName(), Value: value, Path: r.server.root, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"), // a proxy may have ended the TLS
	})
}

// resume reports whether the request belongs to a session that still holds.
func (r *request) resume() bool {
	s := r.server
	if r.session = s.sessions.find(r.cookie()); r.session == nil {
		return false
	}
	var err error
	if r.actor, err = s.admin.Redeem(r.session.ticket, s.options.Peer(r.Request)); err != nil {
		s.sessions.end(r.cookie())
	}
	return err == nil
}

// askToLogIn stands in for the page that was asked for, and leads back to it.
func (r *request) askToLogIn() {
	p, status := loginPage{Action: link("login", "next", r.here())}, http.StatusOK
	if r.Method == http.MethodPost {
		p.Problem, status = "Your session has ended, so nothing was changed. Log in and try again.", http.StatusForbidden
	}
	r.write(status, "login", p)
}

func (r *request) logIn() {
	s := r.server
	r.Body = http.MaxBytesReader(r.w, r.Body, maxLoginFormBytes)
	ctx, cancel := context.WithTimeout(r.Context(), loginPatience)
	defer cancel()
	user := r.PostFormValue("user")
	ticket, err := s.admin.IssueTicket(ctx, user, r.PostFormValue("password"), s.options.Peer(r.Request))
	if err != nil {
		r.write(statusOf(err), "login", loginPage{r.here(), user, admin.Explain(err).Reason})
		return
	}
	s.sessions.end(r.cookie())
	r.setCookie(s.sessions.start(user, ticket), 0)
	r.redirect(r.next())
}

// next returns where a login leads, which is always one of our pages.
func (r *request) next() string {
	name, query, _ := strings.Cut(r.query.Get("next"), "?")
	if _, known := r.server.routes[name]; !known && name != home {
		return home
	}
	values, _ := url.ParseQuery(query) // what cannot be parsed is left out
	return strings.TrimSuffix(cmp.Or(name, home)+"?"+values.Encode(), "?")
}

func (r *request) logOut() {
	r.server.sessions.end(r.cookie())
	r.setCookie("", -1)
	r.redirect(home)
}
