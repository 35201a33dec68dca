package cluster

import (
	"encoding/binary"
	"errors"
	"io"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren/warren/internal/journal"
)

// Raft's entries have one encoding, in the journal and on a link, which lets
// their data be written from where it lies. Numbers are uvarints.
//
//	entry:          | index | term | type | length | data |
//	journal entry:  | term | vote | commit | entries |
//	message:        | header length u32 | length of entries u64 | header | entries |
//
// A message's header is its protocol buffer without the entries.

var errMalformed = errors.New("an entry of the cluster's log is malformed")

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func parseNumbers(b []byte, numbers ...*uint64) (rest []byte, err error) {
	for _, n := range numbers {
		var size int
		if *n, size = binary.Uvarint(b); size <= 0 {
			return nil, errMalformed
		}
		b = b[size:]
	}
	return b, nil
}

func appendEntryStart(dst []byte, e *pb.Entry) []byte {
	return appendNumbers(dst, e.GetIndex(), e.GetTerm(), uint64(e.GetType()), uint64(len(e.GetData())))
}

// parseEntries returns entries whose data borrows b.
func parseEntries(b []byte) (entries []*pb.Entry, err error) {
	for len(b) > 0 {
		e := new(struct { // one allocation for all its fields
			pb.Entry
			index, term uint64
			kind        pb.EntryType
		})
		var kind, length uint64
		if b, err = parseNumbers(b, &e.index, &e.term, &kind, &length); err != nil || length > uint64(len(b)) {
			return nil, errMalformed
		}
		e.kind = pb.EntryType(kind)
		e.Index, e.Term, e.Type, e.Data = &e.index, &e.term, &e.kind, b[:length:length]
		entries, b = append(entries, &e.Entry), b[length:]
	}
	return entries, nil
}

type hardState struct{ term, vote, commit uint64 }

// collected owns an entry's data, which the collector frees.
type collected struct{}

func (collected) Release() {}

func encodeWrite(dst *journal.Entry, h hardState, entries []*pb.Entry) {
	dst.Data = appendNumbers(dst.Data, h.term, h.vote, h.commit)
	for _, e := range entries {
		dst.Data = appendEntryStart(dst.Data, e)
		dst.Attach(e.GetData(), collected{})
	}
}

func parseWrite(b []byte) (h hardState, entries []*pb.Entry, err error) {
	if b, err = parseNumbers(b, &h.term, &h.vote, &h.commit); err == nil {
		entries, err = parseEntries(b)
	}
	return h, entries, err
}

const (
	messageStartBytes = 12
	// maxMessageBytes is what one entry of the journal can hold.
	maxMessageBytes = 1<<32 - 1
)

// writeMessage takes the entries out of the message. It returns its scratch space for reuse.
func writeMessage(w io.Writer, m *pb.Message, b []byte) ([]byte, error) {
	entries, size := m.GetEntries(), 0
	for _, e := range entries {
		b = appendEntryStart(b[:0], e)
		size += len(b) + len(e.GetData())
	}
	m.Entries = nil
	b, err := proto.MarshalOptions{}.MarshalAppend(append(b[:0], make([]byte, messageStartBytes)...), m)
	if err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint32(b, uint32(len(b)-messageStartBytes))
	binary.LittleEndian.PutUint64(b[4:], uint64(size))
	_, err = w.Write(b)
	for i := 0; i < len(entries) && err == nil; i++ {
		b = appendEntryStart(b[:0], entries[i])
		if _, err = w.Write(b); err == nil {
			_, err = w.Write(entries[i].GetData())
		}
	}
	return b, err
}

func readMessage(r io.Reader) (*pb.Message, error) {
	var start [messageStartBytes]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return nil, err
	}
	header, entries := uint64(binary.LittleEndian.Uint32(start[:])), binary.LittleEndian.Uint64(start[4:])
	if entries > maxMessageBytes {
		return nil, errMalformed
	}
	b, m := make([]byte, header+entries), &pb.Message{}
	_, err := io.ReadFull(r, b)
	if err == nil {
		err = proto.Unmarshal(b[:header], m)
	}
	if err == nil {
		m.Entries, err = parseEntries(b[header:])
	}
	return m, err
}
