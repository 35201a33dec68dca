package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// BenchmarkPages reports each page's mean and worst time, over HTTP, on a broker with 10,000 bound
// queues that each hold a message and 5,000 connections that each consume. It needs 10,100 open files.
func BenchmarkPages(b *testing.B) {
	const queues, connections = 10_000, 5_000
	s := start(b)
	var declared, bound []string
	for i := range queues {
		declared = append(declared, fmt.Sprintf(`{"vhost":"/","name":"q%d"}`, i))
		bound = append(bound, fmt.Sprintf(`{"vhost":"/","source":"amq.topic","destination":"q%d","destination_type":"queue","routing_key":"*.%[1]d.#"},
			{"vhost":"/","source":"amq.fanout","destination":"q%[1]d","destination_type":"queue"}`, i))
	}
	s.define(`{"queues":[` + strings.Join(declared, ",") + `],"bindings":[` + strings.Join(bound, ",") + `],
		"policies":[{"vhost":"/","name":"all","pattern":"^q","definition":{"max-length":1000}}]}`)
	for i := range connections {
		_, err := s.channel(fmt.Sprint("worker-", i)).Consume(fmt.Sprint("q", i), "", false, false, false, false, nil)
		must(b, err)
	}
	s.api(http.MethodPost, "exchanges/%2F/amq.fanout/publish", `{"routing_key":"","payload":"{}","payload_encoding":"string","properties":{}}`)
	v := s.logIn("guest", "guest")
	first := func(list, page string) string { return v.get(list).find(`href="(` + page + `\?[^"]+)"`) }
	for _, p := range [][2]string{
		{"overview", ""}, {"overview-day", "?range=1d"},
		{"queues", "queues"}, {"queues-sorted", "queues?sort=-ready"}, {"queues-searched", "queues?q=99"},
		{"queue", about("queue", "q1")}, {"messages", about("queue-messages", "q9999")},
		{"publish", about("queue-publish", "q1")}, {"settings", about("queue-settings", "q1")},
		{"exchanges", "exchanges"}, {"exchange", about("exchange", "amq.topic")}, {"default-exchange", about("exchange", "amq.default")},
		{"route-tester", about("exchange", "amq.topic") + "&key=a.7"}, {"route-tester-fanout", about("exchange", "amq.fanout") + "&key="},
		{"connections", "connections"}, {"connections-sorted", "connections?sort=client"}, {"connection", first("connections", "connection")},
		{"channels", "channels"}, {"channel", first("channels", "channel")}, {"consumers", "consumers"},
		{"policies", "policies"}, {"policy", about("policy", "all")}, {"vhosts", "vhosts"}, {"vhost", "vhost?name=%2F"},
		{"users", "users"}, {"user", "user?name=guest"}, {"limits", "limits"}, {"definitions", "definitions"},
		{"plugins", "plugins"}, {"nodes", "nodes"}, {"node", first("nodes", "node")},
	} {
		b.Run(p[0], func(b *testing.B) {
			var worst time.Duration
			for b.Loop() {
				began := time.Now()
				if a := v.get(p[1]); a.status != http.StatusOK {
					b.Fatalf("status %d: %s", a.status, a.text())
				}
				worst = max(worst, time.Since(began))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/page")
			b.ReportMetric(worst.Seconds()*1000, "worst-ms")
		})
	}
}
