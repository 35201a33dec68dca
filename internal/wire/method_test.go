package wire

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// anyMethod fills every field by reflection, so one that a walk forgets fails
// the round trip.
func anyMethod(t *rapid.T, id MethodID) Method {
	m := methods[id].create()
	for meta, f := range reflect.ValueOf(m).Elem().Fields() {
		switch f.Kind() {
		case reflect.Bool:
			f.SetBool(rapid.Bool().Draw(t, meta.Name))
		case reflect.String:
			f.SetString(shortText().Draw(t, meta.Name))
		case reflect.Slice:
			f.SetBytes(anyFields(1).Draw(t, meta.Name).encode())
		default:
			f.SetUint(rapid.Uint64().Draw(t, meta.Name))
		}
	}
	return m
}

func TestMethodTableAgreesWithTheTypes(t *testing.T) {
	for id, row := range methods {
		m := row.create()
		name := strings.NewReplacer(".", "", "-", "").Replace(id.String())
		if m.ID() != id || !strings.EqualFold(reflect.TypeOf(m).Elem().Name(), name) {
			t.Errorf("the row for %v creates a %T, whose id is %v", id, m, m.ID())
		}
	}
}

func TestEveryMethodRoundTrips(t *testing.T) {
	for _, id := range slices.Sorted(maps.Keys(methods)) {
		t.Run(id.String(), rapid.MakeCheck(func(t *rapid.T) {
			m := anyMethod(t, id)
			payload := payloadOf(t, AppendMethod([]byte("abc"), 1, m)[3:])
			_, err := ParseMethod(payload[:rapid.IntRange(0, len(payload)-1).Draw(t, "cut")])
			wantError(t, err, FrameError, "")
			_, err = ParseMethod(append(payload, 0))
			wantError(t, err, FrameError, "cannot decode "+id.String())

			got, err := ParseMethod(payload)
			clear(payload) // the method must not borrow it
			if err != nil || !reflect.DeepEqual(got, m) {
				t.Fatalf("got %+v, error %v; want %+v", got, err, m)
			}
		}))
	}
}

// A round trip cannot notice fields in the wrong order; these bytes can.
func TestMethodBytes(t *testing.T) {
	arguments := AppendField(nil, "a", BoolValue(true))
	for _, tc := range []struct {
		method  Method
		payload string
	}{
		{&ConnectionStart{VersionMinor: 9, Mechanisms: "P", Locales: "e"}, "000a000a 00 09 00000000 0000000150 0000000165"},
		{&ConnectionTune{ChannelMax: 1, FrameMax: 2, Heartbeat: 3}, "000a001e 0001 00000002 0003"},
		{&ConnectionOpen{VirtualHost: "/"}, "000a0028 012f 00 00"},
		{&ChannelOpenOk{}, "0014000b 00000000"},
		{&ChannelClose{ReplyCode: NotFound, ReplyText: "n", Cause: IDQueueBind}, "00140028 0194 016e 00320014"},
		{&ExchangeDeclare{Exchange: "x", Type: "t", Durable: true, Internal: true}, "0028000a 0000 0178 0174 0a 00000000"},
		{&ExchangeBind{Destination: "d", Source: "s", RoutingKey: "k"}, "0028001e 0000 0164 0173 016b 00 00000000"},
		{&ExchangeUnbindOk{}, "00280033"},
		{&QueueDeclare{Queue: "q", Exclusive: true, NoWait: true, Arguments: arguments}, "0032000a 0000 0171 14 00000004 01617401"},
		{&QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: "k"}, "00320032 0000 0171 0178 016b 00000000"},
		{&BasicConsume{Queue: "q", ConsumerTag: "c", NoAck: true}, "003c0014 0000 0171 0163 02 00000000"},
		{&BasicGetOk{DeliveryTag: 1, Redelivered: true, Exchange: "x", RoutingKey: "k", MessageCount: 2}, "003c0047 0000000000000001 01 0178 016b 00000002"},
		{&BasicNack{DeliveryTag: 1, Requeue: true}, "003c0078 0000000000000001 02"},
	} {
		wantBytes(t, tc.method.ID().String(), payloadOf(t, AppendMethod(nil, 0, tc.method)), unhex(tc.payload))
	}
}

func TestParseMethodRefusals(t *testing.T) {
	for name, tc := range map[string]struct{ payload, text string }{
		"no id":          {"003c00", "too short"},
		"unknown id":     {"003c0063", "unknown method 60.99"},
		"huge string":    {"000a0015 ffffffff", "ends inside a field"},
		"bad table":      {"0032000a 0000 00 00 00000003 01615a", "unknown type 'Z'"},
		"name not UTF-8": {"0032000a 0000 01ff 00 00000000", "Malformed UTF-8 in shortstr"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseMethod(unhex(tc.payload))
			wantError(t, err, FrameError, tc.text)
		})
	}
}

func TestAnAddressNeedNotBeUTF8(t *testing.T) {
	if _, err := ParseMethod(unhex("003c0028 0000 00 01ff 00")); err != nil {
		t.Fatal(err)
	}
}

func TestLongStringsAreCut(t *testing.T) {
	reparse := func(m Method) Method {
		got, err := ParseMethod(payloadOf(t, AppendMethod(nil, 0, m)))
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	long := strings.Repeat("a", 300)
	if got := reparse(&QueueDeclareOk{Queue: long}).(*QueueDeclareOk).Queue; got != long[:255] {
		t.Errorf("name: got %q", got)
	}
	if got := reparse(&ChannelClose{ReplyText: long}).(*ChannelClose).ReplyText; got != long[:252]+"..." {
		t.Errorf("reply text: got %q", got)
	}
	for pad := range utf8.UTFMax {
		got := reparse(&ConnectionClose{ReplyText: long[:pad] + strings.Repeat("🐇", 100)}).(*ConnectionClose).ReplyText
		if !strings.HasSuffix(got, "🐇...") {
			t.Errorf("reply text was cut inside a character: %q", got)
		}
	}
}
