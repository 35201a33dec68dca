package roster

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/record"
)

type held struct {
	position  uint64
	takenBack bool
}

func holdings(ch *Channel) map[uint64]held {
	all := map[uint64]held{}
	for _, d := range ch.Deliveries {
		for tag := d.Tag; tag < d.EndTag(); tag++ {
			if ch.Unsettled.Contains(tag) {
				all[tag] = held{d.Position + tag - d.Tag, ch.TakenBack.Contains(tag)}
			}
		}
	}
	return all
}

// reloaded is the roster after a checkpoint and a restart.
func reloaded(t *rapid.T, r Roster) Roster {
	var encoder record.Encoder
	var manifest []byte
	for _, rec := range r.Records(nil) {
		manifest = encoder.Append(manifest, rec)
	}
	again := Roster{}
	if err := record.Decode(manifest, func(rec record.Record) error {
		_, err := again.Apply(rec.(record.OfSession))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return again
}

func TestChannelKeepsWhatIsUnsettledAndLittleElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, on, model, lastTag := Roster{}, record.On{In: record.In{Session: 1}, Channel: 2}, map[uint64]held{}, uint64(0)
		apply := func(rec record.OfSession) {
			if _, err := r.Apply(rec); err != nil {
				t.Fatal(err)
			}
		}
		apply(&record.Session{In: on.In})
		apply(&record.Channel{On: on, Open: true})
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				for range rapid.IntRange(1, 100).Draw(t, "runs") {
					d := &record.Deliveries{On: on, Tag: lastTag + 1, NoAck: lastTag%7 == 3, BodySizes: make([]uint32, 1+lastTag%3)}
					for d.Position = 10 * d.Tag; lastTag+1 < d.EndTag(); {
						if lastTag++; !d.NoAck {
							model[lastTag] = held{position: d.Position + lastTag - d.Tag}
						}
					}
					apply(d)
				}
			},
			"settle": func(t *rapid.T) {
				first, takenBack := rapid.Uint64Range(0, lastTag).Draw(t, "first"), rapid.Bool().Draw(t, "taken back")
				for tag := range rapid.Uint64Range(first, lastTag).Draw(t, "last") + 1 {
					if h, open := model[tag]; open && tag >= first {
						if model[tag] = (held{h.position, true}); !takenBack {
							delete(model, tag)
						}
						apply(&record.Settled{On: on, Tags: positions.Range(tag, tag+1), TakenBack: takenBack})
					}
				}
			},
			"restart": func(t *rapid.T) { r = reloaded(t, r) },
			"": func(t *rapid.T) {
				ch := r[1].Channels[2]
				if got := holdings(ch); !maps.Equal(got, model) || ch.LastTag != lastTag {
					t.Fatalf("up to tag %d it holds %v, want up to %d %v", ch.LastTag, got, lastTag, model)
				}
				if len(ch.Deliveries) > 2*len(model)+slack {
					t.Fatalf("%d runs are kept for %d deliveries", len(ch.Deliveries), len(model))
				}
			},
		})
	})
}
