// Package checkpoint turns a frozen state of the engine into segments and a
// manifest, and reads the manifest back. A manifest names only files that are
// synced, and no file is deleted until a manifest without it is: whenever the
// power fails, the directory holds one whole checkpoint.
package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
)

const damagedPrefix = "damaged-"

// SetAside returns the name under which a damaged file is kept. The broker never reads or deletes it.
func SetAside(name string) string { return damagedPrefix + name }

// IsSetAside reports whether a name comes from SetAside.
func IsSetAside(name string) bool { return strings.HasPrefix(name, damagedPrefix) }

// State is the engine at one place in its log.
type State struct {
	Mark      journal.Mark
	Clean     bool
	Replica   *record.Replica // nil for a single broker
	LastQueue uint64
	Topology  []record.Record
	Lanes     []*queue.Snapshot
}

// Store is the manifest and the segments of a data directory. One goroutine
// at a time may use it; NoteDamage is for any.
type Store struct {
	// Last heads the current manifest.
	Last    record.Checkpoint
	Replica *record.Replica
	// ManifestBytes is the size of one copy of it.
	ManifestBytes int
	// BadCopy says that one copy was damaged when it was read.
	BadCopy bool

	fs          vfs.FS
	pool        *message.Pool
	lastSegment uint64
	sizes       map[uint64]int64 // of every segment file
	needed      map[uint64]bool  // by the lanes of the last checkpoint; true if the manifest names it
	writer      segment.Writer
	uncertain   bool // see ErrUncertain: nothing may be deleted

	mu      sync.Mutex // guards the fields below; a leaf
	damaged map[uint64]bool
	swept   map[uint64]bool // by SweepDead, while lanes still had runs in them
}

// Load reads the manifest and gives apply its records, but for its Head
// and the Segments. It returns fs.ErrNotExist for a directory never used.
func Load(disk vfs.FS, pool *message.Pool, apply func(record.Record) error) (*Store, error) {
	s := newStore(disk, pool)
	file, err := readManifest(disk)
	if err != nil {
		return nil, err
	}
	records, intact, err := parseManifest(file)
	if err == nil {
		err = record.Decode(records, func(r record.Record) error {
			switch r := r.(type) {
			case *record.Checkpoint:
				s.Last, s.lastSegment = *r, r.LastSegment
			case *record.Replica:
				s.Replica = r
			case *record.Segment:
				s.sizes[r.ID], s.needed[r.ID] = r.Size, true
			default:
				return apply(r)
			}
			return nil
		})
	}
	if err != nil {
		return nil, inManifest(disk, err)
	}
	s.ManifestBytes, s.BadCopy = len(records), !intact
	return s, nil
}

func readManifest(disk vfs.FS) ([]byte, error) {
	file, err := vfs.ReadFile(disk, ManifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, checkUnused(disk, err)
	}
	return file, err
}

func inManifest(disk vfs.FS, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", disk.Path(ManifestName), err)
}

// UnfinishedBackup is a file that marks a directory while a backup is copied into it.
const UnfinishedBackup = "backup.unfinished"

// checkUnused keeps a directory that has lost its manifest from passing for a new one.
func checkUnused(disk vfs.FS, notExist error) error {
	names, err := disk.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		_, isJournal := journal.ParseFileName(name)
		if _, isSegment := segment.ParseFileName(name); isJournal || isSegment || name == UnfinishedBackup {
			return fmt.Errorf("%s is missing although %s is there; the directory is an unfinished backup, or must be restored from one", disk.Path(ManifestName), name)
		}
	}
	return notExist
}

func newStore(disk vfs.FS, pool *message.Pool) *Store {
	return &Store{fs: disk, pool: pool, sizes: map[uint64]int64{}, needed: map[uint64]bool{}, damaged: map[uint64]bool{}, swept: map[uint64]bool{}}
}

// Create writes the first manifest of a directory.
func Create(disk vfs.FS, pool *message.Pool, topology []record.Record) (*Store, error) {
	s := newStore(disk, pool)
	s.Last.Salt = journal.NewSalt()
	return s, s.Commit(&State{Mark: journal.Mark{Generation: 1}, Clean: true, Topology: topology})
}

// RemoveStrays deletes what an interrupted checkpoint or an earlier run's
// transient messages have left.
func (s *Store) RemoveStrays() error {
	names, err := s.fs.List()
	if err != nil {
		return err
	}
	var strays []string
	for _, name := range names {
		if id, ok := segment.ParseFileName(name); ok && !s.needed[id] || name == draftName {
			s.lastSegment, strays = max(s.lastSegment, id), append(strays, name)
		}
	}
	// After kill -9 the manifest's own rename may not be on disk yet, and the one before it needs these files.
	err = s.fs.SyncDir()
	for _, name := range strays {
		if err == nil {
			err = s.fs.Remove(name)
		}
	}
	return err
}

// Spill writes the messages that are only in memory to a new segment, and adds its runs to their lanes.
func (s *Store) Spill(state *State) error {
	if !slices.ContainsFunc(state.Lanes, func(l *queue.Snapshot) bool { return len(l.Fresh) > 0 }) {
		return nil
	}
	return s.writeSegment(func(w *segment.Writer) (kept bool, err error) {
		for _, l := range state.Lanes {
			for _, span := range l.Fresh {
				for position := span.First; span.Messages.Size > 0; position++ {
					ref := span.Messages.Next()
					w.Add(position, ref.Message(), segment.Origin{Chunk: ref.Chunk, Offset: int64(ref.Offset)})
				}
			}
			if runs := w.EndLane(); len(runs) > 0 {
				kept = kept || l.Keeps(runs[0].First, runs[len(runs)-1].End)
				l.Runs = slices.Concat(l.Runs, runs)
			}
		}
		return kept, nil
	})
}

// writeSegment syncs the file only if fill says that it holds a message that must survive.
func (s *Store) writeSegment(fill func(*segment.Writer) (kept bool, err error)) error {
	s.lastSegment++
	id := s.lastSegment
	if err := s.writer.Create(s.fs, id); err != nil {
		return err
	}
	kept, err := fill(&s.writer)
	if err = errors.Join(err, s.writer.Close(kept && err == nil)); err != nil {
		_ = s.fs.Remove(segment.FileName(id)) // or the next start will
		return err
	}
	s.sizes[id] = s.writer.Size()
	return nil
}

// Commit replaces the manifest. The log must be durable up to the state's mark.
func (s *Store) Commit(state *State) error {
	head := Head{record.Checkpoint{
		Salt: s.Last.Salt, Mark: state.Mark, Clean: state.Clean, LastQueue: state.LastQueue, LastSegment: s.lastSegment,
	}, state.Replica}
	format := uint32(FormatVersion)
	if head.Replica != nil {
		format = clusterFormat
	}
	var encoder record.Encoder
	image := head.appendTo(startImage(make([]byte, 0, s.ManifestBytes+s.ManifestBytes/8), format))
	add := func(r record.Record) { image = encoder.Append(image, r) }
	var meter pace.Meter
	for _, r := range state.Topology {
		meter.Spend(pace.StepBytes)
		add(r)
	}
	needed, newFiles := map[uint64]bool{}, false
	for _, l := range state.Lanes {
		meter.Spend((4 + len(l.Runs)) * pace.StepBytes)
		for _, run := range l.Runs {
			if _, listed := needed[run.File]; !listed {
				needed[run.File] = false
			}
		}
		for _, run := range l.Records(add) {
			needed[run.File], newFiles = true, newFiles || !s.needed[run.File]
		}
	}
	for _, id := range slices.Sorted(maps.Keys(needed)) {
		if needed[id] {
			add(&record.Segment{ID: id, Size: s.sizes[id]})
		}
	}
	if err := writeManifest(s.fs, finishImage(image), newFiles); err != nil {
		s.uncertain = s.uncertain || errors.Is(err, ErrUncertain)
		return err
	}
	s.Last, s.Replica, s.ManifestBytes, s.BadCopy, s.needed = head.Checkpoint, head.Replica, len(image), false, needed
	return nil
}

// Sweep deletes the segments that the last checkpoint does not need, but keeps
// damaged ones under another name. Nobody may be reading them.
func (s *Store) Sweep() error {
	for _, id := range slices.Sorted(maps.Keys(s.sizes)) {
		if _, needed := s.needed[id]; needed || s.uncertain {
			continue
		}
		var err error
		if name := segment.FileName(id); s.isDamaged(id) {
			err = s.fs.Rename(name, SetAside(name))
		} else {
			err = s.fs.Remove(name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		delete(s.sizes, id)
	}
	return nil
}

// SweepDead deletes the segments in which a state has no live message, for a
// disk too full to take its checkpoint. The log must be durable up to that
// state: the manifest may still name the files, but its replay ends without them.
func (s *Store) SweepDead(state *State) error {
	live := map[uint64]bool{}
	for _, l := range state.Lanes {
		for _, run := range l.Before {
			live[run.File] = live[run.File] || l.Live.CountIn(run.First, run.End) > 0
		}
	}
	s.mu.Lock()
	for id := range s.needed {
		if !live[id] {
			delete(s.needed, id)
			s.swept[id] = true
		}
	}
	s.mu.Unlock()
	return s.Sweep()
}

// Files returns the names of the segments that the manifest needs.
func (s *Store) Files() (names []string) {
	for _, id := range slices.Sorted(maps.Keys(s.needed)) {
		if s.needed[id] {
			names = append(names, segment.FileName(id))
		}
	}
	return names
}

// NoteDamage has what is sound in a file moved out of it by a later
// checkpoint, and the file set aside. It reports whether that is news.
func (s *Store) NoteDamage(id uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.damaged[id] || s.swept[id]
	s.damaged[id] = true
	return !known
}

// HasDamage reports whether a file that is known to be damaged is still in use.
func (s *Store) HasDamage() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.needed)), s.isDamaged)
}

func (s *Store) isDamaged(id uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.damaged[id]
}

// Trim lets go of the buffers.
func (s *Store) Trim() { s.writer = segment.Writer{} }
