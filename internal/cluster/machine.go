package cluster

import (
	"context"
	"errors"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/pace"
	"github.com/warren/warren/internal/vfs"
)

// applyBytes is how much a follower applies between two looks at who leads.
const applyBytes = 4 << 20

var errDeposed = errors.New("another node leads")

// machine drives one engine with the committed log.
type machine struct {
	*group
	engine  *engine.Engine
	service Service
	log     *proposals
	applied uint64
	led     uint64 // the term in which it leads, or 0
}

// runEngines opens a new engine each time that one is deposed, since that has done things which were never committed.
func (g *group) runEngines() error {
	for {
		if err := g.runEngine(); !errors.Is(err, errDeposed) {
			return err
		}
	}
}

func (g *group) runEngine() (err error) {
	m, member := &machine{group: g, log: &proposals{group: g}}, g.member
	if m.engine, m.applied, err = engine.OpenReplica(member.options.Disk, member.options.Engine, m.log, member.gateway); err != nil {
		return err
	}
	m.service = member.host.Serve(m.engine)
	g.setEngine(m.engine)
	err = m.run()
	m.engine.Depose()
	g.setEngine(nil)
	member.publish(View{})
	m.service.Close()
	if failure := m.engine.Close(); failure != nil && !errors.Is(failure, engine.ErrStopped) {
		return failure
	}
	return err
}

func (g *group) setEngine(e *engine.Engine) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.engine, g.proposals = e, nil
}

func (m *machine) run() error {
	for {
		idle, err := m.step()
		switch {
		case m.ctx.Err() != nil:
			return context.Cause(m.ctx)
		case err != nil:
			return err
		case !idle:
			continue
		}
		select {
		case <-m.moved:
		case <-m.ctx.Done():
		case <-m.engine.Failed():
			return engine.ErrStopped
		}
	}
}

// step does the next thing that there is to do, and reports whether that was the last.
func (m *machine) step() (idle bool, err error) {
	m.mu.Lock()
	term, leads, committed := m.term, m.leadsLocked(), m.committed
	caughtUp := termAt(m.store.terms, m.applied) == term
	m.group.applied = m.applied
	view := m.viewLocked()
	m.trimLocked()
	m.mu.Unlock()

	switch {
	case m.led != 0 && (!leads || term != m.led):
		return false, errDeposed
	case m.led == 0 && leads && caughtUp: // its own first entry is the log's last
		return false, m.lead(term)
	case !caughtUp: // this node's clients may yet be told of what the last leader did
		view = View{}
	}
	m.member.publish(view)
	switch {
	case committed == m.applied:
		return true, nil
	case m.led != 0:
		m.applied = committed
		m.tell(m.engine.Committed(committed))
		return false, nil
	}
	return false, m.follow(committed)
}

func (m *machine) tell(outputs []engine.Output) {
	if m.member.told = max(m.member.told, m.applied); len(outputs) > 0 {
		m.member.host.Tell(outputs)
	}
}

func (m *machine) follow(committed uint64) error {
	entries, err := m.entries(m.applied+1, committed+1)
	if vfs.IsExhausted(err) {
		sleep(m.ctx, retryInterval)
		return nil
	} else if err != nil {
		return err
	}
	var meter pace.Meter
	var outputs []engine.Output
	defer func() { m.tell(outputs) }()
	for _, e := range entries {
		data := e.GetData()
		if e.GetType() != pb.EntryNormal {
			data = nil
		}
		more, err := m.engine.Apply(m.ctx.Done(), e.GetIndex(), data, e.GetIndex() > m.member.told)
		if err != nil {
			return err
		}
		m.applied, outputs = e.GetIndex(), append(outputs, more...)
		meter.Spend(len(data) + 8*pace.StepBytes)
	}
	return nil
}

// entries returns at least the first of those from lo on and before hi, which no checkpoint covers.
func (g *group) entries(lo, hi uint64) ([]*pb.Entry, error) {
	g.mu.Lock()
	if entries := g.store.inMemory(lo, hi, applyBytes); entries != nil {
		g.mu.Unlock()
		return entries, nil
	}
	r := g.store.planRecall(lo)
	g.mu.Unlock()
	r.hi = min(r.hi, hi)
	return r.run()
}

func (m *machine) lead(term uint64) error {
	m.led, m.log.last = term, m.applied
	sessions, err := m.engine.Lead(term)
	if err != nil {
		return err
	}
	m.service.Lead(sessions)
	m.do(func() {
		if m.term == term && m.leadsLocked() {
			m.proposals = m.log
			m.announceLocked()
		}
	})
	return nil
}
