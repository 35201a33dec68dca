package admin

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/broker"
)

// subject identifies something that has a history. It does not keep it alive.
type subject struct {
	kind            subjectKind
	channel         uint16
	queue, session  uint64
	vhost, exchange string
}

// subjectKind tells apart the subjects that their other fields do not.
type subjectKind uint8

const (
	ofExchange subjectKind = iota + 1
	ofChannel
	ofBroker
	ofUsage
)

// history is the series of all that existed at the last sample. It never changes once it is published.
type history map[subject]series

// sampler notes every figure once a tick, unless nothing has happened since the last.
type sampler struct {
	admin   *Admin
	started time.Time
	history atomic.Pointer[history]
	sampled atomic.Int64 // the tick of the last sample
	stop    func()

	mu   sync.Mutex // held while sampling, and guards seen; ranks above the broker's lock
	seen progress
}

// progress differs from an earlier one if anything has happened. Opening a connection takes no turn of the engine.
type progress struct {
	turns uint64
	churn broker.Churn
}

func (a *Admin) progress() progress { return progress{a.engine.Status().Turns, a.broker.Churn()} }

func startSampler(a *Admin) *sampler {
	s := &sampler{admin: a, started: time.Now()}
	s.reset()
	ticker, quit := time.NewTicker(sampleInterval), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				s.advance()
			case <-quit:
				return
			}
		}
	})
	s.stop = sync.OnceFunc(func() {
		close(quit)
		running.Wait()
	})
	return s
}

func (s *sampler) now() tick { return tick(time.Since(s.started) / sampleInterval) }

func (s *sampler) timeOf(t tick) time.Time { return s.started.Add(time.Duration(t) * sampleInterval) }

// reset starts the history afresh from the present figures.
func (s *sampler) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = s.admin.progress()
	s.history.Store(new(s.sampleLocked(nil)))
}

func (s *sampler) advance() {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.admin
	progress := a.progress()
	if progress == s.seen {
		return
	}
	s.seen = progress
	old := *s.history.Load()
	next := s.sampleLocked(old)
	usage := old[subject{kind: ofUsage}]
	usage.preexisting = true
	next[subject{kind: ofUsage}] = usage.with(s.now(), new(usageFigures(a.host.Usage(), a.diskFree())), brokerRetention)
	s.history.Store(&next)
}

// sampleLocked continues a history, or with nil starts one.
func (s *sampler) sampleLocked(old history) history {
	a, now, next := s.admin, s.now(), make(history, len(old))
	s.sampled.Store(int64(now))
	note := func(who subject, f figures) {
		past, kept := old[who], objectRetention
		if past.preexisting = past.preexisting || old == nil; who.kind == ofBroker {
			kept = brokerRetention
		}
		next[who] = past.with(now, &f, kept)
	}
	c := a.takeCensus(a.catalog.VHosts(), note)
	for name, f := range c.vhosts {
		note(subject{vhost: name}, *f)
	}
	note(subject{kind: ofBroker}, a.brokerFigures(c))
	for id, session := range a.engine.SessionStats(convert(a.broker.Clients(), (*broker.Client).SessionID)) {
		for _, ch := range session.Channels {
			note(subject{kind: ofChannel, session: id, channel: ch.Number}, channelFigures(&ch))
		}
	}
	return next
}
