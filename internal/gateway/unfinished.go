package gateway

import (
	"slices"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// unfinished is the frames that a leader has read but that have had no effect yet:
// those of an incomplete message or an open transaction. They are only in that
// leader's memory, so the next is given them again.
type unfinished map[uint16]*backlog

type backlog struct {
	since  uint64
	pieces []piece
	listed bool
}

// keepOnly readies it for the input from an offset on, in which some channels are unfinished.
func (u *unfinished) keepOnly(channels []record.Unfinished, offset uint64) {
	for _, c := range channels {
		if b := (*u)[c.Channel]; b != nil && c.Since < offset {
			b.listed = true
		}
	}
	for channel, b := range *u {
		if !b.listed {
			for _, p := range b.pieces {
				p.release()
			}
			delete(*u, channel)
		}
		b.listed = false
	}
	for _, c := range channels {
		if *u == nil {
			*u = unfinished{}
		}
		if (*u)[c.Channel] == nil {
			(*u)[c.Channel] = &backlog{since: c.Since}
		}
	}
}

// sift copies what is to be kept of some frames at an offset.
func (u unfinished) sift(pool *message.Pool, frames []byte, offset uint64) {
	for len(u) > 0 && len(frames) > 0 {
		f, size, _ := wire.ParseFrame(frames, 0) // they have been parsed before
		if b := u[f.Channel]; b != nil && offset >= b.since && waitsForMore(f) {
			b.add(pool, frames[:size])
		}
		frames, offset = frames[size:], offset+uint64(size)
	}
}

func waitsForMore(f wire.Frame) bool {
	if f.Type != wire.FrameMethod {
		return f.Type != wire.FrameHeartbeat
	}
	return slices.Contains([]wire.MethodID{wire.IDBasicPublish, wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicReject}, wire.PeekMethod(f.Payload))
}

func (b *backlog) add(pool *message.Pool, frame []byte) {
	if n := len(b.pieces); n > 0 && cap(b.pieces[n-1].bytes)-len(b.pieces[n-1].bytes) >= len(frame) {
		b.pieces[n-1].bytes = append(b.pieces[n-1].bytes, frame...)
	} else {
		b.pieces = append(b.pieces, copyOf(pool, frame))
	}
}

// join returns all the frames, channel by channel.
func (u unfinished) join(pool *message.Pool) piece {
	size := 0
	for _, b := range u {
		for _, p := range b.pieces {
			size += len(p.bytes)
		}
	}
	if size == 0 {
		return piece{}
	}
	chunk := pool.Get(size)
	all := chunk.Bytes[:0]
	for _, b := range u {
		for _, p := range b.pieces {
			all = append(all, p.bytes...)
		}
	}
	return piece{chunk, all}
}
