package engine_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the random tests")
	games     = flag.Int("games", 40, "how many random games to play against the model")
)

// Each game is played twice, with the same moves: with everything in memory,
// and with storage sizes that the seed picks, down to spilling every message.
func TestEngineAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+uint64(*games) && !t.Failed(); seed++ {
		for _, sizes := range []engine.Sizes{{Reserve: 1}, randomSizes(rand.New(rand.NewPCG(seed, 1)))} {
			synctest.Test(t, func(t *testing.T) {
				g := &game{t: t, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), disk: vfs.NewMem(), sizes: sizes}
				g.play(250)
			})
		}
	}
}

type game struct {
	t      *testing.T
	seed   uint64
	rng    *rand.Rand
	disk   *vfs.Mem
	sizes  engine.Sizes
	script []string

	*rig
	publisher *broker.Channel
	seats     []*seat
	letters   int
	answers   []bool // the confirms since the last move
}

// seat is a queue, its model, and the channel that reads it.
type seat struct {
	modelQueue
	arguments wire.Table
	ch        *broker.Channel
	number    uint16
	tags      map[int]uint64
	got       []modelDelivery
}

func (g *game) check(err error) {
	if g.t.Helper(); err != nil {
		g.t.Fatalf("seed %d, sizes %+v, after\n%s\n%v", g.seed, g.sizes, strings.Join(g.script, "\n"), err)
	}
}

func (g *game) equal(what string, got, want any) {
	if g.t.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		g.check(fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}

func (g *game) note(format string, args ...any) {
	g.script = append(g.script, fmt.Sprintf(format, args...))
}

func (g *game) chance(percent int) bool { return g.rng.IntN(100) < percent }

func (g *game) newSeat(name string) *seat {
	s := &seat{modelQueue: modelQueue{
		name: name, durable: g.chance(85), ttl: none, maxLength: none, maxBytes: none, deliveryLimit: none, room: -1,
		cacheTTL: none, cacheSize: none,
	}}
	var arguments []any
	option := func(percent int, name string, value any) bool {
		if !g.chance(percent) {
			return false
		}
		arguments = append(arguments, name, value)
		return true
	}
	limit := func(percent int, name string, into *int64, below int64) {
		if n := g.rng.Int64N(below); option(percent, name, n) {
			*into = n
		}
	}
	if s.quorum = option(30, "x-queue-type", "quorum"); s.quorum {
		s.deliveryLimit = 20
	}
	limit(30, "x-message-ttl", &s.ttl, 300)
	limit(30, "x-max-length", &s.maxLength, 30)
	limit(15, "x-max-length-bytes", &s.maxBytes, 30_000)
	limit(30, "x-delivery-limit", &s.deliveryLimit, 3)
	if option(30, "x-delayed-retry-type", "all") {
		s.retryMillis = 1 + g.rng.Int64N(40)
		arguments = append(arguments, "x-delayed-retry-min", s.retryMillis, "x-delayed-retry-multiplier", 2)
	}
	if s.deduplicates = option(40, "x-message-deduplication", true); s.deduplicates && option(40, "x-cache-ttl", 150) {
		s.cacheTTL = 150
	}
	if s.deduplicates && option(40, "x-cache-size", 5) {
		s.cacheSize = 5
	}
	s.rejects = option(30, "x-overflow", "reject-publish")
	if option(40, "x-max-priority", 3) {
		s.maxPriority = 3
	}
	s.missingRoute = option(20, "x-dead-letter-exchange", "missing")
	if s.deadLetters = s.missingRoute || option(70, "x-dead-letter-exchange", ""); s.deadLetters {
		arguments = append(arguments, "x-dead-letter-routing-key", "dead-"+name)
	}
	g.note("declare %s durable=%v %v", name, s.durable, arguments)
	s.arguments = table(arguments...)
	return s
}

func (g *game) open() {
	var err error
	g.rig, err = openRig(g.disk, g.sizes)
	g.check(err)
	g.publisher = g.channel()
	g.check(g.publisher.SelectConfirms())
	for _, s := range g.seats {
		for _, d := range []broker.QueueDeclaration{{Name: "dead-" + s.name, Durable: true}, {Name: s.name, Durable: s.durable, Arguments: s.arguments}} {
			_, _, err := g.client.DeclareQueue(d, true)
			g.check(err)
		}
		g.check(g.client.Bind(record.Binding{Source: "amq.fanout", Destination: s.name}, true))
		g.reseat(s)
	}
}

func (g *game) reseat(s *seat) {
	s.ch = g.channel()
	s.number, s.tags = g.number, map[int]uint64{}
}

func (g *game) play(moves int) {
	for i := range 3 {
		g.seats = append(g.seats, g.newSeat(fmt.Sprint("q", i)))
	}
	g.open()
	defer func() { g.check(g.close()) }()
	for range moves {
		g.move(g.seats[g.rng.IntN(len(g.seats))], time.Now().UnixMilli())
		g.compare()
	}
	for _, s := range g.seats {
		g.compareDead(s)
	}
}

func (g *game) move(s *seat, now int64) {
	switch n := g.rng.IntN(100); {
	case n < 42:
		g.publish(s, now)
	case n < 52:
		autoAck := g.chance(30)
		g.note("get %s auto-ack=%v", s.name, autoAck)
		got, err := s.ch.Get(s.name, autoAck)
		g.check(err)
		g.equal("get", got, s.take(now, autoAck, false))
	case n < 76 && len(s.held) > 0:
		g.settleOne(s, now)
	case n < 80 && s.room < 0:
		s.room, s.autoAck = 1+g.rng.IntN(6), g.chance(15)
		g.note("consume %s prefetch=%d auto-ack=%v", s.name, s.room, s.autoAck)
		s.ch.SetPrefetch(s.room, false)
		g.check(s.ch.Subscribe(s.name, queue.Subscription{Tag: "c", NoAck: s.autoAck}))
	case n < 85:
		g.note("close the channel of %s", s.name)
		s.ch.Close()
		g.reseat(s)
		for s.room = -1; len(s.held) > 0; {
			s.requeue(s.held[0], now)
		}
	case n < 91:
		g.sleep(1+g.rng.Int64N(100), now)
	case n < 92:
		g.note("purge %s", s.name)
		ready, err := g.client.Purge(s.name, true)
		g.check(err)
		g.equal("purged", ready, len(s.ready))
		s.ready, s.parked, s.waiting = nil, nil, nil
	case n < 94:
		g.browse(s)
	case n < 96:
		g.note("checkpoint")
		g.check(g.engine.Checkpoint())
	case n < 98:
		g.compareDead(s)
	default:
		g.restart(g.chance(50))
	}
	for _, s := range g.seats {
		s.advance(time.Now().UnixMilli())
	}
}

func (g *game) publish(s *seat, now int64) {
	g.letters++
	l := letter{id: g.letters, size: randomSize(g.rng), persistent: g.chance(75), priority: uint8(g.rng.IntN(8)), ttl: -1}
	if g.chance(15) {
		l.ttl = g.rng.Int64N(200)
	}
	if g.chance(50) {
		l.headers = table("x-deduplication-header", fmt.Sprint(g.rng.IntN(12)))
	}
	exchange, targets := "", []*seat{s}
	if g.chance(30) {
		exchange, targets = "amq.fanout", g.seats
	}
	g.note("publish %+v to %q %s", l, exchange, s.name)
	accepted := true
	for _, target := range targets {
		accepted = target.publish(l, now) && accepted
	}
	g.check(l.publish(g.publisher, exchange, s.name))
	g.answers = nil
	g.settle(g.observe)
	g.equal("confirms", g.answers, []bool{accepted})
}

func (g *game) settleOne(s *seat, now int64) {
	m, outcome := s.held[g.rng.IntN(len(s.held))], queue.Outcome(g.rng.IntN(3))
	g.note("%s %d on %s", [...]string{"ack", "requeue", "reject"}[outcome], m.id, s.name)
	s.ch.Settle(s.tags[m.id], false, outcome, wire.IDBasicNack)
	switch outcome {
	case queue.Ack:
		s.release(m)
	case queue.Requeue:
		s.requeue(m, now)
	case queue.Reject:
		s.release(m)
		s.kill(m, "rejected")
	}
}

// browse looks at the queue from a random offset on.
func (g *game) browse(s *seat) {
	var want []string
	for status, messages := range [][]*modelMessage{s.ready, s.held, s.waiting, s.parked} {
		for _, m := range slices.SortedFunc(slices.Values(messages), s.order) {
			want = append(want, fmt.Sprint(queue.Status(status), m.id))
		}
	}
	skip := g.rng.IntN(len(want) + 1)
	g.note("browse %s from %d", s.name, skip)
	var got []string
	g.check(g.client.Browse(broker.Source{Name: s.name}, engine.Selection{Skip: skip}, func(f *engine.Found) bool {
		id, err := idOf(f.Message)
		got = append(got, fmt.Sprint(f.Status, id))
		return err == nil
	}))
	g.equal("browsed", got, want[skip:])
}

func (g *game) sleep(millis, now int64) {
	g.note("sleep %d ms", millis)
	time.Sleep(time.Duration(millis) * time.Millisecond)
	for _, s := range g.seats {
		for passed := range millis {
			s.advance(now + passed + 1)
		}
	}
}

func (g *game) restart(crash bool) {
	g.note("restart, crash=%v", crash)
	next := g.disk
	if crash {
		g.check(g.client.Sync())
		g.settle(g.observe)
		next = g.disk.Crash(g.seed)
	}
	g.check(g.close())
	g.disk = next
	for _, s := range g.seats {
		s.restart(crash)
	}
	g.open()
}

func (g *game) observe(e *queue.Event) {
	switch e.Kind {
	case queue.Confirmed, queue.Refused:
		g.answers = append(g.answers, e.Kind == queue.Confirmed)
	case queue.Deliver, queue.GetOk:
		s := g.seats[slices.IndexFunc(g.seats, func(s *seat) bool { return s.number == e.Channel.Number })]
		id, err := idOf(e.Message.Message())
		g.check(err)
		s.tags[id], s.got = e.Tag, append(s.got, modelDelivery{id, e.Redelivered, int64(e.Returns)})
	default:
		g.check(fmt.Errorf("unexpected event %+v", e))
	}
}

func (g *game) compare() {
	g.settle(g.observe)
	for _, s := range g.seats {
		g.equal("deliveries of "+s.name, s.got, s.sent)
		s.got, s.sent = nil, nil
		stats := g.engine.QueueStats([]*catalog.Queue{g.engine.Catalog.VHost("/").Queue(s.name)})[0]
		g.equal("ready in "+s.name, stats.Ready, queue.Depth{Messages: len(s.ready), Bytes: bytesOf(s.ready)})
		g.equal("unacknowledged in "+s.name, stats.Unacknowledged, queue.Depth{Messages: len(s.held), Bytes: bytesOf(s.held)})
		g.equal("parked in "+s.name, stats.Parked, queue.Depth{Messages: len(s.parked), Bytes: bytesOf(s.parked)})
		g.equal("delayed in "+s.name, stats.Delayed, queue.Depth{Messages: len(s.waiting), Bytes: bytesOf(s.waiting)})
	}
}

// compareDead empties the queue of dead letters. Deaths in the same instant have no order.
func (g *game) compareDead(s *seat) {
	g.note("drain dead-%s", s.name)
	ch := g.channel()
	defer ch.Close()
	g.check(ch.Subscribe("dead-"+s.name, queue.Subscription{Tag: "c", NoAck: true}))
	var got []modelDeath
	g.settle(func(e *queue.Event) {
		id, err := idOf(e.Message.Message())
		g.check(err)
		reason, _ := e.Message.Message().Shown(0).Headers().Get("x-last-death-reason")
		got = append(got, modelDeath{id: id, reason: string(reason.Data)})
	})
	for i := range s.dead {
		s.dead[i].kept = false
	}
	byID := func(a, b modelDeath) int { return cmp.Compare(a.id, b.id) }
	g.equal("dead letters of "+s.name, slices.SortedFunc(slices.Values(got), byID), slices.SortedFunc(slices.Values(s.dead), byID))
	s.dead = nil
}
