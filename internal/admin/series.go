package admin

import (
	"slices"
	"sort"
	"time"
)

// sampleInterval is the length of a tick.
const sampleInterval = 5 * time.Second

// tick counts sample intervals since the sampler started.
type tick int64

const (
	minute = tick(time.Minute / sampleInterval)
	hour   = 60 * minute
)

// retention says how far apart samples may lie, up to each age.
type retention []struct{ age, step tick }

var (
	objectRetention = retention{{minute, 1}, {10 * minute, minute}, {hour, 10 * minute}}
	brokerRetention = retention{{10 * minute, 1}, {hour, minute}, {8 * hour, 10 * minute}, {24 * hour, 30 * minute}}
)

// needs reports whether a sample is still the answer for some moment that is
// kept, given when the next one took over.
func (r retention) needs(at, next, now tick) bool {
	for _, tier := range r {
		if now-next < tier.age {
			return (at+tier.step-1)/tier.step*tier.step < next
		}
	}
	return false
}

type sample struct {
	at     tick
	values []int64
}

func (s sample) value(f figure) int64 {
	if int(f) < len(s.values) {
		return s.values[f]
	}
	return 0
}

// series is the history of one thing's figures. A sample holds until the next,
// so what stands still takes no room. A series never changes once it is made.
type series struct {
	samples []sample
	// preexisting says that the figures before the first sample are unknown.
	// Otherwise the thing was new, and they were zero.
	preexisting bool
}

// with returns the series with the figures of a later tick.
func (s series) with(now tick, f *figures, r retention) series {
	values := f.trimmed()
	if n := len(s.samples); n > 0 && slices.Equal(s.samples[n-1].values, values) {
		return s
	}
	kept := make([]sample, 0, len(s.samples)+1)
	for i, old := range s.samples {
		if i+1 == len(s.samples) || r.needs(old.at, s.samples[i+1].at, now) {
			kept = append(kept, old)
		} else if now-s.samples[i+1].at >= r[len(r)-1].age {
			s.preexisting = true // its beginning is forgotten
		}
	}
	kept = append(kept, sample{now, append([]int64(nil), values...)})
	s.samples = kept
	return s
}

// at returns the sample that held at a tick.
func (s series) at(t tick) sample {
	after := sort.Search(len(s.samples), func(i int) bool { return s.samples[i].at > t })
	switch {
	case after > 0:
		return s.samples[after-1]
	case s.preexisting:
		return s.samples[0]
	}
	return sample{}
}
