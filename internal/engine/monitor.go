package engine

import (
	"fmt"
	"math"
	"sync"
	"time"
)

const (
	monitorInterval = 100 * time.Millisecond
	trimTicks       = 10  // between looks for memory that goes unused
	idleTicks       = 10  // without a turn, until memory is given back
	asleepTicks     = 300 // and until disk space is, and the monitor sleeps
	releaseBytes    = 8 << 20
	maxReserveUnits = 10
)

// upkeep is the state of the checkpointer and the monitor.
type upkeep struct {
	checkpointDue chan struct{}
	requested     occasion
	roused        chan struct{}
	asleep        bool
	tidied        baseline // at the last thorough checkpoint

	memoryBytes, diskFreeBytes int64     // the limits in force
	lastRelease                time.Time // only the monitor uses it

	diskMu  sync.Mutex // one look at the disk at a time; ranks above the engine's lock
	reserve reserve
}

// rouse needs the lock.
func (u *upkeep) rouse() {
	if u.asleep {
		u.asleep = false
		u.roused <- struct{}{}
	}
}

// monitorLoop watches memory and disk while the broker is in use, gives both
// back when it falls idle, and then does nothing at all until the next turn.
func (e *Engine) monitorLoop() {
	var seen uint64
	for tick, idle := 0, 0; ; tick++ {
		e.watchDisk(tick%trimTicks == 0)
		e.watchMemory()
		if !e.sleep(monitorInterval) {
			return
		}
		e.mu.Lock()
		if idle++; e.turns != seen {
			seen, idle = e.turns, 0
		}
		if tick%trimTicks == 0 {
			e.scheduler.Trim()
		}
		alarmed := e.alarmReason() != ""
		e.mu.Unlock()

		if tick%trimTicks == 0 {
			e.followIDs()
			e.pruneIDs()
			e.idArena.Pool.Trim()
		}
		switch {
		case idle == idleTicks:
			e.releaseIdleMemory()
		case idle >= asleepTicks && !alarmed:
			if !e.doze(seen) {
				return
			}
		case tick%trimTicks == 0 && e.Pool.Trim() >= releaseBytes:
			e.options.ReleaseMemory()
		}
	}
}

func (e *Engine) releaseIdleMemory() {
	e.mu.Lock()
	e.scheduler.DropCache()
	e.settledMark = e.scheduler.SettledBytes
	e.reviewPressure()
	if e.scheduler.ReclaimableBytes-e.last.reclaimableBytes > e.options.Sizes.Slack {
		e.requestCheckpoint(routine)
	}
	e.mu.Unlock()
	if e.storeMu.TryLock() {
		e.store.Trim()
		e.storeMu.Unlock()
	}
	e.Pool.Clear()
	e.options.ReleaseMemory()
}

// doze gives disk space back, if there is any to give, or else sleeps until
// the next turn. It reports false if the engine was closed.
func (e *Engine) doze(seen uint64) bool {
	e.mu.Lock()
	worthwhile := e.logBytes-e.tidied.logBytes+e.scheduler.ReclaimableBytes-e.tidied.reclaimableBytes > e.options.Sizes.Slack/32
	if worthwhile {
		e.tidied = baseline{e.logBytes, e.scheduler.ReclaimableBytes}
		e.requestCheckpoint(thorough)
	}
	asleep := !worthwhile && e.turns == seen
	e.asleep = asleep
	e.mu.Unlock()
	if !asleep {
		return true
	}
	select {
	case <-e.roused:
		return true
	case <-e.stopped:
		return false
	}
}

// reserveBytes grows with the traffic since the broker was last idle: from
// nothing, for one that has stored nothing, to all that can be waiting for the log.
func (e *Engine) reserveBytes() int64 {
	if e.logBytes == 0 {
		return 0
	}
	unit := e.options.Sizes.Reserve
	return unit * min(1+(e.logBytes-e.tidied.logBytes)/(4*unit), maxReserveUnits)
}

// watchDisk keeps room for what is in memory to be written, on top of the
// operator's limit. While space is short it reclaims all that it can.
func (e *Engine) watchDisk(reclaim bool) {
	e.diskMu.Lock()
	defer e.diskMu.Unlock()
	free, err := e.fs.Free()
	if err != nil {
		return // a write that fails still raises its own alarm
	}
	e.mu.Lock()
	limit, reserve := min(e.diskFreeBytes, math.MaxInt64/2)+e.scheduler.FreshBytes, e.reserveBytes()
	_, alarmed := e.alarmed()
	now := baseline{e.logBytes, e.scheduler.ReclaimableBytes}
	if (alarmed && reclaim || !alarmed && free < limit) && (now != e.tidied || e.scheduler.FreshBytes > 0) {
		e.tidied = now
		e.requestCheckpoint(thorough)
	}
	e.mu.Unlock()
	if free < limit {
		e.setAlarm(diskAlarm, fmt.Errorf("%s has %d MB free and must keep %d MB; free some space, or lower disk_free_limit", e.fs.Path(""), free>>20, limit>>20))
		return
	}
	e.setAlarm(diskAlarm, nil)
	if !alarmed && free > limit+2*reserve {
		e.reserve.keep(e.fs, reserve)
	}
}

// watchMemory first gives back all that it can, and only then blocks publishers.
func (e *Engine) watchMemory() {
	usage := e.options.MemoryUsage
	e.mu.Lock()
	limit, alarmed := e.memoryBytes, e.alarms[memoryAlarm] != nil
	e.mu.Unlock()
	if usage == nil || usage() <= limit {
		e.setAlarm(memoryAlarm, nil)
		return
	}
	if !alarmed || time.Since(e.lastRelease) >= time.Second {
		e.mu.Lock()
		if e.scheduler.DropCache(); e.scheduler.FreshBytes > 0 {
			e.requestCheckpoint(routine)
		}
		e.mu.Unlock()
		e.Pool.Clear()
		e.options.ReleaseMemory()
		e.lastRelease = time.Now()
	}
	if used := usage(); used > limit {
		e.setAlarm(memoryAlarm, fmt.Errorf("%d MB of memory are in use and the limit is %d MB; close connections, or raise vm_memory_high_watermark", used>>20, limit>>20))
	}
}

// SetMemoryLimit changes Options.MemoryBytes until the broker stops.
func (e *Engine) SetMemoryLimit(bytes int64) {
	e.begin()
	defer e.end()
	e.memoryBytes = bytes
}

// SetDiskFreeLimit changes Options.DiskFreeBytes until the broker stops.
func (e *Engine) SetDiskFreeLimit(bytes int64) {
	e.begin()
	e.diskFreeBytes = bytes
	e.end()
	e.watchDisk(false)
}
