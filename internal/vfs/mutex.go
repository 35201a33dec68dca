package vfs

import "sync"

// Mutex is for a lock that is held while the disk works. It is fair, and unlike
// with a sync.Mutex, waiting for it does not stop a test's fake time.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

func (m *Mutex) slot() chan struct{} {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	return m.held
}

// Lock implements sync.Locker.
func (m *Mutex) Lock() { m.slot() <- struct{}{} }

// TryLock reports whether it took the lock, which it does not wait for.
func (m *Mutex) TryLock() bool {
	select {
	case m.slot() <- struct{}{}:
		return true
	default:
		return false
	}
}

// Unlock implements sync.Locker.
func (m *Mutex) Unlock() { <-m.held }
