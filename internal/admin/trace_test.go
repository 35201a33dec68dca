package admin

import (
	"fmt"
	"testing"
)

func TestTraceTellsQueuesAndBindingsAndPublishesNothing(t *testing.T) {
	u, _ := start(t)
	bind := func(source, kind, destination, key, arguments string) string {
		return fmt.Sprintf(`{"source":%q,"destination_type":%q,"destination":%q,"routing_key":%q,"arguments":{%s}}`, source, kind, destination, key, arguments)
	}
	must(t, u.Import("v", []byte(`{"queues":[{"name":"pdf"},{"name":"rest"}],
		"exchanges":[{"name":"in","type":"topic","arguments":{"alternate-exchange":"amq.fanout"}},{"name":"hash","type":"x-consistent-hash"}],
		"bindings":[`+bind("in", ToQueue, "q", "a.*", "")+","+bind("in", ToQueue, "q", "*.b", "")+","+bind("in", ToQueue, "q", "c", "")+","+
		bind("in", ToExchange, "amq.match", "a.#", "")+","+bind("amq.match", ToQueue, "pdf", "", `"format":"pdf"`)+","+
		bind("amq.match", ToExchange, "in", "", `"format":"pdf"`)+","+bind("amq.fanout", ToQueue, "rest", "", "")+","+
		bind("hash", ToQueue, "q", "1", "")+","+bind("hash", ToQueue, "rest", "1", "")+`]}`)))
	trace := func(exchange, key, headers string) string {
		var p Properties
		must(t, Decode([]byte(`{"headers":{`+headers+`}}`), &p))
		found, err := u.TraceRoute("v", exchange, key, p)
		must(t, err)
		return fmt.Sprint(found.Queues, convert(found.Hops, func(h Hop) string {
			return fmt.Sprint(h.Source, ">", h.RoutingKey, ">", h.Destination, map[bool]string{true: "!"}[h.Alternate])
		}))
	}
	equal(t, "two of three bindings", trace("in", "a.b", ""), "[q] [in>a.#>amq.match in>*.b>q in>a.*>q]")
	equal(t, "onwards, and round a cycle", trace("in", "a", `"format":"pdf"`), "[pdf] [in>a.#>amq.match amq.match>>in amq.match>>pdf]")
	equal(t, "alternate", trace("in", "z", ""), "[rest] [in>>amq.fanout! amq.fanout>>rest]")
	equal(t, "copy", trace("in", "z", `"BCC":["c"]`), "[q] [in>c>q]")
	equal(t, "default exchange", trace("", "q", `"CC":["q"]`), "[q] [>q>q]")
	equal(t, "nowhere", trace("", "z", `"CC":"no list"`), "[] []")

	hashed, err := u.TraceRoute("v", "hash", "key", Properties{})
	must(t, err)
	equal(t, "hops of a hash", len(hashed.Hops), 1)
	_, err = u.Publish(t.Context(), "v", "hash", Publishing{RoutingKey: "key"})
	must(t, err)
	queues, err := u.Queues("v", Ranges{})
	must(t, err)
	for _, q := range queues {
		equal(t, "whether "+q.Name+" has a message", q.Messages > 0, q.Name == hashed.Queues[0])
	}
}
