package journal

import (
	"math/bits"
	"time"
)

const (
	syncBuckets     = 18
	firstSyncBucket = 32 * time.Microsecond
)

// SyncTimes is a histogram of how long the journal's syncs took.
type SyncTimes struct {
	// Buckets[i] counts those that took less than Bound(i), and no less than
	// Bound(i-1). The last has no upper bound.
	Buckets [syncBuckets]uint64
	Count   uint64
	Sum     time.Duration
}

// Bound returns the upper bound of a bucket.
func (*SyncTimes) Bound(i int) time.Duration { return firstSyncBucket << i }

func (t *SyncTimes) add(d time.Duration) {
	t.Buckets[min(bits.Len64(uint64(d/firstSyncBucket)), syncBuckets-1)]++
	t.Count++
	t.Sum += d
}

// SyncTimes returns the histogram so far.
func (j *Journal) SyncTimes() SyncTimes {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.syncTimes
}
