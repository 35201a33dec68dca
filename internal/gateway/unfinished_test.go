package gateway

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// However the input is cut into reads and into acts, a new leader gets each open transaction whole, and then the rest.
func TestNewLeaderIsSentWhatTheLogLacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &Gateway{Pool: &message.Pool{}, sessions: map[uint64]*Session{}}
		s := g.NewSession(nil)
		var input []byte
		var frames [][]byte // that the leader has not carried out
		var offset uint64
		open, since := map[uint16][]byte{}, map[uint16]uint64{}
		t.Repeat(map[string]func(*rapid.T){
			"read": func(t *rapid.T) {
				start := len(input)
				for range rapid.IntRange(1, 5).Draw(t, "frames") {
					methods := []wire.Method{&wire.BasicAck{DeliveryTag: uint64(len(input))}, &wire.TxCommit{}, &wire.BasicQos{}}
					frame := wire.AppendMethod(nil, rapid.Uint16Range(1, 2).Draw(t, "channel"), rapid.SampledFrom(methods).Draw(t, "method"))
					input, frames = append(input, frame...), append(frames, frame)
				}
				if err := s.Send(t.Context(), input[start:]); err != nil {
					t.Fatal(err)
				}
			},
			"act": func(t *rapid.T) {
				for range rapid.IntRange(0, len(frames)).Draw(t, "frames") {
					switch f, _, _ := wire.ParseFrame(frames[0], 0); wire.PeekMethod(f.Payload) {
					case wire.IDTxCommit:
						delete(open, f.Channel)
					case wire.IDBasicAck:
						if open[f.Channel] == nil {
							since[f.Channel] = offset
						}
						open[f.Channel] = append(open[f.Channel], frames[0]...)
					}
					offset, frames = offset+uint64(len(frames[0])), frames[1:]
				}
				p := &record.Progress{Input: offset}
				for channel := range open {
					p.Unfinished = append(p.Unfinished, record.Unfinished{Channel: channel, Since: since[channel]})
				}
				s.progressLocked(p)
			},
			"elect": func(t *rapid.T) {
				var again, rest []byte
				g.route = func(n note) {
					if n.kind == noteResume && n.number == offset {
						again = bytes.Clone(n.bytes)
					} else if n.kind == noteInput && n.number == offset+uint64(len(rest)) {
						rest = append(rest, n.bytes...)
					}
					n.release()
				}
				s.repeatLocked()
				g.route = nil
				clear(since)
				if a, b := open[1], open[2]; !bytes.Equal(again, bytes.Join([][]byte{a, b}, nil)) && !bytes.Equal(again, bytes.Join([][]byte{b, a}, nil)) {
					t.Fatalf("the unfinished frames are %x, want %x", again, open)
				}
				if !bytes.Equal(rest, input[offset:]) {
					t.Fatalf("the input goes on with %x, want %x", rest, input[offset:])
				}
			},
		})
		if s.GiveUp(); g.Pool.InUse() != 0 || g.inputBytes != 0 {
			t.Fatalf("%d bytes of buffers and %d of input outlive the session", g.Pool.InUse(), g.inputBytes)
		}
	})
}
