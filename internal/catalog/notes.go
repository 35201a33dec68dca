package catalog

import (
	"fmt"

	"github.com/warren/warren/internal/record"
)

type notes map[string]*record.Note

func (v *VHost) applyNote(r *record.Note) error {
	set := &v.notes
	if r.Queue != 0 {
		q := v.catalog.queues[r.Queue]
		if q == nil {
			return fmt.Errorf("a note is about queue number %d, which does not exist", r.Queue)
		}
		set = &q.notes
	}
	if r.Value == "" {
		delete(*set, r.Key)
		return nil
	}
	if *set == nil {
		*set = notes{}
	}
	(*set)[r.Key] = r
	return nil
}

// Notes returns the vhost's own notes, in no order. Do not change them.
func (v *VHost) Notes() []*record.Note {
	v.catalog.mu.RLock()
	defer v.catalog.mu.RUnlock()
	return values(v.notes)
}

// Notes returns the queue's notes, in no order. Do not change them.
func (q *Queue) Notes() []*record.Note {
	q.Host.catalog.mu.RLock()
	defer q.Host.catalog.mu.RUnlock()
	return values(q.notes)
}

func (set notes) appendTo(records []record.Record) []record.Record {
	for _, r := range set {
		records = append(records, r)
	}
	return records
}
