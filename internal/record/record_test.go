package record

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/wire"
)

type golden struct {
	record Record
	bytes  string
}

// goldens are the released layouts. If one fails, old data directories no longer open.
func goldens() []golden {
	const message = "\x15\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00" + "\x00\x00" + "m"
	lane, table := LaneID{Queue: 300, Priority: 5}, wire.Table("\x01at\x01")
	on := On{In{1}, 2}
	binding := Binding{VHost: "/", Source: "s", Destination: "d", ToExchange: true, Key: "k", Arguments: table}
	return []golden{
		{&Setting{SettingKey{"user", "v", "u", "n"}, "{}"}, "\x01\x04user\x01v\x01u\x01n\x02{}"},
		{&Exchange{VHost: "/", Name: "x", Type: "topic", Internal: true, Arguments: table, Durable: true}, "\x02\x01/\x01x\x05topic\x00\x01\x04\x01at\x01"},
		{&DeleteExchange{"/", "x"}, "\x03\x01/\x01x"},
		{&Queue{ID: 300, VHost: "/", Name: "q", Type: "quorum", AutoDelete: true, Durable: true}, "\x04\xac\x02\x01/\x01q\x06quorum\x01\x00"},
		{&DeleteQueue{300}, "\x05\xac\x02"},
		{&binding, "\x06\x01/\x01s\x01d\x01\x01k\x04\x01at\x01"},
		{&Unbind{binding}, "\x07\x01/\x01s\x01d\x01\x01k\x04\x01at\x01"},
		{&Publish{[]Target{{lane, 9}}, len(message), []byte(message)}, "\x08\x01\xac\x02\x05\x09\x15" + message},
		{&Move{lane, Active, Gone, positions.Range(4, 7), 99}, "\x09\xac\x02\x05\x00\x01\x02\x04\x03\x63"},
		{&Move{lane, Leaving(Rejected), Parked(DeliveryLimit), positions.Range(4, 5), 1}, "\x09\xac\x02\x05\x21\x14\x02\x04\x01\x01"},
		{&Returns{lane, 9, 3}, "\x0a\xac\x02\x05\x09\x03"},
		{&Checkpoint{1, journal.Mark{Index: 2, Generation: 3}, true, 4, 5}, "\x0b\x01\x02\x03\x01\x04\x05"},
		{&Segment{7, 128}, "\x0c\x07\x80\x01"},
		{
			&Lane{lane, 20, 11, true, positions.Range(10, 20), 50, []segment.Run{
				{File: 1, IndexOffset: 2, IndexBytes: 3, IndexSum: 4, First: 5, End: 6, Count: 7, Bytes: 8, BodyBytes: 9},
			}},
			"\x0d\xac\x02\x05\x14\x0b\x01\x02\x0a\x0a\x32\x01\x01\x02\x03\x04\x05\x06\x07\x08\x09",
		},
		{&Deadlines{lane, 99, []Deadline{{First: 4, Count: 64, DueMillis: 7}}}, "\x0e\xac\x02\x05\x63\x01\x04\x40\x07"},
		{&Retry{lane, 9, 3, 99}, "\x0f\xac\x02\x05\x09\x03\x63"},
		{&Move{lane, Active, Waiting, positions.Range(4, 5), 1}, "\x09\xac\x02\x05\x00\x02\x02\x04\x01\x01"},
		{&Edit{300, table}, "\x10\xac\x02\x04\x01at\x01"},
		{&Note{"/", 300, "k", "v"}, "\x11\x01/\xac\x02\x01k\x01v"},

		{&Exchange{VHost: "/", Name: "x", Type: "topic"}, "\x12\x01/\x01x\x05topic\x00\x00\x00"},
		{&Queue{ID: 3, VHost: "/", Name: "q", Type: "classic", Durable: true, Owner: 9, Hidden: true}, "\x13\x03\x01/\x01q\x07classic\x00\x00\x01\x09\x01"},
		{&Replica{7, "{}"}, "\x14\x07\x02{}"},
		{&Delivered{Target{lane, 9}}, "\x15\xac\x02\x05\x09"},
		{&Session{on.In, 3, 4, "/", "{}"}, "\x16\x01\x03\x04\x01/\x02{}"},
		{&Progress{on.In, 3, 4, []Unfinished{{5, 6}}, nil}, "\x17\x01\x03\x04\x01\x05\x06\x00"},
		{&Progress{In: on.In, Ending: &Ending{320, "t", 7}}, "\x17\x01\x00\x00\x00\x01\xc0\x02\x01t\x07"},
		{&Channel{on, true, false, true, false, 3, 4, 5, 6, "q", nil}, "\x18\x01\x02\x01\x00\x01\x00\x03\x04\x05\x06\x01q\x00"},
		{&Consumer{on, "c", 3, 4, 6, true, false, true, 5, table}, "\x19\x01\x02\x01c\x03\x04\x06\x01\x00\x01\x05\x04\x01at\x01"},
		{&Deliveries{on, Target{lane, 9}, 3, "c", true, false, true, 4, 5, 6, []uint32{7, 8}}, "\x1a\x01\x02\xac\x02\x05\x09\x03\x01c\x01\x00\x01\x04\x05\x06\x02\x07\x08"},
		{&Settled{on, positions.Range(4, 7), true}, "\x1b\x01\x02\x02\x04\x03\x01"},
		{&Tell{on, NewsUnblocked, 3, true, "t", nil}, "\x1c\x01\x02\x08\x03\x01\x01t\x00"},
	}
}

func encode(records ...Record) (b []byte) {
	var e Encoder
	for _, r := range records {
		b = e.Append(b, r)
		if p, ok := r.(*Publish); ok {
			b = append(b, p.Messages...)
		}
	}
	return b
}

func decode(b []byte) (records []Record, err error) {
	err = Decode(b, func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

func TestLayoutsAreFixed(t *testing.T) {
	var all []Record
	covered := map[kind]bool{}
	for _, g := range goldens() {
		if got := encode(g.record); string(got) != g.bytes {
			t.Errorf("%T is %q, want %q", g.record, got, g.bytes)
		}
		all, covered[g.record.kind()] = append(all, g.record), true
	}
	if back, err := decode(encode(all...)); err != nil || !reflect.DeepEqual(back, all) {
		t.Errorf("the records came back as %+v: %v", back, err)
	}
	for k := kindSetting; k.new() != nil; k++ {
		if !covered[k] {
			t.Errorf("kind %d has no golden bytes", k)
		}
	}
}

func TestRecordCutShortIsRefused(t *testing.T) {
	for _, g := range goldens() {
		for n := 1; n < len(g.bytes); n++ {
			if records, err := decode([]byte(g.bytes[:n])); err == nil || len(records) > 0 {
				t.Errorf("%d bytes of a %T pass", n, g.record)
			}
		}
	}
}

func TestMalformedRecordsNameTheCause(t *testing.T) {
	const huge = "\xff\xff\xff\xff\xff\xff\xff\xff\x7f"
	for input, cause := range map[string]string{
		"\x00":                             "unknown record kind 0",
		"\x0a\x01\x80\x02\x00\x00":         "256 is out of range",
		"\x0a\x01\x00" + huge + "\x00":     "out of range",
		"\x09\x01\x00\x00\x10\x02\x00\x01": "unknown state",
		"\x08" + huge:                      "cut short",
		"\x03" + huge:                      "cut short",
		"\x08\x00\x01m":                    "malformed message",
	} {
		if _, err := decode([]byte(input)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", input, err, cause)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, g := range goldens() {
		f.Add([]byte(g.bytes))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		records, _ := decode(b)
		once := encode(records...)
		if again, err := decode(once); err != nil || !bytes.Equal(encode(again...), once) {
			t.Fatalf("%q does not survive a round trip: %v", once, err)
		}
	})
}
