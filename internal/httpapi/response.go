package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/warren/warren/internal/admin"
)

// problem is an error as the client is told it.
type problem struct {
	status int
	Code   string `json:"error"`
	Reason string `json:"reason"`
}

func (p *problem) Error() string { return p.Reason }

var errNoSuchPath error = &problem{http.StatusNotFound, "Object Not Found", "Not Found"}

func badRequest(format string, args ...any) error {
	return &problem{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func (r *request) problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	switch e := admin.Explain(err); {
	case errors.Is(err, admin.ErrPageOutOfRange):
		return &problem{http.StatusBadRequest, "page_out_of_range", e.Reason}
	case errors.Is(err, admin.ErrInvalidPage):
		return &problem{http.StatusBadRequest, "invalid_pagination_parameters", e.Reason}
	case e.Kind == admin.Invalid:
		return &problem{http.StatusBadRequest, "bad_request", e.Reason}
	case e.Kind == admin.Denied:
		return &problem{http.StatusUnauthorized, "not_authorised", e.Reason}
	case e.Kind == admin.NotFound && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		return r.problemOf(errNoSuchPath) // clients match on these words
	case e.Kind == admin.NotFound:
		return &problem{http.StatusNotFound, "not_found", e.Reason}
	case e.Kind == admin.Conflict:
		return &problem{http.StatusPreconditionFailed, "precondition_failed", e.Reason}
	case e.Kind == admin.Unavailable:
		return &problem{http.StatusServiceUnavailable, "service_unavailable", e.Reason}
	}
	r.server.options.Logger.Error("a management request failed", "method", r.Method, "error", err) // a path may hold a password
	return &problem{http.StatusInternalServerError, "internal_server_error", err.Error()}
}

func (r *request) fail(err error) {
	p := r.problemOf(err)
	_ = r.send(p.status, p) // two strings always encode
}

// Write sends part of the answer, and gives up on a client that does not take it.
func (r *request) Write(b []byte) (int, error) {
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(transferPatience)) // see body
	return r.w.Write(b)
}

// send answers with JSON. It fails only if nothing has been sent.
func (r *request) send(status int, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/json")
	r.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	r.w.WriteHeader(status)
	_, _ = r.Write(body) // a client that has gone needs no telling
	return nil
}

// show answers with one object, or the columns of it that were asked for.
func (r *request) show(v any, err error) error {
	if err != nil {
		return err
	}
	columns, err := r.columns()
	if err != nil {
		return err
	}
	return r.send(http.StatusOK, columns.of(reflect.ValueOf(v)))
}

// done answers a change.
func (r *request) done(err error) error { return r.stored(false, err) }

// stored answers a change that may have created something.
func (r *request) stored(created bool, err error) error {
	switch {
	case err != nil:
	case created:
		r.w.WriteHeader(http.StatusCreated)
	default:
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}
