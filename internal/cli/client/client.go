// Package client calls the management API, over a local broker's socket or by
// URL. A name is always one segment of a path, and redirects are not followed,
// so a request reaches the object that it names or none.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/exit"
)

// maxReasonBytes bounds what is read of a refusal.
const maxReasonBytes = 64 << 10

// Client talks to one broker. Contexts set its only time limits.
type Client struct {
	base  string
	login *url.Userinfo
	http  *http.Client
}

func newClient(base string, login *url.Userinfo, transport *http.Transport) *Client {
	return &Client{base, login, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops the client's connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Object is a JSON object, whose numbers are [json.Number] when it was received.
type Object = map[string]any

// Request is one call.
type Request struct {
	Method string
	Path   string // below /api, escaped, with any query
	Header http.Header
	// Body, unless nil, is sent as JSON; a []byte is sent as it is.
	Body any
}

// Unreachable says that no broker answers.
type Unreachable struct{ error }

func (e *Unreachable) Unwrap() error { return e.error }

// IsUnreachable reports whether err says that no broker answers.
func IsUnreachable(err error) bool { return errors.As(err, new(*Unreachable)) }

// Refusal is an answer that is not a success.
type Refusal struct {
	Status int
	Reason string
}

func (e *Refusal) Error() string { return e.Reason }

// Refused reports whether err is a refusal with one of these statuses.
func Refused(err error, statuses ...int) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && slices.Contains(statuses, refusal.Status)
}

// Stream returns a successful answer, whose body the caller must close.
func (c *Client) Stream(ctx context.Context, r Request) (*http.Response, error) {
	body, raw := r.Body.([]byte)
	if !raw && r.Body != nil {
		var err error
		if body, err = json.Marshal(r.Body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, c.base+"/api"+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.Header != nil {
		request.Header = r.Header.Clone()
	}
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.login != nil {
		password, _ := c.login.Password()
		request.SetBasicAuth(c.login.Username(), password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

func (c *Client) explain(err error) error {
	if unreachable, ok := errors.AsType[*Unreachable](err); ok {
		return unreachable
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return &Unreachable{fmt.Errorf("no broker answers at %s: %w; check the address, and that its management plugin is enabled", c.base, failure)}
	}
	return err
}

func (c *Client) refusal(response *http.Response) error {
	var answer struct{ Error, Reason string }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReasonBytes)).Decode(&answer) // a proxy's page has neither
	reason := cmp.Or(answer.Reason, answer.Error, c.base+" answered "+response.Status+"; check that it is a broker's management URL")
	if response.StatusCode == http.StatusUnauthorized {
		reason = "access refused: " + reason + "; check the user's name, password, tags and permissions"
	}
	return &Refusal{response.StatusCode, reason}
}

// Do makes a call, and decodes the answer into result unless that is nil.
func (c *Client) Do(ctx context.Context, r Request, result any) (http.Header, error) {
	response, err := c.Stream(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if result != nil {
		decoder := json.NewDecoder(response.Body)
		decoder.UseNumber()
		if err := decoder.Decode(result); err != nil {
			return nil, fmt.Errorf("cannot read the broker's answer: %w", err)
		}
	}
	return response.Header, nil
}

// Get decodes what is at a path into result.
func (c *Client) Get(ctx context.Context, path string, result any) error {
	_, err := c.Do(ctx, Request{Method: http.MethodGet, Path: path}, result)
	return err
}

var placeholder = regexp.MustCompile(`\{[\w-]+\}`)

// Expand replaces each {key} of a template with its value.
func Expand(template string, value func(key string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string { return value(match[1 : len(match)-1]) })
}

// Path is Expand for a path. It refuses an empty name, which would leave the path of something else.
func Path(template string, value func(key string) string) (path string, err error) {
	path = Expand(template, func(key string) string {
		name := value(key)
		if name == "" {
			err = exit.Usage.Errorf("a name is empty; is a shell variable unset?")
		}
		return Segment(name)
	})
	return path, err
}

// Segment escapes a name that is not empty.
func Segment(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

// Field returns what a dotted name leads to in an object, or nil.
func Field(object Object, name string) any {
	if value, ok := object[name]; ok {
		return value
	}
	if first, rest, nested := strings.Cut(name, "."); nested {
		inner, _ := object[first].(Object)
		return Field(inner, rest)
	}
	return nil
}
