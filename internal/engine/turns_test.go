package engine_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// These are about jobs that take several turns, and must still come out as if they took one.

// withPowerCuts runs a job, and returns its disk as it would be after a cut at each of its syncs, and at its end.
func withPowerCuts(t *testing.T, prepare, job func(*rig)) (cuts []*vfs.Mem) {
	disk := vfs.NewMem()
	r, err := openRig(disk, engine.Sizes{Reserve: 1})
	storedMust(t, err)
	prepare(r)
	storedMust(t, r.client.Sync())
	var mu sync.Mutex
	disk.Intercept(func(op vfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind == vfs.OpSync {
			cuts = append(cuts, disk.Crash(uint64(len(cuts))))
		}
		return nil
	})
	job(r)
	storedMust(t, r.close())
	return append(cuts, disk)
}

func declare(t *testing.T, r *rig, name string, arguments wire.Table) {
	_, _, err := r.client.DeclareQueue(broker.QueueDeclaration{Name: name, Durable: true, Arguments: arguments}, true)
	storedMust(t, err)
}

// idsIn opens a disk, and takes the messages of some queues, one after the other.
func idsIn(t *testing.T, disk vfs.FS, queues ...string) (ids []int) {
	r, err := openRig(disk, engine.Sizes{Reserve: 1})
	storedMust(t, err)
	r.settle(func(*queue.Event) {})
	for _, name := range queues {
		storedMust(t, r.channel().Subscribe(name, queue.Subscription{NoAck: true}))
		r.settle(func(e *queue.Event) {
			id, err := idOf(e.Message.Message())
			storedMust(t, err)
			ids = append(ids, id)
		})
	}
	storedMust(t, r.close())
	return ids
}

func TestLargeDeadLettersKeepTheirPlaceAndOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ch *broker.Channel
		cuts := withPowerCuts(t, func(r *rig) {
			declare(t, r, "dead", nil)
			declare(t, r, "jobs", table("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead"))
			ch = r.channel()
			for id, size := range []int{1, 2 << 20, 1, 2 << 20, 2 << 20, 1} {
				storedMust(t, letter{id: id, size: size, persistent: true, ttl: -1}.publish(ch, "", "jobs"))
			}
			storedMust(t, ch.Subscribe("jobs", queue.Subscription{}))
			r.settle(func(*queue.Event) {})
		}, func(r *rig) {
			ch.Settle(0, true, queue.Reject, 0)
			r.client.Submit()
			storedMust(t, r.engine.Checkpoint())
			time.Sleep(time.Second)
		})
		for i, cut := range cuts {
			queues := []string{"dead", "jobs"}
			if i == len(cuts)-1 {
				queues = queues[:1]
			}
			if ids := idsIn(t, cut, queues...); !slices.Equal(ids, []int{0, 1, 2, 3, 4, 5}) {
				t.Errorf("after cut %d, %v have %v", i, queues, ids)
			}
		}
	})
}

func TestLongCommitIsWholeOrAbsent(t *testing.T) {
	const count = 60_000
	synctest.Test(t, func(t *testing.T) {
		var ch *broker.Channel
		cuts := withPowerCuts(t, func(r *rig) {
			declare(t, r, "jobs", nil)
			ch = r.channel()
			storedMust(t, ch.SelectTransactions())
			for id := range count {
				storedMust(t, letter{id: id, persistent: true, ttl: -1}.publish(ch, "", "jobs"))
			}
		}, func(r *rig) {
			before := r.engine.Status()
			var meddling sync.WaitGroup
			meddling.Go(func() { storedMust(t, r.engine.Checkpoint()) })
			storedMust(t, ch.Commit())
			meddling.Wait()
			if turns := r.engine.Status().Turns - before.Turns; turns < count/(16<<10) {
				t.Errorf("it took only %d turns", turns)
			}
		})
		for i, cut := range cuts {
			if ids := idsIn(t, cut, "jobs"); len(ids) != count && (len(ids) != 0 || i == len(cuts)-1) || !slices.IsSorted(ids) {
				t.Errorf("after cut %d there are %d messages", i, len(ids))
			}
		}
	})
}

// BenchmarkLock reports how long the engine's lock is held to take, confirm, deliver and settle
// persistent messages of 1 KB. With no front end, the calls that it times do little else.
func BenchmarkLock(b *testing.B) {
	for _, size := range []int{1, 16, 250} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			must := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			disk, err := vfs.Dir(b.TempDir())
			must(err)
			r, err := openRig(disk, engine.Sizes{})
			must(err)
			defer func() { must(r.close()) }()
			_, _, err = r.client.DeclareQueue(broker.QueueDeclaration{Name: "jobs", Durable: true}, true)
			must(err)
			ch, address, body := r.channel(), wire.AppendAddress(nil, "", "jobs"), make([]byte, 1024)
			must(ch.SelectConfirms())
			must(ch.Subscribe("jobs", queue.Subscription{}))
			var held time.Duration
			var tag uint64
			timed := func(call func()) {
				began := time.Now()
				call()
				held += time.Since(began)
			}
			for properties := storedPersistent(); b.Loop(); {
				r.client.Admit(nil)
				for range size {
					must(ch.Publish(address, properties, body, false))
				}
				var events *queue.Events
				timed(r.client.Submit)
				timed(func() { events = r.client.Collect() })
				events.Release()
				for range size {
					tag++
					ch.Settle(tag, false, queue.Ack, 0)
				}
				timed(r.client.Submit)
			}
			b.ReportMetric(float64(held)/float64(b.N), "locked-ns/batch")
			b.ReportMetric(float64(held)/float64(b.N*size), "locked-ns/message")
		})
	}
}
