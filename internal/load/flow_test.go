package load_test

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/internal/wire"
	"github.com/warren/warren/warrentest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, settings ...string) load.Broker {
	b, err := load.ParseURL(warrentest.Start(t, settings...).URL())
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestEveryMessageIsCountedAndTimed(t *testing.T) {
	const messages = 1003
	b := start(t, "frame_max = 4096")
	for name, c := range map[string]struct {
		load.Shape
		copies int64
	}{
		"more publishers": {load.Shape{Publishers: 7, Queues: 3, Consumers: 5, Prefetch: 2}, 1},
		"more queues":     {load.Shape{Publishers: 2, Queues: 5, Persistent: true}, 1},
		"fanout":          {load.Shape{Publishers: 2, Queues: 3, Exchange: "fanout", InFlight: 1}, 3},
		"topic":           {load.Shape{Publishers: 3, Queues: 4, Exchange: "topic", Bindings: 9}, 1},
		"many frames":     {load.Shape{Size: 10_000, Headers: 100}, 1},
		"fixed rate":      {load.Shape{Publishers: 3, Rate: 20_000, Persistent: true}, 1},
		"slow workers":    {load.Shape{Consumers: 2, Prefetch: 1, Work: time.Hour}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c.Messages, c.Confirms, c.Size = messages, 50, max(c.Size, load.StampSize)
			r, err := load.Run(t.Context(), b, c.Shape, nil)
			if err != nil || r.Faults != (load.Faults{}) || r.Published != messages || r.Delivered != messages*c.copies {
				t.Fatalf("got %+v, %v", r, err)
			}
			if r.Delivery.Count() != r.Delivered || r.Confirm.Count() != messages {
				t.Errorf("%d deliveries and %d confirms were timed", r.Delivery.Count(), r.Confirm.Count())
			}
			// The last message is not due before 50 ms.
			if c.Rate > 0 && r.PublishRate > messages/0.050 {
				t.Errorf("published %v a second", r.PublishRate)
			}
		})
	}
}

func TestWarmUpIsCheckedButNotTimed(t *testing.T) {
	shape := load.Shape{Size: 16, Rate: 1000, WarmUp: 200 * time.Millisecond, Duration: 20 * time.Millisecond}
	r, err := load.Run(t.Context(), start(t), shape, nil)
	if err != nil || r.Delivered != r.Published || r.Published > 0 && r.Delivery.Count() >= r.Delivered {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestNackedMessagesAreRefusedNotLost(t *testing.T) {
	full := wire.Table{}.With("x-max-length", wire.Int64Value(30)).With("x-overflow", wire.TextValue("reject-publish"))
	r, err := load.Run(t.Context(), start(t), load.Shape{Size: 16, Confirms: 20, Messages: 100, Backlog: true, Arguments: full}, nil)
	if err != nil || r.Delivered != 30 || r.Faults != (load.Faults{Refused: 70}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestRefusalIsReportedWithoutConfirms(t *testing.T) {
	_, err := load.Run(t.Context(), start(t, "max_message_size = 1024"), load.Shape{Size: 2000, Duration: time.Hour}, nil)
	if r, ok := errors.AsType[*load.Refusal](err); !ok || r.Code != wire.PreconditionFailed {
		t.Errorf("got %v", err)
	}
}
