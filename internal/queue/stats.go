package queue

// Stats is a queue at one moment.
type Stats struct {
	Ready, Unacknowledged, Delayed, Parked Depth
	Persistent                             Depth // of all those, what survives a restart
	Consumers                              int
	// SoleConsumer is the tag of the exclusive or the single active consumer.
	SoleConsumer      string
	ExclusiveConsumer bool
	// OldestMillis is when the first ready message arrived, or 0 if there is
	// none. Just after a restart it is also 0 until that message has been read back.
	OldestMillis  int64
	OldestExpires bool  // that message has a time to live
	MemoryBytes   int64 // of its bookkeeping; bodies lie in memory that queues share
	Repeats       int64 // how often the oldest message that has come back has done so
	Options       Options
	Counters      Counters
}

// Stats returns the queue's figures. It may ask for a load.
func (q *Queue) Stats() Stats {
	s := Stats{
		Ready: q.Ready(), Unacknowledged: q.Unacknowledged(), Delayed: q.Delayed(), Parked: q.Parked(),
		Consumers: q.Consumers(), ExclusiveConsumer: q.consumers.exclusive,
		MemoryBytes: queueBytes, Options: q.options, Counters: q.Counters,
	}
	if c := q.consumers.single; c != nil {
		s.SoleConsumer = c.Tag
	} else if q.consumers.exclusive {
		s.SoleConsumer = q.consumers.first().Tag
	}
	for _, l := range q.lanes {
		if q.stored {
			s.Persistent.Messages += l.live.Len() - l.transient.Len()
			s.Persistent.Bytes += l.live.keptBytes
		}
		s.Repeats = max(s.Repeats, l.repeats())
		s.MemoryBytes += int64(laneBytes + len(l.window.pages)*pageSlots*slotBytes + len(l.runs)*runBytes)
		if l.ready.Len() == 0 {
			continue
		}
		if position := l.ready.Min(); !l.head.known || l.head.position != position {
			l.noteHead(position, l.fetch(position))
		}
		if t := l.head.timeMillis; t != 0 && (s.OldestMillis == 0 || t < s.OldestMillis) {
			s.OldestMillis, s.OldestExpires = t, l.head.due != Never
		}
	}
	return s
}

// Rough sizes, for Stats.MemoryBytes.
const (
	queueBytes = 1 << 10
	laneBytes  = 512
	runBytes   = 72
)

// ConsumerStats is a consumer at one moment.
type ConsumerStats struct {
	*Consumer
	IsActive bool
	Held     int
	// TimeoutMillis is how long it may hold a delivery; 0 is no limit.
	TimeoutMillis int64
	// SettledMillis is when it last settled a delivery, and BusyMillis when it
	// last went from holding none to holding one. Either is 0 for never.
	SettledMillis, BusyMillis int64
}

// ChannelStats is a channel at one moment.
type ChannelStats struct {
	Number                           uint16
	Prefetch, GlobalPrefetch         int
	Paused                           bool
	Unacknowledged, UncommittedAcks  int
	Delivered, Redelivered, AckCount uint64
	Consumers                        []ConsumerStats
}

// Stats returns the channel's figures.
func (ch *Channel) Stats() ChannelStats {
	s := ChannelStats{
		Number: ch.Number, Prefetch: ch.consumerPrefetch, GlobalPrefetch: ch.prefetch, Paused: ch.paused,
		Unacknowledged: ch.awaited, UncommittedAcks: len(ch.deferred),
		Delivered: ch.lastTag, Redelivered: ch.redelivered, AckCount: ch.acked,
	}
	for _, c := range ch.Subscriptions() {
		s.Consumers = append(s.Consumers, ConsumerStats{c, c.Active(), c.held, c.timeout(), c.settledMillis, c.busyMillis})
	}
	return s
}
