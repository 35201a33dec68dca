package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

// placeBytes is about how much of the log lies between two places.
const placeBytes = 1 << 20

// store is Raft's log, in the journal. That is only appended to: an entry
// supersedes those written before it with the same or a higher index. The
// newest entries are in memory too. The group's lock guards it.
type store struct {
	disk    vfs.FS
	salt    uint64
	journal *journal.Journal
	id      uint64

	hard        hardState
	first, last uint64
	terms       []termRun
	members     []membersFrom // since the checkpoint
	places      []place       // the first is at or before entry first
	bytes       int64         // appended since the start
	tail        []*pb.Entry   // up to last
	tailBytes   int64
	recalled    [2][]*pb.Entry // the latest reads of the journal, for followers that lag

	written uint64 // the journal's last index
	placed  bool   // this run's files have a place
	scratch journal.Entry
}

type termRun struct{ first, term uint64 }

type membersFrom struct {
	index uint64
	membership
}

// place is where in the journal to read from for the entries from an index on.
type place struct {
	index uint64
	mark  journal.Mark // with no generation if that has to be looked up
	bytes int64        // store.bytes then
}

func parseState(r *record.Replica) (s state, err error) {
	if err = json.Unmarshal([]byte(r.State), &s); err != nil {
		err = fmt.Errorf("the manifest's description of the cluster: %w", err)
	}
	return s, err
}

// openStore reads the journal from a checkpoint on, and starts its next file.
// With salvage, damage ends the log, and salvage hears of it.
func openStore(disk vfs.FS, head *checkpoint.Head, fileBytes, tailBytes int64, observer journal.Observer, salvage func(error)) (*store, error) {
	saved, err := parseState(head.Replica)
	if err != nil {
		return nil, err
	}
	index := head.Replica.Index
	s := &store{
		disk: disk, salt: head.Salt, id: saved.ID, hard: hardState{saved.Term, saved.Vote, index}, first: index + 1, last: index,
		terms: []termRun{{index, saved.EntryTerm}}, members: []membersFrom{{index, saved.Members}}, places: []place{{index: index + 1, mark: head.Mark}},
	}
	end, err := s.replay(head.Mark, tailBytes)
	switch _, isIO := errors.AsType[*fs.PathError](err); {
	case isIO:
		return nil, err
	case err != nil && salvage == nil:
		return nil, fmt.Errorf("%w: %w", engine.ErrDamaged, err)
	case err != nil:
		salvage(err)
		end, s.hard.commit = head.Mark, s.first-1
	}
	s.written, s.placed = end.Index, false
	s.journal, err = journal.Open(disk, journal.Options{Salt: head.Salt, FileBytes: fileBytes, End: end, Observer: observer})
	return s, err
}

func (s *store) replay(from journal.Mark, tailBytes int64) (end journal.Mark, err error) {
	if generations, err := journal.Generations(s.disk); err != nil {
		return end, err
	} else if !slices.Contains(generations, from.Generation) {
		return end, fmt.Errorf("%s is missing", journal.FileName(from.Generation))
	}
	var changes []*pb.Entry
	replay := journal.Replay{Salt: s.salt, From: from}
	replay.Apply = func(write []byte) error {
		h, entries, err := parseWrite(bytes.Clone(write))
		if h.term > s.hard.term || h.term == s.hard.term && h.vote != 0 { // the manifest's may be later
			s.hard.term, s.hard.vote = h.term, h.vote
		}
		if s.hard.commit = max(s.hard.commit, h.commit); len(entries) == 0 {
			return err
		}
		next := max(entries[0].GetIndex(), s.first)
		if next > s.last+1 {
			return fmt.Errorf("entries %d to %d of the cluster's log are missing", s.last+1, next-1)
		}
		entries = slices.DeleteFunc(entries, func(e *pb.Entry) bool { return e.GetIndex() < next })
		changes = slices.DeleteFunc(changes, func(e *pb.Entry) bool { return e.GetIndex() >= next })
		for _, e := range entries {
			if e.GetType() == pb.EntryConfChange {
				changes = append(changes, proto.CloneOf(e))
			}
		}
		s.add(next, entries, replay.At())
		s.trim(0, s.hard.commit, tailBytes)
		return nil
	}
	if end, err = replay.Run(s.disk); err != nil {
		return end, err
	}
	s.hard.commit = min(s.hard.commit, s.last)
	for i := 0; i < len(changes) && changes[i].GetIndex() <= s.hard.commit && err == nil; i++ {
		_, err = s.changeMembers(changes[i])
	}
	return end, err
}

// write has the journal sync entries and the hard state, and returns the index that it will report.
func (s *store) write(entries []*pb.Entry) uint64 {
	if len(entries) > 0 {
		s.add(entries[0].GetIndex(), entries, journal.Mark{Index: s.written})
	}
	encodeWrite(&s.scratch, s.hard, entries)
	s.written = s.journal.Append(&s.scratch, true)
	return s.written
}

// add replaces the log from an index on with entries that follow a mark in the journal.
func (s *store) add(from uint64, entries []*pb.Entry, mark journal.Mark) {
	if from <= s.last {
		s.truncate(from)
	}
	if n := len(s.places); n == 0 || !s.placed || s.bytes-s.places[n-1].bytes >= placeBytes {
		s.places, s.placed = append(s.places, place{from, mark, s.bytes}), true
	}
	for _, e := range entries {
		if s.last++; e.GetTerm() != s.terms[len(s.terms)-1].term {
			s.terms = append(s.terms, termRun{s.last, e.GetTerm()})
		}
		s.bytes, s.tailBytes = s.bytes+sizeOf(e), s.tailBytes+sizeOf(e)
	}
	s.tail = append(s.tail, entries...)
}

// sizeOf is about the memory that an entry takes.
func sizeOf(e *pb.Entry) int64 { return int64(len(e.GetData())) + 128 }

func (s *store) truncate(from uint64) {
	kept := max(len(s.tail)-int(s.last+1-from), 0)
	for _, e := range s.tail[kept:] {
		s.tailBytes -= sizeOf(e)
	}
	s.tail, s.last, s.recalled = s.tail[:kept], from-1, [2][]*pb.Entry{}
	s.terms = slices.DeleteFunc(s.terms, func(r termRun) bool { return r.first >= from })
	s.places = slices.DeleteFunc(s.places, func(p place) bool { return p.index >= from })
}

// spareTailBytes stay in memory though nobody needs them, for the followers of a new leader.
const spareTailBytes = 1 << 20

// trim drops entries from memory: up to needless if it has more than a few, and up to stored if it has too many.
func (s *store) trim(needless, stored uint64, limitBytes int64) {
	for len(s.tail) > 0 {
		e := s.tail[0]
		if index := e.GetIndex(); index > stored || s.tailBytes <= limitBytes && (index > needless || s.tailBytes <= spareTailBytes) {
			return
		}
		s.tail[0], s.tail, s.tailBytes = nil, s.tail[1:], s.tailBytes-sizeOf(e)
	}
}

// changeMembers takes a committed change. It returns nil for one that was
// worked out from a membership which another has replaced since.
func (s *store) changeMembers(e *pb.Entry) (*pb.ConfChange, error) {
	c, next := &pb.ConfChange{}, membership{}
	if err := errors.Join(proto.Unmarshal(e.GetData(), c), json.Unmarshal(c.GetContext(), &next)); err != nil {
		return nil, fmt.Errorf("entry %d of the cluster's log: %w", e.GetIndex(), err)
	}
	if next.Version != s.membership().Version+1 {
		return nil, nil
	}
	s.members = append(s.members, membersFrom{e.GetIndex(), next})
	return c, nil
}

// membership returns the latest that is committed.
func (s *store) membership() *membership { return &s.members[len(s.members)-1].membership }

// describe returns the node's state for a checkpoint at a committed index.
func (s *store) describe(index uint64) *record.Replica {
	at := sort.Search(len(s.members), func(i int) bool { return s.members[i].index > index }) - 1
	saved := state{ID: s.id, EntryTerm: termAt(s.terms, index), Members: s.members[at].membership, Term: s.hard.term, Vote: s.hard.vote}
	return &record.Replica{Index: index, State: string(toJSON(&saved))}
}

func termAt(terms []termRun, index uint64) uint64 {
	return terms[sort.Search(len(terms), func(i int) bool { return terms[i].first > index })-1].term
}

// InitialState implements raft.Storage.
func (s *store) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(s.hard.term), Vote: new(s.hard.vote), Commit: new(s.hard.commit)}, s.membership().confState(), nil
}

// FirstIndex implements raft.Storage.
func (s *store) FirstIndex() (uint64, error) { return s.first, nil }

// LastIndex implements raft.Storage.
func (s *store) LastIndex() (uint64, error) { return s.last, nil }

// Term implements raft.Storage.
func (s *store) Term(index uint64) (uint64, error) {
	switch {
	case index+1 < s.first:
		return 0, raft.ErrCompacted
	case index > s.last:
		return 0, raft.ErrUnavailable
	}
	return termAt(s.terms, index), nil
}

// Snapshot implements raft.Storage. It says only where the log begins: a follower that is behind that fetches the files.
func (s *store) Snapshot() (*pb.Snapshot, error) {
	return snapshotAt(s.first-1, termAt(s.terms, s.first-1), s.membership()), nil
}

func snapshotAt(index, term uint64, members *membership) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &index, Term: &term, ConfState: members.confState()}}
}
