package main

import (
	"os"
	"time"

	"github.com/warren/warren/internal/wire"
)

// These jobs make the broker work on its files.

const segments = "segment-*"

func purge(j *job, n int) func() int { return j.discard(&wire.QueuePurge{Queue: j.filled(n, 16)}, n) }

func deleteQueue(j *job, n int) func() int {
	return j.discard(&wire.QueueDelete{Queue: j.filled(n, 16)}, n)
}

func (j *job) discard(m wire.Method, n int) func() int {
	j.aftermath = time.Second // in which the files go
	return func() int { j.top.call(m); return n }
}

// coldBacklog drains messages that have to come from the disk, and checks that they did.
func coldBacklog(j *job, n int) func() int {
	c, name := j.dial(), j.filled(n, 256)
	stored := j.diskMB(segments)
	for _, path := range j.files(segments) {
		if f, err := os.Open(path); err == nil { // a checkpoint may have removed it
			evict(f)
			check(f.Close())
		}
	}
	readMB := func() float64 { return j.procNumber("io", "read_bytes") / (1 << 20) }
	before := readMB()
	return func() int {
		check(c.Consume(name, 5000))
		if c.take(n); readMB()-before <= stored/2 {
			fail("only %.0f of %.0f MB came from a disk; set TMPDIR to a directory on one", readMB()-before, stored)
		}
		return n
	}
}

// checkpoints adds to the backlogs of n queues in turn, so that each of many checkpoints has them all to write.
func checkpoints(j *job, n int) func() int {
	templates, count := j.roundQueues(n), max(100_000, j.scaled(2_000_000))
	return func() int {
		j.fill(count, templates...)
		poll("there has been a checkpoint", func() bool { return len(j.files(segments)) > 0 })
		return count
	}
}

// compaction deletes three quarters of what every segment holds, and waits until the rest has been copied out.
func compaction(j *job, n int) func() int {
	const slackMB = 40 // that a broker may leave wasted, or have only in memory
	kept, doomed := persistent(256).To("", j.top.queue(nil)), j.top.queue(nil)
	filler := kept.To("", doomed)
	j.fill(n, kept, filler, filler, filler)
	target := j.diskMB(segments)/4 + slackMB
	if j.diskMB(segments) <= target {
		fail("%d messages are too few to need compacting", n)
	}
	return func() int {
		j.top.call(&wire.QueueDelete{Queue: doomed})
		poll("the segments have been compacted", func() bool {
			time.Sleep(10 * time.Millisecond) // looking takes a core
			return j.diskMB(segments) <= target
		})
		return n / 4
	}
}
