package wire

import "testing"

func TestParseFrameWaitsForTheWholeFrame(t *testing.T) {
	b := unhex("03 0102 00000002 6869 ce")
	for size := range b {
		if _, n, err := ParseFrame(b[:size], FrameMinSize); n != 0 || err != nil {
			t.Fatalf("with %d bytes: length %d, error %v", size, n, err)
		}
	}
	f, n, err := ParseFrame(append(b, FrameMethod), FrameMinSize)
	if err != nil || n != len(b) || f.Type != FrameBody || f.Channel != 0x0102 || string(f.Payload) != "hi" {
		t.Fatalf("got %+v, length %d, error %v", f, n, err)
	}
}

func TestParseFrameRefusals(t *testing.T) {
	for name, tc := range map[string]struct{ frame, text string }{
		"type 0":                 {"00 0000 00000000", "unknown_frame"},
		"type 4":                 {"04 0000 00000000", "unknown_frame"},
		"heartbeat with payload": {"08 0000 00000001", "unknown_frame"},
		"one byte too large":     {"03 0001 00001001", "{frame_too_large,4097,4088}"},
		"largest size":           {"03 0001 ffffffff", "frame_too_large"},
		"wrong end":              {"08 0000 00000000 61", "{invalid_frame_end_marker,97}"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := ParseFrame(unhex(tc.frame), FrameMinSize)
			wantError(t, err, FrameError, tc.text)
		})
	}
}

func TestParseFrameLetsThePayloadReachFrameMax(t *testing.T) {
	b := AppendBody(nil, 1, make([]byte, FrameMinSize), 0)
	if _, n, err := ParseFrame(b, FrameMinSize); n != FrameMinSize+FrameOverhead || err != nil {
		t.Fatalf("length %d, error %v", n, err)
	}
}

func TestHeartbeat(t *testing.T) {
	wantBytes(t, "heartbeat", AppendHeartbeat(nil), unhex("08 0000 00000000 ce"))
	payloadOf(t, AppendHeartbeat(nil))
}
