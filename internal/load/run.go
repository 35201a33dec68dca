package load

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Phase is a part of a run.
type Phase uint8

// The phases, in order.
const (
	WarmingUp Phase = iota
	Measuring
	Stopping // publishers wait for their last confirms
	Draining
	Done
)

// Progress is how far a run has come.
type Progress struct {
	Phase                Phase
	Elapsed              time.Duration
	Published, Delivered int64 // a message for several queues is delivered several times
}

// Result is what a run measured. A broker that failed the check has Faults.
type Result struct {
	Published, Delivered     int64      // in the whole run
	PublishRate, DeliverRate float64    // a second, while it was measured
	Delivery, Confirm        *Latencies // since publishing; a backlog's deliveries are not timed
	Faults                   Faults
}

// watchInterval is the time between two reports of progress.
const watchInterval = 50 * time.Millisecond

// run is what a flow's goroutines share.
type run struct {
	*Flow
	ctx   context.Context // ends at the first error, which cuts every connection
	fail  context.CancelCauseFunc
	start time.Time

	stop    chan struct{} // closed when publishers are to end
	room    chan struct{} // holds a token if a publisher that waits for consumers should look again
	drained chan struct{} // closed when all that was published has been delivered
	hangUp  context.Context

	published, confirmed, refused atomic.Int64
	delivered, received           atomic.Int64 // the second includes faulty messages
	draining                      atomic.Bool
	markDrained                   func()

	senders           []*sender
	ledgers           []ledger // by queue
	delivery, confirm *Latencies

	// The rest belongs to the goroutine that called Run.
	sending, receiving sync.WaitGroup
	watch              func(Progress)
	phase              Phase
	moved, renewed     time.Time // when a counter last changed; when the lease last began
	movement           int64
	cutShort           error // why publishing ended early
}

// Run publishes and consumes, and checks every message. It calls watch, unless
// that is nil, when each phase begins and many times a second.
func (f *Flow) Run(ctx context.Context, watch func(Progress)) (Result, error) {
	r := &run{
		Flow: f, watch: watch, stop: make(chan struct{}), room: make(chan struct{}, 1), drained: make(chan struct{}),
		ledgers: make([]ledger, f.shape.Queues), delivery: NewLatencies(), confirm: NewLatencies(),
	}
	r.markDrained = sync.OnceFunc(func() { close(r.drained) })
	for i := range r.ledgers {
		r.ledgers[i].seen = make([]numbers, f.shape.Publishers)
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	result, err := r.conduct()
	err = interrupted(r.ctx, err)
	r.fail(err)
	r.sending.Wait()
	r.receiving.Wait()
	return result, err
}

func (r *run) conduct() (Result, error) {
	var hangUp context.CancelFunc
	r.hangUp, hangUp = context.WithCancel(context.Background())
	defer hangUp()
	var receivers []*receiver
	err := r.connectSenders()
	if err == nil && !r.shape.Backlog {
		receivers, err = r.connectReceivers()
	}
	if err != nil {
		return Result{}, err
	}
	r.start = time.Now()
	r.moved, r.renewed = r.start, r.start
	launch(r, &r.receiving, receivers, (*receiver).run)
	launch(r, &r.sending, r.senders, (*sender).run)

	from, to, err := r.publish()
	if err != nil {
		return Result{}, err
	}
	result := Result{Delivery: r.delivery, Confirm: r.confirm}
	result.PublishRate, result.DeliverRate = rates(from, to)

	r.draining.Store(true)
	drainFrom := r.enter(Draining)
	if r.shape.Backlog {
		if receivers, err = r.connectReceivers(); err != nil {
			return Result{}, err
		}
		from, r.moved = drainFrom, time.Now()
		launch(r, &r.receiving, receivers, (*receiver).run)
	}
	r.noteRoom()
	if err := r.await(r.drained); err != nil && !errors.Is(err, errStalled) { // then the rest is lost
		return Result{}, err
	}
	to = r.enter(Done)
	if r.shape.Backlog || r.shape.Messages > 0 {
		_, result.DeliverRate = rates(from, to)
	}
	hangUp()
	if err := r.awaitEnd(&r.receiving); err != nil {
		return Result{}, err
	}
	result.Published, result.Delivered, result.Faults = r.published.Load(), r.delivered.Load(), r.balance()
	if result.Faults == (Faults{}) {
		return result, r.cutShort
	}
	return result, nil
}

func launch[Client any](r *run, group *sync.WaitGroup, clients []Client, work func(Client) error) {
	for _, client := range clients {
		group.Go(func() {
			if err := work(client); err != nil {
				r.fail(err)
			}
		})
	}
}

// publish returns when the publishers have ended, with the ends of the time that was measured.
func (r *run) publish() (from, to Progress, err error) {
	if r.shape.WarmUp > 0 {
		r.enter(WarmingUp)
		if err = r.awaitTime(r.shape.WarmUp); err == nil {
			from = r.progress()
		}
	}
	if r.enter(Measuring); err == nil && r.shape.Messages > 0 {
		err = r.awaitEnd(&r.sending)
	} else if err == nil {
		err = r.awaitTime(r.shape.Duration)
	}
	to = r.enter(Stopping)
	close(r.stop)
	// Publishers that wait for deliveries which were lost stall too. They can end, and the check says the rest.
	if errors.Is(err, errStalled) && !r.shape.Backlog && r.owed() >= int64(r.shape.InFlight) {
		r.cutShort, err = err, nil
	}
	if err == nil {
		err = r.awaitEnd(&r.sending)
	}
	return from, to, err
}

func rates(from, to Progress) (published, delivered float64) {
	seconds := max(to.Elapsed-from.Elapsed, time.Microsecond).Seconds()
	return float64(to.Published-from.Published) / seconds, float64(to.Delivered-from.Delivered) / seconds
}

// owed returns how many deliveries are still to come.
func (r *run) owed() int64 {
	return (r.published.Load()-r.refused.Load())*int64(r.copies()) - r.delivered.Load()
}

// noteRoom tells those who wait that less is owed.
func (r *run) noteRoom() {
	select {
	case r.room <- struct{}{}:
	default:
	}
	if r.draining.Load() && r.owed() <= 0 {
		r.markDrained()
	}
}

func (r *run) balance() (faults Faults) {
	for queue := range r.ledgers {
		faults.Add(r.ledgers[queue].balance(func(publisher int) uint64 { return r.senders[publisher].sentTo[queue/r.copies()] }))
	}
	faults.Refused = r.refused.Load()
	faults.Lost = max(0, faults.Lost-faults.Refused*int64(r.copies()))
	return faults
}

func (r *run) progress() Progress {
	return Progress{r.phase, time.Since(r.start), r.published.Load(), r.delivered.Load()}
}

func (r *run) enter(phase Phase) Progress {
	r.phase = phase
	p := r.progress()
	if r.watch != nil {
		r.watch(p)
	}
	return p
}

var errStalled = errors.New("nothing moved")

func (r *run) awaitTime(d time.Duration) error {
	due := make(chan struct{})
	defer time.AfterFunc(d, func() { close(due) }).Stop()
	return r.await(due)
}

func (r *run) awaitEnd(group *sync.WaitGroup) error {
	ended := make(chan struct{})
	go func() { group.Wait(); close(ended) }()
	r.moved = time.Now()
	return r.await(ended)
}

// await reports progress until something is done, the run fails or the broker stalls.
func (r *run) await(done <-chan struct{}) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return context.Cause(r.ctx)
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		case <-ticker.C:
		}
		r.enter(r.phase)
		if r.shape.Backlog && r.phase < Draining && time.Since(r.renewed) > Lease/5 {
			if err := r.renew(); err != nil {
				return err
			}
			r.renewed = time.Now()
		}
		if movement := r.published.Load() + r.confirmed.Load() + r.received.Load(); movement != r.movement {
			r.movement, r.moved = movement, time.Now()
		} else if time.Since(r.moved) > r.broker.Patience+r.longestPause() {
			return fmt.Errorf("%w for %v%s", errStalled, r.broker.Patience, r.senders[0].alarm())
		}
	}
}

// longestPause returns for how long the shape itself may keep every counter still.
func (r *run) longestPause() time.Duration {
	if r.shape.Rate > 0 {
		return r.shape.Work + time.Second/time.Duration(r.shape.Rate)
	}
	return r.shape.Work
}
