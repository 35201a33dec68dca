package engine

import (
	"cmp"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
)

// Totals count what the broker has done since it started.
type Totals struct {
	Published              uint64
	Routed                 uint64 // copies
	Unroutable, Returned   uint64 // dropped, and handed back
	Confirmable, Confirmed uint64

	QueuesDeclared, QueuesCreated, QueuesDeleted uint64
	// Retired sums the counters of the queues that have been deleted, and RetiredQuorum their quorum part.
	Retired, RetiredQuorum queue.Counters
}

// Status is the engine at one moment.
type Status struct {
	Totals
	// Turns grows with every change, so while it stands still all figures do.
	Turns                      uint64
	MemoryAlarm, DiskAlarm     bool
	MemoryBytes, DiskFreeBytes int64 // the limits
	MessageBytes               int64 // of memory that holds messages and buffers
	LogBytes                   int64 // appended since the start
	Stopping                   bool
	Syncs                      journal.SyncTimes
}

// Status returns the engine's own figures.
func (e *Engine) Status() Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := Status{
		Totals: e.totals, Turns: e.turns, MemoryBytes: e.memoryBytes, DiskFreeBytes: e.diskFreeBytes,
		MessageBytes: e.Pool.InUse(), LogBytes: e.logBytes, Stopping: e.stopping(), Syncs: e.log.SyncTimes(),
	}
	s.MemoryAlarm, s.DiskAlarm = e.alarmed()
	return s
}

// DiskFree returns the bytes left where the data is.
func (e *Engine) DiskFree() (int64, error) { return e.fs.Free() }

// inspect visits items under the lock, a few at a time, so that a long listing holds nobody up.
func inspect[T any](e *Engine, items []T, visit func(T)) {
	const itemsPerTurn = 256
	for some := range slices.Chunk(items, itemsPerTurn) {
		e.mu.Lock()
		for _, item := range some {
			visit(item)
		}
		e.startLoaders()
		e.mu.Unlock()
		pace.Yield()
	}
}

// QueueStats is a queue with its figures.
type QueueStats struct {
	Queue *catalog.Queue
	queue.Stats
	IDs int // that deduplication remembers
}

// QueueStats returns the figures of those of the queues that still exist, in the same order.
func (e *Engine) QueueStats(queues []*catalog.Queue) []QueueStats {
	stats := make([]QueueStats, 0, len(queues))
	inspect(e, queues, func(q *catalog.Queue) {
		if !q.Deleted() {
			stats = append(stats, QueueStats{q, q.Stats(), q.IDs.Len()})
		}
	})
	return stats
}

// ExchangeStats is an exchange with its counts.
type ExchangeStats struct {
	Exchange *catalog.Exchange
	catalog.ExchangeCounters
	IDs             int // that deduplication remembers
	Delayed, Parked queue.Depth
}

// ExchangeStats returns the counts of exchanges, in the same order.
func (e *Engine) ExchangeStats(exchanges []*catalog.Exchange) []ExchangeStats {
	stats := make([]ExchangeStats, 0, len(exchanges))
	inspect(e, exchanges, func(x *catalog.Exchange) {
		s := ExchangeStats{Exchange: x, ExchangeCounters: x.ExchangeCounters, IDs: x.IDs.Len()}
		if x.Delays != nil {
			s.Delayed, s.Parked = x.Delays.Ready(), x.Delays.Parked()
		}
		stats = append(stats, s)
	})
	return stats
}

// ChannelStats is a channel at one moment.
type ChannelStats struct {
	queue.ChannelStats
	Confirming, Transactional bool
	Published, Confirmed      uint64
	Unconfirmed               int
}

// SessionStats is a session at one moment.
type SessionStats struct {
	Publisher bool           // it has published
	Blocked   bool           // and an alarm holds it up
	Channels  []ChannelStats // by number
}

// SessionStats returns the figures of those of the sessions that are still open, by their IDs.
func (e *Engine) SessionStats(ids []uint64) map[uint64]SessionStats {
	all := make(map[uint64]SessionStats, len(ids))
	inspect(e, ids, func(id uint64) {
		s := e.sessions[id]
		if s == nil {
			return
		}
		stats := SessionStats{Publisher: s.publisher, Blocked: s.told != ""}
		for _, ch := range s.channels {
			stats.Channels = append(stats.Channels, ChannelStats{
				ch.Stats(), ch.confirming, ch.transactional, ch.published, ch.answered, int(ch.confirmable - ch.answered),
			})
		}
		slices.SortFunc(stats.Channels, func(a, b ChannelStats) int { return cmp.Compare(a.Number, b.Number) })
		all[id] = stats
	})
	return all
}
