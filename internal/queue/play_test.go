package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/wire"
)

// play runs a script against one queue. Each line is a turn: a command, and
// after => all that comes of it. Messages are named by their bodies. A consumer
// has the channel of its own name unless it says otherwise; the default is c.
// In outcomes, a* is a redelivery, and a*2 one that carries a count.
func play(t *testing.T, script string) {
	t.Helper()
	p := newPlayer(t)
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, _ := strings.Cut(line, "=>")
		check := p.freeze()
		got := p.turn(command)
		if check(line); got != strings.TrimSpace(want) {
			t.Fatalf("%s\n\tgives: %s", strings.TrimSpace(line), got)
		}
	}
	for _, ch := range p.channels {
		ch.Close()
	}
	p.finish()
	p.queue.Delete()
	if p.pool.Clear(); p.pool.InUse() != 0 || p.FreshBytes != 0 {
		t.Errorf("%d bytes leaked, and %d are still accounted for", p.pool.InUse(), p.FreshBytes)
	}
}

// freeze starts a checkpoint. Its result fails unless that still has the queue as it is now.
func (p *player) freeze() (check func(turn string)) {
	if p.queue == nil || p.queue.deleted {
		return func(string) {}
	}
	describe := func(lanes []*Snapshot) (text []byte) {
		for _, l := range lanes {
			l.Records(func(r record.Record) { text = new(record.Encoder).Append(text, r) })
			text = fmt.Append(text, l.Fresh)
			l.Abort()
		}
		return text
	}
	want := describe(p.queue.Snapshot(nil))
	p.Freeze()
	return func(turn string) {
		if p.queue.Capture(); !slices.Equal(describe(p.Captured), want) {
			p.t.Fatalf("%s\n\tchanges a checkpoint that began before it", strings.TrimSpace(turn))
		}
		p.Captured = nil
	}
}

// player stands in for the engine and the clients.
type player struct {
	Scheduler
	t        *testing.T
	pool     message.Pool
	queue    *Queue
	outbox   *Outbox
	channels map[string]*Channel
	receipts map[string]receipt // the latest delivery of each message
	dropped  [record.Reasons]uint64
	outcomes []string
}

type receipt struct {
	channel *Channel
	tag     uint64
}

func newPlayer(t *testing.T) *player {
	p := &player{t: t, channels: map[string]*Channel{}, receipts: map[string]receipt{}}
	p.outbox = NewOutbox(&p.Scheduler, nil)
	p.Begin(1_000_000)
	return p
}

// words are a command's plain words and its key=value options.
type words struct {
	plain   []string
	options wire.Table
}

func parseWords(fields []string) (w words) {
	for _, field := range fields {
		key, text, isOption := strings.Cut(field, "=")
		if !isOption {
			w.plain = append(w.plain, field)
			continue
		}
		value := wire.TextValue(text)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			value = wire.Int64Value(n)
		} else if text == "true" {
			value = wire.BoolValue(true)
		}
		w.options = wire.AppendField(w.options, key, value)
	}
	return w
}

func (w words) has(key string) bool {
	_, ok := w.options.Get(key)
	return ok
}

func (w words) number(key string) int64 {
	value, _ := w.options.Get(key)
	n, _ := value.Int()
	return n
}

func (w words) name() string { return cmp.Or(strings.Join(w.plain, ""), "c") }

func (p *player) channel(w words) *Channel {
	value, _ := w.options.Get("channel")
	name := cmp.Or(string(value.Data), w.name())
	if p.channels[name] == nil {
		p.channels[name] = NewChannel(p.outbox, 1)
	}
	return p.channels[name]
}

func (p *player) say(format string, args ...any) {
	p.outcomes = append(p.outcomes, fmt.Sprintf(format, args...))
}

func (p *player) report(err error) {
	if err != nil {
		p.say("%v", err)
	}
}

func (p *player) turn(command string) string {
	p.Begin(p.now)
	p.outcomes = nil
	fields := strings.Fields(command)
	p.do(fields[0], parseWords(fields[1:]))
	p.finish()
	return strings.Join(p.outcomes, ", ")
}

func (p *player) do(verb string, w words) {
	switch q := p.queue; verb {
	case "declare":
		r := &record.Queue{Name: "q", VHost: "/", Durable: true, AutoDelete: w.has("auto-delete"), Type: TypeOf(w.options, Classic), Arguments: w.options}
		p.report(CheckArguments(r))
		p.queue = New(&p.Scheduler, r, Resolve(r, nil))
	case "policy":
		q.Configure(Resolve(q.Queue, w.options))
	case "publish":
		p.publish(w)
	case "release":
		q.Release(record.Target{}, 0)
	case "purge":
		p.say("%d", q.Purge())
	case "delete":
		q.Delete()
	case "count":
		p.say("%d ready, %d held, %d parked", q.Ready().Messages, q.Unacknowledged().Messages, q.Parked().Messages)
	case "wait":
		p.wait(w.number("ms"))
	case "ack":
		p.settle(w, Ack)
	case "requeue":
		p.settle(w, Requeue)
	case "reject":
		p.settle(w, Reject)
	default:
		p.doOnChannel(verb, w, p.channel(w))
	}
}

func (p *player) doOnChannel(verb string, w words, ch *Channel) {
	switch verb {
	case "consume":
		ch.SetPrefetch(int(w.number("prefetch")), false)
		p.report(p.queue.Subscribe(ch, Subscription{
			Tag: w.name(), NoAck: w.has("no-ack"), Exclusive: w.has("exclusive"), Revocable: !w.has("irrevocable"), Arguments: w.options,
		}))
	case "get":
		if result := p.queue.Get(ch, w.has("no-ack")); result != Got {
			p.say("%s", map[GetResult]string{Empty: "empty", Pending: "pending"}[result])
		}
	case "qos":
		ch.SetPrefetch(int(w.number("global")), true)
	case "pause", "resume":
		ch.Pause(verb == "pause")
	case "cancel":
		ch.Cancel(w.name())
	case "close":
		ch.Close()
	case "recover":
		ch.Recover()
	case "commit":
		p.report(ch.Commit())
	case "rollback":
		ch.Rollback()
	default:
		p.t.Fatalf("unknown command %q", verb)
	}
}

func (p *player) publish(w words) {
	arena := message.Arena{Pool: &p.pool}
	defer arena.Reset()
	e := message.Envelope{
		Flags: message.Persistent, Priority: uint8(w.number("priority")), TimeMillis: p.now, TTLMillis: w.number("ttl"),
		Address: []byte{0, 0}, Properties: wire.NoProperties(),
	}
	if w.has("ttl") {
		e.Flags |= message.Expires
	}
	for _, body := range w.plain {
		if p.queue.Refuses(Depth{1, int64(len(body))}) {
			p.say("refuse %s", body)
		} else if target := p.queue.Push(arena.Encode(&e, []byte(body))); w.has("hold") {
			p.queue.Hold(target, target.Position)
		}
	}
}

func (p *player) settle(w words, outcome Outcome) {
	for _, body := range w.plain {
		r := p.receipts[body]
		p.report(r.channel.Settle(r.tag, w.has("multiple"), outcome, w.has("tx")))
	}
}

// wait moves the clock from timer to timer, so a timer that is not set goes unnoticed.
func (p *player) wait(millis int64) {
	end := p.now + millis
	for p.NextTimer() <= end {
		p.Begin(max(p.now, p.NextTimer()))
		p.RunTimers()
		p.finish()
	}
	p.Begin(end)
}

func bodyOf(ref message.Ref) string {
	_, _, body := ref.Message().Parts()
	return string(body)
}

func (p *player) finish() {
	for more := true; more; {
		more = p.Advance()
		more = p.collect() || more
		for _, d := range p.DeadLetters {
			p.say("%v %s", d.Reason, bodyOf(d.Message))
			d.Remove()
		}
		p.DeadLetters = nil
	}
	for reason, count := range p.queue.Counters.Dropped {
		if count > p.dropped[reason] {
			p.say("drop %d %v", count-p.dropped[reason], record.Reason(reason))
		}
	}
	if slices.Contains(p.Abandoned, p.queue) {
		p.say("abandoned")
	}
	p.dropped, p.Abandoned = p.queue.Counters.Dropped, nil
}

func (p *player) collect() bool {
	events, more := p.outbox.Collect()
	if events == nil {
		return more
	}
	defer events.Release()
	for _, e := range events.List {
		switch e.Kind {
		case Cancelled:
			p.say("cancel %s", e.Consumer.Tag)
		case Failed:
			p.say("channel fails")
		default:
			body := bodyOf(e.Message)
			p.receipts[body] = receipt{e.Channel, e.Tag}
			if e.Redelivered {
				body += strings.TrimSuffix(fmt.Sprint("*", e.Returns), "0")
			}
			p.say("%s %s", cmp.Or(e.Consumer.Tag, "got"), body)
		}
	}
	return more
}
