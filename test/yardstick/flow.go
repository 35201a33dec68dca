package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// flow is a steady stream from publishers to consumers, each on a connection of its own.
// It counts deliveries, and fails on any that is missing, extra, resized or out of order.
type flow struct {
	size, headers                 int
	publishers, consumers, queues int // 0 means 1
	exchange                      string
	bindings                      int  // of a topic exchange; each key matches exactly one
	persistent                    bool // delivery mode 2
	window                        int  // unconfirmed messages a publisher may have; 0: no confirms
	prefetch                      int  // every message is acked singly; 0: automatic acknowledgement
	total                         int  // messages for a publisher to send; 0: until it is told to stop
	args                          amqp.Table
	template                      func(queue string, size int) template // if set, makes the message
}

// tally is shared by a run's publishers and consumers, so that publishers stay a bounded lead ahead.
type tally struct {
	owed, delivered atomic.Int64
	stop            atomic.Bool
	progress        chan struct{}
}

func newTally() *tally { return &tally{progress: make(chan struct{}, 1)} }

func (f flow) run(b broker, d time.Duration) []figure {
	top := b.topology()
	defer top.remove()
	templates, copies := f.declare(top)
	t := newTally()
	hangUp := f.startConsumers(b, top.queues, t)
	lead := int64(min(20_000, 32<<20/f.size))
	var publishers sync.WaitGroup
	for id, own := range templates {
		publishers.Go(func() {
			f.publish(dial(b.url, 64<<10), uint64(id), own, func(batch int) bool {
				for t.owed.Load()-t.delivered.Load() > lead && !t.stop.Load() {
					select {
					case <-t.progress:
					case <-time.After(time.Millisecond):
					}
				}
				if t.stop.Load() {
					return false
				}
				t.owed.Add(int64(batch * copies))
				return true
			})
		})
	}
	result := measure(b, d, "msg/s", &t.delivered)
	t.stop.Store(true)
	publishers.Wait()
	t.settle()
	hangUp()
	return []figure{result}
}

// declare returns each publisher's messages and how many queues one message reaches.
func (f flow) declare(top *topology) (templates [][]template, copies int) {
	args := amqp.Table{}
	maps.Copy(args, f.args)
	for range cmp.Or(f.queues, 1) {
		top.queue(args)
	}
	exchange, keys, copies := "", []string(nil), 1
	switch f.exchange {
	case "fanout":
		exchange, keys, copies = top.exchange("fanout"), []string{""}, len(top.queues)
		for _, queue := range top.queues {
			check(top.QueueBind(queue, "", exchange, false, nil))
		}
	case "topic":
		exchange = top.exchange("topic")
		for i := range f.bindings {
			pattern := []string{"site%d.*.device%d.#", "site%d.#.device%d.*.up", "site%d.hall.device%d.*.*"}[i%3]
			check(top.QueueBind(top.queues[i%len(top.queues)], fmt.Sprintf(pattern, i%50, i), exchange, false, nil))
			for metric := range 8 {
				keys = append(keys, fmt.Sprintf("site%d.hall.device%d.m%d.up", i%50, i, metric))
			}
		}
	}
	for id := range cmp.Or(f.publishers, 1) {
		if exchange == "" {
			keys = []string{top.queues[id%len(top.queues)]}
		}
		var own []template
		for _, key := range keys {
			own = append(own, newTemplate(exchange, key, f.size, f.headers, f.persistent))
		}
		if f.template != nil {
			own = []template{f.template(keys[0], f.size)}
		}
		templates = append(templates, own)
	}
	return templates, copies
}

// publish sends batches for as long as allow agrees, then waits for the outstanding confirms.
func (f flow) publish(w *wire, id uint64, templates []template, allow func(batch int) bool) {
	defer w.hangUp()
	batch := max(1, 128<<10/len(templates[0].frames))
	if f.window > 0 {
		w.call(1, confirmSelect, byte(0))
		batch = min(batch, max(1, f.window/4))
	}
	var sent, confirmed uint64 // every message up to confirmed has been confirmed
	early := map[uint64]bool{}
	awaitConfirms := func(outstanding int) {
		for f.window > 0 && sent-confirmed > uint64(outstanding) {
			kind, payload := w.next()
			if kind != frameMethod || be.Uint32(payload) != basicAck {
				continue
			}
			if tag := be.Uint64(payload[4:]); payload[12]&1 == 1 || tag == confirmed+1 {
				confirmed = max(confirmed, tag)
			} else {
				early[tag] = true
			}
			for ; early[confirmed+1]; confirmed++ {
				delete(early, confirmed+1)
			}
		}
	}
	for allow(batch) && (f.total == 0 || int(sent) < f.total) {
		for range min(batch, cmp.Or(f.total, math.MaxInt)-int(sent)) {
			sent++
			w.out = templates[sent%uint64(len(templates))].appendTo(w.out, stamp{id, sent})
		}
		w.flush()
		awaitConfirms(f.window - batch)
	}
	awaitConfirms(0)
}

// startConsumers returns the function that ends them.
func (f flow) startConsumers(b broker, queues []string, t *tally) (hangUp func()) {
	var running sync.WaitGroup
	var wires []*wire
	for i := range max(f.consumers, len(queues)) {
		w := dial(b.url, 512<<10)
		w.consume(queues[i%len(queues)], f.prefetch)
		wires = append(wires, w)
		running.Go(func() { f.consume(w, t) })
	}
	return func() {
		for _, w := range wires {
			must(w.Write(appendFrame(nil, frameMethod, 1, uint32(channelClose), uint16(200), "", uint32(0))))
		}
		running.Wait()
	}
}

func (f flow) consume(w *wire, t *tally) {
	last := make([]uint64, cmp.Or(f.publishers, 1))
	for uncounted := int64(0); ; {
		tag, size, s, ok := w.delivery()
		if !ok {
			break
		}
		if size != f.size || s.sequence <= last[s.publisher] {
			fail("message %d of %d bytes after message %d", s.sequence, size, last[s.publisher])
		}
		last[s.publisher] = s.sequence
		if f.prefetch > 0 {
			w.ack(tag)
		}
		if uncounted++; uncounted == 1000 || w.drained() {
			w.flush()
			t.delivered.Add(uncounted)
			uncounted = 0
			select {
			case t.progress <- struct{}{}:
			default:
			}
		}
	}
	w.call(0, connectionClose, uint16(200), "", uint32(0))
	check(w.Close())
}

// settle waits until exactly what was published has been delivered.
func (t *tally) settle() {
	for seen, since := int64(-1), time.Now(); t.delivered.Load() != t.owed.Load(); time.Sleep(time.Millisecond) {
		if now := t.delivered.Load(); now != seen {
			seen, since = now, time.Now()
		} else if time.Since(since) > 20*time.Second {
			fail("%d deliveries, but %d were due", seen, t.owed.Load())
		}
	}
}

// measure watches a counter for d, after a warm-up of a quarter of that.
func measure(b broker, d time.Duration, unit string, counter *atomic.Int64) figure {
	time.Sleep(d / 4)
	watch, before := b.stopwatch(), counter.Load()
	time.Sleep(d)
	return watch("", unit, counter.Load()-before)
}

// stopwatch starts timing; its result turns a count of operations into a rate and a CPU cost.
func (b broker) stopwatch() func(name, unit string, count int64) figure {
	start, cpu := time.Now(), b.cpu()
	return func(name, unit string, count int64) figure {
		return figure{
			name: name, unit: unit,
			value:     float64(count) / time.Since(start).Seconds(),
			cpuMicros: float64((b.cpu() - cpu).Microseconds()) / float64(count),
		}
	}
}
