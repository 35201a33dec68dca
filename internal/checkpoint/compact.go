package checkpoint

import (
	"cmp"
	"errors"
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
)

const (
	// RewriteBytes is about the most that one compaction copies, which bounds
	// both its time and the disk space that it needs.
	RewriteBytes = 32 << 20

	// Many queues with a backlog each get a short run from every checkpoint.
	// Merging those keeps their number, and so memory, from growing with time.
	shortRunBytes      = 1 << 20
	shortRunIndexBytes = 2 << 10
	mergeFloorBytes    = 4 << 10
	runsPerMerge       = 8
)

// Compaction is the outcome of Compact.
type Compaction struct {
	Again  bool              // there is more to do than one round takes on
	Damage []*segment.Damage // in files not known to be damaged before
}

// Prune drops the runs that hold no live message.
func Prune(state *State) {
	for _, l := range state.Lanes {
		dead := func(r segment.Run) bool { return l.Live.CountIn(r.First, r.End) == 0 }
		if slices.ContainsFunc(l.Runs, dead) {
			l.Runs = slices.DeleteFunc(slices.Clone(l.Runs), dead)
		}
	}
}

// Compact copies the live messages of sparse or damaged files, and of short
// runs, to a new segment. Sparse files are left alone while they waste less
// than slackBytes. On an error the state is as it was.
func (s *Store) Compact(state *State, slackBytes int64) (c Compaction, err error) {
	var victims map[uint64]bool
	var budget int64
	victims, budget, c.Again = s.chooseVictims(state, slackBytes)
	mergeFrom, work := make([]int, len(state.Lanes)), len(victims) > 0
	for i, l := range state.Lanes {
		from, bytes := mergeable(l.Runs)
		if budget <= 0 {
			from = len(l.Runs)
		}
		mergeFrom[i], budget, work = from, budget-bytes, work || from < len(l.Runs)
	}
	if !work {
		return c, nil
	}

	files := &openFiles{FS: s.fs, open: map[string]vfs.File{}}
	defer files.close()
	rewritten := make([][]segment.Run, len(state.Lanes))
	err = s.writeSegment(func(w *segment.Writer) (kept bool, err error) {
		for i, l := range state.Lanes {
			if mergeFrom[i] == len(l.Runs) && !slices.ContainsFunc(l.Runs, func(r segment.Run) bool { return victims[r.File] }) {
				rewritten[i] = l.Runs
				continue
			}
			rewritten[i] = make([]segment.Run, 0, mergeFrom[i]+1)
			for at, run := range l.Runs {
				if at < mergeFrom[i] && !victims[run.File] {
					rewritten[i] = append(append(rewritten[i], w.EndLane()...), run)
					continue
				}
				kept = kept || l.Keeps(run.First, run.End)
				if err := s.copyRun(files, w, l, run, &c); err != nil {
					return false, err
				}
			}
			rewritten[i] = append(rewritten[i], w.EndLane()...)
		}
		return kept, nil
	})
	if err != nil {
		return Compaction{}, err
	}
	for i, l := range state.Lanes {
		l.Runs = rewritten[i]
	}
	return c, nil
}

// mergeable returns where a lane's trailing short runs begin, if there are
// enough to merge, and their size. A run joins only newer ones that weigh half
// as much together, so a message is copied a logarithmic number of times.
func mergeable(runs []segment.Run) (from int, bytes int64) {
	for from = len(runs); from > 0; from-- {
		r := runs[from-1]
		if r.Bytes >= shortRunBytes || r.IndexBytes >= shortRunIndexBytes ||
			from < len(runs) && int64(r.Bytes) > max(2*bytes, mergeFloorBytes) {
			break
		}
		bytes += int64(r.Bytes)
	}
	if len(runs)-from < runsPerMerge {
		return len(runs), 0
	}
	return from, bytes
}

// chooseVictims returns the files to empty, sparsest first, and the budget that is left.
func (s *Store) chooseVictims(state *State, slackBytes int64) (victims map[uint64]bool, budget int64, more bool) {
	live := map[uint64]float64{}
	var meter pace.Meter
	for _, l := range state.Lanes {
		meter.Spend((1 + len(l.Runs)) * pace.StepBytes)
		estimateLive(l, live)
	}
	var sparse []uint64
	var waste float64
	for id, bytes := range live {
		if size := float64(s.sizes[id]); bytes < size/2 {
			sparse, waste = append(sparse, id), waste+size-bytes
		}
	}
	if waste < float64(slackBytes) {
		sparse = nil
	}
	density := func(id uint64) float64 { return live[id] / float64(s.sizes[id]) }
	slices.SortFunc(sparse, func(a, b uint64) int { return cmp.Or(cmp.Compare(density(a), density(b)), cmp.Compare(a, b)) })
	for id := range live {
		if s.isDamaged(id) {
			sparse = append(sparse, id)
		}
	}

	victims, budget = map[uint64]bool{}, RewriteBytes
	for _, id := range sparse {
		if budget <= 0 {
			return victims, budget, true
		}
		victims[id] = true
		budget -= min(int64(live[id]), s.sizes[id])
	}
	return victims, budget, false
}

// estimateLive adds the bytes that a lane still needs to each of its files. A
// run knows only its average size, but the lane knows its bodies' total, and
// that corrects the runs that are partly dead.
func estimateLive(l *queue.Snapshot, live map[uint64]float64) {
	shares := make([]float64, len(l.Runs))
	actual, estimated := float64(l.BodyBytes), 0.0
	for i, r := range l.Runs {
		if shares[i] = float64(l.Live.CountIn(r.First, r.End)) / float64(r.Count); shares[i] >= 1 {
			actual -= float64(r.BodyBytes)
		} else {
			estimated += shares[i] * float64(r.BodyBytes)
		}
	}
	for i, r := range l.Runs {
		body := float64(r.BodyBytes)
		if shares[i] < 1 && estimated > 0 {
			body *= shares[i] * max(actual, 0) / estimated
		}
		live[r.File] += body + shares[i]*float64(r.Bytes-r.BodyBytes+2*r.IndexBytes)
	}
}

// copyRun leaves damaged blocks out. Their queue counts them as lost when it gets to them.
func (s *Store) copyRun(files vfs.FS, w *segment.Writer, l *queue.Snapshot, run segment.Run, c *Compaction) error {
	return s.readRun(files, l, run,
		func(position uint64, m message.Message, offset int64) {
			w.Add(position, m, segment.Origin{File: run.File, Offset: offset})
		},
		func(d *segment.Damage) {
			if s.NoteDamage(d.File) {
				c.Damage = append(c.Damage, d)
			}
		})
}

// ReadRun visits a run's live messages, each valid during its call, and the
// damage that it meets on the way.
func (s *Store) ReadRun(l *queue.Snapshot, run segment.Run,
	visit func(position uint64, m message.Message, offset int64), damaged func(*segment.Damage),
) error {
	return s.readRun(s.fs, l, run, visit, damaged)
}

func (s *Store) readRun(files vfs.FS, l *queue.Snapshot, run segment.Run,
	visit func(position uint64, m message.Message, offset int64), damaged func(*segment.Damage),
) error {
	r, err := segment.Open(files, run)
	if d, ok := errors.AsType[*segment.Damage](err); ok {
		damaged(d)
		return nil
	} else if err != nil {
		return err
	}
	if r.BadIndex {
		damaged(&segment.Damage{File: run.File, Cause: "one copy of an index is cut off or fails its checksum"})
	}
	live := l.Live.Within(run.First, run.End)
	return errors.Join(r.Each(s.pool, &live, func(position uint64, m message.Message, offset int64) bool {
		visit(position, m, offset)
		return true
	}, damaged), r.Close())
}
