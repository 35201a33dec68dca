package packet

import (
	"errors"
	"reflect"
	"testing"
)

// FuzzParse checks that any input is parsed or refused with a reason, and that
// what is parsed and can be encoded comes back the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01d",
		"\x10\x23\x00\x04MQTT\x05\xee\x00\x3c\x03\x21\x00\x01\x00\x01d\x05\x18\x00\x00\x00\x01\x00\x01t\x00\x01w\x00\x01u\x00\x01p",
		"\x3d\x12\x00\x01t\x00\x07\x0b\x08\x00\x01r\x26\x00\x01k\x00\x01vx",
		"\x82\x10\x00\x01\x02\x0b\x01\x00\x08$share/g\x01",
		"\xa2\x07\x00\x01\x00\x03a/#", "\x50\x04\x00\x01\x80\x00", "\xe0\x07\x04\x05\x11\x00\x00\x00\x01", "\x30\xff\xff\xff\xff",
	} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, input []byte, five bool) {
		v := V311
		if five {
			v = V5
		}
		h, body, size, err := Split(input, 1<<16)
		if size > 0 {
			err = parse(t, h, body, v)
		}
		if refusal, ok := errors.AsType[*Error](err); err != nil && (!ok || !refusal.Reason.Failed() || !IsText([]byte(refusal.Text))) {
			t.Fatalf("%#v cannot be sent to a client", err)
		}
	})
}

func parse(t *testing.T, h Header, body []byte, v Version) error {
	switch kind := h.Type(); kind {
	case TypeConnect:
		return new(Connect).Parse(body)
	case TypePublish:
		return parseAndEncodePublish(t, h, body, v)
	case TypeSubscribe, TypeUnsubscribe:
		s, err := ParseSubscribe(kind, body, v)
		if err != nil {
			return err
		}
		for filter := range s.Filters() {
			if pattern, _, ok := ParseFilter(filter); ok && !IsText([]byte(pattern)) {
				t.Fatalf("%q passes for a filter", filter)
			}
		}
		return nil
	case TypeDisconnect:
		_, _, err := ParseDisconnect(body, v)
		return err
	case TypePuback, TypePubrec, TypePubrel, TypePubcomp:
		a, err := ParseAck(kind, body, v)
		if again, _ := ParseAck(kind, a.Append(nil, v)[2:], v); err == nil && again != a {
			t.Fatalf("%+v comes back as %+v", a, again)
		}
		return err
	}
	return h.Check(v)
}

func parseAndEncodePublish(t *testing.T, h Header, body []byte, v Version) error {
	var p, again Publish
	if err := p.Parse(h, body, v); err != nil {
		return err
	}
	var copied Properties
	for f := range p.Properties.All() {
		copied = copied.Append(f)
	}
	encoded := append(p.AppendHead(nil, v), p.Payload...)
	h, body, size, err := Split(encoded, MaxLength)
	if err := errors.Join(err, again.Parse(h, body, v)); err != nil || size != p.Size(v) || !reflect.DeepEqual(again, p) || string(copied) != string(p.Properties) {
		t.Fatalf("%+v comes back as %+v, in %d bytes, with properties %q and error %v", p, again, size, copied, err)
	}
	return nil
}

func TestPublishDoesNotAllocate(t *testing.T) {
	input, output := []byte("\x3d\x12\x00\x01t\x00\x07\x0b\x08\x00\x01r\x26\x00\x01k\x00\x01vx"), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() {
		var p Publish
		h, body, _, _ := Split(input, MaxLength)
		if err := p.Parse(h, body, V5); err != nil {
			t.Fatal(err)
		}
		p.AppendHead(output, V5)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
