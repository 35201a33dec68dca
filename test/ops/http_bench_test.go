package ops

import (
	"fmt"
	"strings"
	"testing"
)

// manyQueues is the definitions of 10,000 queues, each with a binding, for the vhost that imports them.
func manyQueues() string {
	var queues, bindings []string
	for i := range 10_000 {
		queues = append(queues, fmt.Sprintf(`{"name":"q-%d","durable":true,"auto_delete":false,"arguments":{"x-max-length":1000}}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"source":"amq.topic","destination":"q-%d","destination_type":"queue","routing_key":"k.%[1]d","arguments":{}}`, i))
	}
	return `{"queues":[` + strings.Join(queues, ",") + `],"bindings":[` + strings.Join(bindings, ",") + `]}`
}

// benchmarkBroker returns a function that makes requests of a new broker.
func benchmarkBroker(b *testing.B) func(request, body string) {
	started, err := launch(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { started.node.Close() })
	client := box{broker: started, vhost: "many", login: "guest", secret: "guest"}
	return func(request, body string) {
		if r, err := client.send(request, body); err != nil || r.status >= 300 {
			b.Fatal(r, err)
		}
	}
}

func BenchmarkHTTPImport(b *testing.B) {
	do, document := benchmarkBroker(b), manyQueues()
	for b.Loop() {
		do("PUT /vhosts/$v", "")
		do("POST /definitions/$v", document)
		b.StopTimer()
		do("DELETE /vhosts/$v", "")
		b.StartTimer()
	}
}

func BenchmarkHTTPList(b *testing.B) {
	do := benchmarkBroker(b)
	do("PUT /vhosts/$v", "")
	do("POST /definitions/$v", manyQueues())
	for _, path := range []string{"queues", "queues?columns=name,messages", "queues?page=2&sort=messages", "overview", "definitions"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				do("GET /"+path, "")
			}
		})
	}
}
