package record

import (
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/segment"
)

// Checkpoint opens a manifest.
type Checkpoint struct {
	Salt        uint64       // of the journal
	Mark        journal.Mark // the manifest holds the state at this place
	Clean       bool         // the broker stopped here
	LastQueue   uint64
	LastSegment uint64
}

func (*Checkpoint) kind() kind { return kindCheckpoint }
func (r *Checkpoint) fields(c *codec) {
	number(c, &r.Salt)
	number(c, &r.Mark.Index)
	number(c, &r.Mark.Generation)
	c.flag(&r.Clean)
	number(c, &r.LastQueue)
	number(c, &r.LastSegment)
}

// Replica follows the Checkpoint in the manifest of a cluster's node, whose
// journal holds the cluster's log and not the engine's entries themselves.
type Replica struct {
	Index uint64 // of the last entry of that log which the manifest covers
	State string // the node's and the cluster's there, as JSON
}

func (*Replica) kind() kind { return kindReplica }
func (r *Replica) fields(c *codec) {
	number(c, &r.Index)
	c.text(&r.State)
}

// Segment lists a file that the manifest's runs refer to.
type Segment struct {
	ID   uint64
	Size int64
}

func (*Segment) kind() kind { return kindSegment }
func (r *Segment) fields(c *codec) {
	number(c, &r.ID)
	number(c, &r.Size)
}

// Lane restores a lane with all its messages active. Move and Returns records follow it.
type Lane struct {
	LaneID
	Next      uint64 // the position of the next message
	Delivered uint64 // messages below it may have been delivered
	MayExpire bool   // some message has a time to live of its own
	Live      positions.Set
	BodyBytes int64
	Runs      []segment.Run
}

func (*Lane) kind() kind { return kindLane }
func (r *Lane) fields(c *codec) {
	c.lane(&r.LaneID)
	c.position(&r.Next)
	c.position(&r.Delivered)
	c.flag(&r.MayExpire)
	c.set(&r.Live)
	number(c, &r.BodyBytes)
	list(c, &r.Runs, func(c *codec, run *segment.Run) {
		number(c, &run.File)
		c.position(&run.IndexOffset)
		number(c, &run.IndexBytes)
		number(c, &run.IndexSum)
		c.position(&run.First)
		c.position(&run.End)
		number(c, &run.Count)
		number(c, &run.Bytes)
		number(c, &run.BodyBytes)
	})
}

// Deadlines follows a Lane in which messages have times to live of their own.
type Deadlines struct {
	LaneID
	LatestMillis int64 // no message is due later
	Spans        []Deadline
}

// Deadline says that no message of a span of positions expires before a time.
type Deadline struct {
	First     uint64
	DueMillis int64
	Count     uint32
}

// End returns the position after the span's last.
func (d Deadline) End() uint64 { return d.First + uint64(d.Count) }

func (*Deadlines) kind() kind { return kindDeadlines }
func (r *Deadlines) fields(c *codec) {
	c.lane(&r.LaneID)
	number(c, &r.LatestMillis)
	list(c, &r.Spans, func(c *codec, d *Deadline) {
		c.position(&d.First)
		number(c, &d.Count)
		number(c, &d.DueMillis)
	})
}
