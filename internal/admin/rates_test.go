package admin

import (
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func publish(t *testing.T, u *Actor, n int) {
	t.Helper()
	for range n {
		_, err := u.Publish(t.Context(), "v", "", Publishing{RoutingKey: "q"})
		must(t, err)
	}
}

func TestRatesFollowTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, _ := start(t)
		q := func(r Ranges) Queue {
			q, err := u.Queue("v", "q", r)
			must(t, err)
			return q
		}
		time.Sleep(time.Second / 2) // off the sampler's beat
		for range 30 {
			publish(t, u, 4)
			time.Sleep(time.Second)
		}
		time.Sleep(time.Second / 2)
		publish(t, u, 4) // 24 in the 6 seconds since the last tick but one
		equal(t, "publish rate", q(Ranges{}).MessageStats.PublishDetails.Rate, 4)
		equal(t, "idle since", q(Ranges{}).IdleSince, "")

		time.Sleep(20 * time.Second)
		idle := q(Ranges{Lengths: Range{Age: 40 * time.Second, Step: 10 * time.Second}})
		equal(t, "rate when idle", idle.MessageStats.PublishDetails.Rate, 0)
		equal(t, "idle since", idle.IdleSince, "2000-01-01T00:00:35.000+00:00")
		equal(t, "lengths", convert(idle.MessagesDetails.Samples, func(s Sample) int64 { return s.Value }), []int64{124, 120, 80, 40, 0})

		_, err := u.PurgeQueue("v", "q")
		must(t, err)
		equal(t, "rate of a falling length", q(Ranges{}).MessagesDetails.Rate, -20.7)
	})
}

func TestSamplerRestsWithTheBroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, host := start(t)
		publish(t, u, 1)
		time.Sleep(10 * time.Minute)
		before := host.asked.Load()
		time.Sleep(time.Hour)
		equal(t, "samples in an idle hour", host.asked.Load()-before, 0)
		publish(t, u, 1)
		time.Sleep(2 * sampleInterval)
		equal(t, "it samples again", host.asked.Load() > before, true)
	})
}

func TestHistoryOfDeletedQueueIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, _ := start(t)
		who := subject{queue: u.admin.catalog.VHost("v").Queue("q").ID}
		kept := func() int {
			time.Sleep(2 * sampleInterval)
			return len((*u.admin.sampler.history.Load())[who].samples)
		}
		equal(t, "samples", kept(), 1)
		_, err := u.DeleteQueue("v", "q", false, false)
		must(t, err)
		equal(t, "samples once deleted", kept(), 0)
	})
}

// However figures change, a series stays short and is exact at every step that its retention promises.
func TestSeriesIsBoundedAndExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s series
		truth := []int64{0}
		for _, run := range rapid.SliceOfN(rapid.IntRange(-300, 300), 1, 12).Draw(t, "runs of busy and, if negative, idle ticks") {
			for range max(run, -run) {
				value := truth[len(truth)-1]
				if run > 0 {
					value++
					s = s.with(tick(len(truth)), &figures{published: value}, objectRetention)
				}
				truth = append(truth, value)
			}
			if len(s.samples) > 32 {
				t.Fatalf("%d samples are kept", len(s.samples))
			}
		}
		now := tick(len(truth) - 1)
		for _, tier := range objectRetention {
			for at := now / tier.step * tier.step; at >= max(now-tier.age, 0); at -= tier.step {
				if got := s.at(at).value(published); got != truth[at] {
					t.Fatalf("at tick %d of %d it has %d, want %d", at, now, got, truth[at])
				}
			}
		}
	})
}
