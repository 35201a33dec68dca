package routing

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/wire"
)

// weighted binds destination i with weights[i].
func weighted(t *testing.T, arguments wire.Table, weights ...string) Matcher[int] {
	bindings := make([]Binding[int], len(weights))
	for i, weight := range weights {
		bindings[i] = Binding[int]{Key: weight, Destination: i}
	}
	return newMatcher(t, "x-consistent-hash", arguments, bindings...)
}

// place returns the destination of each of the keys "0" to n-1.
func place(m Matcher[int], n int) (placed []int) {
	for i := range n {
		placed = m.Match(placed, []byte(strconv.Itoa(i)), nil)
	}
	return placed
}

// The model is a new matcher with only each destination's lightest binding.
func TestHashForgetsItsHistory(t *testing.T) {
	rapid.Check(t, model{
		kind: "x-consistent-hash",
		binding: func(t *rapid.T) (string, wire.Table) {
			return rapid.SampledFrom([]string{"1", "01", "2", "10", "1000"}).Draw(t, "weight"), nil
		},
		message: func(t *rapid.T) message { return message{key: rapid.String().Draw(t, "key")} },
		route: func(t rapid.TB, bindings []Binding[int], msg message) []int {
			lightest := map[int]int{}
			for _, b := range bindings {
				if weight, _ := strconv.Atoi(b.Key); lightest[b.Destination] == 0 || weight < lightest[b.Destination] {
					lightest[b.Destination] = weight
				}
			}
			m := newMatcher(t, "x-consistent-hash", nil)
			for d, weight := range lightest {
				m.Add(Binding[int]{Key: strconv.Itoa(weight), Destination: d})
			}
			return m.Match(nil, []byte(msg.key), nil)
		},
	}.check)
}

func TestHashSurvivesChurnInSharedGroups(t *testing.T) {
	ones := slices.Repeat([]string{"1"}, 4*hashGroups)
	m, kept := weighted(t, nil, ones...), 2*hashGroups
	for d := range kept {
		m.Remove(Binding[int]{Key: "1", Destination: d})
	}
	for d := range kept {
		m.Remove(Binding[int]{Key: "1", Destination: kept + d})
		m.Add(Binding[int]{Key: "1", Destination: kept - 1 - d})
	}
	if !slices.Equal(place(m, 500), place(weighted(t, nil, ones[:kept]...), 500)) {
		t.Fatal("placement differs from that of a new exchange")
	}
}

func TestHashSharesFollowWeights(t *testing.T) {
	const keys = 10_000
	weights := []int{1, 2, 7, 30}
	for _, destinations := range []int{4, 40, 4000} {
		var bound []string
		for d := range destinations {
			bound = append(bound, strconv.Itoa(weights[d%4]))
		}
		var got [4]float64
		for _, d := range place(weighted(t, nil, bound...), keys) {
			got[d%4]++
		}
		for i, weight := range weights {
			if want := float64(keys * weight / 40); math.Abs(got[i]-want) > 4*math.Sqrt(want) {
				t.Errorf("%d destinations: weight %d got %v keys, want about %v", destinations, weight, got[i], want)
			}
		}
	}
}

func TestHashMovesFewKeys(t *testing.T) {
	const keys, destinations = 1000, 100
	m := weighted(t, nil, "1")
	before, needed, needless := place(m, keys), 0, 0
	for d := 1; d < destinations; d++ {
		m.Add(Binding[int]{Key: "1", Destination: d})
		after := place(m, keys)
		for i := range after {
			if after[i] == d {
				needed++
			} else if after[i] != before[i] {
				needless++
			}
		}
		before = after
	}
	if needless > needed/50 {
		t.Fatalf("%d keys moved to a new destination and %d between old ones", needed, needless)
	}
}

// Users' keys must stay in their queues across an upgrade.
func TestHashPlacementNeverChanges(t *testing.T) {
	const want = "[2 3 3 2 2 3 1 3 3 2 2 1 2 3 3 2 3 0 1 3 3 1 3 3]"
	if got := fmt.Sprint(place(weighted(t, nil, "1", "2", "3", "4"), 24)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	const wantInGroups = "[3762 3809 2153 2161 4933 822]"
	if got := fmt.Sprint(place(weighted(t, nil, slices.Repeat([]string{"1"}, 5000)...), 6)); got != wantInGroups {
		t.Errorf("got %s, want %s", got, wantInGroups)
	}
}

func TestHashWeights(t *testing.T) {
	huge := strings.Repeat("9", 255)
	if got := distinct(place(weighted(t, nil, "+1", huge, "18446744073709551615"), 100)); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("huge weights: keys went to %v", got)
	}
	m := weighted(t, nil)
	for _, key := range []string{"key", "1.5", " 1", "1_0", "0x1", huge[:30] + "x"} {
		wantRefusal(t, m.Check(key, nil), `The binding key must be an integer: <<"`+key+`">>`)
	}
	wantRefusal(t, m.Check("", nil), "The binding key must be an integer: <<>>")
	for _, key := range []string{"0", "-1", "-" + huge} {
		wantRefusal(t, m.Check(key, nil), "The binding key must be greater than 0")
	}
}

func TestHashSources(t *testing.T) {
	property := func(which wire.Property) func(int) wire.Properties {
		return func(i int) wire.Properties { return wire.NoProperties().With(which, fmt.Appendf(nil, "%08d", i)) }
	}
	for name, tc := range map[string]struct {
		arguments wire.Table
		message   func(i int) wire.Properties
	}{
		"text header": {textTable("hash-header", "h"), func(i int) wire.Properties { return withHeaders(textTable("h", strconv.Itoa(i))) }},
		"number header": {textTable("hash-header", "h"), func(i int) wire.Properties {
			return withHeaders(wire.AppendField(nil, "h", wire.Int64Value(int64(i))))
		}},
		"message_id":     {textTable("hash-property", "message_id"), property(wire.MessageID)},
		"correlation_id": {textTable("hash-property", "correlation_id"), property(wire.CorrelationID)},
		"timestamp":      {textTable("hash-property", "timestamp"), property(wire.Timestamp)},
	} {
		t.Run(name, func(t *testing.T) {
			m := weighted(t, tc.arguments, "1", "1", "1")
			var placed, again []int
			for i := range 50 {
				placed = m.Match(placed, nil, tc.message(i))
				again = m.Match(again, []byte(strconv.Itoa(i)), tc.message(i).With(wire.AppID, []byte("noise")))
			}
			if m.KeyOnly() || len(distinct(placed)) != 3 || !slices.Equal(placed, again) {
				t.Errorf("key only: %v; placed %v and then %v", m.KeyOnly(), placed, again)
			}
			if got := distinct(place(m, 50)); len(got) != 1 {
				t.Errorf("messages without the value went to %v", got)
			}
			props := tc.message(1)
			if n := testing.AllocsPerRun(10, func() { m.Match(placed[:0], nil, props) }); n != 0 {
				t.Errorf("%v allocations", n)
			}
		})
	}
}
