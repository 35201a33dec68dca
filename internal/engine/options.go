package engine

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
)

// Options configure an engine. A size of zero takes its default.
type Options struct {
	Logger *slog.Logger
	// FirstSettings returns what a new data directory starts with.
	FirstSettings func() ([]catalog.Setting, error)

	DefaultQueueType string
	ConsumerTimeout  time.Duration // 0 is no limit

	// Publishers are blocked while the disk has less than DiskFreeBytes free,
	// or while MemoryUsage, if set, reports more than MemoryBytes.
	DiskFreeBytes int64
	MemoryBytes   int64
	MemoryUsage   func() int64
	// ReleaseMemory, if set, is called after the engine has let go of a lot.
	ReleaseMemory func()

	Sizes Sizes
}

// Sizes tune storage. They change when things reach the disk, never what
// clients see, and tests make them tiny to show that.
type Sizes struct {
	// Spill is how much memory a backlog takes before it goes to a segment.
	// Messages that consumers keep up with may take SpillFlowing.
	Spill, SpillFlowing int64
	Cache               int64 // for messages read back
	Journal             int64 // between checkpoints
	JournalFile         int64
	Slack               int64 // that segments may waste on a busy broker
	Reserve             int64 // disk space held back for when it fills all at once; up to ten times as much under load
}

func (o *Options) setDefaults() {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.DefaultQueueType = cmp.Or(o.DefaultQueueType, queue.Classic)
	if o.ReleaseMemory == nil {
		o.ReleaseMemory = func() {}
	}
	// Under a tight memory limit, the buffers shrink to a share of it.
	share := func(bytes, divisor int64) int64 { return min(bytes, cmp.Or(o.MemoryBytes/divisor, bytes)) }
	s := &o.Sizes
	s.Spill = cmp.Or(s.Spill, share(8<<20, 16))
	s.SpillFlowing = cmp.Or(s.SpillFlowing, max(s.Spill, share(64<<20, 8)))
	s.Cache = cmp.Or(s.Cache, share(16<<20, 16))
	s.Journal = cmp.Or(s.Journal, 96<<20)
	s.JournalFile = cmp.Or(s.JournalFile, 16<<20)
	s.Slack = cmp.Or(s.Slack, 32<<20)
	s.Reserve = cmp.Or(s.Reserve, 4<<20)
}
