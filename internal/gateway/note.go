package gateway

import (
	"encoding/binary"
	"io"

	"github.com/warren/warren/internal/cluster"
	"github.com/warren/warren/internal/message"
)

// Purpose is that of the link from a gateway to the leader.
const Purpose cluster.Purpose = "gateway"

// greeting starts that link. Notes follow in both directions, little-endian:
//
//	| kind u8 | ticket u64 | number u64 | length u32 | bytes |
type greeting struct {
	Gateway uint64 `json:"gateway"`
	Term    uint64 `json:"term"`
}

type noteKind uint8

const (
	notePing   noteKind = iota // number has the node's alarms
	noteOpen                   // bytes describe the client
	noteResume                 // its input goes on at offset number; bytes are its unfinished frames
	noteListed                 // every session has been opened or resumed
	noteInput                  // bytes are whole frames, at offset number
	noteCredit                 // the client has collected number bytes of its output
	noteHangUp                 // there is no more input; with number 1, what would have to wait is dropped
	noteRefuse                 // from the leader: bytes are a record.Ending as JSON
)

// The bits of a ping.
const (
	memoryAlarm = 1 << iota
	diskAlarm
)

const noteStartBytes = 21

type note struct {
	kind           noteKind
	ticket, number uint64
	piece
}

// piece is bytes that own a reference to their chunk, if they have one.
type piece struct {
	chunk *message.Chunk
	bytes []byte
}

func copyOf(pool *message.Pool, bytes []byte) piece {
	chunk := pool.Get(len(bytes))
	return piece{chunk, append(chunk.Bytes[:0], bytes...)}
}

func (p piece) retained() piece {
	p.chunk.Retain()
	return p
}

func (p piece) release() {
	if p.chunk != nil {
		p.chunk.Release()
	}
}

// write uses a note up.
func (n *note) write(w *cluster.BulkWriter) {
	defer n.release()
	start := append(w.AvailableBuffer(), byte(n.kind))
	start = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(start, n.ticket), n.number)
	_, _ = w.Write(binary.LittleEndian.AppendUint32(start, uint32(len(n.bytes)))) // Flush returns the error
	_, _ = w.Write(n.bytes)
}

func readNote(r io.Reader, pool *message.Pool) (n note, err error) {
	var start [noteStartBytes]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return n, err
	}
	n.kind, n.ticket, n.number = noteKind(start[0]), binary.LittleEndian.Uint64(start[1:]), binary.LittleEndian.Uint64(start[9:])
	if length := int(binary.LittleEndian.Uint32(start[17:])); length > 0 {
		n.chunk = pool.Get(length)
		n.bytes = n.chunk.Bytes[:length]
		if _, err = io.ReadFull(r, n.bytes); err != nil {
			n.release()
		}
	}
	return n, err
}
