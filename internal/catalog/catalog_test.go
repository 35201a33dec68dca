package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// fixture is a catalog with the vhost "/".
type fixture struct {
	*Catalog
	t         *testing.T
	lastQueue uint64
	route     Route // reused, as a publisher does
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Catalog: New(&queue.Scheduler{}), t: t}
	f.set(&VHostSettings{Name: "/"})
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) set(settings ...Setting) {
	f.t.Helper()
	for _, s := range settings {
		r, err := Encode(s)
		f.must(err)
		f.must(f.Apply(r))
	}
}

func (f *fixture) unset(s Setting) { f.must(f.Apply(&record.Setting{SettingKey: s.Key()})) }

func (f *fixture) queue(r record.Queue) *Queue {
	f.lastQueue++
	r.ID, r.VHost, r.Type = f.lastQueue, "/", queue.TypeOf(r.Arguments, queue.Classic)
	f.must(f.Apply(&r))
	return f.QueueByID(r.ID)
}

func (f *fixture) exchange(name, kind, alternate string) {
	r := &record.Exchange{VHost: "/", Name: name, Type: kind, Durable: true}
	if alternate != "" {
		r.Arguments = wire.AppendField(nil, AlternateExchange, wire.TextValue(alternate))
	}
	f.must(f.Apply(r))
}

// bind binds the exchange of that name, or else a queue, which it declares if need be.
func (f *fixture) bind(source, key, name string) *record.Binding {
	v := f.VHost("/")
	r := &record.Binding{VHost: "/", Source: source, Key: key, Destination: name, ToExchange: v.Exchange(name) != nil}
	if !r.ToExchange && v.Queue(name) == nil {
		f.queue(record.Queue{Name: name, Durable: true})
	}
	f.must(f.Apply(r))
	return r
}

func (f *fixture) wantRoute(exchange, key, want string, copies ...wire.Value) {
	f.t.Helper()
	e := message.Envelope{Address: wire.AppendAddress(nil, exchange, key), Properties: wire.NoProperties()}
	if copies != nil {
		e.Flags, e.Properties = message.Copied, e.Properties.With(wire.Headers, wire.AppendField(nil, message.HeaderCC, wire.ArrayValue(copies...)))
	}
	f.VHost("/").Route(&f.route, (&message.Arena{Pool: &message.Pool{}}).Encode(&e, nil).Message())
	var names []string
	for _, q := range f.route.Queues {
		names = append(names, q.Name)
	}
	if got := strings.Join(names, " "); got != want {
		f.t.Errorf("%q with key %q reaches %q, want %q", exchange, key, got, want)
	}
}

func TestCyclesOfExchangesDeliverOnce(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"x", "y", "z"} {
		f.exchange(name, "fanout", "")
	}
	for _, b := range [][2]string{{"x", "y"}, {"y", "z"}, {"z", "x"}, {"z", "z"}, {"x", "one"}, {"z", "one"}, {"y", "two"}} {
		f.bind(b[0], "", b[1])
	}
	f.wantRoute("x", "", "one two")
	f.wantRoute("z", "", "one two")
	f.must(f.Apply(&record.DeleteExchange{VHost: "/", Name: "y"}))
	f.wantRoute("x", "", "one")
	if f.wantRoute("y", "", ""); f.route.Exchange != nil {
		t.Error("a deleted exchange is still found")
	}
}

func TestAlternatesTakeWhatMatchesNoBinding(t *testing.T) {
	f := newFixture(t)
	f.exchange("first", "direct", "second")
	f.exchange("second", "direct", "first")
	f.exchange("orphan", "direct", "missing")
	a := f.bind("first", "a", "one")
	f.bind("second", "a", "two")
	f.bind("first", "onward", "orphan")
	f.bind("second", "onward", "two")
	f.wantRoute("first", "a", "one")
	f.wantRoute("first", "nowhere", "")
	f.wantRoute("first", "onward", "") // it matched, though no queue is behind that binding
	f.must(f.Apply(&record.Unbind{Binding: *a}))
	f.wantRoute("first", "a", "two")

	f.set(policy("p", "", 0, `{"alternate-exchange": "second"}`))
	f.wantRoute("amq.direct", "a", "two")
	f.wantRoute("orphan", "a", "") // its argument wins
	f.wantRoute("", "a", "")
	f.unset(policy("p", "", 0, "{}"))
	f.wantRoute("amq.direct", "a", "")
}

func TestRouteSaysWhetherItMayBeReused(t *testing.T) {
	f := newFixture(t)
	f.bind("amq.direct", "a", "one")
	f.bind("amq.direct", "b", "amq.headers")
	f.bind("amq.headers", "", "two")
	if f.wantRoute("amq.direct", "a", "one"); !f.route.KeyOnly {
		t.Error("a direct route depends on more than its key")
	}
	if f.wantRoute("amq.direct", "b", "two"); f.route.KeyOnly {
		t.Error("a route through a headers exchange depends on its key alone")
	}
	if f.wantRoute("", "one", "one two", wire.TextValue("two"), wire.TextValue("one")); f.route.KeyOnly {
		t.Error("a route with copies depends on its key alone")
	}
}

func policy(name, expression string, priority int64, definition string) *Policy {
	p := &Policy{VHost: "/", Name: name, Pattern: expression, ApplyTo: "all", Priority: priority}
	if err := json.Unmarshal([]byte(definition), &p.Definition); err != nil {
		panic(err)
	}
	return p
}

func TestPrecedenceOfPolicies(t *testing.T) {
	f := newFixture(t)
	arguments := wire.AppendField(nil, "x-max-length", wire.Int64Value(50))
	q := f.queue(record.Queue{Name: "jobs", Arguments: wire.AppendField(arguments, "x-dead-letter-exchange", wire.TextValue("own"))})
	want := func(length, ttl int64) {
		t.Helper()
		if o := q.Options(); o.MaxLength != length || o.MessageTTLMillis != ttl || o.DeadLetterExchange != "own" {
			t.Errorf("the options are %+v, want length %d and time to live %d", o, length, ttl)
		}
	}
	f.set(policy("wide", "", 0, `{"max-length": 99, "message-ttl": 1000, "dead-letter-exchange": "other"}`))
	want(50, 1000)

	narrow, quorum := policy("narrow", "^job", 1, `{"max-length": 20}`), policy("quorum", "", 9, `{"max-length": 1}`)
	quorum.ApplyTo = "quorum_queues"
	f.set(narrow, quorum, policy("elsewhere", "^mail", 9, `{"max-length": 2}`))
	want(20, queue.Unlimited) // policies do not add up

	ceiling := policy("narrow", "", 0, `{"max-length": 30, "message-ttl": 500}`)
	ceiling.Operator = true
	f.set(ceiling)
	want(20, 500)

	narrow.Pattern = "^mail"
	f.set(narrow)
	want(30, 500)
	f.unset(ceiling)
	want(50, 1000)
}

func TestBadSettingsNameTheCause(t *testing.T) {
	operator := policy("p", "", 0, `{"dead-letter-exchange": "x"}`)
	operator.Operator = true
	for cause, s := range map[string]Setting{
		"definition is empty":              policy("p", "", 0, `{}`),
		"'max-lenght' is not":              policy("p", "", 0, `{"max-lenght": 1}`), //nolint:misspell // that is the point
		`"ten" is not a valid max-length`:  policy("p", "", 0, `{"max-length": "ten"}`),
		"invalid regular expression":       &Permission{VHost: "/", User: "u", Read: "("},
		"not a recognised operator-policy": operator,
		"1 to 255 bytes":                   &User{},
	} {
		if _, err := Encode(s); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestPermissions(t *testing.T) {
	f := newFixture(t)
	user, p := &User{Name: "a.b"}, &Permission{VHost: "/", User: "a.b", Write: "^out", Read: ".*"}
	topics := &TopicPermission{VHost: "/", User: "a.b", Exchange: "amq.topic", Write: `^{username}/{client_id}$`}
	f.set(user, p, topics)
	if p := Find(f.Catalog, p); p.Allows(Configure, "x") || p.Allows(Write, "in") || !p.Allows(Write, "out") || !p.Allows(Read, "x") {
		t.Errorf("%+v grants the wrong names", p)
	}
	keys, err := topics.For(".*")
	if f.must(err); !keys.Allows(Write, "a.b/.*") || keys.Allows(Write, "a.b/other") || keys.Allows(Write, "axb/.*") {
		t.Error("a name in a topic permission acts as a pattern")
	}
	if f.unset(user); Find(f.Catalog, p).Allows(Read, "x") || f.Has(topics.Key()) {
		t.Error("permissions outlive their user")
	}
}

func encoded(c *Catalog) (records []string) {
	var e record.Encoder
	for _, r := range c.Records() {
		records = append(records, string(e.Append(nil, r)))
	}
	return records
}

func TestRecordsRebuildWhatIsDurable(t *testing.T) {
	f := newFixture(t)
	f.set(&User{Name: "u"}, &Permission{VHost: "/", User: "u"}, policy("p", "", 0, `{"max-length": 3}`))
	f.exchange("x", "topic", "")
	f.queue(record.Queue{Name: "transient"})
	f.queue(record.Queue{Name: "exclusive", Durable: true, Owner: 1})
	f.must(f.Apply(&record.Exchange{VHost: "/", Name: "passing", Type: "fanout"}))
	f.bind("amq.fanout", "", "x")
	for _, name := range []string{"transient", "exclusive", "durable", "passing"} {
		f.bind("x", "#", name)
	}
	f.bind("passing", "", "durable")

	again := &fixture{Catalog: New(&queue.Scheduler{}), t: t}
	f.must(record.Decode([]byte(strings.Join(encoded(f.Catalog), "")), again.Apply))
	again.wantRoute("amq.fanout", "k", "durable")
	if v := again.VHost("/"); v.QueueCount() != 1 || len(v.Bindings()) != 2 || v.Queue("durable").Options().MaxLength != 3 {
		t.Errorf("rebuilt %q", encoded(again.Catalog))
	}
	if a, b := encoded(f.Catalog), encoded(again.Catalog); !slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))) {
		t.Errorf("%q became %q", a, b)
	}
	if again.unset(&VHostSettings{Name: "/"}); len(again.Records()) != 1 || len(again.Queues()) != 0 {
		t.Errorf("beside the user, %q outlive the vhost", encoded(again.Catalog))
	}
}
