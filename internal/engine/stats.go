package engine

import (
	"github.com/warren/warren/internal/queue"
)

// Totals count what the broker has done since it started.
type Totals struct {
	Published              uint64
	Routed                 uint64 // copies
	Unroutable, Returned   uint64
	Confirmable, Confirmed uint64

	QueuesCreated, QueuesDeleted uint64
	// Queues sums the counters of all queues, deleted ones included.
	Queues queue.Counters
}
