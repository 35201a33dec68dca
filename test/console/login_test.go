package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warren/warren/internal/certs/certstest"
)

const loginForm = "User Password Log in"

const ann = `{"users":[{"name":"ann","password":"secret","tags":"management"}],
	"permissions":[{"user":"ann","vhost":"/","configure":"^ann","write":"^ann","read":"^ann"}]}`

func TestLoginLeadsToThePageThatWasAskedFor(t *testing.T) {
	v := start(t).visit()
	form := v.get("exchanges?q=topic").ok(loginForm).lacks("amq.topic").find(`action="([^"]+)"`)
	v.post(form, "user", "guest", "password", "wrong").want(http.StatusForbidden, "Login failed")
	v.post(form, "user", "guest", "password", "guest").ok("amq.topic").lacks("amq.direct")

	v = v.visit()
	form = v.get("?range=1d").find(`action="([^"]+)"`)
	v.post(form, "user", "guest", "password", "guest").find(`aria-current="true">(1 d)<`)
}

func TestLoginLeadsOnlyToOurOwnPages(t *testing.T) {
	v := start(t).visit()
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for _, next := range []string{"//elsewhere.invalid", "https://elsewhere.invalid", "logout", "../api"} {
		a := v.post("login?next="+next, "user", "guest", "password", "guest").want(http.StatusSeeOther)
		if to := a.header.Get("Location"); to != "./" {
			t.Errorf("next=%s leads to %s", next, to)
		}
	}
}

func TestCookieAndPolicyAreStrict(t *testing.T) {
	v := start(t, "management.path_prefix = /mq").visit()
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for _, scheme := range []string{"http", "https"} { // as behind a proxy that ends TLS
		request := v.request(http.MethodPost, "login", "user", "guest", "password", "guest")
		request.Header.Set("Origin", scheme+"://"+request.Host)
		a := v.send(request).want(http.StatusSeeOther)
		c, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
		if must(t, err); !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Path != "/mq/" || c.Secure != (scheme == "https") {
			t.Errorf("the cookie under %s is %v", scheme, c)
		}
		if policy := a.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
	}
}

func TestCookieIsSecureOnATLSListener(t *testing.T) {
	root := certstest.NewRoot(t)
	server := root.Leaf("server")
	s := start(t, "management.ssl.ip = 127.0.0.1", "management.ssl.port = 0", "management.ssl.certfile = "+certstest.File(t, server.PEM()+server.KeyPEM()))
	var o struct {
		Listeners []struct {
			Protocol string
			Port     int
		}
	}
	v := s.visit()
	overview := v.request(http.MethodGet, "api/overview")
	overview.SetBasicAuth("guest", "guest")
	must(t, json.Unmarshal([]byte(v.send(overview).ok().markup), &o))
	for _, l := range o.Listeners {
		if l.Protocol == "https" {
			s.root = fmt.Sprintf("https://127.0.0.1:%d/", l.Port)
		}
	}
	v.client.Transport = &http.Transport{TLSClientConfig: root.Client(nil), DisableKeepAlives: true}
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c, err := http.ParseSetCookie(v.post("login", "user", "guest", "password", "guest").header.Get("Set-Cookie"))
	if must(t, err); !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %v", c)
	}
	v.get("queues").ok("Log out")
}

func TestLoginAndLogoutAreChangesToo(t *testing.T) {
	v := start(t).logIn("guest", "guest")
	for _, page := range []string{"login", "logout"} {
		foreign := v.request(http.MethodPost, page, "user", "guest", "password", "guest")
		foreign.Header.Set("Origin", "http://elsewhere.invalid")
		v.send(foreign).want(http.StatusForbidden, "another origin")
	}
	v.token = ""
	v.post("logout").want(http.StatusForbidden, "another session")

	root := v.request(http.MethodGet, "").URL
	earlier := v.client.Jar.Cookies(root)
	v.post("login", "user", "guest", "password", "guest").ok("Log out")
	v.client.Jar.SetCookies(root, earlier)
	v.get("").ok(loginForm)
}

func TestPathPrefixHoldsForPagesAndTheAPI(t *testing.T) {
	s := start(t, "management.path_prefix = /mq")
	s.api(http.MethodPut, "queues/%2F/..", "{}")
	v := s.logIn("guest", "guest")
	v.get("queues").follow("..").ok("Nobody is consuming")
	v.get("console.css").ok("--accent")
	v.root = strings.TrimSuffix(v.root, "mq/")
	v.get("").ok("Overview")
	v.get("mq").ok("Overview")
	v.get("queues").want(http.StatusNotFound)
}

func TestSessionEnds(t *testing.T) {
	s := start(t)
	for cause, end := range map[string]func(*visitor){
		"logout": func(v *visitor) {
			root := v.request(http.MethodGet, "").URL
			kept := v.client.Jar.Cookies(root)
			v.post("logout")
			v.client.Jar.SetCookies(root, kept)
		},
		"password": func(*visitor) { s.api(http.MethodPut, "users/ann", `{"password":"other","tags":"management"}`) },
		"tags": func(*visitor) {
			s.logIn("guest", "guest").post("user?name=ann&do=update", "monitoring", "on").ok("Saved")
		},
		"deletion": func(*visitor) { s.api(http.MethodDelete, "users/ann", "") },
	} {
		s.define(ann)
		v := s.logIn("ann", "secret")
		s.api(http.MethodPut, "user-limits/ann/max-channels", `{"value":5}`)
		v.get("queues").ok("Log out")
		if end(v); !strings.Contains(v.get("queues").text(), loginForm) {
			t.Errorf("the session outlived %s", cause)
		}
		v.post("queues?do=create", "name", "ann.q", "vhost", "/").want(http.StatusForbidden, "nothing was changed")
	}
}

func TestChangesNeedOurOwnForm(t *testing.T) {
	s := start(t, "management.http.max_body_size = 4096")
	v := s.logIn("guest", "guest")
	create := func(name string) *http.Request {
		return v.request(http.MethodPost, "queues?do=create", "name", name, "vhost", "/")
	}
	foreign := create("q")
	foreign.Header.Set("Sec-Fetch-Site", "same-site")
	v.send(foreign).want(http.StatusForbidden, "another origin")
	v.send(create(strings.Repeat("q", 5000))).want(http.StatusBadRequest, "max_body_size")
	v.get("logout").ok("Log out")
	v.get("queues?do=create&name=q&vhost=/&token=" + v.token).ok("No queues yet")
	for _, v.token = range []string{"", s.logIn("guest", "guest").token} {
		v.send(create("q")).want(http.StatusForbidden, "another session")
	}
	v.get("queues").ok("No queues yet")
}

func TestGuestIsKeptToThisMachine(t *testing.T) {
	v := start(t).logIn("guest", "guest")
	proxied := v.request(http.MethodGet, "queues")
	proxied.Header.Set("X-Forwarded-For", "192.0.2.1")
	v.send(proxied).ok(loginForm)
	renamed := v.request(http.MethodPost, "login", "user", "guest", "password", "guest")
	renamed.Host = "rebound.invalid"
	v.send(renamed).want(http.StatusForbidden, "only log in via localhost")
}

func TestAUserSeesAndDoesOnlyWhatIsAllowed(t *testing.T) {
	s := start(t)
	s.define(ann)
	s.define(`{"vhosts":[{"name":"private"}],"users":[{"name":"app","password":"secret","tags":""}],
		"queues":[{"vhost":"/","name":"ann.q"},{"vhost":"/","name":"other"},{"vhost":"private","name":"hidden","arguments":{"x-mesage-ttl":1}}]}`)
	s.fill("other", body("confidential"))
	s.visit().post("login", "user", "app", "password", "secret").want(http.StatusForbidden, "Not management user")

	v := s.logIn("ann", "secret")
	v.get("").ok("Nothing needs attention").lacks("Users", "Nodes", "Memory", "hidden")
	v.get("queues").ok("ann.q", "other").lacks("hidden")
	v.get("connections").ok("No connections")
	v.get("policies").ok().lacks("New policy")
	v.get(about("queue", "ann.q")).ok("Purge", "Delete", "Messages").lacks("Publish Settings")
	v.get(about("queue", "other")).ok().lacks("Purge", "Delete", "Messages")
	for _, page := range []string{
		"users", "user?name=guest", "vhost?name=/", "nodes", "plugins", "definitions", "definitions?download=yes",
		"queues?vhost=private", "queue?vhost=private&name=hidden", "exchange?vhost=private&name=amq.default&key=hidden", about("queue-messages", "other"),
	} {
		v.get(page).want(http.StatusForbidden, "Not allowed").lacks("confidential")
	}
	for _, action := range []string{
		about("queue", "other") + "&do=purge", about("queue", "other") + "&do=delete", about("queue-publish", "other") + "&do=publish",
		about("queue-messages", "other") + "&do=delete", "users?do=create", "policies?do=policy", "plugins?do=disable&which=rabbitmq_management",
	} {
		if a := v.post(action, "confirmed", "yes", "scope", "all", "name", "x", "vhost", "/"); a.status < 400 || !strings.Contains(a.text(), "user") {
			t.Errorf("%s: status %d: %s", action, a.status, a.text())
		}
	}
	s.wantReady("other", 1)
}
