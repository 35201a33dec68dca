package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// stampsPerReport keeps publishers from waiting while a large read is parsed.
const stampsPerReport = 1000

// receiver is a flow's consumer.
type receiver struct {
	*Conn
	r      *run
	ledger *ledger
	next   []uint64 // see ledger.enter
	stamps []Stamp  // not yet reported
}

func (r *run) connectReceivers() (receivers []*receiver, err error) {
	for i := range r.shape.Consumers {
		queue := i % r.shape.Queues
		c, err := r.broker.Dial(r.ctx)
		if err == nil {
			err = c.Consume(r.Queues[queue], r.shape.Prefetch)
		}
		if err != nil {
			return nil, fmt.Errorf("consumer %d: %w", i+1, err)
		}
		receivers = append(receivers, &receiver{Conn: c, r: r, ledger: &r.ledgers[queue], next: make([]uint64, r.shape.Publishers)})
	}
	return receivers, nil
}

func (c *receiver) run() error {
	defer c.Abort()
	defer context.AfterFunc(c.r.hangUp, c.cancel)()
	c.beforeRead = c.report
	shape := c.r.shape
	for d := new(Delivery); ; {
		if err := c.Receive(d); errors.Is(err, errCancelled) {
			c.report()
			return c.Close()
		} else if err != nil {
			return err
		}
		if d.Size != shape.Size {
			d.Stamp = Stamp{Publisher: math.MaxUint16, Sent: -1} // nobody's, so it counts as damaged
		}
		c.stamps = append(c.stamps, d.Stamp)
		slow := shape.Work > 0 && !c.r.draining.Load()
		if slow {
			c.work()
		}
		if shape.Prefetch > 0 {
			c.Ack(d.Channel, d.Tag)
		}
		if slow || len(c.stamps) == stampsPerReport {
			c.report()
			if err := c.Flush(); err != nil {
				return err
			}
		}
	}
}

func (c *receiver) work() {
	c.report()
	select {
	case <-time.After(c.r.shape.Work):
	case <-c.r.stop:
	case <-c.r.ctx.Done():
	}
}

// report times and checks the messages that have arrived since it was last called.
func (c *receiver) report() {
	if len(c.stamps) == 0 {
		return
	}
	r, now := c.r, time.Since(c.r.start)
	for rest := c.stamps; len(rest) > 0 && !r.shape.Backlog; {
		sent, alike := rest[0].Sent, 1
		for alike < len(rest) && rest[alike].Sent == sent {
			alike++
		}
		if rest = rest[alike:]; sent >= r.shape.WarmUp {
			r.delivery.Record(now-sent, alike)
		}
	}
	r.received.Add(int64(len(c.stamps)))
	r.delivered.Add(c.ledger.enter(c.stamps, c.next, uint64(r.published.Load())))
	r.noteRoom()
	c.stamps = c.stamps[:0]
}
