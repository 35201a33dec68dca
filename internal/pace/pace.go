// Package pace lets a goroutine that never has to wait give the sockets their turn.
//
// Go looks for sockets that have become ready only when a thread has nothing to
// run, or else every 10 ms, and runtime.Gosched leaves it something to run. So on
// a small machine two busy goroutines make every other client wait that long at each step.
package pace

import "time"

const (
	slice = 500 * time.Microsecond
	// lookBytes is the work between two looks at the clock.
	lookBytes = 64 << 10
	// StepBytes is the work of any small step, such as one for each message or queue.
	StepBytes = 128
)

// Meter yields after each slice of time. The zero value is ready.
type Meter struct {
	spent int
	since time.Time
}

// Spend counts work, in bytes handled, and calls Look when that has been a lot.
func (m *Meter) Spend(bytes int) {
	if m.spent += bytes; m.spent >= lookBytes {
		m.Look()
	}
}

// Look yields if the slice is over.
func (m *Meter) Look() {
	if m.spent = 0; m.since.IsZero() {
		m.since = time.Now()
	} else if time.Since(m.since) >= slice {
		Yield()
		m.since = time.Now()
	}
}

// Rest says that the goroutine has had to wait anyway.
func (m *Meter) Rest() { m.spent, m.since = 0, time.Time{} }
