package engine

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/segment"
)

// Place is where a message is in its queue. Browsing goes by status, then by
// falling priority, then by position.
type Place struct {
	Status   queue.Status
	Priority uint8
	Position uint64
}

// Selection says where browsing starts.
type Selection struct {
	Statuses []queue.Status // none means all
	From     *Place         // it starts here or at the next message, if set
	Skip     int            // and passes over this many, without reading them
}

// Found is a message met while browsing. Message is valid during the call that gets it.
type Found struct {
	Place
	queue.Details
	Message message.Message
}

// Delays returns the hidden queue of the messages that an exchange holds back, or nil.
func (e *Engine) Delays(x *catalog.Exchange) *catalog.Queue {
	e.mu.Lock()
	defer e.mu.Unlock()
	return x.Delays
}

// Browse visits the messages that a queue has now, until visit returns false.
// It changes nothing, and takes the lock only briefly for every few thousand.
// Messages in damaged blocks are passed over.
func (e *Engine) Browse(q *catalog.Queue, s Selection, visit func(*Found) bool) error {
	var parts []queue.Part
	e.mu.Lock()
	for status := range queue.Statuses {
		if len(s.Statuses) == 0 || slices.Contains(s.Statuses, status) {
			parts = append(parts, q.Parts(status)...)
		}
	}
	e.mu.Unlock()

	for i := range parts {
		p := &parts[i]
		if from := s.From; from != nil {
			switch cmp.Or(cmp.Compare(p.Status, from.Status), cmp.Compare(from.Priority, p.Priority)) {
			case -1:
				continue
			case 0:
				dropBelow(&p.Positions, from.Position)
			}
		}
		if skip := min(s.Skip, p.Positions.Len()); skip > 0 {
			s.Skip -= skip
			dropBelow(&p.Positions, uint64(sort.Search(int(p.Positions.End()), func(end int) bool {
				return p.Positions.CountIn(0, uint64(end)) >= skip
			})))
		}
		for p.Positions.Len() > 0 {
			if more, err := e.browseStretch(p, visit); !more {
				return err
			}
		}
	}
	return nil
}

func dropBelow(set *positions.Set, position uint64) {
	below := positions.Range(0, position)
	set.Subtract(&below)
}

func (e *Engine) browseStretch(p *queue.Part, visit func(*Found) bool) (more bool, err error) {
	var r *segment.Reader
	e.filesMu.RLock()
	e.mu.Lock()
	s := p.Stretch()
	e.mu.Unlock()
	if s.Run != nil {
		r, err = segment.Open(e.fs, *s.Run) // once it is open, the file may be deleted
	}
	e.filesMu.RUnlock()
	defer dropBelow(&p.Positions, s.End)

	found := Found{Place: Place{Status: p.Status, Priority: p.Priority}}
	more = true
	offer := func(position uint64, m message.Message, _ int64) bool {
		if more && position < s.End && p.Positions.Contains(position) {
			found.Position, found.Details, found.Message = position, s.Details[position], m
			more = visit(&found)
		}
		return more
	}
	for _, span := range s.Fresh {
		for position, rest := span.First, span.Messages; rest.Size > 0; position++ {
			offer(position, rest.Next().Message(), 0)
		}
		span.Messages.Chunk.Release()
	}
	if damage, ok := errors.AsType[*segment.Damage](err); ok {
		e.noteDamage(damage)
		return true, nil
	}
	if r != nil {
		r.SkipTo(p.Positions.Min())
		r.StopAt(s.End)
		wanted := p.Positions.Within(0, s.End)
		err = errors.Join(r.Each(e.Pool, &wanted, offer, e.noteDamage), r.Close())
	}
	return more && err == nil, err
}
