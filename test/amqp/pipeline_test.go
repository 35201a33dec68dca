package amqp_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/vfs"
)

// This is the recipe of docs/deduplication.md. A producer retries until it has
// a confirm, into a queue that deduplicates. Workers pass each message on
// through two more queues, with the ack and the publish in one transaction and
// no deduplication there. The broker's power and the workers' connections are
// cut at random, and still every order arrives exactly once.
func TestPipelineIsExactlyOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	const orders = 600
	o, disk := configured(t, nil), vfs.NewMem()
	o.Sizes.Spill, o.Sizes.SpillFlowing, o.Sizes.Journal = 200<<10, 200<<10, 16<<10
	s := startServerOn(t, disk, o)
	c := s.connect(t)
	c.named("in", deduplicating(amqp.Table{"x-cache-size": 10 * orders}))
	c.named("middle", nil)
	c.named("out", nil)
	o = s.options
	must(t, s.node.Close())

	p := pipeline{orders: orders}
	rng, cuts := rand.New(rand.NewPCG(1, 1)), 0
	for ; !p.live(t, disk, o, rng); cuts++ {
		disk = disk.Crash(rng.Uint64())
	}
	if cuts < 5 || p.deaths.Load() < 5 {
		t.Fatalf("only %d power cuts and %d deaths of workers: the test proves too little", cuts, p.deaths.Load())
	}

	arrivals := map[string]int{}
	for _, body := range bodiesOf(startServerOn(t, disk.Crash(0), o).connect(t).drain("out")) {
		arrivals[body]++
	}
	equal(t, "different orders", len(arrivals), orders)
	for order, times := range arrivals {
		equal(t, "arrivals of order "+order, times, 1)
	}
}

type pipeline struct {
	orders, confirmed int
	deaths            atomic.Int64
}

// live runs the broker until its power fails, or reports true if the work was done first.
func (p *pipeline) live(t *testing.T, disk *vfs.Mem, o node.Options, rng *rand.Rand) (finished bool) {
	o.Disk = disk
	n, err := node.Start(o)
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var writes atomic.Int64
	writes.Store(20 + rng.Int64N(200))
	disk.Intercept(func(vfs.Op) error {
		if writes.Add(-1) >= 0 {
			return nil
		}
		stop()
		return syscall.EIO
	})

	var clients sync.WaitGroup
	keepRunning := func(client func(*amqp.Channel) error) {
		clients.Go(func() {
			for ctx.Err() == nil {
				_ = visit(ctx, n.Addrs[0], client) // it dies, and is started again
			}
		})
	}
	for _, step := range [][2]string{{"in", "middle"}, {"in", "middle"}, {"middle", "out"}} {
		own := rand.New(rand.NewPCG(rng.Uint64(), 0))
		keepRunning(func(ch *amqp.Channel) error { return p.work(ch, step[0], step[1], own) })
	}
	keepRunning(func(ch *amqp.Channel) error {
		err := p.produce(ch)
		for err == nil && !finished {
			var out amqp.Queue
			out, err = ch.QueueDeclarePassive("out", true, false, false, false, nil)
			finished = out.Messages >= p.orders
		}
		if finished {
			stop()
		}
		return err
	})
	clients.Wait()
	stop()
	return n.Close() == nil && finished
}

// visit runs a client, and then drops its socket as a killed process would.
func visit(ctx context.Context, addr net.Addr, client func(*amqp.Channel) error) error {
	socket, err := net.Dial("tcp", addr.String())
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn, err := amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}, Vhost: "/"})
	if err != nil {
		return err
	}
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return client(ch)
}

// produce starts a little before the first order that has no confirm, so every life sends duplicates.
func (p *pipeline) produce(ch *amqp.Channel) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	for order := max(p.confirmed-3, 0); order < p.orders; order++ {
		id := strconv.Itoa(order)
		confirm, err := ch.PublishWithDeferredConfirm("", "in", false, false, identified(id, id))
		if err != nil || !confirm.Wait() {
			return errors.Join(err, amqp.ErrClosed)
		}
		p.confirmed = max(p.confirmed, order+1)
	}
	return nil
}

func (p *pipeline) work(ch *amqp.Channel, from, to string, rng *rand.Rand) error {
	if err := errors.Join(ch.Tx(), ch.Qos(10, 0, false)); err != nil {
		return err
	}
	deliveries, err := ch.Consume(from, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries {
		for _, step := range []func() error{
			func() error { return ch.Publish("", to, false, false, persistent(amqp.Publishing{Body: d.Body})) },
			func() error { return d.Ack(false) },
			ch.TxCommit,
		} {
			if err := step(); err != nil {
				return err
			}
			if rng.IntN(60) == 0 {
				p.deaths.Add(1)
				return nil
			}
		}
	}
	return nil
}
