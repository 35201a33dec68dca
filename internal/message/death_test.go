package message

import (
	"fmt"
	"testing"

	"github.com/warren/warren/internal/wire"
)

func die(m Message, d Death) Message {
	ref, _ := d.Apply(&Arena{Pool: &Pool{}}, m)
	return ref.Message()
}

// fields returns some of a table's values, with a dash for a missing one.
func fields(table wire.Table, names ...string) (values []string) {
	for _, name := range names {
		if v, ok := table.Get(name); ok {
			values = append(values, v.String())
		} else {
			values = append(values, "-")
		}
	}
	return values
}

func deaths(m Message) (entries [][]string) {
	history, _ := m.Shown(0).Headers().Get("x-death")
	items, _ := history.Array()
	for item := range items {
		entry, _ := item.Table()
		entries = append(entries, fields(entry, "queue", "reason", "count", "exchange", "original-expiration"))
	}
	return entries
}

func want(t *testing.T, got any, text string) {
	t.Helper()
	if got := fmt.Sprintf("%s", got); got != text {
		t.Errorf("got %s, want %s", got, text)
	}
}

func TestDeathsAreCountedByQueueAndReason(t *testing.T) {
	e := envelope()
	e.Flags, e.TTLMillis = Persistent|Expires|Shared, 50
	e.Properties = e.Properties.With(wire.Headers, wire.AppendField(nil, "app", wire.TextValue("mine"))).With(wire.Expiration, []byte("50"))
	m := die(encode(e, []byte("body")), Death{Queue: "work", Reason: "expired", Exchange: "dead", TimeMillis: 7000})
	_, properties, body := m.Parts()
	if _, expires := properties.Get(wire.Expiration); expires || Flags(m.Traits()) != Persistent || m.TimeMillis() != 7000 || string(body) != "body" {
		t.Errorf("the dead letter is %q", m)
	}
	m = die(m, Death{Queue: "retry", Reason: "rejected", Exchange: "back"})
	m = die(m, Death{Queue: "work", Reason: "expired", Exchange: "dead"})
	m = die(m, Death{Queue: "work", Reason: "maxlen", Exchange: "dead"})
	want(t, deaths(m), "[[work maxlen 1 dead -] [work expired 2 x 50] [retry rejected 1 dead -]]")
	want(t, fields(m.Shown(0).Headers(), "app", "x-first-death-reason", "x-first-death-exchange", "x-last-death-reason"), "[mine expired x maxlen]")
}

func TestCopiesFollowADeadLetterUnlessItIsRekeyed(t *testing.T) {
	headers := wire.AppendField(nil, HeaderCC, wire.ArrayValue(wire.TextValue("seen"), wire.Int64Value(1)))
	headers = wire.AppendField(headers, HeaderBCC, wire.ArrayValue(wire.TextValue("hidden")))
	e := envelope()
	e.Flags, e.Properties = Copied|Blind, e.Properties.With(wire.Headers, headers)

	m := die(encode(e, nil), Death{Queue: "q", Reason: "rejected"})
	want(t, m.RoutingKeys(nil), "[k seen hidden]")
	want(t, fields(m.Shown(3).Headers(), HeaderBCC, "x-delivery-count"), "[- 3]")
	m = die(m, Death{Queue: "q", Reason: "rejected", Rekey: true, Key: "new"})
	want(t, m.RoutingKeys(nil), "[new]")
	want(t, fields(m.Shown(0).Headers(), HeaderCC, HeaderBCC, "x-delivery-count"), "[- - -]")
}

func TestDeathHeaderOfAnotherTypeIsReplaced(t *testing.T) {
	e := envelope()
	e.Properties = e.Properties.With(wire.Headers, wire.AppendField(nil, "x-death", wire.TextValue("soon")))
	want(t, deaths(die(encode(e, nil), Death{Queue: "q", Reason: "expired"})), "[[q expired 1 x -]]")
}
