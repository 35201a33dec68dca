package admin

import (
	"context"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
)

// progressInterval is how often a long job reports.
const progressInterval = 200 * time.Millisecond

// Action is what a repair does with a message.
type Action string

// The actions.
const (
	// Replay sends a dead letter back to the queue that it last died in, makes a
	// parked or delayed message ready, and has an exchange route one early.
	Replay Action = "replay"
	Move   Action = "move"
	Delete Action = "delete"
)

// RepairRequest says which messages to act on. It needs a condition, or All.
type RepairRequest struct {
	Filter
	All    bool   `json:"all,omitempty"`
	Limit  int    `json:"limit,omitempty"`       // only the first so many; 0 is no limit
	Target string `json:"destination,omitempty"` // the queue, for Move
	// DryRun only counts Matched and Held.
	DryRun bool `json:"dry_run,omitempty"`
}

// RepairResult is how far a repair has come.
type RepairResult struct {
	Total   int `json:"total"` // the most that it may have to scan
	Scanned int `json:"scanned"`
	Matched int `json:"matched"` // and not held by a consumer
	Done    int `json:"done"`

	// The rest were left as they are.

	Held     int `json:"held"`      // by a consumer; release them first
	Gone     int `json:"gone"`      // consumed meanwhile, or an id that names nothing
	NoTarget int `json:"no_target"` // they have no queue to go back to
	Refused  int `json:"refused"`   // their target is full
}

// RepairProgress is a report of a repair. The last has Finished or Error.
type RepairProgress struct {
	RepairResult
	Finished bool   `json:"finished"`
	Error    string `json:"error,omitempty"`
}

func (r RepairResult) plus(moved engine.Result) RepairResult {
	r.Done, r.Gone, r.NoTarget, r.Refused = r.Done+moved.Done, r.Gone+moved.Gone, r.NoTarget+moved.NoTarget, r.Refused+moved.Refused
	return r
}

func (r *RepairRequest) check(action Action) error {
	switch {
	case r.IsZero() && !r.All:
		return invalid("say which messages to %s: give ids or a condition, or ask for all", action)
	case !r.IsZero() && r.All:
		return invalid("ask for all messages or give conditions, not both")
	case (action == Move) != (r.Target != ""):
		return invalid("a move needs a destination, and nothing else takes one")
	case r.Limit < 0:
		return invalid("the limit must be 0 or more")
	}
	return nil
}

// Repair replays, moves or deletes messages that a source has now, each
// atomically, and returns when that is durable. What is done before an error
// or the end of ctx stays done, and is in the result. progress may be nil.
func (u *Actor) Repair(ctx context.Context, s Source, action Action, r RepairRequest, progress func(RepairResult)) (RepairResult, error) {
	how, known := map[Action]engine.Action{Replay: engine.Replay, Move: engine.Move, Delete: engine.Delete}[action]
	if !known {
		return RepairResult{}, invalid("the action must be %s, %s or %s", Replay, Move, Delete)
	}
	if err := r.check(action); err != nil {
		return RepairResult{}, err
	}
	search, err := r.compile()
	if err != nil {
		return RepairResult{}, err
	}
	job := &repair{request: r, search: search, progress: progress}
	err = u.visit(s.VHost, func(c *broker.Client) error {
		job.Total = u.countMessages(s).sum(search.statuses)
		return job.run(ctx, c, s, how)
	})
	if job.Done > 0 {
		u.audit("repaired messages", "vhost", s.VHost, s.kind(), s.Name, "action", action, "destination", r.Target, "messages", job.Done)
	}
	if err != nil && job.Scanned == 0 {
		return RepairResult{}, err
	}
	return job.RepairResult, err
}

type repair struct {
	RepairResult
	request  RepairRequest
	search   *search
	moved    engine.Result // in the present leg
	progress func(RepairResult)
	reported time.Time
}

func (j *repair) run(ctx context.Context, c *broker.Client, s Source, how engine.Action) error {
	for _, l := range j.search.legs(firstPlace(), 0) {
		moved, err := c.Relocate(ctx, s.inVHost(), engine.Relocation{
			Selection: l.Selection, Action: how, Target: j.request.Target,
			Choose: func(f *engine.Found) (chosen, more bool) {
				if !l.covers(f) {
					return false, false
				}
				return j.choose(f), !j.satisfied()
			},
			Progress: func(moved engine.Result) { j.moved = moved; j.report() },
		})
		if j.RepairResult, j.moved = j.plus(moved), (engine.Result{}); err != nil || j.satisfied() {
			return err
		}
	}
	j.Gone += len(j.search.unseen)
	return nil
}

func (j *repair) satisfied() bool { return j.request.Limit > 0 && j.Matched == j.request.Limit }

func (j *repair) choose(f *engine.Found) bool {
	if j.Scanned++; j.Scanned%256 == 0 {
		j.report()
	}
	switch {
	case !j.search.picks(f):
		return false
	case f.Status == queue.Unacknowledged:
		j.Held++
		return false
	}
	j.Matched++
	return !j.request.DryRun
}

func (j *repair) report() {
	if j.progress != nil && time.Since(j.reported) >= progressInterval {
		j.progress(j.plus(j.moved))
		j.reported = time.Now()
	}
}

// Holder picks the consumers that meet all of its conditions. It needs one, or All.
type Holder struct {
	Connection string `json:"connection,omitempty"` // its name
	Channel    uint16 `json:"channel,omitempty"`    // of that connection
	Tag        string `json:"consumer_tag,omitempty"`
	All        bool   `json:"all,omitempty"`
}

// ReleaseMessages requeues what some consumers of a queue hold, cancels those consumers, and returns how many messages that was.
func (u *Actor) ReleaseMessages(vhost, name string, h Holder) (released int, err error) {
	switch {
	case h.Channel != 0 && h.Connection == "":
		return 0, invalid("a channel's number needs the name of its connection")
	case h.All == (h.Connection != "" || h.Tag != ""):
		return 0, invalid("say whose messages to release: give a consumer tag or a connection, or else ask for all")
	}
	err = u.visit(vhost, func(c *broker.Client) (err error) {
		holder := engine.Holder{Channel: h.Channel, Tag: h.Tag}
		if h.Connection != "" {
			named := keep(u.admin.broker.Clients(), func(other *broker.Client) bool { return other.Name == h.Connection && other.VHost == vhost })
			if len(named) == 0 {
				return missing("connection", h.Connection)
			}
			holder.Session = named[0].SessionID()
		}
		if released, err = c.Release(name, holder); err != nil {
			return err
		}
		return c.Sync()
	})
	if released > 0 {
		u.audit("released messages", "vhost", vhost, "queue", name, "connection", h.Connection, "consumer", h.Tag, "messages", released)
	}
	return released, err
}
