package admin

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestPublishDuringAnAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, _ := start(t)
		publish := func() error {
			_, err := u.Publish(t.Context(), "v", "", Publishing{RoutingKey: "q"})
			return err
		}
		messages := func() int64 {
			q, err := u.Queue("v", "q", Ranges{})
			must(t, err)
			return q.Messages
		}
		must(t, u.SetDiskFreeLimit(Amount{Bytes: new(int64(math.MaxInt64))}))
		synctest.Wait()
		began := time.Now()
		equal(t, "refusal", Explain(publish()).Kind, Unavailable)
		equal(t, "wait", time.Since(began), publishPatience)
		equal(t, "messages after the refusal", messages(), 0)

		time.AfterFunc(publishPatience/2, func() { _ = u.SetDiskFreeLimit(Amount{Bytes: new(int64(0))}) })
		must(t, publish())
		equal(t, "messages once the alarm has cleared", messages(), 1)
	})
}
