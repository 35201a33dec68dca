// Package console_test uses the web console as people do: in a browser, and
// with a client that runs no script.
package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren"
	"github.com/warren/warren/warrentest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a broker with its console.
type site struct {
	*warren.Broker
	t    testing.TB
	root string // the overview's URL
}

func start(t testing.TB, settings ...string) *site {
	t.Helper()
	b := warrentest.Start(t, append(settings, warrentest.Management, "password_hashing_module = rabbit_password_hashing_sha256")...)
	root, err := url.Parse(b.ManagementURL() + "/")
	must(t, err)
	root.User = nil
	return &site{b, t, root.String()}
}

// api makes a request of the HTTP API that must succeed.
func (s *site) api(method, path, body string) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.ManagementURL()+"/api/"+path, strings.NewReader(body))
	must(s.t, err)
	if a := (&visitor{site: s, client: http.DefaultClient}).send(request); a.status >= 300 {
		s.t.Fatalf("%s %s: %d %s", method, path, a.status, a.markup)
	}
}

func (s *site) define(definitions string) {
	s.t.Helper()
	s.api(http.MethodPost, "definitions", definitions)
}

func (s *site) channel(name string) *amqp.Channel {
	s.t.Helper()
	conn, err := amqp.DialConfig(s.URL(), amqp.Config{Properties: amqp.Table{"connection_name": name}})
	must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	must(s.t, err)
	return ch
}

// fill returns once the messages are in the queue.
func (s *site) fill(queue string, messages ...amqp.Publishing) {
	s.t.Helper()
	ch := s.channel("filler")
	for _, m := range messages {
		must(s.t, ch.Publish("", queue, false, false, m))
	}
	_, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	must(s.t, err)
}

func (s *site) wantReady(queue string, want int) {
	s.t.Helper()
	q, err := s.channel("counter").QueueDeclarePassive(queue, false, false, false, false, nil)
	if must(s.t, err); q.Messages != want {
		s.t.Fatalf("%s has %d ready messages, want %d", queue, q.Messages, want)
	}
}

func body(text string) amqp.Publishing { return amqp.Publishing{Body: []byte(text)} }

// about returns the link to a page about something in the default vhost.
func about(page, name string) string { return page + "?name=" + url.QueryEscape(name) + "&vhost=%2F" }

// visitor is a browser with no script.
type visitor struct {
	*site
	client *http.Client
	token  string
}

func (s *site) visit() *visitor {
	jar, err := cookiejar.New(nil)
	must(s.t, err)
	return &visitor{site: s, client: &http.Client{Jar: jar}}
}

func (s *site) logIn(user, password string) *visitor {
	s.t.Helper()
	v := s.visit()
	v.token = v.post("login", "user", user, "password", password).want(http.StatusOK, "Log out").find(`name="token" value="([^"]+)"`)
	return v
}

type answer struct {
	*visitor
	status      int
	header      http.Header
	url, markup string
}

func (v *visitor) send(request *http.Request) *answer {
	v.t.Helper()
	response, err := v.client.Do(request)
	must(v.t, err)
	defer response.Body.Close()
	markup, err := io.ReadAll(response.Body)
	must(v.t, err)
	return &answer{v, response.StatusCode, response.Header, response.Request.URL.String(), string(markup)}
}

func (v *visitor) request(method, page string, fields ...string) *http.Request {
	form := url.Values{"token": {v.token}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	var content io.Reader
	if method == http.MethodPost {
		content = strings.NewReader(form.Encode())
	}
	request, err := http.NewRequest(method, v.root+page, content)
	must(v.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (v *visitor) get(page string) *answer {
	v.t.Helper()
	return v.send(v.request(http.MethodGet, page))
}

// post takes pairs of a field's name and value.
func (v *visitor) post(page string, fields ...string) *answer {
	v.t.Helper()
	return v.send(v.request(http.MethodPost, page, fields...))
}

var tags = regexp.MustCompile(`(<[^>]*>|\s)+`)

// text returns the page's words, one space apart.
func (a *answer) text() string { return html.UnescapeString(tags.ReplaceAllString(a.markup, " ")) }

func (a *answer) want(status int, phrases ...string) *answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: status %d, want %d: %s", a.url, a.status, status, a.text())
	}
	wantPhrases(a.t, a.text(), true, phrases)
	return a
}

func (a *answer) ok(phrases ...string) *answer {
	a.t.Helper()
	return a.want(http.StatusOK, phrases...)
}

func (a *answer) lacks(phrases ...string) *answer {
	a.t.Helper()
	wantPhrases(a.t, a.text(), false, phrases)
	return a
}

func wantPhrases(t testing.TB, text string, present bool, phrases []string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) != present {
			t.Fatalf("the page has %q: %v, want %v: %s", phrase, !present, present, text)
		}
	}
}

// find returns the group of a pattern's first match in the markup.
func (a *answer) find(pattern string) string {
	a.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(a.markup)
	if match == nil {
		a.t.Fatalf("%s has no %s: %s", a.url, pattern, a.text())
	}
	return html.UnescapeString(match[1])
}

// follow opens the first link with that text.
func (a *answer) follow(text string) *answer {
	a.t.Helper()
	return a.get(a.find(`href="([^"]+)"[^>]*>` + regexp.QuoteMeta(text) + `<`))
}

// press presses the first button with that text, of those that need no form of their own.
func (a *answer) press(text string, fields ...string) *answer {
	a.t.Helper()
	return a.post(a.find(`formaction="([^"]+)">`+text+`<`), fields...)
}

// confirm says yes to a page that asks.
func (a *answer) confirm() *answer {
	a.t.Helper()
	form := a.markup[max(strings.LastIndex(a.markup, `<form class="form"`), 0):]
	var fields []string
	for _, m := range regexp.MustCompile(`type="hidden" name="([^"]+)" value="([^"]*)"`).FindAllStringSubmatch(form, -1) {
		fields = append(fields, m[1], html.UnescapeString(m[2]))
	}
	a.find(`name="(confirmed)"`)
	return a.post(a.find(`<form class="form" action="([^"]+)"`), fields...)
}
