package cluster_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// The ledger knows few features, and this knows no rules: it sends the same random requests to a
// single broker and to a cluster whose leader keeps changing, and their answers must be the same.
func TestChangesOfLeaderAreInvisible(t *testing.T) {
	eachSeed(t, *seeds, func(t *testing.T, seed uint64) {
		inSimulator(t, seed, 3, func(t *testing.T, s *simulator) { compareTwins(t, seed, s) })
	})
}

const twinSteps = 400

func compareTwins(t *testing.T, seed uint64, s *simulator) {
	const alone = 9
	s.serveAlone(alone, vfs.NewMem())
	s.startAll()
	leader, err := awaitWhole(s, upTo(3))
	must(t, err)

	random := rand.New(rand.NewPCG(seed, 5))
	var twins []*twin
	var script []string
	// One connection, since a new leader passes over the consumers of a node that has yet to get in touch.
	pair := [2]*connection{s.connect(alone), s.connect(0)}
	for number := uint16(1); number <= 4; number++ {
		twins = append(twins, &twin{
			name: fmt.Sprint(number), channels: [2]*channel{pair[0].attach(number), pair[1].attach(number)}, random: random, script: &script,
		})
	}
	for step := range twinSteps {
		script = append(script, fmt.Sprint("step ", step))
		if pick(random, twins...).act(step); random.IntN(3) == 0 {
			time.Sleep(between(random, 0, 8*time.Millisecond))
			script = append(script, "the leader changes")
			if leader != 0 && random.IntN(10) == 0 {
				s.kill(leader)
				s.start(leader)
			} else {
				must(t, s.transfer(leader, pick(random, without(upTo(3), leader)...)))
			}
			leader, err = awaitWhole(s, upTo(3))
			must(t, err)
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(50 * time.Millisecond)
		for _, tw := range twins {
			if want, got := tw.hear(0), tw.hear(1); !slices.Equal(want, got) {
				t.Fatalf("%s\nchannel %s gets from the cluster\n\t%s\nand from a single broker\n\t%s",
					strings.Join(script, "\n"), tw.name, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
			}
		}
	}
}

// twin is a channel to the single broker, and the same channel to the cluster.
type twin struct {
	name     string
	channels [2]*channel
	random   *rand.Rand
	script   *[]string
	twinState
}

// twinState is just enough to keep most requests valid.
type twinState struct {
	open, failed, transactional bool
	source                      string // its consumers' one queue, since queues are served in no fixed order
	consumers                   []string
	tags                        []uint64
	rest                        []byte // of a message that has been begun
}

func (tw *twin) send(m wire.Method) {
	*tw.script = append(*tw.script, fmt.Sprintf("%s > %s", tw.name, describe(event{method: m})))
	tw.write(wire.AppendMethod(nil, tw.channels[0].number, m))
}

func (tw *twin) write(frames []byte) {
	for _, ch := range tw.channels {
		ch.write(frames)
	}
}

func describe(e event) string {
	text := fmt.Sprintf("%v %+v", e.method.ID(), e.method)
	text, _, _ = strings.Cut(text, " Arguments:")
	if count, ok := e.properties.Headers().Get("x-delivery-count"); ok {
		text += " count " + count.String()
	}
	return fmt.Sprintf("%s %s", text, e.body)
}

// hear returns what one side has said. Only events of a kind have to be in order: a single broker delivers before it confirms.
func (tw *twin) hear(side int) (heard []string) {
	var events []event
	for inbox := tw.channels[side].inbox; len(inbox) > 0; {
		events = append(events, <-inbox)
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.method.ID(), b.method.ID()) })
	for _, e := range events {
		if heard = append(heard, describe(e)); side == 0 {
			*tw.script = append(*tw.script, fmt.Sprintf("%s   < %s", tw.name, describe(e)))
			tw.learn(e.method)
		}
	}
	select {
	case <-tw.channels[side].conn.ended:
		return append(heard, fmt.Sprint(side, ": ", tw.channels[side].conn.err))
	default:
		return heard
	}
}

func (tw *twin) learn(m wire.Method) {
	switch m := m.(type) {
	case *wire.ChannelClose:
		tw.failed = true
	case *wire.BasicDeliver:
		tw.tags = append(tw.tags, m.DeliveryTag)
	case *wire.BasicGetOk:
		tw.tags = append(tw.tags, m.DeliveryTag)
	}
}

func (tw *twin) act(step int) {
	switch {
	case tw.rest != nil:
		*tw.script = append(*tw.script, tw.name+" > the rest of the message")
		tw.write(tw.rest)
		tw.rest = nil
	case tw.failed:
		tw.send(&wire.ChannelCloseOk{})
		tw.twinState = twinState{}
	case !tw.open:
		tw.send(&wire.ChannelOpen{})
		mode := pick[wire.Method](tw.random, &wire.ConfirmSelect{}, &wire.TxSelect{}, &wire.BasicQos{PrefetchCount: 2})
		tw.send(mode)
		tw.open, tw.transactional, tw.source = true, mode.ID() == wire.IDTxSelect, tw.consumable()
		for _, declaration := range twinQueues() {
			tw.write(wire.AppendMethod(nil, tw.channels[0].number, declaration))
		}
	case tw.random.IntN(3) == 0:
		tw.publish(step)
	case len(tw.tags) > 0 && tw.random.IntN(3) == 0:
		tw.settle()
	case tw.transactional && tw.random.IntN(4) == 0:
		tw.send(pick[wire.Method](tw.random, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxRollback{}))
	default:
		tw.request(step)
	}
}

func twinQueues() []*wire.QueueDeclare {
	number, text := wire.Int64Value, wire.TextValue
	dying := wire.Table(nil).With("x-dead-letter-exchange", text("")).With("x-dead-letter-routing-key", text(deadQueue))
	return []*wire.QueueDeclare{
		{Queue: deadQueue, NoWait: true},
		{Queue: "capped", NoWait: true, Arguments: wire.Table(nil).With("x-max-length", number(3))},
		{Queue: "ranked", NoWait: true, Arguments: wire.Table(nil).With("x-max-priority", number(2))},
		{Queue: "counted", NoWait: true, Durable: true, Arguments: dying.With("x-queue-type", text("quorum")).With("x-delivery-limit", number(2))},
		{Queue: "short", NoWait: true, Arguments: wire.Table(nil).With("x-max-length", number(2)).With("x-overflow", text("reject-publish"))},
		{Queue: "fleeting", NoWait: true, AutoDelete: true, Arguments: wire.Table(nil).With("x-message-deduplication", wire.BoolValue(true))},
		{Queue: "solo", NoWait: true, Arguments: wire.Table(nil).With("x-single-active-consumer", wire.BoolValue(true))},
	}
}

// readable leaves the dead letters to be counted, since those of one request have no fixed order.
func (tw *twin) readable() string { return pick(tw.random, twinQueues()[1:]...).Queue }

// consumable also leaves out the queue that drops its oldest, as that may happen while deliveries pause.
func (tw *twin) consumable() string { return pick(tw.random, twinQueues()[2:]...).Queue }

func (tw *twin) publish(step int) {
	tw.send(&wire.BasicPublish{RoutingKey: pick(tw.random, twinQueues()...).Queue, Mandatory: true})
	number, body := tw.channels[0].number, fmt.Append(nil, "message ", step)
	properties := persistent().With(wire.Priority, []byte{byte(tw.random.IntN(3))}).
		With(wire.Headers, wire.AppendField(nil, "x-deduplication-header", wire.TextValue(fmt.Sprint(step%4))))
	tw.write(wire.AppendContentHeader(nil, number, len(body), properties))
	if tw.rest = wire.AppendBody(nil, number, body, 0); tw.random.IntN(6) > 0 {
		tw.write(tw.rest)
		tw.rest = nil
	}
}

func (tw *twin) settle() {
	i, multiple, requeue := tw.random.IntN(len(tw.tags)), tw.random.IntN(3) == 0, tw.random.IntN(3) > 0
	tag := tw.tags[i]
	switch {
	case !multiple:
		tw.tags = slices.Delete(tw.tags, i, i+1)
	case tw.random.IntN(2) == 0 || tw.transactional: // where a change of leader rolls tag 0 back
		tw.tags = tw.tags[i+1:]
	default:
		tag, tw.tags = 0, nil // all so far
	}
	tw.send(pick[wire.Method](tw.random, &wire.BasicAck{DeliveryTag: tag, Multiple: multiple}, &wire.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: requeue}))
}

func (tw *twin) request(step int) {
	declaration := pick(tw.random, twinQueues()...)
	queue, consumer := declaration.Queue, pick(tw.random, "a", "b", "c")
	switch chance := tw.random.IntN(20); {
	case chance < 7 && slices.Contains(tw.consumers, consumer):
		tw.consumers = slices.DeleteFunc(tw.consumers, func(c string) bool { return c == consumer })
		tw.send(&wire.BasicCancel{ConsumerTag: consumer})
	case chance < 7:
		// No two have the same priority, since a new leader does not know whose turn it was.
		rank := wire.AppendField(nil, "x-priority", wire.Int64Value(int64(tw.random.IntN(2)*twinSteps+step)))
		tw.consumers = append(tw.consumers, consumer)
		tw.send(&wire.BasicConsume{Queue: tw.source, ConsumerTag: consumer, Exclusive: tw.random.IntN(36) == 0, Arguments: rank})
	case chance < 8:
		tw.send(&wire.QueueDeclare{Passive: true}) // the queue last declared
	case chance < 10:
		tw.send(&wire.BasicGet{Queue: tw.readable()})
	case chance < 12:
		tw.send(&wire.BasicQos{PrefetchCount: uint16(tw.random.IntN(4)), Global: tw.random.IntN(6) == 0})
	case chance < 15:
		declaration.NoWait = false
		tw.send(declaration)
	case chance < 16:
		tw.send(&wire.ChannelFlow{Active: tw.random.IntN(3) > 0})
	case chance < 17:
		tw.tags = nil
		tw.send(&wire.BasicRecover{Requeue: true})
	case chance < 18:
		tw.send(&wire.QueuePurge{Queue: queue})
	case chance < 19:
		tw.send(&wire.QueueDelete{Queue: queue})
		tw.send(declaration)
	default:
		tw.send(&wire.ChannelClose{ReplyCode: wire.ReplySuccess})
		tw.twinState = twinState{}
	}
}
