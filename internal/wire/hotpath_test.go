package wire

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkInPlaceParsers holds ParsePublish and ParseSettle to ParseMethod's
// verdict on any payload.
func checkInPlaceParsers(t rapid.TB, payload []byte) {
	m, _ := ParseMethod(payload)
	publish, publishErr := ParsePublish(payload)
	if PeekMethod(payload) == IDBasicPublish {
		exchange, key := SplitAddress(publish.Address)
		got := BasicPublish{string(exchange), string(key), publish.Mandatory, publish.Immediate}
		if want, ok := m.(*BasicPublish); ok != (publishErr == nil) || ok && got != *want {
			t.Fatalf("ParsePublish: got %+v, error %v; want %+v", got, publishErr, m)
		}
	}
	want, ok := Settle{}, true
	switch m := m.(type) {
	case *BasicAck:
		want = Settle{Tag: m.DeliveryTag, Multiple: m.Multiple}
	case *BasicNack:
		want = Settle{Tag: m.DeliveryTag, Multiple: m.Multiple, Requeue: m.Requeue}
	case *BasicReject:
		want = Settle{Tag: m.DeliveryTag, Requeue: m.Requeue}
	default:
		ok = false
	}
	if got, err := ParseSettle(payload); ok != (err == nil) || got != want {
		t.Fatalf("ParseSettle: got %+v, error %v; want %+v", got, err, m)
	}
}

func TestInPlaceParsersAgreeWithTheMethodTable(t *testing.T) {
	for _, id := range []MethodID{IDBasicPublish, IDBasicAck, IDBasicNack, IDBasicReject} {
		t.Run(id.String(), rapid.MakeCheck(func(t *rapid.T) {
			payload := append(payloadOf(t, AppendMethod(nil, 1, anyMethod(t, id))), 0)
			payload[len(payload)-2] = rapid.Byte().Draw(t, "bits")
			for size := range len(payload) + 1 {
				checkInPlaceParsers(t, payload[:size])
			}
		}))
	}
}

func TestAppendersAgreeWithTheMethodTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		channel, dst := rapid.Uint16().Draw(t, "channel"), dirtyBuffer(t)
		check := func(got []byte, m Method) {
			wantBytes(t, m.ID().String(), got, AppendMethod([]byte{0xFF, 0xFF, 0xFF}, channel, m))
		}
		d := anyMethod(t, IDBasicDeliver).(*BasicDeliver)
		d.ConsumerTag += strings.Repeat("+", rapid.IntRange(0, 1).Draw(t, "excess"))
		check(AppendDeliver(dst, channel, d.ConsumerTag, d.DeliveryTag, d.Redelivered, AppendAddress(nil, d.Exchange, d.RoutingKey)), d)
		a := anyMethod(t, IDBasicAck).(*BasicAck)
		check(AppendConfirm(dst, channel, a.DeliveryTag, a.Multiple, true), a)
		check(AppendConfirm(dst, channel, a.DeliveryTag, a.Multiple, false), &BasicNack{DeliveryTag: a.DeliveryTag, Multiple: a.Multiple})
	})
}

type hotPath struct {
	name string
	run  func() (ok bool)
}

func hotPaths() []hotPath {
	address, body := AppendAddress(nil, "orders", "eu.created"), make([]byte, 100)
	headers := AppendField(AppendField(nil, "tenant", TextValue("acme")), "attempt", Int64Value(1))
	plain := NoProperties().With(DeliveryMode, []byte{2})
	rich := plain.With(ContentType, []byte("application/json")).With(Headers, headers).With(MessageID, []byte("0123456789"))
	publish := AppendMethod(nil, 1, &BasicPublish{Exchange: "orders", RoutingKey: "eu.created"})
	header, ack := AppendContentHeader(nil, 1, len(body), plain), AppendConfirm(nil, 1, 1, false, true)
	payload := func(frame []byte) []byte { return frame[frameStartSize : len(frame)-1] }
	out, summary := make([]byte, 0, 1024), new(Summary)
	return []hotPath{
		{"ParseFrame", func() bool { _, n, _ := ParseFrame(publish, FrameMinSize); return n > 0 }},
		{"ParsePublish", func() bool { _, err := ParsePublish(payload(publish)); return err == nil }},
		{"ParseSettle", func() bool { _, err := ParseSettle(payload(ack)); return err == nil }},
		{"ParseContentHeader", func() bool { _, _, err := ParseContentHeader(payload(header)); return err == nil }},
		{"SplitAddress", func() bool { _, key := SplitAddress(address); return key != nil }},
		{"ScanPlain", func() bool { return plain.Scan(summary) == nil }},
		{"ScanRich", func() bool { return rich.Scan(summary) == nil }},
		{"GetProperty", func() bool { _, ok := rich.Get(MessageID); return ok }},
		{"GetHeader", func() bool { _, ok := headers.Get("attempt"); return ok }},
		{"AppendDeliver", func() bool { return AppendDeliver(out, 1, "amq.ctag-0123456789", 1, false, address) != nil }},
		{"AppendConfirm", func() bool { return AppendConfirm(out, 1, 1, true, true) != nil }},
		{"AppendContentHeader", func() bool { return AppendContentHeader(out, 1, len(body), plain) != nil }},
		{"AppendBody", func() bool { return AppendBody(out, 1, body, FrameMinSize) != nil }},
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	for _, path := range hotPaths() {
		ok := false
		if n := testing.AllocsPerRun(10, func() { ok = path.run() }); n != 0 || !ok {
			t.Errorf("%s: %v allocations, succeeded: %v", path.name, n, ok)
		}
	}
}

func BenchmarkHotPaths(b *testing.B) {
	for _, path := range hotPaths() {
		b.Run(path.name, func(b *testing.B) {
			for b.Loop() {
				path.run()
			}
		})
	}
}
