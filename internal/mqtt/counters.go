package mqtt

import (
	"sync/atomic"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/mqtt/packet"
)

// Count is one of the things that the engine counts for all protocols together.
type Count uint8

// The counts.
const (
	Received Count = iota
	Confirmable
	Confirmed
	Routed // copies
	Unroutable
	Delivered // to a consumer that acknowledges
	DeliveredAtMostOnce
	Redelivered
	Acknowledged
	countKinds
)

// upkeep stands for a version, for what the engine counts but no client has sent: notes, replays and wills.
const upkeep packet.Version = 0

// Counters are MQTT's share of the engine's counts. They outlast a server. The zero value is ready.
type Counters struct {
	byVersion [packet.V5 + 1][countKinds]atomic.Uint64
	inUse     atomic.Bool
}

// InUse reports whether there has been a server.
func (c *Counters) InUse() bool { return c.inUse.Load() }

// Of returns a count for the clients of one version.
func (c *Counters) Of(v packet.Version, count Count) uint64 { return c.byVersion[v][count].Load() }

// Total returns all of a count that is due to MQTT.
func (c *Counters) Total(count Count) (total uint64) {
	for v := range c.byVersion {
		total += c.byVersion[v][count].Load()
	}
	return total
}

// tally gathers one goroutine's counts for a batch.
type tally [countKinds]uint32

func (t *tally) published(ch *broker.Channel) {
	t[Received]++
	if copies := ch.Copies(); copies > 0 {
		t[Routed] += uint32(copies)
	} else {
		t[Unroutable]++
	}
}

// drain adds a tally and clears it.
func (c *Counters) drain(v packet.Version, t *tally) {
	for count, n := range t {
		if n > 0 {
			c.byVersion[v][count].Add(uint64(n))
		}
	}
	*t = tally{}
}

func (c *Counters) addNotes(n uint64) {
	if n > 0 {
		c.drain(upkeep, &tally{Confirmable: uint32(n), Confirmed: uint32(n)})
	}
}

// Versions returns the versions, each with RabbitMQ's name for it in connections and in metrics.
func Versions() []VersionNames {
	return []VersionNames{{packet.V31, "MQTT 3-1-0", "mqtt310"}, {packet.V311, "MQTT 3-1-1", "mqtt311"}, {packet.V5, "MQTT 5-0", "mqtt50"}}
}

// VersionNames are the names of a version.
type VersionNames struct {
	Version         packet.Version
	Protocol, Label string
}
