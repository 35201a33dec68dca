package ops

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// with makes a request with further headers, given as names and values in turn.
func (b box) with(request, body string, headers ...string) reply {
	b.t.Helper()
	method, path, _ := strings.Cut(b.expand(request), " ")
	req, err := http.NewRequest(method, b.broker.httpURL+"/api"+path, strings.NewReader(b.expand(body)))
	must(b.t, err)
	req.SetBasicAuth(b.login, b.secret)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	r, err := b.roundTrip(req)
	must(b.t, err)
	return r
}

func (r reply) hasStatus(want int) reply {
	r.box.t.Helper()
	if r.status != want {
		r.box.t.Fatalf("want status %d from %v", want, r)
	}
	return r
}

const newQueue = `{"queues":[{"name":"q"}]}`

func TestHTTPOtherOriginsChangeNothing(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("administrator")
	user.with("POST /definitions/$v", newQueue, "Origin", "https://other.example", "Content-Type", "text/plain").hasStatus(403)
	user.with("POST /definitions/$v", newQueue, "Origin", "null").hasStatus(403)
	user.with("POST /definitions/$v", newQueue, "Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site").hasStatus(403)
	b.absent("/queues/$v/q")
	for _, method := range []string{"GET", "OPTIONS"} {
		r := user.with(method+" /overview", "", "Origin", "https://other.example")
		equal(t, "origin allowed by "+method, r.header.Get("Access-Control-Allow-Origin"), "")
	}
	// Our own page, behind a proxy that rewrites Host.
	user.with("POST /definitions/$v", newQueue, "Origin", "https://mq.example", "Sec-Fetch-Site", "same-origin").hasStatus(204)
}

func TestHTTPGuestIsOnlyForThisMachine(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("management")
	for _, header := range [][]string{
		{"Host", "rebound.example:15672"}, {"Host", "localhost.example"}, {"X-Forwarded-For", "192.0.2.1"}, {"Origin", "https://other.example"},
	} {
		b.with("GET /whoami", "", header...).hasStatus(401)
		user.with("GET /whoami", "", header...).hasStatus(200)
	}
	for _, host := range []string{"localhost:15672", "[::1]:15672", "rabbitmq", "mq.localhost"} {
		b.with("GET /whoami", "", "Host", host).hasStatus(200)
	}
}

func TestHTTPAllowedOriginsAndHosts(t *testing.T) {
	t.Parallel()
	b := ownBroker(t, "management.cors.allow_origins.1 = https://tool.example", "management.allowed_hosts.1 = mq.example")
	h := b.as("", "").with("OPTIONS /queues/%2F/q", "", "Origin", "https://tool.example").hasStatus(200).header
	equal(t, "preflight", []string{h.Get("Access-Control-Allow-Origin"), h.Get("Access-Control-Allow-Methods")},
		[]string{"https://tool.example", "DELETE, GET, HEAD, OPTIONS, PUT"})
	b.with("PUT /queues/%2F/q", "", "Origin", "https://tool.example", "Sec-Fetch-Site", "cross-site").hasStatus(201)
	b.with("PUT /queues/%2F/q", "", "Origin", "https://other.example", "Sec-Fetch-Site", "cross-site").hasStatus(403)
	b.with("GET /whoami", "", "Host", "MQ.example:80").hasStatus(200)
}

func TestHTTPAnyOriginMustBringItsOwnLogin(t *testing.T) {
	t.Parallel()
	b := ownBroker(t, "management.cors.allow_origins.1 = *")
	user, page := b.addUser("administrator"), "https://other.example"
	b.with("GET /whoami", "", "Origin", page).hasStatus(401)
	user.with("POST /definitions/%2F", newQueue, "Origin", page, "Content-Type", "text/plain").hasStatus(403)
	h := user.with("POST /definitions/%2F", newQueue, "Origin", page, "Content-Type", "application/json").hasStatus(204).header
	equal(t, "headers", []string{h.Get("Access-Control-Allow-Origin"), h.Get("Access-Control-Allow-Credentials")}, []string{"*", ""})
}

func TestHTTPPathPrefixAndBodyLimit(t *testing.T) {
	t.Parallel()
	b := ownBroker(t, "management.path_prefix = /mq", "management.http.max_body_size = 1000")
	b.absent("/overview")
	b.broker.httpURL += "/mq"
	b.create("/queues/$v/fits", "{}"+strings.Repeat(" ", 998))
	large := "{}" + strings.Repeat(" ", 999)
	b.expect(400, "PUT /queues/$v/q", large)
	req, err := http.NewRequest("PUT", b.broker.httpURL+"/api/queues/%2F/q", io.MultiReader(strings.NewReader(large))) // of no stated length
	must(t, err)
	req.SetBasicAuth(b.login, b.secret)
	r, err := b.roundTrip(req)
	must(t, err)
	r.hasStatus(400)
	b.absent("/queues/$v/q")
}
