package admin

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// Loss counts the messages that would go at once: by their cause, unless they go with their queue, and again by their fate.
type Loss struct {
	Messages int `json:"messages"`

	ByTTL    int `json:"by_ttl"`
	ByLength int `json:"by_length"`
	ByBytes  int `json:"by_bytes"`

	Dropped      int `json:"dropped"`
	DeadLettered int `json:"dead_lettered"`
	Parked       int `json:"parked"`
}

// forecaster follows a queue that has been given new options: it expires
// what is due, and then drops the oldest of the lowest priority until the limits hold.
type forecaster struct {
	Loss
	catalog.Effect
	engine    *engine.Engine
	nowMillis int64
	arena     message.Arena
	route     catalog.Route

	left  queue.Depth
	lanes [math.MaxUint8 + 1]bool // the priorities that have messages left
}

func (a *Admin) forecast(ctx context.Context, e catalog.Effect, ready queue.Depth) (Loss, error) {
	f := &forecaster{Effect: e, engine: a.engine, nowMillis: time.Now().UnixMilli(), arena: message.Arena{Pool: a.engine.Pool}, left: ready}
	defer f.arena.Reset()
	if e.After.MessageTTLMillis >= e.Before.MessageTTLMillis {
		if !f.over() {
			return Loss{}, nil
		}
		if n := ready.Messages - int(e.After.MaxLength); e.After.MaxLengthBytes >= ready.Bytes && !e.After.DeadLetters {
			return Loss{Messages: n, ByLength: n, Dropped: n}, nil // no need to read them
		}
	}
	err := f.expire(ctx)
	for priority, used := range f.lanes {
		if used && err == nil && f.over() {
			err = f.trim(ctx, uint8(priority))
		}
	}
	return f.Loss, err
}

func (f *forecaster) over() bool {
	return f.After.Overflow == queue.DropHead && (int64(f.left.Messages) > f.After.MaxLength || f.left.Bytes > f.After.MaxLengthBytes)
}

func (f *forecaster) browse(ctx context.Context, priority uint8, visit func(*engine.Found) bool) error {
	ready := engine.Selection{Statuses: []queue.Status{queue.Ready}, From: &engine.Place{Priority: priority}}
	err := f.engine.Browse(f.Queue, ready, func(m *engine.Found) bool { return ctx.Err() == nil && visit(m) })
	return cmp.Or(err, ctx.Err())
}

func (f *forecaster) expire(ctx context.Context) error {
	f.left = queue.Depth{}
	return f.browse(ctx, math.MaxUint8, func(m *engine.Found) bool {
		if f.After.DueMillis(m.Message) <= f.nowMillis {
			f.lose(&f.ByTTL, m.Message, record.Expired)
		} else {
			f.left.Messages, f.left.Bytes, f.lanes[m.Priority] = f.left.Messages+1, f.left.Bytes+int64(m.Message.BodySize()), true
		}
		return true
	})
}

func (f *forecaster) trim(ctx context.Context, priority uint8) error {
	return f.browse(ctx, priority, func(m *engine.Found) bool {
		if m.Priority == priority && f.After.DueMillis(m.Message) > f.nowMillis {
			cause := &f.ByBytes
			if int64(f.left.Messages) > f.After.MaxLength {
				cause = &f.ByLength
			}
			f.lose(cause, m.Message, record.MaxLength)
			f.left.Messages, f.left.Bytes = f.left.Messages-1, f.left.Bytes-int64(m.Message.BodySize())
		}
		return m.Priority == priority && f.over()
	})
}

func (f *forecaster) lose(cause *int, m message.Message, reason record.Reason) {
	f.Messages++
	*cause++
	*f.fate(m, reason)++
}

// fate returns the count that a dead message belongs in.
func (f *forecaster) fate(m message.Message, reason record.Reason) *int {
	o, v := &f.After, f.Queue.Host
	switch {
	case !o.DeadLetters:
		return &f.Dropped
	case v.Exchange(o.DeadLetterExchange) == nil:
		if o.AtLeastOnce || reason != record.MaxLength {
			return &f.Parked
		}
		return &f.Dropped
	}
	death := message.Death{
		Queue: f.Queue.Name, Reason: reason.String(), TimeMillis: f.nowMillis,
		Exchange: o.DeadLetterExchange, Rekey: o.RekeysDeadLetters, Key: o.DeadLetterKey,
	}
	letter, _ := death.Apply(&f.arena, m)
	v.Route(&f.route, letter.Message())
	f.arena.Reset()
	switch {
	case slices.ContainsFunc(f.route.Queues, func(q *catalog.Queue) bool { return q != f.Queue }):
		return &f.DeadLettered
	case len(f.route.Queues) == 0 && o.AtLeastOnce:
		return &f.Parked
	}
	return &f.Dropped
}
