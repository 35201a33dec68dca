package node

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/warren/warren/internal/config"
)

// memory is the node's share of the machine's, or the container's if that is less.
type memory struct {
	total, limit int64
	usage        func() int64
	release      func()
}

func newMemory(cfg *config.Config, ownsProcess bool) memory {
	m := memory{total: cfg.TotalMemory}
	if m.total == 0 {
		m.total = math.MaxInt64 / 2
		for _, detect := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
			if bytes, err := detect(); err == nil && bytes < uint64(m.total) {
				m.total = int64(bytes)
			}
		}
	}
	m.limit = cfg.MemoryLimit.Of(m.total)
	if ownsProcess {
		m.usage, m.release = processMemory, new(releaser).release
		if os.Getenv("GOGC") == "" {
			m.usage = new(pacer).usage
		}
		// Near the container's limit the collector should work harder, not the kernel kill the process.
		if debug.SetMemoryLimit(-1) == math.MaxInt64 { // GOMEMLIMIT has not set it
			debug.SetMemoryLimit(max(m.total/10*9, m.limit))
		}
	}
	return m
}

func readMetrics(names ...string) []int64 {
	samples, values := make([]metrics.Sample, len(names)), make([]int64, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for i, s := range samples {
		values[i] = int64(s.Value.Uint64())
	}
	return values
}

// processMemory returns what the runtime holds of the system's memory.
func processMemory() int64 {
	values := readMetrics("/memory/classes/total:bytes", "/memory/classes/heap/released:bytes")
	return values[0] - values[1]
}

// pacer sets how much garbage may gather. By default that is as much as is
// live, but most of what is live here is pooled bytes, which are never garbage
// and cost a collection nothing. So it follows the part that has to be scanned.
type pacer struct{ percent int64 }

// usage is processMemory. The engine calls it while it is busy, which is when the pace matters.
func (p *pacer) usage() int64 {
	const leastHeadroomBytes = 16 << 20
	values := readMetrics("/gc/heap/live:bytes", "/gc/scan/total:bytes")
	percent := min(max(100*max(values[1], leastHeadroomBytes)/max(values[0], 1), 10), 100)
	if 4*percent < 3*p.percent || 3*percent > 4*p.percent {
		p.percent = percent
		debug.SetGCPercent(int(percent))
	}
	return processMemory()
}

// releaser gives free memory back at once. The runtime would take minutes over
// it, since an idle broker allocates nothing and so never collects.
type releaser struct{ after int64 }

func (r *releaser) release() {
	const worthwhileBytes = 2 << 20
	if processMemory() < r.after+worthwhileBytes && r.after < 16*worthwhileBytes {
		return
	}
	runtime.GC() // what a sync.Pool holds takes two collections to go
	debug.FreeOSMemory()
	r.after = processMemory()
}
