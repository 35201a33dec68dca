package ops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

var httpClient = &http.Client{
	Timeout:       patience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport:     &http.Transport{MaxIdleConnsPerHost: 32, IdleConnTimeout: 2 * time.Second},
}

type reply struct {
	box     box
	request string
	url     *url.URL
	status  int
	header  http.Header
	body    []byte
}

func (r reply) String() string {
	return fmt.Sprintf("%s: status %d, body %.2000s", r.request, r.status, r.body)
}

// send makes a request written "METHOD /path", where the path is relative to /api.
func (b box) send(request, body string) (reply, error) {
	method, path, _ := strings.Cut(request, " ")
	path = strings.NewReplacer("$v", url.PathEscape(b.vhost), "$u", url.PathEscape(b.user)).Replace(path)
	req, err := http.NewRequest(method, b.broker.httpURL+"/api"+path, strings.NewReader(b.expand(body)))
	if err != nil {
		return reply{}, err
	}
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if b.login != "" {
		req.SetBasicAuth(b.login, b.secret)
	}
	return b.roundTrip(req)
}

func (b box) roundTrip(req *http.Request) (reply, error) {
	res, err := httpClient.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return reply{b, req.Method + " " + req.URL.RequestURI(), req.URL, res.StatusCode, res.Header, body}, err
}

func (b box) do(request, body string) reply {
	b.t.Helper()
	r, err := b.send(request, body)
	must(b.t, err)
	return r
}

// expect makes a request and checks the status of the reply.
func (b box) expect(status int, request, body string) reply {
	b.t.Helper()
	r := b.do(request, body)
	if r.status != status {
		b.t.Fatalf("want status %d from %v", status, r)
	}
	return r
}

func (b box) get(path string) reply    { b.t.Helper(); return b.expect(200, "GET "+path, "") }
func (b box) absent(path string)       { b.t.Helper(); b.expect(404, "GET "+path, "") }
func (b box) create(path, body string) { b.t.Helper(); b.expect(201, "PUT "+path, body) }
func (b box) update(path, body string) { b.t.Helper(); b.expect(204, "PUT "+path, body) }
func (b box) remove(path string)       { b.t.Helper(); b.expect(204, "DELETE "+path, "") }

// addQueues creates durable queues in $v.
func (b box) addQueues(names ...string) {
	b.t.Helper()
	for _, name := range names {
		b.create("/queues/$v/"+url.PathEscape(name), `{"durable":true}`)
	}
}

func (b box) bind(exchange, queue, key string) reply {
	b.t.Helper()
	return b.expect(201, "POST /bindings/$v/e/"+url.PathEscape(exchange)+"/q/"+url.PathEscape(queue), fmt.Sprintf(`{"routing_key":%q}`, key))
}

// await polls path until its document matches want.
func (b box) await(path, want string) reply {
	b.t.Helper()
	var r reply
	eventually(b.t, func() error {
		if r = b.do("GET "+path, ""); r.status != 200 {
			return errors.New(r.String())
		}
		if err := match(r.json(), b.parse(want), ""); err != nil {
			return fmt.Errorf("%w\n%v", err, r)
		}
		return nil
	})
	return r
}

func (b box) parse(doc string) (v any) {
	b.t.Helper()
	if err := json.Unmarshal([]byte(b.expand(doc)), &v); err != nil {
		b.t.Fatalf("%v in %s", err, doc)
	}
	return v
}

func (r reply) json() (v any) {
	r.box.t.Helper()
	if err := json.Unmarshal(r.body, &v); err != nil {
		r.box.t.Fatalf("%v\n%v", err, r)
	}
	return v
}

// at returns the value reached by following object keys and array indexes, or nil.
func (r reply) at(path ...any) any {
	r.box.t.Helper()
	v := r.json()
	for _, step := range path {
		switch step := step.(type) {
		case string:
			object, _ := v.(map[string]any)
			v = object[step]
		case int:
			array, _ := v.([]any)
			if step >= len(array) {
				return nil
			}
			v = array[step]
		}
	}
	return v
}

func (r reply) text(path ...any) string {
	r.box.t.Helper()
	s, ok := r.at(path...).(string)
	if !ok {
		r.box.t.Fatalf("no string at %v\n%v", path, r)
	}
	return s
}

// is checks that the body matches want.
func (r reply) is(want string) reply {
	r.box.t.Helper()
	if err := match(r.json(), r.box.parse(want), ""); err != nil {
		r.box.t.Fatalf("%v\n%v", err, r)
	}
	return r
}

// has checks that some element of the array at path matches want.
func (r reply) has(want string, path ...any) reply {
	r.box.t.Helper()
	array, _ := r.at(path...).([]any)
	w := r.box.parse(want)
	if !slices.ContainsFunc(array, func(v any) bool { return match(v, w, "") == nil }) {
		r.box.t.Fatalf("no element of %v matches %s\n%v", path, r.box.expand(want), r)
	}
	return r
}

// hasOnly checks that the body is an array of just these (distinct) elements, in any order.
func (r reply) hasOnly(want ...string) {
	r.box.t.Helper()
	if array, ok := r.json().([]any); !ok || len(array) != len(want) {
		r.box.t.Fatalf("want %d elements\n%v", len(want), r)
	}
	for _, w := range want {
		r.has(w)
	}
}

// match compares decoded JSON. An object may have more keys than want lists, except that {} means
// empty. Arrays match element by element. "<string>" stands for any string but the empty one,
// "<number>" for any number and "<positive>" for any number above zero.
func match(got, want any, at string) error {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		if !ok || len(want) == 0 && len(object) != 0 {
			break
		}
		for key, w := range want {
			v, ok := object[key]
			if !ok {
				return fmt.Errorf("%s.%s is missing", at, key)
			}
			if err := match(v, w, at+"."+key); err != nil {
				return err
			}
		}
		return nil
	case []any:
		array, ok := got.([]any)
		if !ok || len(array) != len(want) {
			break
		}
		for i, w := range want {
			if err := match(array[i], w, fmt.Sprintf("%s[%d]", at, i)); err != nil {
				return err
			}
		}
		return nil
	default:
		s, _ := got.(string)
		n, isNumber := got.(float64)
		if got == want || want == "<string>" && s != "" || want == "<number>" && isNumber || want == "<positive>" && n > 0 {
			return nil
		}
	}
	return fmt.Errorf("%s is %.300s, want %s", at, encode(got), encode(want))
}

func encode(v any) string {
	var buf bytes.Buffer
	e := json.NewEncoder(&buf)
	e.SetEscapeHTML(false)
	_ = e.Encode(v)
	return strings.TrimSpace(buf.String())
}
