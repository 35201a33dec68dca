package cluster_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/internal/wire"
)

// BenchmarkGap measures the longest that a publisher waits for a confirm while the leader changes.
// There is one on each node that stays up, with one message in flight.
func BenchmarkGap(b *testing.B) {
	for _, c := range []struct {
		name        string
		leaderStays bool
		strike      func(ps *processes, leader, follower int)
	}{
		{"kill", false, func(ps *processes, leader, _ int) { ps.kill(leader) }},
		// Its links stay open, as when a machine loses power.
		{"freeze", false, func(ps *processes, leader, _ int) { ps.signal(leader, syscall.SIGSTOP) }},
		{"SIGTERM", false, func(ps *processes, leader, _ int) { ps.stop(leader) }},
		{"transfer", true, func(ps *processes, leader, follower int) { must(ps.t, ps.transfer(leader, follower)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			ps := onLoopback(b)
			leader, follower := ps.started()
			var gaps []time.Duration
			for b.Loop() {
				nodes := upTo(len(ps.nodes))
				if !c.leaderStays {
					nodes = without(nodes, leader)
				}
				gaps = append(gaps, ps.longestGap(nodes, func() { c.strike(ps, leader, follower) }))
				if !c.leaderStays {
					ps.kill(leader)
					ps.start(leader)
				}
				leader, follower = ps.whole()
			}
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(gaps[len(gaps)-1].Seconds()*1000, "worst-ms")
		})
	}
}

func (ps *processes) longestGap(nodes []int, strike func()) time.Duration {
	var publishers sync.WaitGroup
	var over atomic.Bool
	gaps := make([]time.Duration, len(nodes))
	for i, node := range nodes {
		ch := ps.channel(node)
		confirms := ch.confirms()
		call[*wire.QueueDeclareOk](ch, &wire.QueueDeclare{Queue: keptQueue, Durable: true, Arguments: wire.AppendField(nil, "x-max-length", wire.Int64Value(1000))})
		publishers.Go(func() {
			for ch.err == nil && !over.Load() {
				sentAt := time.Now()
				confirms.expect(func() { gaps[i] = max(gaps[i], time.Since(sentAt)) })
				ch.publish(&wire.BasicPublish{RoutingKey: keptQueue}, persistent(), numbered(0), nil)
				confirms.await(0)
			}
			if err := ch.conn.close(); ch.err != nil {
				ps.t.Errorf("the publisher on node %d %v (%v)", node, ch.err, err)
			}
		})
	}
	time.Sleep(beat)
	strike()
	time.Sleep(beat)
	over.Store(true)
	publishers.Wait()
	return slices.Max(gaps)
}
