package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/mqtt/packet"
)

type options struct {
	duration     time.Duration
	payloadBytes int
	inFlight     int64
	stored       bool
}

type result struct{ perSecond, ownLoad float64 }

// run is a workload in progress.
type run struct {
	workload
	options
	delivered, acknowledged atomic.Int64
	progress                chan struct{}
}

func (r *run) counter(total *atomic.Int64) func(int64) {
	return func(packets int64) {
		total.Add(packets)
		select {
		case r.progress <- struct{}{}:
		default:
		}
	}
}

// measure counts what subscribers receive, after a fifth of the time to warm up.
func measure(address string, w workload, o options) (result, error) {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	r, name := &run{workload: w, options: o, progress: make(chan struct{}, 1)}, rand.Text()[:8]
	topic, bufferBytes := "bench/"+name, max(256<<10/w.subscribers, 32<<10)+2*o.payloadBytes
	for i := range w.subscribers {
		c, err := connect(address, fmt.Sprint(name, i), topic, w.qos, o.stored)
		if err != nil {
			return result{}, err
		}
		defer c.Close()
		go func() { stop(c.count(bufferBytes, r.counter(&r.delivered))) }()
	}
	publisher, err := connect(address, name, "", 0, false)
	if err != nil {
		return result{}, err
	}
	defer publisher.Close()
	go func() { stop(publisher.count(bufferBytes, r.counter(&r.acknowledged))) }()
	go func() { stop(r.publish(ctx, publisher, topic)) }()

	time.Sleep(o.duration / 5)
	start, cpu, before := time.Now(), ownCPUTime(), r.delivered.Load()
	time.Sleep(o.duration)
	seconds := time.Since(start).Seconds()
	return result{float64(r.delivered.Load()-before) / seconds, (ownCPUTime() - cpu).Seconds() / seconds}, context.Cause(ctx)
}

// publish sends slices of one buffer, which holds a packet for each identifier.
func (r *run) publish(ctx context.Context, c client, topic string) error {
	p := packet.Publish{Topic: []byte(topic), Payload: make([]byte, r.payloadBytes), QoS: r.qos}
	size := int64(p.Size(packet.V311))
	count := min(max(8<<20/size, 2*r.inFlight), math.MaxUint16)
	var packets []byte
	for id := range count {
		p.ID = uint16(id + 1)
		packets = append(p.AppendHead(packets, packet.V311), p.Payload...)
	}
	const patience = 5 * time.Second
	stalled := time.NewTimer(patience)
	for sent := int64(0); ; {
		room := r.delivered.Load()/int64(r.subscribers) + r.ahead - sent
		if r.qos > 0 {
			room = min(room, r.acknowledged.Load()+r.inFlight-sent)
		} else if room < r.ahead/2 { // so that writes are large
			room = 0
		}
		if room <= 0 {
			select {
			case <-r.progress:
				continue
			case <-stalled.C:
				return errors.New("deliveries have stopped; has the broker dropped messages?")
			case <-ctx.Done():
				return nil
			}
		}
		first := sent % count
		room = min(room, count-first)
		if _, err := c.Write(packets[first*size : (first+room)*size]); err != nil {
			return err
		}
		sent += room
		stalled.Reset(patience)
	}
}
