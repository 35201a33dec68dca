package engine

import (
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// CheckEdit validates new arguments for a queue.
func CheckEdit(q *catalog.Queue, arguments wire.Table) error {
	r := *q.Definition()
	if r.Arguments = arguments; queue.TypeOf(arguments, r.Type) != r.Type {
		return wire.Errorf(wire.PreconditionFailed, "the type of %v cannot be changed; declare another queue and move the messages", q)
	}
	return queue.CheckArguments(&r)
}

// EditQueue replaces a queue's arguments and keeps its messages, to which the new ones apply.
func (s *Session) EditQueue(name string, arguments wire.Table) error {
	var edited *record.Queue
	err := s.decide(true, func() (bool, error) {
		q := s.VHost.Queue(name)
		if q == nil {
			return false, s.VHost.NoQueue(name)
		}
		if err := CheckEdit(q, arguments); err != nil {
			return false, err
		}
		s.engine.change(&record.Edit{Queue: q.ID, Arguments: arguments}, q.Stored())
		edited = q.Definition()
		return q.Logged(), nil
	})
	if edited != nil {
		s.engine.reportUnknownArguments(edited)
	}
	return err
}
