package wire

import "testing"

func TestErrorText(t *testing.T) {
	if got, want := Errorf(NotFound, "no queue '%s'", "q").Error(), "NOT_FOUND - no queue 'q'"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := Code(7).String(), "REPLY_CODE_7"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHardErrors(t *testing.T) {
	for code := range codes {
		want := code >= 500 || code == ConnectionForced || code == InvalidPath
		if code.ClosesConnection() != want {
			t.Errorf("%v closes the connection: got %v", code, !want)
		}
	}
}
