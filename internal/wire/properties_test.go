package wire

import (
	"encoding/binary"
	"maps"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

// propertyMap is the plain model of a property list.
type propertyMap map[Property][]byte

func (m propertyMap) encode() Properties {
	p, flags := Properties{0, 0}, uint16(0)
	for which := range ClusterID + 1 {
		value, ok := m[which]
		if !ok {
			continue
		}
		flags |= 1 << (15 - which)
		switch which {
		case Headers:
			p = binary.BigEndian.AppendUint32(p, uint32(len(value)))
		case DeliveryMode, Priority, Timestamp:
		default:
			p = append(p, byte(len(value)))
		}
		p = append(p, value...)
	}
	binary.BigEndian.PutUint16(p, flags)
	return p
}

func anyProperty(t *rapid.T) (Property, []byte) {
	switch which := Property(rapid.IntRange(0, int(ClusterID)).Draw(t, "property")); which {
	case Headers:
		return which, append([]byte{}, anyFields(1).Draw(t, "headers").encode()...)
	case DeliveryMode, Priority:
		return which, []byte{rapid.Byte().Draw(t, "octet")}
	case Timestamp:
		return which, rapid.SliceOfN(rapid.Byte(), 8, 8).Draw(t, "timestamp")
	default:
		return which, []byte(shortText().Draw(t, "text"))
	}
}

func anyProperties(t *rapid.T) propertyMap {
	m := propertyMap{}
	for range rapid.IntRange(0, 30).Draw(t, "properties") {
		which, value := anyProperty(t)
		m[which] = value
	}
	return m
}

func TestPropertiesReadAsTheirModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := anyProperties(t)
		p := model.encode()
		for which := range ClusterID + 1 {
			got, ok := p.Get(which)
			if want, present := model[which]; ok != present || string(got) != string(want) {
				t.Fatalf("property %d: got %q, %v; want %q, %v", which, got, ok, want, present)
			}
		}
		want := Summary{
			Headers: model[Headers], DeliveryMode: uint8(bigEndian(model[DeliveryMode])), Priority: uint8(bigEndian(model[Priority])),
			ReplyTo: model[ReplyTo], Expiration: model[Expiration], UserID: model[UserID],
		}
		got := Summary{Table{1}, 1, 1, []byte{1}, []byte{1}, []byte{1}}
		if err := p.Scan(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, error %v; want %#v", got, err, want)
		}
		for size := range p {
			wantError(t, p[:size].Scan(&got), FrameError, "content header")
		}
		wantError(t, append(p, 0).Scan(&got), FrameError, "after its last property")
	})
}

func TestPropertiesEditAsTheirModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := anyProperties(t)
		p, edited := model.encode(), maps.Clone(model)
		which, value := anyProperty(t)
		edited[which] = value
		wantBytes(t, "With", p.With(which, value), edited.encode())
		delete(edited, which)
		wantBytes(t, "Without", p.Without(which), edited.encode())
		wantBytes(t, "the original", p, model.encode())
	})
}

func TestNilPropertiesAreEmpty(t *testing.T) {
	var p Properties
	if p.Headers() != nil {
		t.Error("found headers")
	}
	wantBytes(t, "With", p.With(Priority, []byte{7}), unhex("0800 07"))
	wantBytes(t, "Without", p.Without(Priority), NoProperties())
}

func TestSpareFlags(t *testing.T) {
	if err := Properties(unhex("1002 02")).Scan(new(Summary)); err != nil {
		t.Errorf("the unused flag: %v", err)
	}
	wantError(t, Properties(unhex("0001")).Scan(new(Summary)), FrameError, "more property flags")
}

func TestScanValidatesHeaders(t *testing.T) {
	wantError(t, Properties(unhex("2000 00000003 01615a")).Scan(new(Summary)), FrameError, "unknown type")
}
