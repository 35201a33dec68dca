package engine

import (
	"sync/atomic"

	"github.com/warren/warren/internal/fifo"
	"github.com/warren/warren/internal/vfs"
)

const (
	hurryBytes       = 4 << 20  // this much in the log is synced though nobody waits for it
	maxUnsyncedBytes = 32 << 20 // and this much makes publishers wait
	milestoneBytes   = 256 << 10
	// manifestShare keeps a large manifest from being most of what checkpoints write.
	manifestShare = 4

	// While storage catches up with others, a light publisher goes on: until it
	// has published lightBytes, or all such together overdraftBytes.
	lightBytes     = 64 << 10
	overdraftBytes = 8 << 20
)

// alarm is a reason to block publishers that clients are told about.
type alarm uint8

const (
	memoryAlarm alarm = iota
	diskAlarm
	journalAlarm    // a write has failed for lack of space
	checkpointAlarm // likewise
	peerMemoryAlarm // of another node of the cluster
	peerDiskAlarm
	alarmCount
)

// pressure decides when to checkpoint and when publishers must wait. They
// wait unannounced while storage catches up, and announced during an alarm.
type pressure struct {
	shut      atomic.Bool   // publishers must wait; read without the lock
	opened    chan struct{} // closed when they may go on
	alarms    [alarmCount]error
	episode   uint64 // counts the times that shut was set
	overdraft int64  // published during this one

	logBytes, syncedBytes int64 // since the start
	milestones            fifo.List[milestone]

	checkpointing bool
	capturing     bool // the checkpoint has yet to visit some queues
	manifestBytes int64
	// The counters at the last checkpoint, and at the start of the one under way.
	last, cut   baseline
	frozenBytes int64 // FreshBytes then
	settledMark int64 // SettledBytes when the allowance for flowing messages last began
}

type baseline struct{ logBytes, reclaimableBytes int64 }

type milestone struct {
	index    uint64
	logBytes int64
}

func (p *pressure) unsyncedBytes() int64 { return p.logBytes - p.syncedBytes }

func (e *Engine) noteAppended(size int) {
	before := e.logBytes
	if e.logBytes += int64(size); e.logBytes/milestoneBytes != before/milestoneBytes {
		e.milestones.Push(milestone{e.appended, e.logBytes})
	}
}

func (e *Engine) noteDurable() {
	for m := e.milestones.Front(); m != nil && m.index <= e.durable; m = e.milestones.Front() {
		e.syncedBytes = m.logBytes
		e.milestones.Pop()
	}
}

// spillBytes is how much memory fresh messages may take. What consumers settle
// earns more of it, so a stream that they keep up with never touches a
// segment, while a backlog leaves memory early.
func (e *Engine) spillBytes() int64 {
	sizes := &e.options.Sizes
	return min(max(sizes.Spill, manifestShare*e.manifestBytes)+e.scheduler.SettledBytes-e.settledMark, sizes.SpillFlowing)
}

func (e *Engine) journalBytes() int64 {
	return max(e.options.Sizes.Journal, manifestShare*e.manifestBytes)
}

func (e *Engine) noteFreeze() {
	s := &e.scheduler
	if s.FreshBytes > e.spillBytes() {
		e.settledMark = s.SettledBytes
	}
	e.checkpointing, e.frozenBytes, e.cut = true, s.FreshBytes, baseline{e.logBytes, s.ReclaimableBytes}
	select {
	case <-e.checkpointDue: // asked for again before this one began
	default:
	}
}

func (e *Engine) noteThaw(committed bool, manifestBytes int) {
	e.checkpointing, e.frozenBytes = false, 0
	if committed {
		e.last, e.manifestBytes = e.cut, int64(manifestBytes)
	}
}

// reviewPressure runs at the end of every turn. It may give the queues more to do, so it arms the timer.
func (e *Engine) reviewPressure() {
	s := &e.scheduler
	spill, journal := e.spillBytes(), e.journalBytes()
	logged := e.logBytes - e.last.logBytes
	if !e.checkpointing && !e.stopping() &&
		(s.FreshBytes > spill || logged > journal || s.ReclaimableBytes-e.last.reclaimableBytes > 2*journal) {
		e.requestCheckpoint(routine)
	}
	congested := s.FreshBytes > max(spill, e.frozenBytes)+min(spill, e.options.Sizes.SpillFlowing/2) || logged > 2*journal || e.unsyncedBytes() > maxUnsyncedBytes
	s.SetCongested(congested)
	e.armTimer()
	if shut := (congested || e.alarmReason() != "" && !e.following) && !e.stopping(); shut != e.shut.Load() {
		if e.shut.Store(shut); shut {
			e.opened, e.episode, e.overdraft = make(chan struct{}), e.episode+1, 0
		} else {
			close(e.opened)
		}
	}
}

// alarmReason returns RabbitMQ's words for the alarms in force.
func (p *pressure) alarmReason() string {
	memory, disk := p.alarmed()
	memory, disk = memory || p.alarms[peerMemoryAlarm] != nil, disk || p.alarms[peerDiskAlarm] != nil
	switch {
	case memory && disk:
		return "low on disk & memory"
	case memory:
		return "low on memory"
	case disk:
		return "low on disk"
	}
	return ""
}

func (p *pressure) alarmed() (memory, disk bool) {
	return p.alarms[memoryAlarm] != nil,
		p.alarms[diskAlarm] != nil || p.alarms[journalAlarm] != nil || p.alarms[checkpointAlarm] != nil
}

// setAlarm raises an alarm for a cause, or clears it for nil.
func (e *Engine) setAlarm(a alarm, cause error) {
	e.mu.Lock()
	changed := (cause != nil) != (e.alarms[a] != nil)
	e.alarms[a] = cause
	if !changed {
		e.mu.Unlock()
		return
	}
	e.scheduler.Begin(nowMillis())
	for _, s := range e.sessions {
		s.tellAlarm()
	}
	reason := e.alarmReason()
	e.synced.Broadcast()
	e.end()
	switch {
	case cause != nil && vfs.IsExhausted(cause):
		e.logger.Error("publishers are blocked until storage can be written again; consume or purge messages, or free some space", "cause", cause)
	case cause != nil:
		e.logger.Warn("publishers are blocked; consuming, purging and deleting go on", "cause", cause)
	case reason == "":
		e.logger.Info("publishers may go on")
	}
}

func (s *Session) notePublisher() {
	if !s.publisher {
		s.publisher = true
		s.tellAlarm()
	}
}

func (s *Session) tellAlarm() {
	if reason := s.engine.alarmReason(); s.publisher && (reason == "") != (s.told == "") {
		s.told = reason
		s.outbox.Block(reason)
	}
}

// burden is what a session has published lately: since an episode of waiting
// began, and in its last batch before that.
type burden struct {
	episode     uint64
	total, last int64
}

func (s *Session) recentBurden() *burden {
	if b, e := &s.burden, s.engine; b.episode != e.episode {
		b.episode, b.total = e.episode, b.last
	}
	return &s.burden
}

func (s *Session) charge(bytes int64) {
	if bytes == 0 {
		return
	}
	b := s.recentBurden()
	b.total, b.last = b.total+bytes, bytes
	s.engine.overdraft += bytes
}

func (s *Session) mayOverdraw() bool {
	e := s.engine
	return e.alarmReason() == "" && s.recentBurden().total < lightBytes && e.overdraft < min(overdraftBytes, e.options.Sizes.Spill)
}

// MustWait reports, without the lock, whether a publisher has to call Wait first.
func (s *Session) MustWait() bool { return s.engine.shut.Load() }

// Wait returns true when publishing may go on, or false if done is closed first.
func (s *Session) Wait(done <-chan struct{}) bool { return s.wait(done, true) }

func (s *Session) wait(done <-chan struct{}, mayBeLight bool) bool {
	e := s.engine
	for {
		e.mu.Lock()
		if s.notePublisher(); s.relay != nil { // what it has just been told needs an entry
			e.scheduler.Begin(nowMillis())
			e.finishLocked()
		}
		shut, opened := e.shut.Load() && (!mayBeLight || !s.mayOverdraw()), e.opened
		e.unlock(true)
		if !shut {
			return true
		}
		select {
		case <-opened:
		case <-done:
			return false
		}
	}
}
