package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

var cuts = flag.Int("cuts", 400, "how many faults the simulation injects")

// The simulation holds the engine to one rule, from which the promises follow:
// what a restart finds is exactly the state after some request, and that
// request is no earlier than the last one answered. So nothing answered is
// lost, nothing is invented, reordered or half done, and nothing deleted returns.
func TestSimulatedPowerCuts(t *testing.T) {
	t.Parallel()
	seed, done := *firstSeed, 0
	for ; done < *cuts; seed++ {
		s := simulate(t, seed, nil)
		if done += s.faults; s.violation != nil {
			t.Fatalf("-seed %d: %v\nafter\n%s", seed, s.violation, strings.Join(s.script, "\n"))
		}
	}
	t.Logf("%d faults, seeds %d to %d", done, *firstSeed, seed-1)
}

func TestSimulationCatchesARemovedSync(t *testing.T) {
	t.Parallel()
	for _, removed := range []vfs.Op{
		{Kind: vfs.OpSync, Name: "journal"}, {Kind: vfs.OpSync, Name: "segment"}, {Kind: vfs.OpSync, Name: "manifest"}, {Kind: vfs.OpSyncDir},
	} {
		skip := func(op vfs.Op) bool { return op.Kind == removed.Kind && strings.HasPrefix(op.Name, removed.Name) }
		seed := uint64(1)
		for ; simulate(t, seed, skip).violation == nil; seed++ {
			if seed == 200 {
				t.Fatalf("without %+v, the simulation still passes", removed)
			}
		}
	}
}

func simulate(t *testing.T, seed uint64, skip func(vfs.Op) bool) *simulation {
	s := &simulation{
		rng: rand.New(rand.NewPCG(seed, 2)), disk: vfs.NewMem(), skip: skip,
		history: []world{{}}, seen: map[place]bool{},
	}
	synctest.Test(t, func(*testing.T) {
		for range 12 {
			if s.live(true); s.violation != nil {
				return
			}
		}
		s.live(false)
	})
	return s
}

// world is what must survive: for each queue, the ids of its persistent messages, held or not.
// An exchange, or the binding of a queue, is an entry of its own with no ids.
type world map[string][]int

func (w world) clone() world {
	clone := world{}
	for name, ids := range w {
		clone[name] = slices.Clone(ids)
	}
	return clone
}

func (w world) has(name string) bool { _, ok := w[name]; return ok }

type place struct {
	queue string
	id    int
}

type holding struct {
	place
	tag uint64
}

const (
	graveyard = "dead"
	inbox     = "due"   // gets delayed and moved messages
	later     = "later" // the exchange that delays them
	idsOfA    = "ids"   // the entry of a world for what queue a has seen
)

var workQueues = []string{"a", "b", "c"}

type simulation struct {
	rng  *rand.Rand
	disk *vfs.Mem
	skip func(vfs.Op) bool

	history   []world // since the last restart
	answered  int     // an index into it
	seen      map[place]bool
	letters   int
	faults    int
	script    []string
	violation error

	*rig
	publisher, reader, worker *broker.Channel
	unconfirmed               []int // for each publish, the index that its confirm answers, or 0
	held                      []holding
}

func (s *simulation) note(format string, args ...any) {
	s.script = append(s.script, fmt.Sprintf(format, args...))
}

func (s *simulation) violate(format string, args ...any) {
	if s.violation == nil {
		s.violation = fmt.Errorf(format, args...)
	}
}

// live is one run of the broker: it recovers, is checked, works, and meets its fault.
func (s *simulation) live(faulty bool) {
	sizes := randomSizes(s.rng)
	var remaining atomic.Int64
	var struck atomic.Bool
	remaining.Store([]int64{25, 150, 600}[s.rng.IntN(3)])
	remaining.Store(1 + s.rng.Int64N(remaining.Load()))
	lasting, cause := s.rng.IntN(4) > 0, syscall.EIO
	if !lasting && s.rng.IntN(2) == 0 {
		cause = syscall.ENOSPC
	}
	s.note("start with %+v; %v at operation %d, lasting=%v", sizes, cause, remaining.Load(), lasting)
	s.disk.Intercept(func(op vfs.Op) error {
		left := remaining.Add(-1)
		if faulty && (left == 0 || left < 0 && lasting) {
			struck.Store(true)
			return cause
		}
		if s.skip != nil && s.skip(op) {
			return vfs.ErrSkip
		}
		return nil
	})

	var err error
	if s.rig, err = openRig(s.disk, sizes); err == nil {
		err = s.run(&struck, lasting)
	}
	if err != nil && !struck.Load() {
		s.violate("with no fault: %w", err)
	}
	if struck.Load() {
		s.faults++
	}
	if s.rng.IntN(4) == 0 {
		s.note("kill")
		s.disk = s.disk.Kill()
	} else {
		s.note("power cut")
		s.disk = s.disk.Crash(s.rng.Uint64())
	}
}

func (s *simulation) run(struck *atomic.Bool, lasting bool) error {
	// A dead disk is retried for ever, so a request that waits for a read needs ending.
	watchdog := time.AfterFunc(time.Minute, s.engine.Quiesce)
	defer watchdog.Stop()
	s.publisher, s.reader, s.worker = s.channel(), s.channel(), s.channel()
	s.unconfirmed, s.held = nil, nil
	err := errors.Join(s.publisher.SelectConfirms(), s.worker.SelectTransactions())
	if err == nil {
		err = s.verify(struck)
	}
	for i := 0; i < 150 && err == nil && s.violation == nil && (!lasting || !struck.Load()); i++ {
		err = s.step()
		if s.collect(s.observe); s.engine.Status().Stopping {
			err = errors.Join(err, engine.ErrStopped)
		}
	}
	s.worker.Abandon()
	if err = errors.Join(err, s.close()); err == nil {
		s.answer()
	}
	return err
}

// verify reads every message, gives them all back, and finds the state in the history.
func (s *simulation) verify(struck *atomic.Bool) error {
	found, v := world{}, s.engine.Catalog.VHost("/")
	time.Sleep(100 * time.Millisecond) // for delays and back-offs
	ch := s.channel()
	defer ch.Close()
	if v.Exchange(later) != nil {
		found[later] = nil
	}
	for _, b := range v.Bindings() {
		found["bound "+b.Destination] = nil
	}
	for _, q := range v.Queues() {
		found[q.Name] = nil
		if limit := s.engine.QueueStats([]*catalog.Queue{q})[0].Options.MaxLength; limit < 2*roomy {
			found[limitOf(q.Name)] = []int{int(limit)}
		}
		if err := ch.Subscribe(q.Name, queue.Subscription{Tag: q.Name}); err != nil {
			return err
		}
	}
	s.settle(func(e *queue.Event) {
		if e.Kind != queue.Deliver {
			return
		}
		p := s.received(e)
		found[p.queue] = append(found[p.queue], p.id)
	})
	if struck.Load() {
		return errors.New("the fault came before all was read")
	}
	slices.Sort(found[graveyard])
	slices.Sort(found[inbox])
	same := func(w world) bool {
		// Only the number of ids shows. Whether they are the right ones, the next publishes will tell.
		if a := v.Queue("a"); a != nil {
			if found[idsOfA] = w[idsOfA]; s.engine.QueueStats([]*catalog.Queue{a})[0].IDs != len(w[idsOfA]) {
				return false
			}
		}
		return maps.EqualFunc(w, found, slices.Equal)
	}
	if !slices.ContainsFunc(s.history[s.answered:], same) {
		s.violate("recovered %v\nlast answered %v\nlast asked    %v", found, s.history[s.answered], s.history[len(s.history)-1])
	}
	s.history, s.answered = []world{found}, 0
	s.note("recovered %v", found)
	return nil
}

func (s *simulation) placeOf(name string, m message.Message) place {
	id, err := idOf(m)
	if err != nil {
		s.violate("%w", err)
	}
	p := place{name, id}
	if p.queue == graveyard { // a fanned-out letter may die in several queues
		from, _ := m.Shown(0).Headers().Get("x-last-death-queue")
		p.id = epitaph(place{string(from.Data), id})
	}
	return p
}

func (s *simulation) received(e *queue.Event) place {
	p := s.placeOf(e.Consumer.Queue.Name, e.Message.Message())
	if s.seen[p] && !e.Redelivered {
		s.violate("%v came again without the flag redelivered", p)
	}
	s.seen[p] = true
	return p
}

func epitaph(p place) int { return p.id*len(workQueues) + slices.Index(workQueues, p.queue) }

func (s *simulation) observe(e *queue.Event) {
	switch e.Kind {
	case queue.Confirmed:
		s.answered = max(s.answered, slices.Max(s.unconfirmed[:e.Tag]))
	case queue.GetOk:
		s.held = append(s.held, holding{s.received(e), e.Tag})
	case queue.Failed:
		s.violate("a channel failed: %w", e.Channel.Failure().Err)
	case queue.Blocked, queue.Unblocked:
	default:
		s.violate("unexpected event %+v", e)
	}
}

// next starts the state after the request about to be made.
func (s *simulation) next() world {
	s.history = append(s.history, s.now().clone())
	return s.now()
}

func (s *simulation) now() world { return s.history[len(s.history)-1] }

func (s *simulation) answer() { s.answered = len(s.history) - 1 }

// await notes that a request has been answered, if it has.
func (s *simulation) await(err error) error {
	if err == nil {
		s.answer()
	}
	return err
}

func (s *simulation) step() error {
	name := workQueues[s.rng.IntN(len(workQueues))]
	switch n := s.rng.IntN(100); {
	case !s.now().has(graveyard):
		return s.declare(graveyard, nil)
	case !s.now().has(inbox):
		return s.declare(inbox, nil)
	case !s.now().has(later):
		s.next()[later] = nil
		_, err := s.client.DeclareExchange(record.Exchange{
			Name: later, Type: catalog.DelayedType, Durable: true, Arguments: table("x-delayed-type", "fanout"),
		}, true)
		return s.await(err)
	case !s.now().has("bound " + inbox):
		s.next()["bound "+inbox] = nil
		return s.await(s.client.Bind(record.Binding{Source: later, Destination: inbox}, true))
	case !s.now().has(name):
		return s.declare(name, slices.Concat(table("x-dead-letter-exchange", "", "x-dead-letter-routing-key", graveyard), map[string]wire.Table{
			"a": table("x-message-deduplication", true, "x-cache-size", 1_000_000),
			"b": table("x-delayed-retry-type", "all", "x-delayed-retry-min", 5, "x-delayed-retry-max", 20),
		}[name]))
	case n < 4:
		return s.publishLater()
	case n < 7:
		return s.move(name)
	case n < 10:
		return s.replay()
	case n < 11:
		return s.discard(name)
	case n < 13:
		return s.edit(name)
	case n < 35:
		return s.publishSome(name)
	case n < 55:
		s.note("get from %s", name)
		return s.get(s.reader, name)
	case n < 58:
		return s.get(s.reader, graveyard)
	case n < 78 && len(s.held) > 0:
		at := s.rng.IntN(len(s.held))
		s.settleOn(s.reader, s.held[at], s.next())
		s.held = slices.Delete(s.held, at, at+1)
	case n < 86:
		return s.transact(name)
	case n < 91:
		return s.toggleBinding(name)
	case n < 93:
		s.note("delete %s", name)
		w := s.next()
		delete(w, name)
		delete(w, limitOf(name))
		if delete(w, "bound "+name); name == "a" {
			delete(w, idsOfA)
		}
		s.held = slices.DeleteFunc(s.held, func(h holding) bool { return h.queue == name })
		_, err := s.client.DeleteQueue(name, engine.Conditions{}, true)
		return s.await(err)
	case n < 95:
		return s.purge(name)
	case n < 97:
		s.note("checkpoint")
		return s.engine.Checkpoint()
	default:
		time.Sleep(time.Duration(s.rng.IntN(80)) * time.Millisecond)
	}
	return nil
}

func (s *simulation) declare(name string, arguments wire.Table) error {
	s.note("declare %s", name)
	if s.next()[name] = nil; name == "a" {
		s.now()[idsOfA] = nil
	}
	_, _, err := s.client.DeclareQueue(broker.QueueDeclaration{Name: name, Durable: true, Arguments: arguments}, true)
	return s.await(err)
}

func (s *simulation) toggleBinding(name string) error {
	w, b := s.next(), record.Binding{Source: "amq.fanout", Destination: name}
	s.note("bind %s: %v", name, !w.has("bound "+name))
	if w.has("bound " + name) {
		delete(w, "bound "+name)
		return s.await(s.client.Unbind(b, true))
	}
	w["bound "+name] = nil
	return s.await(s.client.Bind(b, true))
}

func (s *simulation) purge(name string) error {
	s.note("purge %s", name)
	w := s.next()
	before := len(w[name])
	w[name] = slices.DeleteFunc(w[name], func(id int) bool {
		return !slices.ContainsFunc(s.held, func(h holding) bool { return h.place == place{name, id} })
	})
	_, err := s.client.Purge(name, true)
	if len(w[name]) == before {
		return err
	}
	return s.await(err)
}

// publishSome makes one batch, which must be atomic.
func (s *simulation) publishSome(name string) error {
	w := s.next()
	for range 1 + s.rng.IntN(4) {
		stored, err := s.publishOn(s.publisher, name, w)
		if err != nil {
			return err
		}
		if s.unconfirmed = append(s.unconfirmed, 0); stored {
			s.unconfirmed[len(s.unconfirmed)-1] = len(s.history) - 1
		}
	}
	return nil
}

func (s *simulation) publishOn(ch *broker.Channel, name string, w world) (stored bool, err error) {
	s.letters++
	l := letter{id: s.letters, size: randomSize(s.rng), persistent: s.rng.IntN(8) > 0, ttl: -1}
	exchange, targets := "", []string{name}
	if s.rng.IntN(3) == 0 {
		exchange, targets = "amq.fanout", slices.DeleteFunc(slices.Clone(workQueues), func(q string) bool { return !w.has("bound " + q) })
	}
	key := max(l.id-s.rng.IntN(20), 0) // so that some repeat
	if l.persistent {
		l.headers = table("x-deduplication-header", key)
	}
	s.note("publish %d, persistent=%v, with the key %d to %v", l.id, l.persistent, key, targets)
	for _, q := range targets {
		if !l.persistent || q == "a" && slices.Contains(w[idsOfA], key) {
			continue
		}
		if w[q], stored = append(w[q], l.id), true; q == "a" {
			w[idsOfA] = append(w[idsOfA], key)
		}
	}
	return stored, l.publish(ch, exchange, name)
}

func (s *simulation) publishLater() error {
	s.letters++
	l := letter{id: s.letters, size: randomSize(s.rng), persistent: true, ttl: -1, headers: table("x-delay", 1+s.rng.IntN(60))}
	s.note("publish %d with a delay", l.id)
	w := s.next()
	w[inbox], s.unconfirmed = append(w[inbox], l.id), append(s.unconfirmed, len(s.history)-1)
	return l.publish(s.publisher, later, "")
}

// settleOn reports whether that changes what is stored.
func (s *simulation) settleOn(ch *broker.Channel, h holding, w world) bool {
	outcome := queue.Outcome(s.rng.IntN(3))
	s.note("%s %v", [...]string{"ack", "requeue", "reject"}[outcome], h.place)
	ch.Settle(h.tag, false, outcome, wire.IDBasicNack)
	at := slices.Index(w[h.queue], h.id)
	if at < 0 || outcome == queue.Requeue {
		return false
	}
	if w[h.queue] = slices.Delete(w[h.queue], at, at+1); outcome == queue.Reject && h.queue != graveyard {
		w[graveyard] = append(w[graveyard], epitaph(h.place))
		slices.Sort(w[graveyard])
	}
	return true
}

// transact takes messages from a queue, and settles them and publishes others in one commit.
// get collects the answer without waiting to be woken. The wake-up may be another goroutine's to
// give, and an answer that came late would be taken for that of the next channel to ask.
func (s *simulation) get(ch *broker.Channel, name string) error {
	_, err := ch.Get(name, false)
	s.woken.Store(true)
	s.collect(s.observe)
	return err
}

func (s *simulation) transact(name string) error {
	s.note("begin")
	outside := len(s.held)
	for range s.rng.IntN(3) {
		if err := s.get(s.worker, name); err != nil {
			return err
		}
	}
	w, changed := s.next(), false
	for _, h := range s.held[outside:] {
		changed = s.settleOn(s.worker, h, w) || changed
	}
	s.held = s.held[:outside]
	for range s.rng.IntN(4) {
		target := workQueues[s.rng.IntN(len(workQueues))]
		if !w.has(target) {
			continue
		}
		stored, err := s.publishOn(s.worker, target, w)
		if changed = changed || stored; err != nil {
			return err
		}
	}
	s.note("commit")
	if err := s.worker.Commit(); err != nil || !changed {
		return err
	}
	s.answer()
	return nil
}
