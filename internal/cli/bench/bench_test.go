package bench_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren"
	"github.com/warren/warren/internal/certs/certstest"
	"github.com/warren/warren/internal/cli"
	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/warrentest"
)

const password = "hunter2"

func start(t *testing.T, settings ...string) *warren.Broker {
	return warrentest.Start(t, append(settings, warrentest.Management, "default_user = app", "default_pass = "+password)...)
}

type outcome struct {
	code           int
	stdout, stderr string
}

// bench runs the command, whose arguments hold no space, and checks that it prints no password.
func bench(ctx context.Context, t *testing.T, line string, urlsVariable ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := cli.Run(ctx, cli.Process{
		Args: append([]string{"warren", "bench"}, strings.Fields(line)...), Stdout: &stdout, Stderr: &stderr,
		Getenv: func(name string) string {
			return map[string]string{"WARREN_BENCH_URLS": strings.Join(urlsVariable, "\r\n")}[name]
		},
	})
	if all := stdout.String() + stderr.String(); strings.Contains(all, password) {
		t.Errorf("the password is in:\n%s", all)
	}
	return outcome{code, stdout.String(), stderr.String()}
}

type report struct {
	Passed bool
	Shapes []struct {
		Name    string
		Shape   struct{ Size, Confirms, Consumers int }
		Brokers []struct {
			Name, Product string
			Published     int
			Rate          float64                    `json:"delivered_per_second"`
			Latency       struct{ P50, Max float64 } `json:"delivery_latency_us"`
			Faults        load.Faults
			Rounds        []struct {
				Rate float64 `json:"delivered_per_second"`
			}
		}
	}
}

func (o outcome) report(t *testing.T, wantCode int) (r report) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &r); err != nil || o.code != wantCode || r.Passed != (wantCode == 0) {
		t.Fatalf("got %+v: %v", o, err)
	}
	return r
}

type object struct {
	Name      string
	Messages  int
	Arguments map[string]any
}

func list(b *warren.Broker, kind string) (objects []object) {
	response := must(http.Get(b.ManagementURL() + "/api/" + kind))
	defer response.Body.Close()
	must(0, json.NewDecoder(response.Body).Decode(&objects))
	return objects
}

func wantNothingLeft(t *testing.T, b *warren.Broker) {
	t.Helper()
	for _, o := range slices.Concat(list(b, "queues"), list(b, "exchanges")) {
		if strings.HasPrefix(o.Name, load.Prefix) {
			t.Errorf("%s is left", o.Name)
		}
	}
}

func TestEveryShapeTouchesOnlyItsOwnQueues(t *testing.T) {
	b := start(t)
	conn := must(amqp.Dial(b.URL()))
	defer conn.Close()
	ch := must(conn.Channel())
	must(ch.QueueDeclare("orders", true, false, false, false, nil))
	must(0, ch.Publish("", "orders", false, false, amqp.Publishing{}))
	for _, exchange := range []string{"amq.topic", "amq.fanout"} {
		must(0, ch.QueueBind("orders", "#", exchange, false, nil))
	}

	o := bench(t.Context(), t, "--shape all --messages 20 --json "+b.URL())
	r, listed := o.report(t, 0), bench(t.Context(), t, "--list").stdout
	if len(r.Shapes) != len(load.Standard()) || o.stderr != "" {
		t.Errorf("got %+v", o)
	}
	for _, s := range r.Shapes {
		if got := s.Brokers[0]; got.Published != 20 || got.Rate <= 0 || !strings.HasPrefix(got.Product, "Warren ") || !strings.Contains(listed, s.Name+" ") {
			t.Errorf("got %+v", s)
		}
	}
	if queues := list(b, "queues"); len(queues) != 1 || queues[0].Messages != 1 {
		t.Errorf("the queues are %+v", queues)
	}
	wantNothingLeft(t, b)
}

func TestBrokersTakeTurns(t *testing.T) {
	b, turns := start(t), make(chan string, 6)
	noting := func(name string) string {
		return name + "=" + proxy(t, b.URL(), func(_ int, frames []byte, _ func()) []byte { turns <- name; return frames })
	}
	s := bench(t.Context(), t, "--shape workers-prefetch-1 --size 99 --messages 1 --json", noting("a"), noting("b")).report(t, 0).Shapes[0]
	if s.Name != "workers-prefetch-1 (changed)" || s.Shape.Size != 99 || s.Shape.Consumers != 16 || s.Shape.Confirms != 1000 {
		t.Errorf("got %+v", s)
	}
	if order := <-turns + <-turns + <-turns + <-turns + <-turns + <-turns; order != "ababab" {
		t.Errorf("the order was %s", order)
	}
	second := s.Brokers[1]
	rates := []float64{second.Rounds[0].Rate, second.Rounds[1].Rate, second.Rounds[2].Rate}
	if slices.Sort(rates); second.Name != "b" || second.Published != 3 || second.Rate != rates[1] {
		t.Errorf("got %+v", second)
	}
}

func TestDocumentationIsComplete(t *testing.T) {
	page := string(must(os.ReadFile("../../../docs/bench.md")))
	flags := regexp.MustCompile(`(?m)^ {6}(--[a-z-]+)`).FindAllStringSubmatch(bench(t.Context(), t, "--help").stdout, -1)
	if len(flags) == 0 {
		t.Error("the help lists no flags")
	}
	for _, flag := range flags {
		if !strings.Contains(page, "`"+flag[1]) {
			t.Errorf("%s is missing", flag[1])
		}
	}
	for _, s := range load.Standard() {
		if row := fmt.Sprintf("| `%s` | %s |", s.Name, s.About); !strings.Contains(page, row) {
			t.Errorf("this row is missing: %s", row)
		}
	}
}

func TestTable(t *testing.T) {
	url := start(t).URL()
	o := bench(t.Context(), t, "--messages 1500 --rounds 1 old\x1b[2J="+url+" "+url)
	for _, line := range []string{
		`durable-1KB: 1 publisher, 1 queue, 1 consumer, 1,024 bytes, persistent, confirms 1000, prefetch 1000, 1,500 messages`,
		` +broker +old\\x1b\[2J +amqp://127.0.0.1:\d+/`, ` +delivered/s +[\d,]+ \(1x\) +[\d,]+ \([\d.]+x\)`,
		` +confirm p99.9( +[\d.]+ [µm]?s){2}`, ` +deliveries +1,500 +1,500`, ` +check +passed +passed`,
	} {
		if !regexp.MustCompile("(?m)^"+line+"$").MatchString(o.stdout) || o.code != 0 {
			t.Errorf("no line %s in %+v", line, o)
		}
	}
}

func TestTheCheckCanFail(t *testing.T) {
	t.Parallel()
	at := func(which int, change func([]byte) []byte) tamper {
		return func(n int, frames []byte, _ func()) []byte {
			if n == which {
				return change(frames)
			}
			return frames
		}
	}
	drop, double := func([]byte) []byte { return nil }, func(frames []byte) []byte { return slices.Repeat(frames, 2) }
	var held []byte
	for _, c := range []struct {
		verdict string
		tamper
		flags string
		want  load.Faults
	}{
		{"1 lost", at(5, drop), "", load.Faults{Lost: 1}},
		{"1 lost", at(10, drop), "--backlog", load.Faults{Lost: 1}},
		{"1 lost", at(3, drop), "--in-flight 1", load.Faults{Lost: 1}},
		{"1 doubled", at(10, double), "", load.Faults{Doubled: 1}},
		{"1 lost, 1 doubled", func(n int, frames []byte, _ func()) []byte {
			return at(7, double)(n, at(2, drop)(n, frames, nil), nil)
		}, "--exchange fanout --queues 2", load.Faults{Lost: 1, Doubled: 1}},
		{"1 reordered", func(n int, frames []byte, _ func()) []byte {
			frames = at(4, func(frames []byte) []byte { held = frames; return nil })(n, frames, nil)
			return at(6, func(frames []byte) []byte { return append(frames, held...) })(n, frames, nil)
		}, "", load.Faults{Reordered: 1}},
		{"1 lost, 1 damaged", at(5, func(frames []byte) []byte {
			frames[len(frames)-1-load.StampSize] ^= 0x40
			return frames
		}), "", load.Faults{Lost: 1, Damaged: 1}},
	} {
		t.Run(c.verdict+c.flags, func(t *testing.T) {
			t.Parallel()
			b := start(t)
			o := bench(t.Context(), t, "--size 16 --prefetch 0 --messages 10 --timeout 2s --json "+c.flags+" "+proxy(t, b.URL(), c.tamper))
			if got := o.report(t, 1).Shapes[0].Brokers[0].Faults; got != c.want || !strings.HasSuffix(o.stderr, ": "+c.verdict+"\n") {
				t.Errorf("got %+v and %q", got, o.stderr)
			}
			wantNothingLeft(t, b)
		})
	}
}

// A broker that holds up one message is charged for all that fell due meanwhile.
func TestLatencyCountsFromWhenAMessageWasDue(t *testing.T) {
	url := proxy(t, start(t).URL(), func(n int, frames []byte, _ func()) []byte {
		if n == 1 {
			time.Sleep(300 * time.Millisecond)
		}
		return frames
	})
	got := bench(t.Context(), t, "--rate 1000 --messages 100 --in-flight 1 --json "+url).report(t, 0).Shapes[0].Brokers[0]
	if got.Latency.P50 < 200_000 {
		t.Errorf("got %+v", got)
	}
}

func TestQueuesAreRemovedWhenARunIsCutShort(t *testing.T) {
	for _, want := range []string{"context canceled", "the connection was lost"} {
		t.Run(want, func(t *testing.T) {
			b := start(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			url := proxy(t, b.URL(), func(n int, frames []byte, hangUp func()) []byte {
				if n != 50 {
					return frames
				}
				if queues := list(b, "queues"); len(queues) != 3 || queues[0].Arguments["x-expires"] != 300_000.0 {
					t.Errorf("the queues are %+v", queues)
				}
				if want == "context canceled" {
					interrupt()
				} else {
					hangUp()
				}
				return frames
			})
			o := bench(ctx, t, "--exchange topic --queues 3 --duration 1h --json "+url)
			if r := o.report(t, 69); len(r.Shapes) > 0 || !strings.Contains(o.stderr, want) {
				t.Errorf("got %+v", o)
			}
			wantNothingLeft(t, b)
		})
	}
}

func TestSaysWhyABrokerStandsStill(t *testing.T) {
	t.Parallel()
	b := start(t, "disk_free_limit.absolute = 1000000GB")
	if o := bench(t.Context(), t, "--timeout 2s "+b.URL()); o.code != 69 || !strings.Contains(o.stderr, "the broker has blocked publishers") {
		t.Errorf("got %+v", o)
	}
	wantNothingLeft(t, b)
}

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func TestTLS(t *testing.T) {
	root, address := certstest.NewRoot(t), freeAddress()
	file := func(id *certstest.Identity) string { return certstest.File(t, id.PEM()+id.KeyPEM()) }
	authority, server, client := certstest.File(t, root.PEM()), file(root.Leaf("broker")), file(root.Leaf("app"))
	start(t, "listeners.ssl.1 = "+address, "ssl_options.certfile = "+server, "ssl_options.keyfile = "+server, "ssl_options.cacertfile = "+authority,
		"ssl_options.verify = verify_peer", "auth_mechanisms.1 = EXTERNAL", "auth_mechanisms.2 = PLAIN", "ssl_cert_login_from = common_name")
	url := "amqps://app:" + password + "@" + address
	bench(t.Context(), t, fmt.Sprintf("--messages 200 --rate 5000 --json --tls-ca-cert-file %s --tls-cert-file %s %s", authority, client, url)).report(t, 0)
	bench(t.Context(), t, fmt.Sprintf("--messages 200 --json amqps://%s?auth_mechanism=external&cacertfile=%s&certfile=%s", address, authority, client)).report(t, 0)
	if o := bench(t.Context(), t, "--tls-cert-file "+client+" "+url); o.code != 69 || !strings.Contains(o.stderr, "certificate") {
		t.Errorf("an unknown authority gave %+v", o)
	}
}

func TestMistakes(t *testing.T) {
	b := start(t)
	url := b.URL()
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"", 64, "name a broker"},
		{url + " " + strings.TrimPrefix(url, "amqp://"), 64, "URL 2: not of the form"},
		{strings.Replace(url, password, "%zz"+password, 1), 64, "percent-encode"},
		{strings.Replace(url, password, "1/"+password, 1), 64, "percent-encode"},
		{b.ManagementURL(), 64, "not of the form"},
		{"--rate " + url, 64, "invalid argument"},
		{"-u" + url, 64, "unknown shorthand"},
		{"--shape " + url, 64, "no shape called"},
		{"--tls-ca-cert-file " + url + " " + strings.Replace(url, "amqp", "amqps", 1), 64, "URL 1: open amqp://...@"},
		{"--shape= " + url, 64, "needs a name"},
		{"--size 15 " + url, 64, "size must be from 16"},
		{"--prefetch 65536 " + url, 64, "prefetch must be from 0 to 65535"},
		{"--publishers -1 " + url, 64, "publishers must be from"},
		{"--publishers 10000 --queues 10000 " + url, 64, "publishers times consumers"},
		{"--publishers 100 --size 100000000 " + url, 64, "publishers times size"},
		{"--exchange amq.topic " + url, 64, "fanout or topic"},
		{"--bindings 5 " + url, 64, "for a topic exchange"},
		{"--duration 0 " + url, 64, "duration must be above 0"},
		{"--duration 1s --messages 5 " + url, 64, "not both"},
		{"--timeout 0 " + url, 64, "above 0"},
		{"--duration 1h " + url + " " + strings.Replace(url, password, password+"x", 1), 69, "403 ACCESS_REFUSED"},
		{url + "nowhere", 69, "530 NOT_ALLOWED"},
		{"--timeout 100ms " + strings.Replace(b.ManagementURL(), "http", "amqp", 1), 69, "check that the port is for AMQP"},
	} {
		if o := bench(t.Context(), t, c.line); o.code != c.code || !strings.Contains(o.stderr, c.want) || o.stdout != "" {
			t.Errorf("%s: got %+v", c.line, o)
		}
	}
}
