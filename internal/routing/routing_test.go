package routing

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/wire"
)

func newMatcher(t rapid.TB, kind string, arguments wire.Table, bindings ...Binding[int]) Matcher[int] {
	t.Helper()
	m, err := New(kind, arguments, strconv.Itoa)
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range bindings {
		if err := m.Check(b.Key, b.Arguments); err != nil {
			t.Fatal(err)
		}
		m.Add(b)
	}
	return m
}

// textTable builds a table from names and values in turn.
func textTable(pairs ...string) (t wire.Table) {
	for pair := range slices.Chunk(pairs, 2) {
		t = wire.AppendField(t, pair[0], wire.TextValue(pair[1]))
	}
	return t
}

func withHeaders(t wire.Table) wire.Properties { return wire.NoProperties().With(wire.Headers, t) }

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if e, ok := errors.AsType[*wire.Error](err); !ok || e.Code != wire.PreconditionFailed || e.Text != text {
		t.Errorf("got %v, want PRECONDITION_FAILED - %s", err, text)
	}
}

func distinct(list []int) []int { return slices.Compact(slices.Sorted(slices.Values(list))) }

type message struct {
	key     string
	headers wire.Table
}

// A model says what an exchange type does with no index at all.
type model struct {
	kind    string
	binding func(*rapid.T) (key string, arguments wire.Table)
	message func(*rapid.T) message
	route   func(rapid.TB, []Binding[int], message) []int
}

// eachBinding routes to every binding that matches on its own.
func eachBinding(matches func(Binding[int], message) bool) func(rapid.TB, []Binding[int], message) []int {
	return func(_ rapid.TB, bindings []Binding[int], msg message) (found []int) {
		for _, b := range bindings {
			if matches(b, msg) {
				found = append(found, b.Destination)
			}
		}
		return found
	}
}

// check binds, unbinds and publishes at random, and compares with the model.
func (md model) check(t *rapid.T) {
	m := newMatcher(t, md.kind, nil)
	var held []Binding[int]
	t.Repeat(map[string]func(*rapid.T){
		"bind": func(t *rapid.T) {
			key, arguments := md.binding(t)
			for _, d := range rapid.SliceOfN(rapid.IntRange(0, 3*scanLimit), 1, scanLimit).Draw(t, "destinations") {
				if !slices.ContainsFunc(held, func(b Binding[int]) bool {
					return b.Key == key && b.Destination == d && b.Arguments.Canonical() == arguments.Canonical()
				}) {
					held = append(held, Binding[int]{key, arguments, d})
					m.Add(held[len(held)-1])
				}
			}
		},
		"unbind": func(t *rapid.T) {
			for range rapid.IntRange(0, min(len(held), scanLimit)).Draw(t, "count") {
				i := rapid.IntRange(0, len(held)-1).Draw(t, "binding")
				m.Remove(held[i])
				held = slices.Delete(held, i, i+1)
			}
		},
		"": func(t *rapid.T) {
			msg := md.message(t)
			got := m.Match([]int{-1}, []byte(msg.key), withHeaders(msg.headers))
			if want := append(md.route(t, held, msg), -1); !slices.Equal(distinct(got), distinct(want)) {
				t.Fatalf("got %v, want %v", distinct(got), distinct(want))
			}
		},
	})
	for _, b := range held {
		m.Remove(b)
	}
	if h, ok := m.(*consistentHash[int]); ok {
		h.name = nil // functions never compare equal
	}
	if !reflect.ValueOf(m).Elem().IsZero() {
		t.Fatalf("left after the last binding: %+v", m)
	}
}

func keyModel(kind string, matches func(Binding[int], message) bool) model {
	key := rapid.SampledFrom([]string{"", "a", "A", "a.b", "#", "*"})
	return model{
		kind: kind,
		binding: func(t *rapid.T) (string, wire.Table) {
			return key.Draw(t, "key"), textTable("n", key.Draw(t, "argument"))
		},
		message: func(t *rapid.T) message { return message{key: key.Draw(t, "key")} },
		route:   eachBinding(matches),
	}
}

func TestDirectMatchesItsModel(t *testing.T) {
	rapid.Check(t, keyModel("direct", func(b Binding[int], m message) bool { return b.Key == m.key }).check)
}

func TestFanoutMatchesItsModel(t *testing.T) {
	rapid.Check(t, keyModel("fanout", func(Binding[int], message) bool { return true }).check)
}

func TestNewRefusals(t *testing.T) {
	for _, tc := range []struct {
		kind      string
		arguments wire.Table
		text      string
	}{
		{"Topic", nil, "unknown exchange type 'Topic'"},
		{"", nil, "invalid exchange type ''"},
		{"x-consistent-hash", textTable("hash-property", "app_id"), "Unsupported property: app_id"},
		{"x-consistent-hash", textTable("hash-property", "timestamp", "hash-header", "h"), "hash-header and hash-property are mutually exclusive"},
		{"x-consistent-hash", wire.AppendField(nil, "hash-header", wire.Int64Value(1)), "Invalid hash-header field type long (value 1); expected longstr"},
	} {
		_, err := New(tc.kind, tc.arguments, strconv.Itoa)
		wantRefusal(t, err, tc.text)
	}
}

func TestKeyOnly(t *testing.T) {
	for kind, want := range map[string]bool{"direct": true, "fanout": true, "topic": true, "headers": false, "x-consistent-hash": true} {
		if newMatcher(t, kind, nil).KeyOnly() != want {
			t.Errorf("%s: got %v", kind, !want)
		}
	}
}

// A workload gives its i-th binding and a message that matches it.
type workload struct {
	name, kind string
	at         func(i int) (Binding[int], message)
}

func workloads() []workload {
	const long = "a value too long for the compiler to copy to the stack "
	return []workload{
		{"direct", "direct", func(i int) (Binding[int], message) {
			return Binding[int]{Key: long + strconv.Itoa(i), Destination: i}, message{key: long + strconv.Itoa(i)}
		}},
		{"direct on one key", "direct", func(i int) (Binding[int], message) {
			return Binding[int]{Key: "k", Destination: i}, message{key: "k"}
		}},
		{"fanout", "fanout", func(i int) (Binding[int], message) { return Binding[int]{Destination: i}, message{} }},
		{"topic", "topic", func(i int) (Binding[int], message) {
			pattern := []string{"site%d.*.device%d.#", "site%d.#.device%d.*.up", "site%d.hall.device%d.*.*"}[i%3]
			return Binding[int]{Key: fmt.Sprintf(pattern, i%50, i), Destination: i},
				message{key: fmt.Sprintf("site%d.hall.device%d.m1.up", i%50, i)}
		}},
		{"topic with long words", "topic", func(i int) (Binding[int], message) {
			key := long + strconv.Itoa(i) + "." + long
			return Binding[int]{Key: "#." + key + ".#", Destination: i}, message{key: "a." + key}
		}},
		{"headers all", "headers", func(i int) (Binding[int], message) {
			table := textTable("type", long, "row", strconv.Itoa(i/300), "column", strconv.Itoa(i%300))
			return Binding[int]{Arguments: table, Destination: i}, message{headers: table}
		}},
		{"headers any", "headers", func(i int) (Binding[int], message) {
			n := strconv.Itoa(i)
			return Binding[int]{Arguments: textTable("x-match", "any", "user", n, "flag"+n, "on"), Destination: i},
				message{headers: textTable("type", "order", "user", n)}
		}},
		{"hash", "x-consistent-hash", func(i int) (Binding[int], message) {
			return Binding[int]{Key: strconv.Itoa(1 + i%10), Destination: i}, message{key: strconv.Itoa(i)}
		}},
	}
}

func (w workload) build(t testing.TB, n int) Matcher[int] {
	m := newMatcher(t, w.kind, nil)
	for i := range n {
		b, _ := w.at(i)
		m.Add(b)
	}
	return m
}

func TestMatchNeitherAllocatesNorWrites(t *testing.T) {
	for _, w := range workloads() {
		m, dst := w.build(t, 100), make([]int, 0, 100)
		_, msg := w.at(7)
		key, props := []byte(msg.key), withHeaders(msg.headers)
		if n := testing.AllocsPerRun(10, func() { dst = m.Match(dst[:0], key, props) }); n != 0 || len(dst) == 0 {
			t.Errorf("%s: %v allocations, %d destinations", w.name, n, len(dst))
		}
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() { m.Match(nil, key, props) }) // for the race detector
		}
		wg.Wait()
	}
}

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryFollowsBindingsDown(t *testing.T) {
	const peak, kept = 10_000, 20
	for _, w := range workloads() {
		before := liveBytes()
		m := w.build(t, peak)
		full := liveBytes() - before
		for i := kept; i < peak; i++ {
			b, _ := w.at(i)
			m.Remove(b)
		}
		if left := liveBytes() - before; left > full/10 {
			t.Errorf("%s: %d bindings keep %d of the %d bytes that %d took", w.name, kept, left, full, peak)
		}
		runtime.KeepAlive(m)
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, w := range workloads() {
		for _, n := range []int{10, 2000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", w.name, n), func(b *testing.B) {
				m := w.build(b, n)
				var keys [1024][]byte
				var props [1024]wire.Properties
				for i := range keys {
					_, msg := w.at(i * 97 % n)
					keys[i], props[i] = []byte(msg.key), withHeaders(msg.headers)
				}
				var dst []int
				for i := 0; b.Loop(); i = (i + 1) % len(keys) {
					dst = m.Match(dst[:0], keys[i], props[i])
				}
			})
		}
	}
}

func BenchmarkRemoveAndAdd(b *testing.B) {
	const n = 100_000
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			m := w.build(b, n)
			for i := 0; b.Loop(); i = (i + 97) % n {
				binding, _ := w.at(i)
				m.Remove(binding)
				m.Add(binding)
			}
		})
	}
}
