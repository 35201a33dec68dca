package ops

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/cli"
)

// twoBrokers returns a broker to leave, one to move to, and the command that does it.
func twoBrokers(t *testing.T) (old, here box, migrate string) {
	t.Parallel()
	old, here = ownBroker(t), ownBroker(t)
	here.user = old.user
	return old, here, "warren migrate --from " + old.url()
}

func numbers(from, to int) (bodies []string) {
	for i := from; i < to; i++ {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}

// fill publishes the numbers below n.
func (b box) fill(queue string, n int) {
	ch := b.channel()
	for _, body := range numbers(0, n-1) {
		must(b.t, ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}))
	}
	must(b.t, confirm(ch, "", queue, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Append(nil, n-1)}))
}

func (b box) readyIn(queue string) int {
	state, err := b.channel().QueueDeclarePassive(queue, false, false, false, false, nil)
	must(b.t, err)
	return state.Messages
}

// inFrontOf returns the URL of a proxy of a broker's API, which answers by itself when intercept says so.
func inFrontOf(b box, intercept func(w http.ResponseWriter, r *http.Request, api http.Handler) bool) string {
	user := b.addUser("administrator") // guest may not log in through a proxy
	behind, err := url.Parse(b.broker.httpURL)
	must(b.t, err)
	api := httputil.NewSingleHostReverseProxy(behind)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r, api) {
			api.ServeHTTP(w, r)
		}
	}))
	b.t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//"+user.login+":"+user.secret+"@", 1)
}

func TestMigrateKeepsEveryPartOfAMessage(t *testing.T) {
	old, here, migrate := twoBrokers(t)
	author := old.addUser("")
	old.create("/exchanges/$v/shop", `{"type":"direct"}`)
	old.addQueues("orders", "audit")
	old.bind("shop", "orders", "new")
	old.bind("shop", "audit", "copy")
	must(t, confirm(author.channel(), "shop", "new", amqp.Publishing{
		ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "\xff", ReplyTo: "back",
		Expiration: "600000", MessageId: "m", Timestamp: time.Unix(1e9, 0), Type: "order", UserId: old.user, AppId: "app", Body: []byte{0, 0xff},
		Headers: amqp.Table{
			"CC": []any{"copy"}, "t": true, "b": int8(-1), "B": uint8(200), "s": int16(-2), "u": uint16(2), "I": int32(-3), "i": uint32(3), "l": int64(-4),
			"f": float32(1.5), "d": 2.5, "D": amqp.Decimal{Scale: 2, Value: -314}, "x": []byte{0xfe}, "T": time.Unix(5, 0), "V": nil,
			"F": amqp.Table{"A": []any{"a", int32(1), amqp.Table{}}},
		},
	}))
	ch := old.channel()
	want, _, err := ch.Get("orders", false)
	must(t, err)
	must(t, ch.Close())

	here.run(migrate).says("Messages moved: 2")
	got := here.take("orders")
	got.Acknowledger, want.Acknowledger = nil, nil
	equal(t, "the message", got, want)
	here.holds("orders")
	here.holds("audit", "\x00\xff") // CC has not routed it again
	old.holds("orders")
	here.as(old.user, password).canConnect()
}

func TestMigrateKeepsTheOrderOfEveryKindOfQueue(t *testing.T) {
	old, here, migrate := twoBrokers(t)
	for name, settings := range map[string]string{
		"classic": `{"durable":true}`, "transient": `{"durable":false}`, "auto-delete": `{"durable":true,"auto_delete":true}`,
		"quorum": `{"durable":true,"arguments":{"x-queue-type":"quorum","x-delivery-limit":0}}`,
	} {
		old.create("/queues/$v/"+name, settings)
		old.fill(name, 300)
		defer here.holds(name, numbers(0, 300)...)
		defer old.holds(name)
	}
	here.run(migrate).says("Messages moved: 1200")
	here.run(migrate).says("Messages moved: 0")
}

func TestMigrateLeavesWhatDoesNotFit(t *testing.T) {
	old, here, migrate := twoBrokers(t)
	// One return would park a message, so none may be delivered that does not fit.
	old.create("/queues/$v/orders", `{"durable":true,"arguments":{"x-queue-type":"quorum","x-delivery-limit":0}}`)
	old.fill("orders", 100)
	here.create("/queues/$v/orders", `{"durable":true,"arguments":{"x-max-length":70}}`)
	here.fails(1, migrate).says("full in Warren")
	here.holds("orders", numbers(0, 70)...)
	here.run(migrate + " --only messages")
	here.holds("orders", numbers(70, 100)...)
}

func TestMigrateLeavesAMessageThatIsTooLarge(t *testing.T) {
	t.Parallel()
	old, here := ownBroker(t), ownBroker(t, "max_message_size = 5")
	old.addQueues("orders")
	old.publish("", "orders", "a", "too large", "b")
	here.fails(1, "warren migrate --from", old.url()).says("larger than")
	here.holds("orders", "a")
	old.holds("orders", "too large", "b")
}

func TestMigrateLeavesBusyAndForbiddenQueues(t *testing.T) {
	old, here, migrate := twoBrokers(t)
	old.addQueues("busy", "quiet")
	old.publish("", "busy", "held", "ready")
	old.publish("", "quiet", "a")
	old.hold("busy", 1)
	_, err := old.channel().QueueDeclare("private", false, false, true, false, nil)
	must(t, err)
	old.create("/vhosts/closed", `{}`)
	old.create("/queues/closed/q", `{}`)
	old.remove("/permissions/closed/guest")

	here.fails(1, migrate).says("exclusive queues stay").says("--with-consumers").says("may not enter the vhost")
	here.holds("quiet", "a")
	here.holds("busy")
	here.runWithInput("", migrate+" --vhost / --queues ^b --with-consumers").says("Moved 1")
	here.holds("busy", "ready")
}

func TestMigrateCanBeInterruptedAndRunAgain(t *testing.T) {
	const total = 6000
	for name, lostAnswer := range map[string]bool{"by a signal": false, "by a lost answer": true} {
		t.Run(name, func(t *testing.T) {
			old, here, migrate := twoBrokers(t)
			old.addQueues("orders")
			old.fill("orders", total)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			var requests atomic.Int32
			front := inFrontOf(here, func(w http.ResponseWriter, r *http.Request, api http.Handler) bool {
				if !strings.Contains(r.URL.Path, "migration") || requests.Add(1) != 3 {
					return false
				} else if !lostAnswer {
					interrupt()
					return false
				}
				api.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(http.StatusBadGateway)
				return true
			})
			code := cli.Run(ctx, cli.Process{Args: strings.Fields(migrate + " --url " + front), Getenv: func(string) string { return "" }, Stdout: io.Discard, Stderr: io.Discard})
			equal(t, "exit code", code, map[bool]int{false: 75, true: 69}[lostAnswer])
			first := here.readyIn("orders")
			if first == 0 || first == total {
				t.Fatalf("the first run moved %d", first)
			}
			here.run(migrate)
			again := here.readyIn("orders") - total
			equal(t, "some were moved twice", again > 0, lostAnswer)
			here.holds("orders", append(numbers(0, first), numbers(first-again, total)...)...)
			old.holds("orders")
		})
	}
}

func TestMigrateDryRunListsWhatIsNotSupported(t *testing.T) {
	old, here, _ := twoBrokers(t)
	old.addQueues("orders", "events")
	old.publish("", "orders", "a")
	answers := map[string]string{
		"/api/nodes":  `[{"enabled_plugins":["rabbitmq_management","rabbitmq_stomp"]}]`,
		"/api/queues": `[{"vhost":"/","name":"orders","type":"classic"},{"vhost":"/","name":"events","type":"stream"}]`,
		"/api/definitions": `{"vhosts":[{"name":"/"}],
			"queues":[{"vhost":"/","name":"orders","arguments":{"x-odd":1}},{"vhost":"/","name":"events","arguments":{"x-queue-type":"stream"}}],
			"exchanges":[{"vhost":"/","name":"dice","type":"x-dice","arguments":{}}],
			"bindings":[{"vhost":"/","source":"dice","destination":"orders","destination_type":"queue"},
				{"vhost":"/","source":"amq.fanout","destination":"events","destination_type":"queue"}],
			"policies":[{"vhost":"/","name":"p","pattern":"","definition":{"max-length":9,"shards-per-node":2,"federation-upstream-set":"all"}}],
			"parameters":[{"vhost":"/","component":"shovel","name":"s","value":{"src-uri":"amqp://u:hunter2@h"}}]}`,
	}
	migrate := "warren migrate --from " + inFrontOf(old, func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		answer, ok := answers[r.URL.Path]
		if ok {
			_, _ = io.WriteString(w, answer)
		}
		return ok
	})
	before := here.get("/definitions").body
	o := here.run(migrate + " --dry-run").says("Would move 1 from queue 'orders'").omits("hunter2").omits("rabbitmq_management")
	for _, lack := range []string{"rabbitmq_stomp", "type stream", "x-odd", "x-dice", "shards-per-node", "federation-upstream-set", "shovel 's'"} {
		o.says(lack)
	}
	equal(t, "definitions", here.get("/definitions").body, before)

	here.run(migrate)
	here.holds("orders", "a")
	here.get("/policies/$v/p").is(`{"definition":{"max-length":9}}`)
	here.absent("/queues/$v/events")
}

func TestMigrateKeepsPasswordsToItself(t *testing.T) {
	old, here, _ := twoBrokers(t)
	old.addQueues("orders")
	old.publish("", "orders", "a")
	bare := strings.Replace(old.url(), ":guest@", "@", 1)
	here.fails(69, "warren migrate --from", old.as("guest", "hunter2").url()).says("access refused").omits("hunter2")
	here.fails(64, "warren migrate", old.as("guest", "hunter2").url()).omits("hunter2")
	here.fails(64, "warren migrate --from-amqp amqp://u:hunter2/@h --from", bare).omits("hunter2")
	here.runWithInput("\ufeffguest\r\n", "warren migrate --from-password-file - --from-amqp "+old.broker.amqpURL+" --from", bare).exits(0)
	here.holds("orders", "a")
}

func TestMigrationRouteIsForAdministratorsAndChecksItsInput(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("orders")
	b.addUser("policymaker").expect(401, "POST /warren/migration/$v/orders", `{}`)
	b.expect(404, "POST /warren/migration/$v/absent", `{}`)
	b.expect(400, "POST /warren/migration/$v/orders", `{"messages":[{}]}`)
	b.expect(200, "POST /warren/migration/$v/orders", `{"messages":[{"properties":"AAA=","body":"YQ=="},{"properties":"//8="}]}`).is(`{"stored":1}`)
	b.holds("orders", "a")
}
