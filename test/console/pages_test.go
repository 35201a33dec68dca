package console_test

import (
	"bytes"
	"fmt"
	"html"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const hostile = `<img src=x onerror=alert(1)>"'&amp;{{.}} ../#?%41`

// hostileSite has one of everything, each under a name that would be markup if it could.
func hostileSite(t *testing.T) *site {
	s := start(t)
	s.define(strings.ReplaceAll(`{"users":[{"name":NAME,"password":"p","tags":[NAME]}],"vhosts":[{"name":NAME,"description":NAME}],
		"permissions":[{"user":NAME,"vhost":NAME,"configure":"<img","write":"","read":""}],
		"policies":[{"vhost":"/","name":NAME,"pattern":"<img","definition":{"dead-letter-exchange":NAME}}],
		"queues":[{"vhost":"/","name":NAME,"arguments":{NAME:NAME,"x-mesage-ttl":1}},{"vhost":"/","name":".."}],
		"exchanges":[{"vhost":"/","name":NAME,"type":"topic"},{"vhost":"/","name":"later","type":"x-delayed-message","arguments":{"x-delayed-type":"direct"}}],
		"bindings":[{"vhost":"/","source":NAME,"destination":NAME,"destination_type":"queue","routing_key":NAME},
			{"vhost":"/","source":"later","destination":NAME,"destination_type":"exchange","routing_key":NAME}]}`, "NAME", fmt.Sprintf("%q", hostile)))
	s.fill(hostile, amqp.Publishing{Body: []byte("</pre>" + hostile), MessageId: hostile, Headers: amqp.Table{hostile: hostile, "x-death": []any{amqp.Table{"queue": hostile, "reason": hostile}}}})
	_, err := s.channel(hostile).Consume(hostile, hostile, false, false, false, false, nil)
	must(t, err)
	return s
}

// crawl opens all that can be reached from the overview, with one link for each order of a table and each range.
func crawl(t *testing.T, v *visitor, look func(page string, a *answer)) {
	links := regexp.MustCompile(`<a [^>]*href="([^"#][^"]*)"`)
	variants := regexp.MustCompile(`[\w-]*(sort|range|download)=[^&]*`)
	seen := map[string]bool{}
	for pending := []string{"./"}; len(pending) > 0; pending = pending[1:] {
		a := v.get(strings.TrimPrefix(pending[0], "./")).ok()
		look(pending[0], a)
		for _, m := range links.FindAllStringSubmatch(a.markup, -1) {
			u, err := url.Parse(html.UnescapeString(m[1]))
			must(t, err)
			kind := u.Path + "?" + u.Query().Get("name")
			if variant := variants.FindAllString(u.RawQuery, -1); len(variant) > 1 {
				continue
			} else if len(variant) == 1 {
				kind = u.Path + variant[0]
			}
			if !seen[kind] {
				seen[kind], pending = true, append(pending, u.String())
			}
		}
	}
}

func TestEveryLinkLeadsToAPageOnWhichNamesAreText(t *testing.T) {
	pages := map[string]bool{}
	crawl(t, hostileSite(t).logIn("guest", "guest"), func(page string, a *answer) {
		name, _, _ := strings.Cut(page, "?")
		pages[name] = true
		if a.header.Get("Content-Disposition") == "" {
			wantPhrases(t, a.markup, false, []string{"<img src=x", "ZgotmplZ", "NaN", " style="})
		}
	})
	for name := range strings.FieldsSeq(`queue queue-messages queue-publish queue-settings exchange exchange-messages exchange-publish
		connection channel consumers policy vhost user limits definitions plugins node`) {
		if !pages[name] {
			t.Errorf("no link leads to %s", name)
		}
	}
}

func TestOverviewHelpsAnEmptyBrokerAndThenOpensOnFindings(t *testing.T) {
	s := start(t)
	v := s.logIn("guest", "guest")
	v.get("").ok("Send a first message", strings.Replace(strings.TrimSuffix(s.URL(), "/"), ":guest@", ":PASSWORD@", 1), "1 min 10 min 1 h 8 h 1 d")
	s.define(`{"queues":[{"vhost":"/","name":"mail","arguments":{"x-mesage-ttl":1}}]}`)
	v.get("").ok("Needs attention", "x-mesage-ttl").lacks("first message").follow("mail").ok("Nobody is consuming")
	s.api(http.MethodPut, "warren/disk-free-limit", `{"bytes":4611686018427387904}`)
	// Nothing announces an alarm to a client that has not published.
	for began := time.Now(); !strings.Contains(v.get("limits").text(), "Publishers are blocked") && time.Since(began) < 20*time.Second; {
		time.Sleep(20 * time.Millisecond)
	}
	v.get("").ok("short of disk", "critical")
	s.define(`{"users":[{"name":"watcher","password":"p","tags":"monitoring"}]}`)
	s.logIn("watcher", "p").get("").ok("The disk alarm is in force").lacks("x-mesage-ttl")
}

func TestQueuesAreSortedSearchedAndPaged(t *testing.T) {
	s := start(t)
	for i := range 120 {
		s.api(http.MethodPut, fmt.Sprintf("queues/%%2F/q%03d", i), "{}")
	}
	s.fill("q077", body("a"), body("b"))
	v := s.logIn("guest", "guest")
	v.get("queues").ok("q000", "1–50 of 120").lacks("q050").follow("Next").ok("q050", "51–100 of 120")
	if first := v.get("queues").follow("Ready").find(`>(q\d+)<`); first != "q077" {
		t.Errorf("the fullest queue is said to be %s", first)
	}
	v.get("queues?q=Q11").ok("1–10 of 10 that match")
	v.get("queues?q=9$&regex=on").ok("of 12 that match")
	v.get("queues?q=(&regex=on").ok("cannot be made")
	v.get("queues?q=none").ok("Nothing matches")
	v.get("queues?page=99").ok("101–120 of 120")
}

func TestARefusedFormKeepsWhatWasTypedButNoPassword(t *testing.T) {
	v := start(t).logIn("guest", "guest")
	v.post("queues?do=create", "name", "q", "vhost", "/", "arguments", "x-max-length = many").
		want(http.StatusBadRequest, "x-max-length = many").find(`name="name" value="(q)"`)
	a := v.post("users?do=create", "name", "bo", "password", "hunter2", "again", "hunter3").want(http.StatusBadRequest, "passwords differ")
	wantPhrases(t, a.markup, false, []string{"hunter"})
}

func TestDestructionSaysWhatItTakesAndAsksFirst(t *testing.T) {
	s := start(t)
	s.define(`{"queues":[{"vhost":"/","name":"q"}]}`)
	s.fill("q", body("a"), body("b"), body("c"), body("d"))
	v := s.logIn("guest", "guest")

	edit := v.post(about("queue-settings", "q")+"&do=edit", "arguments", "x-max-length = 3").ok("1 message would go at once: 1 dropped", "not set → 3")
	s.wantReady("q", 4)
	edit.confirm().ok("x-max-length 3 argument")
	policy := v.post("policies?do=policy", "name", "short", "vhost", "/", "pattern", "q", "definition", "max-length = 2").ok("1 of 3")
	s.wantReady("q", 3)
	policy.confirm().ok("max-length = 2")
	v.get(about("queue-settings", "q")).ok("x-max-length 2 short policy").follow("short").press("Delete").ok("2 → 3").confirm().ok("Deleted the policy")
	v.post(about("queue-settings", "q")+"&do=edit", "arguments", "").confirm().ok("x-max-length not set")

	purge := v.get(about("queue", "q")).ok("maxlen dropped 2").press("Purge").ok("destroys 2 ready messages")
	s.wantReady("q", 2)
	purge.confirm().ok("Purged 2 messages").press("Delete").ok("0 messages").confirm().ok("Deleted the queue", "No queues yet")
}

func TestMessagesAreShownSearchedAndRepaired(t *testing.T) {
	s := start(t)
	s.define(`{"queues":[{"vhost":"/","name":"q"},{"vhost":"/","name":"aside"}]}`)
	s.fill("q", body(`{"a":[1]}`), body("\x00\xffAB"), amqp.Publishing{Body: []byte("third"), Headers: amqp.Table{"tenant": "acme"}})
	v, page := s.logIn("guest", "guest"), about("queue-messages", "q")
	all := v.get(page).ok(`{ "a": [ 1 ] }`, "00 ff 41 42", "tenant acme", "3 shown of 3 ready")
	if saved := all.follow("Download").markup; saved != `{"a":[1]}` {
		t.Errorf("the download is %q", saved)
	}
	all.press("Delete").want(http.StatusBadRequest, "Select the messages")
	v.get(page+"&header=tenant%3Dacme").ok("third").lacks("00 ff").press("Move", "scope", "all", "target", "aside").confirm().ok("Moved 1 message")
	s.wantReady("aside", 1)

	asked := all.press("Delete", "scope", "all").ok("Delete 2 messages")
	s.fill("q", body("latecomer"))
	asked.confirm().ok("Deleted 2 messages", "latecomer")
	again := asked.confirm().ok("Delete 1 message from")
	s.wantReady("q", 1)
	again.confirm().ok("Deleted 1 message")
}

func TestAConsumerIsReleasedAndItsConnectionClosed(t *testing.T) {
	s := start(t)
	s.define(`{"queues":[{"vhost":"/","name":"q"}]}`)
	s.fill("q", body("a"))
	stuck, other := s.channel("stuck"), s.channel("worker")
	deliveries, err := stuck.Consume("q", "holder", false, false, false, false, nil)
	must(t, err)
	<-deliveries
	v := s.logIn("guest", "guest")
	v.get(about("queue", "q")).ok("holder").press("Release").confirm().ok("Released 1 message")
	s.wantReady("q", 1)

	closed := other.NotifyClose(make(chan *amqp.Error, 1))
	v.post(v.get("connections").follow("worker").press("Close").ok("1 channel").find(`class="form" action="([^"]+)"`), "confirmed", "yes", "reason", "maintenance").ok()
	wantPhrases(t, (<-closed).Reason, true, []string{"maintenance"})
}

func TestExchangesAreBoundTestedAndPublishedTo(t *testing.T) {
	s := start(t)
	s.define(`{"queues":[{"vhost":"/","name":"eu"},{"vhost":"/","name":"us"}]}`)
	v, page := s.logIn("guest", "guest"), about("exchange", "orders")
	v.post("exchanges?do=create", "name", "orders", "vhost", "/", "type", "topic").ok("Created the exchange")
	v.post(page+"&do=bind", "type", "queue", "destination", "eu", "key", "eu.#").ok("Added")
	v.post(about("queue", "us")+"&do=bind", "source", "orders", "key", "us.*").ok("Added")
	v.get(page+"&key=eu.de.1").ok("1 queue would get it: eu.", "orders eu.# eu").find(`class="box queue (taken)" href="queue\?name=eu`)
	v.get(page + "&key=us.a.b").ok("No queue would get it")
	s.wantReady("eu", 0)

	publish := about("exchange-publish", "orders") + "&do=publish"
	v.post(publish, "key", "asia").want(http.StatusBadRequest, "No queue is bound")
	v.post(publish, "key", "eu", "properties", "colour = red").want(http.StatusBadRequest, "no property “colour”")
	v.post(publish, "key", "eu", "body", "a\r\nb", "persistent", "on", "headers", "n = 5\r\n", "properties", "expiration = 60000\npriority = 3").ok("Published")
	m, _, err := s.channel("reader").Get("eu", true)
	if must(t, err); string(m.Body) != "a\nb" || m.DeliveryMode != 2 || m.Priority != 3 || m.Expiration != "60000" || m.Headers["n"] != int64(5) {
		t.Errorf("got %+v", m)
	}
	v.get(page).press("Unbind").ok("eu.#").confirm().ok("Removed").lacks("eu.#").press("Delete").ok("1 binding").confirm().ok("Deleted the exchange")
}

func TestADelayedMessageShowsWhenItIsDueAndCanGoEarly(t *testing.T) {
	s := start(t)
	s.define(`{"queues":[{"vhost":"/","name":"q"}],
		"exchanges":[{"vhost":"/","name":"later","type":"x-delayed-message","arguments":{"x-delayed-type":"fanout"}}],
		"bindings":[{"vhost":"/","source":"later","destination":"q","destination_type":"queue"}]}`)
	v, page := s.logIn("guest", "guest"), about("exchange-publish", "later")
	v.post(page+"&do=publish", "body", "wait", "headers", "x-delay = 36000000").ok("Published", "The header x-delay").
		follow("Delayed messages").ok("delayed 4 B due in ").press("Replay", "scope", "all").confirm().ok("Replayed 1 message")
	s.wantReady("q", 1)
}

func TestOnlyAnAdministratorIsOfferedToChangeAnOperatorPolicy(t *testing.T) {
	s, page := start(t), about("operator-policy", "cap")
	s.define(strings.Replace(ann, "management", "policymaker", 1))
	s.api(http.MethodPut, "operator-policies/%2F/cap", `{"pattern":".","definition":{"max-length":9}}`)
	s.logIn("guest", "guest").get(page).ok("max-length = 9", "Delete", "Preview")
	v := s.logIn("ann", "secret")
	v.get(page).want(http.StatusForbidden).lacks("Delete", "Preview")
	v.post(page+"&do=delete", "confirmed", "yes").want(http.StatusForbidden)
}

func TestAccessIsManaged(t *testing.T) {
	v := start(t).logIn("guest", "guest")
	v.post("vhosts?do=create", "name", "shop", "type", "quorum", "protected", "on").ok("protected").lacks("Queues Delete")
	v.post("users?do=create", "name", "bo", "password", "pw", "again", "pw", "monitoring", "on").ok("Created the user")
	v.post("users?do=create", "name", "bo").want(http.StatusConflict, "already exists")
	v.post("vhost?name=shop&do=grant", "user", "bo", "configure", "^c", "write", "^w", "read", "^r").ok("bo ^c ^w ^r")
	v.post("user?name=bo&do=grant-topic", "vhost", "shop", "exchange", "amq.topic", "write", "^k", "read", "").ok("shop amq.topic ^k").
		press("Remove").confirm().ok("every routing key is allowed").press("Revoke").confirm().ok("None has been granted")
	v.post("limits?do=user", "owner", "bo", "limit", "max-channels", "value", "1200").ok("bo max-channels 1,200").press("Remove").confirm().ok().lacks("1,200")
	v.post("limits?do=vhost", "owner", "shop", "limit", "max-queues", "value", "7").ok("shop max-queues 7")
	v.post("nodes?do=rename", "name", "production").ok("production")
	v.get("plugins").ok("Feature flags", "quorum_queue")
	v.logIn("bo", "pw").get("nodes").ok("running").lacks("Rename")

	exported := v.get("definitions?download=yes").ok(`"name": "bo"`).markup
	v.get("user?name=bo").press("Delete").confirm().ok("Deleted the user")
	v.post("vhost?name=shop&do=update", "type", "quorum").press("Delete").ok("0 queues").confirm().ok("Deleted the virtual host")
	v.upload("{").want(http.StatusBadRequest, "ot valid JSON")
	v.upload("\ufeff" + exported).ok("Imported")
	v.logIn("bo", "pw").get("vhosts").ok("shop")
}

func (v *visitor) upload(definitions string) *answer {
	var content bytes.Buffer
	form := multipart.NewWriter(&content)
	must(v.t, form.WriteField("token", v.token))
	must(v.t, form.WriteField("confirmed", "on"))
	file, err := form.CreateFormFile("file", "definitions.json")
	must(v.t, err)
	fmt.Fprint(file, definitions)
	must(v.t, form.Close())
	request, err := http.NewRequest(http.MethodPost, v.root+"definitions?do=import", &content)
	must(v.t, err)
	request.Header.Set("Content-Type", form.FormDataContentType())
	return v.send(request)
}
