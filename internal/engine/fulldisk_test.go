package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

func TestPurgeFreesAFullDisk(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, disk *vfs.Mem) {
		b.declareWith("backlog")
		b.declareWith("other")
		for range 120 {
			b.publish("backlog", bigBody)
		}
		storedMust(t, b.engine.Checkpoint())
		time.Sleep(time.Minute)
		for range 12 {
			b.publish("other", bigBody)
		}
		b.engine.SetDiskFreeLimit(10 << 20)
		disk.SetCapacity(disk.Used() + 4<<20) // full, but for what the reserve gives
		time.Sleep(5 * time.Second)
		_, err := b.client.Purge("backlog", true)
		storedMust(t, err)
		time.Sleep(time.Minute)
		if s := b.engine.Status(); s.DiskAlarm {
			t.Errorf("a minute after 60 MB were purged: alarm still on, %d MB on disk for 6 MB live", disk.Used()>>20)
		}
	})
}

func TestConsumingGoesOnWhenTheDiskIsFull(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, disk *vfs.Mem) {
		b.declareWith("dead")
		b.declareWith("work", "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")
		for range 80 {
			b.send("", "work", storedPersistent().With(wire.Expiration, []byte("100000")), bigBody)
		}
		b.publish("work", "a", "b", "c")
		storedMust(t, b.engine.Checkpoint())
		time.Sleep(time.Minute)
		disk.SetCapacity(disk.Used())
		time.Sleep(time.Minute)
		storedMust(t, b.ch.Subscribe("work", queue.Subscription{Tag: "c", NoAck: true}))
		time.Sleep(time.Minute)
		n := 0
		b.settle(func(e *queue.Event) {
			if e.Kind == queue.Deliver {
				n++
			}
		})
		if n != 3 {
			t.Errorf("the consumer got %d of 3 live messages; ready %d", n, b.stats("work").Ready.Messages)
		}
	})
}

func TestSlowSyncDoesNotTimeOutAConsumer(t *testing.T) {
	inBubble(t, func(t *testing.T, b *storedBroker, disk *vfs.Mem) {
		b.declareWith("q", "x-message-deduplication", true, "x-consumer-timeout", 10_000)
		storedMust(t, b.ch.Subscribe("q", queue.Subscription{Tag: "c", Revocable: true}))
		time.Sleep(time.Second)
		disk.SetCapacity(disk.Used())
		b.post("", "q", storedPersistent().With(wire.Headers, table("x-deduplication-header", "a")), []byte(bigBody))
		b.client.Submit()
		time.Sleep(20 * time.Second)
		if b.stats("q").Unacknowledged.Messages != 0 || b.stats("q").Consumers != 1 {
			t.Fatal("not held")
		}
		disk.SetCapacity(1 << 40)
		time.Sleep(time.Second)
		if b.stats("q").Consumers != 1 {
			t.Error("the consumer was timed out within a second of a delivery, with a timeout of 10 s")
		}
	})
}

func TestRestartOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		r, err := openRig(disk, engine.Sizes{}) // with the reserve that it has by default
		storedMust(t, err)
		b := &storedBroker{rig: r, t: t, ch: r.channel()}
		b.declareJobs()
		for range 40 {
			b.publish("jobs", bigBody)
		}
		time.Sleep(time.Second)
		disk = storedDisk(t, storedFiles(t, disk))
		storedMust(t, r.close())
		disk.SetCapacity(disk.Used())
		b = storedOpen(t, disk)
		defer b.stop()
		defer disk.SetCapacity(1 << 40)
		if n := len(b.drain("jobs")); n != 40 {
			t.Errorf("got %d", n)
		}
		time.Sleep(time.Minute)
		if b.engine.Status().DiskAlarm {
			t.Errorf("drained, and the alarm is still on with %d MB used", disk.Used()>>20)
		}
	})
}

func TestPurgeWithTheDefaultReserve(t *testing.T) {
	for _, refill := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			r, err := openRig(disk, engine.Sizes{})
			storedMust(t, err)
			defer r.close()
			defer disk.SetCapacity(1 << 40)
			b := &storedBroker{rig: r, t: t, ch: r.channel()}
			b.declareWith("backlog")
			b.declareWith("other")
			for range 200 {
				b.publish("backlog", bigBody)
			}
			storedMust(t, b.engine.Checkpoint())
			time.Sleep(time.Minute)
			for range 14 {
				b.publish("other", bigBody)
			}
			time.Sleep(time.Second)
			b.engine.SetDiskFreeLimit(10 << 20)
			disk.SetCapacity(disk.Used())
			for i := 0; refill && i < 5000; i++ { // whatever filled the disk goes on
				time.Sleep(time.Millisecond)
				disk.SetCapacity(disk.Used())
			}
			time.Sleep(5 * time.Second)
			if refill {
				disk.SetCapacity(disk.Used() + 1<<20)
			}
			_, err = b.client.Purge("backlog", true)
			storedMust(t, err)
			time.Sleep(time.Minute)
			if b.engine.Status().DiskAlarm {
				t.Errorf("refill %v: alarm still on, %d MB on disk", refill, disk.Used()>>20)
			}
		})
	}
}
