package wire

import (
	"maps"
	"reflect"
	"slices"
	"testing"
)

func sampleTable() Table {
	nested := AppendField(nil, "items", ArrayValue(Int64Value(1), TextValue("two"), Value{Kind: 'V'}))
	return AppendField(AppendField(nil, "nested", TableValue(nested)), "at", TimestampValue(1))
}

func FuzzParseFrame(f *testing.F) {
	f.Add(AppendHeartbeat(nil), uint16(0))
	f.Add(AppendBody(nil, 1, []byte("body"), 0), uint16(FrameMinSize))
	f.Fuzz(func(t *testing.T, b []byte, frameMax uint16) {
		frame, n, err := ParseFrame(b, int(frameMax))
		if err != nil {
			wantError(t, err, FrameError, "")
		} else if n > 0 {
			again := append(appendFrameStart(nil, frame.Type, frame.Channel, len(frame.Payload)), frame.Payload...)
			wantBytes(t, "frame", append(again, FrameEnd), b[:n])
		}
	})
}

// FuzzParseMethod covers ParsePublish, ParseSettle and SplitAddress too.
func FuzzParseMethod(f *testing.F) {
	for _, id := range slices.Sorted(maps.Keys(methods)) {
		f.Add(payloadOf(f, AppendMethod(nil, 0, methods[id].create())))
	}
	f.Add(payloadOf(f, AppendMethod(nil, 0, &QueueDeclare{Queue: "q", Arguments: sampleTable()})))
	f.Fuzz(func(t *testing.T, payload []byte) {
		SplitAddress(payload)
		checkInPlaceParsers(t, payload)
		m, err := ParseMethod(payload)
		if err != nil {
			wantError(t, err, FrameError, "")
			return
		}
		if again, err := ParseMethod(payloadOf(t, AppendMethod(nil, 0, m))); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v came back as %+v, error %v", m, again, err)
		}
	})
}

func FuzzParseContentHeader(f *testing.F) {
	f.Add(payloadOf(f, AppendContentHeader(nil, 1, 5, NoProperties())))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if size, props, err := ParseContentHeader(payload); err == nil && len(props) >= propertyFlagsSize {
			wantBytes(t, "header", payloadOf(t, AppendContentHeader(nil, 1, int(size), props)), payload)
		}
	})
}

func FuzzTable(f *testing.F) {
	f.Add([]byte(sampleTable()))
	f.Fuzz(func(t *testing.T, b []byte) {
		table := Table(b)
		var rebuilt Table
		for name, v := range table.All() {
			rebuilt = AppendField(rebuilt, string(name), v)
			if !v.Equal(Value{v.Kind, slices.Clone(v.Data)}) {
				t.Fatalf("%v differs from its copy", v)
			}
		}
		_ = TableValue(table).String()
		derived := []Table{table.With("at", BoolValue(true)), table.Without("at"), Table(table.Canonical())}
		if err := table.Validate(); err != nil {
			wantError(t, err, FrameError, "field table")
			return
		}
		wantBytes(t, "entries", rebuilt, table)
		for _, d := range derived {
			if err := d.Validate(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte(propertyMap{Headers: sampleTable(), Priority: {1}, ReplyTo: []byte("r"), Timestamp: make([]byte, 8)}.encode()))
	f.Fuzz(func(t *testing.T, b []byte) {
		p := Properties(b)
		err := p.Scan(new(Summary))
		if err != nil {
			wantError(t, err, FrameError, "")
		}
		for which := range ClusterID + 1 {
			again := p.Without(which)
			if value, ok := p.Get(which); ok {
				again = again.With(which, value)
			}
			if err == nil {
				wantBytes(t, "after taking a property out and putting it back", again, p)
			}
		}
	})
}
