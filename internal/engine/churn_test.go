package engine_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
)

// BenchmarkReplyQueueChurn has 100,000 exclusive queues come, carry a reply
// and go, on real files, and reports what is left of them. Some replies come
// back from a segment.
func BenchmarkReplyQueueChurn(b *testing.B) {
	must := func(err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	disk, err := vfs.Dir(b.TempDir())
	must(err)
	r, err := openRig(disk, engine.Sizes{})
	must(err)
	defer func() { must(r.close()) }()
	ch := r.channel()
	churn := func(queues int) {
		for i := range queues {
			name, _, err := r.client.DeclareQueue(broker.QueueDeclaration{Exclusive: true, AutoDelete: true}, false)
			must(err)
			must(letter{id: i, ttl: -1}.publish(ch, "", name))
			if r.client.Submit(); i%1000 == 0 {
				must(r.engine.Checkpoint())
			}
			must(ch.Subscribe(name, queue.Subscription{Tag: "c", NoAck: true}))
			for replied := false; !replied; runtime.Gosched() {
				r.collect(func(*queue.Event) { replied = true })
			}
			ch.Cancel("c")
		}
	}
	levels := func() map[string]int {
		r.engine.Pool.Clear()
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		descriptors, _ := os.ReadDir("/dev/fd") // none where the system does not list them
		return map[string]int{
			"heap-bytes-left": int(m.HeapAlloc), "goroutines-left": runtime.NumGoroutine(),
			"descriptors-left": len(descriptors), "queues-left": len(r.engine.Catalog.Queues()),
		}
	}
	churn(100)
	before := levels()
	for b.Loop() {
		churn(100_000)
	}
	for unit, after := range levels() {
		b.ReportMetric(float64(after-before[unit]), unit)
	}
}
