package console

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/warren/warren/internal/admin"
)

// home is the overview's link.
const home = "./"

// request is one exchange with a browser.
type request struct {
	*http.Request
	server  *server
	w       http.ResponseWriter
	page    string
	query   url.Values
	session *session
	actor   *admin.Actor
	// failure is why the posted form was refused. The page is then shown again, with what was typed.
	failure error
}

func (r *request) vhost() string { return r.query.Get("vhost") }
func (r *request) name() string  { return r.query.Get("name") }

// link returns a page's relative URL, with those pairs of key and value whose value is not empty.
func link(page string, pairs ...string) string { return linkWith(page, url.Values{}, pairs) }

func linkWith(page string, query url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		if query.Del(pairs[i]); pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(cmp.Or(page, home)+"?"+query.Encode(), "?")
}

// here returns the link to this page, with some of its query changed.
func (r *request) here(pairs ...string) string {
	query := maps.Clone(r.query)
	query.Del("do")
	query.Del("which")
	return linkWith(r.page, query, pairs)
}

// action returns where a form posts. What tells one row's action from another's goes in
// the query too, where any bytes survive; a browser rewrites the line ends in a field.
func (r *request) action(do string, which ...string) string {
	return r.here("do", do) + strings.TrimSuffix("&"+url.Values{"which": which}.Encode(), "&")
}

// which returns one of the values that action was given.
func (r *request) which(i int) string {
	if values := r.query["which"]; i < len(values) {
		return values[i]
	}
	return ""
}

func (r *request) serve() {
	route, isPage := r.server.routes[r.page]
	switch posted := r.Method == http.MethodPost; {
	case r.page == "login" && posted:
		r.logIn()
	case !isPage && !posted:
		r.redirect(r.next())
	case !r.resume():
		r.askToLogIn()
	case posted:
		r.act(route)
	default:
		r.show(route)
	}
}

func (r *request) show(route route) {
	p, err := route.show(r)
	switch {
	case err != nil:
		r.fail(cmp.Or(r.failure, err))
	case r.failure != nil:
		r.render(statusOf(r.failure), p)
	case p != nil: // or it was a download
		r.render(http.StatusOK, p)
	}
}

func (r *request) act(route route) {
	if err := r.readForm(); err != nil {
		r.fail(err)
		return
	}
	if r.page == "logout" {
		r.logOut()
		return
	}
	act := route.actions[r.query.Get("do")]
	if act == nil {
		r.fail(invalid("this page has no such action"))
		return
	}
	err := act(r)
	if q, asks := errors.AsType[*question](err); asks {
		r.render(http.StatusOK, r.ask(q))
	} else if r.failure = err; err != nil {
		r.show(route)
	}
}

// readForm reads the body, and checks that one of this session's pages sent it.
func (r *request) readForm() error {
	limit := r.server.options.MaxBodyBytes
	r.Body = http.MaxBytesReader(r.w, r.Body, limit)
	err := r.ParseForm()
	if err == nil {
		err = r.ParseMultipartForm(limit) // so it is all in memory, and leaves no file
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return invalid("the form is larger than %s; raise management.http.max_body_size", size(float64(limit)))
	} else if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return invalid("the form cannot be read: %v", err)
	}
	if subtle.ConstantTimeCompare([]byte(r.PostFormValue("token")), []byte(r.session.token)) != 1 {
		return &admin.Error{Kind: admin.Denied, Reason: "the form is from another session, so nothing was changed; load the page again"}
	}
	return nil
}

// done ends an action: unless it failed, it leads to a page that says what happened.
func (r *request) done(err error, next, notice string) error {
	if err == nil {
		r.session.notice.Store(&notice)
		r.redirect(next)
	}
	return err
}

func (r *request) redirect(to string) {
	r.w.Header().Set("Location", to) // http.Redirect would make it absolute
	r.w.WriteHeader(http.StatusSeeOther)
}

func invalid(format string, args ...any) error {
	return &admin.Error{Kind: admin.Invalid, Reason: fmt.Sprintf(format, args...)}
}

func statusOf(err error) int {
	return [...]int{
		admin.Internal: http.StatusInternalServerError, admin.Invalid: http.StatusBadRequest, admin.Denied: http.StatusForbidden,
		admin.NotFound: http.StatusNotFound, admin.Conflict: http.StatusConflict, admin.Unavailable: http.StatusServiceUnavailable,
	}[admin.Explain(err).Kind]
}

func (r *request) fail(err error) {
	e := admin.Explain(err)
	p := &page{Title: "That did not work"}
	advice := "Go back and try again."
	switch e.Kind {
	case admin.Denied:
		p.Title, advice = "Not allowed", "What you may do depends on your user’s tags and permissions, which an administrator can change."
	case admin.NotFound:
		p.Title, advice = "Not found", "It may have been deleted or closed since the link was made."
	case admin.Internal:
		r.server.options.Logger.Error("a console request failed", "page", r.page, "error", err)
	}
	r.failure = nil
	r.render(statusOf(err), p.add(&section{Empty: &empty{Title: sentence(e.Reason), Text: advice}}))
}

// write renders into memory first, so that a failure sends no half of a page.
func (r *request) write(status int, template string, data any) {
	var b bytes.Buffer
	if err := r.server.templates().ExecuteTemplate(&b, template, data); err != nil {
		r.server.options.Logger.Error("a console page could not be rendered", "page", r.page, "error", err)
		http.Error(r.w, "The page could not be rendered; the log has the cause.", http.StatusInternalServerError)
		return
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = b.WriteTo(r.w) // it fails only if the browser has gone
}

// download sends a file that the browser saves and never shows.
func (r *request) download(name string, content []byte) {
	r.w.Header().Set("Content-Type", "application/octet-stream")
	r.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	_, _ = r.w.Write(content) // it fails only if the browser has gone
}
