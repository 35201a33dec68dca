package message

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/wire"
)

func envelope() *Envelope {
	return &Envelope{Address: wire.AppendAddress(nil, "x", "k"), Properties: wire.NoProperties()}
}

func encode(e *Envelope, body []byte) Message {
	return (&Arena{Pool: &Pool{}}).Encode(e, body).Message()
}

func TestLayoutIsFixed(t *testing.T) {
	e := envelope()
	e.Flags, e.Priority, e.TimeMillis, e.TTLMillis = Persistent|Expires, 7, 0x060504030201, 9
	const want = "\x20\x00\x00\x00" + "\x02\x00\x00\x00" + "\x03\x07" + "\x01\x02\x03\x04\x05\x06" +
		"\x09\x00\x00\x00\x00\x00\x00\x00" + "\x01x\x01k" + "\x00\x00" + "hi"
	if got := encode(e, []byte("hi")); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEncodingKeepsEveryField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringN(0, -1, 255)
		e := &Envelope{
			Flags: Flags(rapid.IntRange(0, 15).Draw(t, "flags")), Priority: rapid.Uint8().Draw(t, "priority"),
			TimeMillis: rapid.Int64Range(0, 1<<48-1).Draw(t, "time"), TTLMillis: rapid.Int64Min(0).Draw(t, "ttl"),
			Address:    wire.AppendAddress(nil, name.Draw(t, "exchange"), name.Draw(t, "key")),
			Properties: wire.NoProperties().With(wire.ContentType, []byte(name.Draw(t, "type"))),
		}
		sent := rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		m := encode(e, sent)
		if m.TimeMillis() != e.TimeMillis {
			t.Fatalf("the time is %d", m.TimeMillis())
		}
		m.Mark(Shared)
		m.Stamp(42)
		address, properties, body := m.Parts()
		if !bytes.Equal(address, e.Address) || !bytes.Equal(properties, e.Properties) || !bytes.Equal(body, sent) ||
			Flags(m.Traits()) != e.Flags|Shared || m.Priority() != e.Priority || m.TimeMillis() != 42 ||
			m.Is(Expires) && m.TTLMillis() != e.TTLMillis {
			t.Fatalf("%+v became %q", e, m)
		}
		if n, ok := Count(slices.Concat(m, m)); n != 2 || !ok {
			t.Fatalf("two messages count as %d, %v", n, ok)
		}
		if _, ok := Count(m[:rapid.IntRange(1, len(m)-1).Draw(t, "cut")]); ok {
			t.Fatal("part of a message passes for one")
		}
	})
}

func FuzzCount(f *testing.F) {
	e := envelope()
	plain := encode(e, []byte("body"))
	e.Flags = Expires
	f.Add([]byte(slices.Concat(plain, encode(e, nil))))
	f.Fuzz(func(t *testing.T, b []byte) {
		n, ok := Count(b)
		for range n {
			m := slices.Clip(First(b))
			if address, properties, body := m.Parts(); m.addressStart()+len(address)+len(properties)+len(body) != len(m) {
				t.Fatalf("the parts of %q do not add up", m)
			}
			b = b[len(m):]
		}
		if ok && len(b) > 0 {
			t.Fatalf("%d bytes are left over", len(b))
		}
	})
}
