package admin

import (
	"fmt"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/wire"
)

// longPatience is the multiple of the patience for what is often slow on purpose: a job, or the draining of a burst.
const longPatience = 3

// examination is one search for findings.
type examination struct {
	*Admin
	actor    *Actor
	patience time.Duration
	now      time.Time
	history  history
	findings []Finding

	clients   []client
	bySession map[uint64]*broker.Client
	audiences map[uint64]*audience // by queue
	meanings  map[string]string    // of the argument names seen so far
	growing   growth
}

func (u *Actor) examine(vhost string, patience time.Duration) *examination {
	a := u.admin
	return &examination{
		Admin: a, actor: u, patience: patience, now: time.Now(), history: *a.sampler.history.Load(),
		clients:   a.clients(func(c *broker.Client) bool { return matches(vhost, c.VHost) && u.sees(c.VHost) }),
		bySession: map[uint64]*broker.Client{}, audiences: map[uint64]*audience{}, meanings: map[string]string{},
	}
}

// report adds a finding about what f names.
func (e *examination) report(kind FindingKind, f Finding, cause, remedy string) {
	f.Kind, f.Severity, f.Cause, f.Remedy = kind, kind.Severity(), cause, remedy
	e.findings = append(e.findings, f)
}

// ago returns the last tick, at least d ago, for which every history is exact.
// It is negative if the broker had not started by then.
func (e *examination) ago(d time.Duration) tick {
	since := e.now.Sub(e.sampler.started) - d
	if since < 0 {
		return -1
	}
	t := tick(since / sampleInterval)
	if d >= time.Minute {
		t -= t % minute
	}
	return t
}

func (e *examination) since(t tick) time.Duration { return e.now.Sub(e.sampler.timeOf(max(t, 0))) }

func (e *examination) sinceMillis(millis int64) time.Duration {
	return e.now.Sub(time.UnixMilli(millis))
}

// name describes a client as its owner would know it, and points a finding at
// its connection, if the actor may see that.
func (e *examination) name(c *broker.Client, f *Finding) string {
	if !e.actor.watches(c) {
		return "another user's client"
	}
	f.Connection = c.Name
	if given := givenName(c); given != "" {
		return fmt.Sprintf("client '%.100s' (user '%s' at %v)", given, c.User, c.Peer)
	}
	return fmt.Sprintf("the client of user '%s' at %v", c.User, c.Peer)
}

func givenName(c *broker.Client) string {
	value, _ := c.Properties.Get("connection_name")
	if name, _ := value.Text(); name != "" {
		return name
	}
	return c.ClientID
}

// routes reports whether a message with no headers would reach a queue now.
func (e *examination) routes(v *catalog.VHost, exchange, key string) bool {
	arena := message.Arena{Pool: e.engine.Pool}
	defer arena.Reset()
	probe := arena.Encode(&message.Envelope{Address: wire.AppendAddress(nil, exchange, key), Properties: wire.NoProperties()}, nil)
	var route catalog.Route
	v.Route(&route, probe.Message())
	return len(route.Queues) > 0
}
