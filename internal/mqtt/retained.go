package mqtt

import (
	"encoding/binary"
	"iter"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/record"
)

const (
	maxRetainedMessageBytes = 1 << 20
	// levelBytes is about what the index takes for each level of a topic.
	levelBytes = 100
	// sweepMillis is the least time between two searches for expired messages.
	sweepMillis = 1000
	timeBytes   = 8
)

// retained is an index, by topic, of the notes that hold a vhost's retained messages.
type retained struct {
	// mu guards the fields below, and is held until the change is submitted. So
	// the log has changes in this order, and no subscriber gets a retained
	// message after a newer one. It ranks above the engine's lock.
	mu           sync.Mutex
	root         level
	bytes, limit int64
	sweepAt      int64    // in milliseconds: nothing expires earlier
	expired      []string // topics whose notes are still to be removed
}

type level struct {
	value     string // that of its note, or empty
	dueMillis int64
	below     map[string]*level
}

func cost(topic, value string) int64 {
	if value == "" {
		return 0
	}
	return int64(len(topic) + len(value) + levelBytes*(2+strings.Count(topic, "/")))
}

func (r *retained) load(notes []*record.Note, limit int64) {
	r.limit, r.sweepAt = limit, math.MaxInt64
	for _, n := range notes {
		if topic, ok := strings.CutPrefix(n.Key, retainedNote); ok {
			r.set(topic, n.Value)
		}
	}
}

// hold locks the retained messages. Its result submits what the client has done, and unlocks them.
func (r *retained) hold(c *broker.Client) (release func()) {
	r.mu.Lock()
	return func() {
		defer r.mu.Unlock()
		c.Submit()
	}
}

// decode returns a note's message, when it was published, and when it expires.
func decode(value string) (p packet.Publish, timeMillis, dueMillis int64) {
	if b := []byte(value); len(b) > timeBytes {
		if p, err := thaw(b[timeBytes:]); err == nil {
			timeMillis, dueMillis = int64(binary.BigEndian.Uint64(b)), math.MaxInt64
			if f, expires := p.Properties.Get(packet.MessageExpiry); expires {
				dueMillis = timeMillis + int64(f.Number)*1000
			}
			return p, timeMillis, dueMillis
		}
	}
	return p, 0, 0
}

// prepare returns the value to store for a message, if there is room for it.
func (r *retained) prepare(p *packet.Publish) (string, error) {
	if len(p.Payload) == 0 {
		return "", nil
	}
	if size := len(p.Payload) + len(p.Properties); size > maxRetainedMessageBytes {
		return "", packet.Errorf(packet.QuotaExceeded, "the message has %d bytes, and one that is retained may have %d", size, maxRetainedMessageBytes)
	}
	now := time.Now().UnixMilli()
	topic, value := string(p.Topic), string(freeze(binary.BigEndian.AppendUint64(nil, uint64(now)), *p))
	if now >= r.sweepAt {
		r.sweep(now)
	}
	if growth := cost(topic, value) - cost(topic, r.get(topic)); growth > 0 && r.bytes+growth > r.limit {
		return "", packet.Errorf(packet.QuotaExceeded, "the retained messages have reached %d bytes; clear some, or raise mqtt.max_retained_size", r.limit)
	}
	return value, nil
}

// store keeps a value that prepare has returned, and returns how many notes that took.
func (r *retained) store(ch *broker.Channel, topic, value string) (notes uint64) {
	for _, gone := range r.expired {
		ch.Note(nil, retainedNote+gone, "")
	}
	notes, r.expired = uint64(len(r.expired))+1, nil
	r.set(topic, value)
	ch.Note(nil, retainedNote+topic, value)
	return notes
}

func (r *retained) sweep(now int64) {
	next, from := int64(math.MaxInt64), len(r.expired)
	r.root.all(func(l *level) bool {
		if l.dueMillis > now {
			next = min(next, l.dueMillis)
		} else if p, _, _ := decode(l.value); len(p.Topic) > 0 {
			r.expired = append(r.expired, string(p.Topic))
		}
		return true
	})
	for _, topic := range r.expired[from:] {
		r.set(topic, "")
	}
	r.sweepAt = max(next, now+sweepMillis)
}

func (r *retained) get(topic string) string {
	l := &r.root
	for name := range strings.SplitSeq(topic, "/") {
		if l = l.below[name]; l == nil {
			return ""
		}
	}
	return l.value
}

func (r *retained) set(topic, value string) {
	_, _, due := decode(value)
	if value != "" {
		r.sweepAt = min(r.sweepAt, max(due, time.Now().UnixMilli()+sweepMillis))
	}
	r.bytes += cost(topic, value) - cost(topic, r.root.set(topic, value, due))
}

// set returns the old value, and leaves no level with nothing in or below it.
func (l *level) set(topic, value string, dueMillis int64) (old string) {
	name, rest, deeper := strings.Cut(topic, "/")
	next := l.below[name]
	if next == nil {
		next = &level{}
		put(&l.below, name, next)
	}
	if deeper {
		old = next.set(rest, value, dueMillis)
	} else {
		old, next.value, next.dueMillis = next.value, value, dueMillis
	}
	if next.value == "" && len(next.below) == 0 {
		delete(l.below, name)
	}
	return old
}

// all yields the levels with a message, from l down, and reports whether to go on.
func (l *level) all(yield func(*level) bool) bool {
	if l.value != "" && !yield(l) {
		return false
	}
	for _, next := range l.below {
		if !next.all(yield) {
			return false
		}
	}
	return true
}

// match is all for the levels below l that a filter matches.
func (l *level) match(filter string, top bool, yield func(*level) bool) bool {
	name, rest, deeper := strings.Cut(filter, "/")
	enter := func(next *level) bool {
		switch {
		case name == "#":
			return next.all(yield)
		case deeper:
			return next.match(rest, false, yield)
		}
		return next.value == "" || yield(next)
	}
	if name != "+" && name != "#" {
		next := l.below[name]
		return next == nil || enter(next)
	}
	if name == "#" && l.value != "" && !yield(l) {
		return false
	}
	for name, next := range l.below {
		if (!top || !isReserved(name)) && !enter(next) {
			return false
		}
	}
	return true
}

// matchesAny takes the lock itself.
func (r *retained) matchesAny(filter string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.root.match(filter, true, func(*level) bool { return false })
}

// matching yields the messages that a filter matches, each with what is left of its expiry interval.
func (r *retained) matching(filter string) iter.Seq[packet.Publish] {
	return func(yield func(packet.Publish) bool) {
		now := time.Now().UnixMilli()
		r.root.match(filter, true, func(l *level) bool {
			if l.dueMillis <= now {
				return true
			}
			p, published, due := decode(l.value)
			var aged packet.Properties
			for f := range p.Properties.All() {
				if f.ID == packet.MessageExpiry {
					f.Number = secondsLeft(due-published, now-published)
				}
				aged = aged.Append(f)
			}
			p.Properties = aged
			return yield(p)
		})
	}
}
