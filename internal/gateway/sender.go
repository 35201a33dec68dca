package gateway

import (
	"sync"

	"github.com/warren/warren/internal/cluster"
)

// sender writes notes to a link, all that have gathered at once. If the link
// fails it goes on dropping them, since the reader will notice too.
type sender struct {
	w *cluster.BulkWriter

	mu      sync.Mutex // guards the fields below; a leaf
	due     sync.Cond
	pending []note
	stopped bool
}

func newSender(w *cluster.BulkWriter) *sender {
	s := &sender{w: w}
	s.due.L = &s.mu
	return s
}

func (s *sender) send(n note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		n.release()
		return
	}
	s.pending = append(s.pending, n)
	s.due.Signal()
}

func (s *sender) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.due.Signal()
}

func (s *sender) run() {
	var batch []note
	for stopped := false; !stopped; clear(batch) {
		s.mu.Lock()
		for len(s.pending) == 0 && !s.stopped {
			s.due.Wait()
		}
		batch, s.pending, stopped = s.pending, batch[:0], s.stopped
		s.mu.Unlock()
		for i := range batch {
			batch[i].write(s.w)
		}
		_ = s.w.Flush()
	}
}
