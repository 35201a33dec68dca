package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/admin"
)

// request is one exchange with a client.
type request struct {
	*http.Request
	server *server
	w      http.ResponseWriter
	query  url.Values
	actor  *admin.Actor // nil on a public route
}

// These are "" on a route that lacks them.

func (r *request) vhost() string { return r.PathValue("vhost") }
func (r *request) user() string  { return r.PathValue("user") }
func (r *request) name() string  { return r.PathValue("name") }

func (r *request) exchange() string { return exchangeNamed(r.PathValue("exchange")) }

// exchangeNamed undoes the name that the default exchange has in a path.
func exchangeNamed(name string) string {
	if name == "amq.default" {
		return ""
	}
	return name
}

func (r *request) flag(name string) bool { return strings.EqualFold(r.query.Get(name), "true") }

func (r *request) mode() admin.Mode { return r.Header.Get("If-None-Match") == "*" }

func (r *request) mediaType() string {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return kind
}

// ranges reads pairs such as lengths_age and lengths_incr. As in RabbitMQ, one that is not two numbers asks for nothing.
func (r *request) ranges() admin.Ranges {
	seconds := func(name string) time.Duration {
		n, _ := strconv.ParseInt(r.query.Get(name), 10, 32)
		return time.Duration(n) * time.Second
	}
	pair := func(name string) admin.Range {
		return admin.Range{Age: seconds(name + "_age"), Step: seconds(name + "_incr")}
	}
	return admin.Ranges{Lengths: pair("lengths"), MessageRates: pair("msg_rates"), DataRates: pair("data_rates"), NodeStats: pair("node_stats")}
}

// body reads the whole body, within the limits of size and time.
func (r *request) body() ([]byte, error) {
	limit := r.server.options.MaxBodyBytes
	tooLarge := badRequest("Exceeded HTTP request body size limit of %d bytes; raise management.http.max_body_size", limit)
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	control := http.NewResponseController(r.w)
	_ = control.SetReadDeadline(time.Now().Add(transferPatience)) // a writer that has no deadlines has no socket
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	} else if err != nil {
		return nil, badRequest("the body was cut short: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// withBody makes a handler of one that takes a JSON object, which must have the required keys. No body counts as {}.
func withBody[B any](handle func(*request, B) error, required ...string) handler {
	return func(r *request) error {
		document, err := r.body()
		if err != nil {
			return err
		}
		if len(bytes.TrimSpace(document)) == 0 {
			document = []byte("{}")
		}
		var body B
		if err := cmp.Or(admin.Decode(document, &body), checkKeys(document, required)); err != nil {
			return err
		}
		return handle(r, body)
	}
}

func checkKeys(document []byte, required []string) error {
	if len(required) == 0 {
		return nil
	}
	var given map[string]json.RawMessage
	if err := admin.Decode(document, &given); err != nil {
		return err
	}
	absent := slices.DeleteFunc(slices.Clone(required), func(key string) bool { return given[key] != nil && string(given[key]) != "null" })
	if len(absent) > 0 {
		return badRequest("key_missing: the body needs %s", strings.Join(absent, ", "))
	}
	return nil
}
