package console

import (
	"net/http/httptest"
	"testing"

	"github.com/warren/warren/internal/admin"
)

func TestProgressReachesOnlyItsOwnSession(t *testing.T) {
	own := new(session)
	(&request{session: own, w: httptest.NewRecorder()}).reportProgress(admin.RepairResult{Done: 1500, Scanned: 2000, Total: 9000})
	for s, want := range map[*session]string{own: "1,500 done, 2,000 of 9,000 looked at", new(session): ""} {
		w := httptest.NewRecorder()
		if _, err := showProgress(&request{session: s, w: w}); err != nil || w.Body.String() != want {
			t.Errorf("got %q and %v, want %q", w.Body, err, want)
		}
	}
}
