package admin

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestEverySpanShowsASteadyRateAsSteady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, _ := start(t)
		publishFor := func(d time.Duration) {
			for range d / sampleInterval {
				time.Sleep(sampleInterval / 2)
				_, err := u.Publish(t.Context(), "v", "", Publishing{RoutingKey: "q"})
				must(t, err)
				time.Sleep(sampleInterval / 2)
			}
			synctest.Wait()
		}
		check := func(s Span, l Lengths, stats *MessageStats, wantPoints int) {
			t.Helper()
			levels, rates := s.Levels(l.Ready, l.ReadyDetails), s.Rates(stats.PublishDetails)
			if len(levels) < wantPoints || !levels[0].Time.Equal(s.From) || levels[len(levels)-1].Value != float64(l.Ready) {
				t.Fatalf("over %v the levels are %v", s.Age, levels)
			}
			for _, p := range levels {
				if want := float64(l.Ready) - float64(s.Until.Sub(p.Time)/sampleInterval); math.Abs(p.Value-want) > 0.001 {
					t.Fatalf("over %v the levels are %v", s.Age, levels)
				}
			}
			for _, p := range rates {
				if math.Abs(p.Value-1/sampleInterval.Seconds()) > 0.001 {
					t.Fatalf("over %v the rates are %v", s.Age, rates)
				}
			}
		}
		publishFor(30 * time.Second)
		equal(t, "history of a young broker", time.Since(u.BrokerSpans()[1].From), 30*time.Second)

		publishFor(25*time.Hour + 7*time.Minute + 20*time.Second) // so that no span begins on a step
		for _, s := range u.BrokerSpans() {
			o, err := u.Overview(s.Ranges())
			must(t, err)
			check(s, o.QueueTotals, o.MessageStats, int(s.Age/s.Step))
		}
		for _, s := range u.ObjectSpans() {
			q, err := u.Queue("v", "q", s.Ranges())
			must(t, err)
			check(s, q.Lengths, q.MessageStats, int(s.Age/s.Step))
			backlog, err := u.Backlog(&q, s)
			must(t, err)
			equal(t, "backlog", backlog, s.Levels(q.Messages, q.MessagesDetails))
		}
		if kept := len((*u.admin.sampler.history.Load())[subject{kind: ofBroker}].samples); kept > 300 {
			t.Errorf("a day takes %d samples", kept)
		}
	})
}
