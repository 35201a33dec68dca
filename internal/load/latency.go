package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const longestLatency = 24 * time.Hour

// Latencies is a distribution of times, kept to three digits. Any goroutine may use it.
type Latencies struct {
	mu        sync.Mutex // guards the histogram
	histogram *hdrhistogram.Histogram
}

// NewLatencies returns an empty distribution.
func NewLatencies() *Latencies {
	return &Latencies{histogram: hdrhistogram.New(1, int64(longestLatency), 3)}
}

// Record adds a time, so many times.
func (l *Latencies) Record(d time.Duration, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.histogram.RecordValues(int64(min(max(d, 0), longestLatency)), int64(count)) // which is in range
}

// Merge adds the times of a distribution that is no longer in use.
func (l *Latencies) Merge(other *Latencies) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.histogram.Merge(other.histogram)
}

// Count returns how many times there are.
func (l *Latencies) Count() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.histogram.TotalCount()
}

// Percentile returns the time that so many in a hundred do not exceed.
func (l *Latencies) Percentile(percent float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Duration(l.histogram.ValueAtPercentile(percent))
}
