package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
)

// FindingKind says what is wrong.
type FindingKind string

// The kinds of finding.
const (
	AlarmInForce              FindingKind = "alarm"
	NodeOutOfService          FindingKind = "out_of_service"
	NoSpareVoter              FindingKind = "no_spare_voter"
	NodeDown                  FindingKind = "node_down"
	NodeLagging               FindingKind = "node_lagging"
	EvenVoters                FindingKind = "even_voters"
	DamagedMessages           FindingKind = "damaged_messages"
	DiskFilling               FindingKind = "disk_filling"
	RedeliveryLoop            FindingKind = "redelivery_loop"
	StuckConsumer             FindingKind = "stuck_consumer"
	NoConsumer                FindingKind = "no_consumer"
	SlowConsumers             FindingKind = "slow_consumers"
	ParkedMessages            FindingKind = "parked_messages"
	UnroutablePublishes       FindingKind = "unroutable_publishes"
	MissingDeadLetterExchange FindingKind = "missing_dead_letter_exchange"
	MistypedArgument          FindingKind = "mistyped_argument"
	ConnectionLeak            FindingKind = "connection_leak"
)

// FindingKinds returns every kind, the most pressing first.
func FindingKinds() []FindingKind {
	return []FindingKind{
		NodeOutOfService, AlarmInForce, DamagedMessages, DiskFilling, NoSpareVoter, NodeDown, NodeLagging,
		RedeliveryLoop, StuckConsumer, NoConsumer, SlowConsumers,
		ParkedMessages, UnroutablePublishes, MissingDeadLetterExchange, MistypedArgument, ConnectionLeak, EvenVoters,
	}
}

// Severity says how soon someone should act.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical" // the broker has stopped taking messages, soon will, or has lost some
)

// Severity returns that of every finding of the kind.
func (k FindingKind) Severity() Severity {
	if k == NodeOutOfService || k == AlarmInForce || k == DamagedMessages || k == DiskFilling {
		return Critical
	}
	return Warning
}

// Finding is one thing that is wrong. The names that do not apply are empty;
// the default exchange is called amq.default. Its sentences quote names that
// clients chose, so they are text and never markup.
type Finding struct {
	Kind       FindingKind `json:"kind"`
	Severity   Severity    `json:"severity"`
	Node       string      `json:"node,omitempty"` // of a cluster
	VHost      string      `json:"vhost,omitempty"`
	Queue      string      `json:"queue,omitempty"`
	Exchange   string      `json:"exchange,omitempty"`
	Connection string      `json:"connection,omitempty"`
	Cause      string      `json:"cause"`
	Remedy     string      `json:"remedy"`
}

// Patience is how long a condition must last before it is a finding.
const (
	DefaultPatience = 5 * time.Minute
	MinPatience     = 3 * sampleInterval
	MaxPatience     = 8 * time.Minute // a queue's history is too coarse beyond it
)

// Findings returns what is wrong among all that an actor may see, the most pressing first.
func (a *Admin) Findings(u *Actor) []Finding {
	findings, _ := u.Diagnose("", DefaultPatience) // only its arguments can be refused
	return findings
}

// Diagnose is Findings for one vhost, or with "" for all, and with another patience.
// It reads the present figures and the sampler's history, and keeps nothing.
func (u *Actor) Diagnose(vhost string, patience time.Duration) ([]Finding, error) {
	if patience < MinPatience || patience > MaxPatience {
		return nil, invalid("the patience must be between %v and %v", MinPatience, MaxPatience)
	}
	vhosts, err := u.scope(vhost)
	if err != nil {
		return nil, err
	}
	e := u.examine(vhost, patience)
	e.checkClients()
	for _, v := range vhosts {
		for some := range slices.Chunk(v.Queues(), 256) {
			e.checkQueues(e.engine.QueueStats(some))
		}
	}
	return e.conclude(vhosts), nil
}

// FindingsWith is the operator's Findings, for a caller that has just read the queues' figures.
func (a *Admin) FindingsWith(queues []engine.QueueStats) []Finding {
	e := a.Operator().examine("", DefaultPatience)
	e.checkClients()
	e.checkQueues(queues)
	return e.conclude(a.catalog.VHosts())
}

// conclude runs the checks that follow those of the queues, and orders the findings.
func (e *examination) conclude(vhosts []*catalog.VHost) []Finding {
	for _, v := range vhosts {
		e.checkExchanges(v)
	}
	e.checkAlarms()
	e.checkDisk()
	e.checkCluster()

	kinds := FindingKinds()
	slices.SortFunc(e.findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), strings.Compare(a.VHost, b.VHost),
			strings.Compare(a.Queue, b.Queue), strings.Compare(a.Cause, b.Cause))
	})
	return orEmpty(e.findings)
}

// count returns a number with its noun.
func count[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// roughly returns a duration in its largest unit that leaves two or more.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return count(int64(d/day), "day")
	case d >= 2*time.Hour:
		return count(int64(d/time.Hour), "hour")
	case d >= 2*time.Minute:
		return count(int64(d/time.Minute), "minute")
	}
	return count(int64(d/time.Second), "second")
}
