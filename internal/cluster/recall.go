package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

const (
	// recallBytes is how much one read of the journal brings. It may pass over as much again to find its start.
	recallBytes = 8 << 20
	// spareJournalBytes are kept though a checkpoint covers them, for the followers of a new leader.
	spareJournalBytes = 32 << 20
)

// inMemory returns entries from lo on and before hi, or nil if the first has to be recalled.
func (s *store) inMemory(lo, hi uint64, limitBytes int64) []*pb.Entry {
	for _, run := range [...][]*pb.Entry{s.tail, s.recalled[0], s.recalled[1]} {
		if len(run) == 0 || lo < run[0].GetIndex() || lo > run[len(run)-1].GetIndex() {
			continue
		}
		run = run[lo-run[0].GetIndex():]
		count := 1
		for limitBytes -= sizeOf(run[0]); count < len(run) && uint64(count) < hi-lo; count++ {
			if limitBytes -= sizeOf(run[count]); limitBytes < 0 {
				break
			}
		}
		return slices.Clone(run[:count])
	}
	return nil
}

// recall is a read of the journal, which needs no lock while its entries are retained.
type recall struct {
	disk   vfs.FS
	replay journal.Replay
	lo, hi uint64
	terms  []termRun
}

// planRecall is for entries that are not in the tail, and so have been synced.
func (s *store) planRecall(lo uint64) *recall {
	return &recall{
		disk: s.disk, replay: journal.Replay{Salt: s.salt, From: s.markOf(lo)},
		lo: lo, hi: s.last + 1 - uint64(len(s.tail)), terms: slices.Clone(s.terms),
	}
}

var errEnough = errors.New("enough has been read")

func (r *recall) run() (found []*pb.Entry, err error) {
	var size int64
	r.replay.Apply = func(write []byte) error {
		_, entries, err := parseWrite(write)
		for _, e := range entries {
			// An index and a term name one entry, so this passes over those that were superseded.
			if r.lo < r.hi && e.GetIndex() == r.lo && e.GetTerm() == termAt(r.terms, r.lo) {
				e.Data = bytes.Clone(e.GetData())
				found, size, r.lo = append(found, e), size+sizeOf(e), r.lo+1
			}
		}
		if r.lo == r.hi || size >= recallBytes {
			return errEnough
		}
		return err
	}
	switch _, err = r.replay.Run(r.disk); {
	case errors.Is(err, errEnough):
		return found, nil
	case err == nil:
		err = fmt.Errorf("entry %d of the cluster's log is not in the journal", r.lo)
	case vfs.IsExhausted(err):
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", engine.ErrDamaged, err)
}

func (s *store) placeOf(index uint64) int {
	return sort.Search(len(s.places), func(i int) bool { return s.places[i].index > index }) - 1
}

// markOf returns where to read from for the entries from an index on.
func (s *store) markOf(index uint64) journal.Mark { return s.resolve(s.places[s.placeOf(index)]) }

func (s *store) resolve(p place) journal.Mark {
	if p.mark.Generation == 0 {
		return s.journal.Mark(p.mark.Index)
	}
	return p.mark
}

// compact gives up the entries before a checkpoint's mark, but for a few and, within
// a budget, for those from wanted on. It returns the mark before which no file is needed.
func (s *store) compact(mark journal.Mark, wanted uint64, budgetBytes int64) journal.Mark {
	from := s.placeOf(wanted)
	for i, p := range s.places {
		if behind := s.bytes - p.bytes; behind <= budgetBytes && (behind <= spareJournalBytes || i >= from) {
			mark.Generation = min(mark.Generation, s.resolve(p).Generation)
			break
		}
	}
	s.places = slices.DeleteFunc(s.places, func(p place) bool { return s.resolve(p).Generation < mark.Generation })
	s.first = max(s.first, s.places[0].index)
	return mark
}
