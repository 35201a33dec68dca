package ops

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var backlog = flag.Int("backlog", 200_000, "messages in the queue of BenchmarkLongQueue")

// BenchmarkLongQueue times pages of a long queue, and another queue's round
// trips while the long one is searched and moved. Run it with -benchtime 1x.
func BenchmarkLongQueue(b *testing.B) {
	started, err := launch(b.TempDir())
	succeeds(b, err)
	b.Cleanup(func() { started.node.Close() })
	conn, err := amqp.Dial(started.amqpURL)
	succeeds(b, err)
	b.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	succeeds(b, err)
	for _, name := range []string{"long", "moved", "other"} {
		succeeds(b, errorOf(ch.QueueDeclare(name, true, false, false, false, nil)))
	}
	m := amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{"tenant": "acme"}, Body: make([]byte, 100)}
	for range *backlog {
		succeeds(b, ch.Publish("", "long", false, false, m))
	}
	echoes, err := ch.Consume("other", "", true, false, false, false, nil) // answered after the publishes
	succeeds(b, err)

	post := func(path, body, want string) error {
		response, err := http.Post(strings.Replace(started.httpURL, "//", "//guest:guest@", 1)+"/api/warren/queues/%2F/"+path, "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err == nil && !strings.Contains(string(answer), want) {
			return fmt.Errorf("%s: no %s in %.300s", path, want, answer)
		}
		return err
	}
	succeeds(b, post("other/browse", "", "counts")) // the first login is slow on purpose
	for _, offset := range []int{0, *backlog / 2, *backlog - 100} {
		b.Run(fmt.Sprint("page at ", offset), func(b *testing.B) {
			for b.Loop() {
				var slowest time.Duration
				for range 20 {
					start := time.Now()
					succeeds(b, post("long/browse", fmt.Sprintf(`{"offset":%d,"limit":100}`, offset), `"scanned":100,`))
					slowest = max(slowest, time.Since(start))
				}
				b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			}
		})
	}
	beside := func(name string, job func() error) {
		b.Run("round trips "+name, func(b *testing.B) {
			for b.Loop() {
				timeRoundTrips(b, job, func() {
					succeeds(b, ch.Publish("", "other", false, false, m))
					<-echoes
				})
			}
		})
	}
	beside("alone", func() error { time.Sleep(2 * time.Second); return nil })
	beside("during a search", func() error {
		return post("long/delete", `{"headers":{"tenant":"none"},"dry_run":true}`, fmt.Sprintf(`"scanned":%d,`, *backlog))
	})
	from, to := "long", "moved"
	beside("during a move", func() error {
		defer func() { from, to = to, from }()
		return post(from+"/move", `{"all":true,"destination":"`+to+`"}`, fmt.Sprintf(`"done":%d,`, *backlog))
	})
}

func succeeds(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// timeRoundTrips repeats a trip for as long as a job runs.
func timeRoundTrips(b *testing.B, job func() error, trip func()) {
	done := make(chan error, 1)
	go func() { done <- job() }()
	var times []time.Duration
	for len(times) == 0 || len(done) == 0 {
		start := time.Now()
		trip()
		times = append(times, time.Since(start))
	}
	succeeds(b, <-done)
	slices.Sort(times)
	for unit, percent := range map[string]int{"p50-ms": 50, "p99-ms": 99, "slowest-ms": 100} {
		b.ReportMetric(times[(len(times)-1)*percent/100].Seconds()*1000, unit)
	}
}
