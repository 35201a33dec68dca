package cluster_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// The queues that the ledger accounts for.
const (
	sharedQueue = "shared" // has a consumer on every node, and dead-letters
	singleQueue = "single"
	jobQueue    = "jobs"   // is consumed in transactions
	uniqueQueue = "unique" // deduplicates
	dueQueue    = "due"    // gets delayed messages
	deadQueue   = "dead"
)

// promise is how far a publisher has got with a letter.
type promise int

const (
	withheld  promise = iota // in a transaction whose commit was never sent
	sent                     // it may or may not have arrived
	confirmed                // or committed
)

// letter is one message. Only its publisher changes it, and only promise.
type letter struct {
	id      int
	bytes   int
	queues  []string  // that it is routed to
	stream  *witness  // identifies the channel that first published it
	due     time.Time // if it is delayed
	tx      *transaction
	promise promise
}

func (m *letter) String() string { return fmt.Sprintf("message %d", m.id) }

// body is the id, followed by bytes that depend on it.
func (m *letter) body() []byte {
	noise := rand.NewPCG(uint64(m.id), 0)
	b := binary.BigEndian.AppendUint64(make([]byte, 0, m.bytes+8), uint64(m.id))
	for len(b) < m.bytes {
		b = binary.BigEndian.AppendUint64(b, noise.Uint64())
	}
	return b
}

type transaction struct{ letters []*letter }

// outcome is what a consumer has asked for a delivery.
type outcome string

const (
	held     outcome = "held"
	requeued outcome = "requeued"
	acked    outcome = "acked"
	rejected outcome = "rejected"
)

// delivery is one arrival of a letter at a consumer, which alone changes it.
type delivery struct {
	*letter
	queue       string
	consumer    string // stays the same when it reconnects
	channel     *witness
	tag         uint64
	redelivered bool
	outcome     outcome
	ackedIn     *transaction // or nil

	receivedAt, settledAt int64
}

func (d *delivery) String() string {
	return fmt.Sprintf("{to %s at %d, tag %d, redelivered=%v, %s at %d, channel last answered for %d}",
		d.consumer, d.receivedAt, d.tag, d.redelivered, d.outcome, d.settledAt, d.channel.Load())
}

// ledger records what clients have done and seen. It is audited when they have all stopped.
type ledger struct {
	clock clock

	mu         sync.Mutex // guards the fields below; a leaf
	letters    []*letter  // by id
	deliveries []*delivery
	topology   []porcupine.Operation
	temporary  []string // queues that must go with their clients
	violations []string
}

func (l *ledger) violate(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violations = append(l.violations, fmt.Sprintf(format, args...))
}

func (l *ledger) violated() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.violations) > 0
}

// write gives a letter its id.
func (l *ledger) write(m *letter) *letter {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.id = len(l.letters)
	l.letters = append(l.letters, m)
	return m
}

// identify returns the letter with exactly this body, or nil.
func (l *ledger) identify(body []byte) *letter {
	l.mu.Lock()
	letters := l.letters
	l.mu.Unlock()
	if len(body) < 8 {
		return nil
	}
	if id := binary.BigEndian.Uint64(body); id < uint64(len(letters)) && bytes.Equal(letters[id].body(), body) {
		return letters[id]
	}
	return nil
}

// receive records a delivery, and returns false if nobody published its body.
func (l *ledger) receive(d *delivery, body []byte) bool {
	if d.letter = l.identify(body); d.letter == nil {
		l.violate("invented: %s got %d bytes from %s that nobody published: %.32x", d.consumer, len(body), d.queue, body)
		return false
	}
	if early := time.Until(d.due); early > 0 {
		l.violate("early: %s got delayed %v %v before its time", d.consumer, d.letter, early)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	d.outcome, d.receivedAt = held, l.clock.tick()
	l.deliveries = append(l.deliveries, d)
	return true
}

func (l *ledger) settle(o outcome, deliveries ...*delivery) {
	for _, d := range deliveries {
		d.outcome, d.settledAt = o, l.clock.tick()
	}
}

func (l *ledger) expectGone(queue string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.temporary = append(l.temporary, queue)
}

func (m *letter) goesTo(queue string) bool { return slices.Contains(m.queues, queue) }
