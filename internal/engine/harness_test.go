package engine_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing/synctest"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// rig is an engine with one client, and no protocol in between.
type rig struct {
	engine *engine.Engine
	broker *broker.Broker
	client *broker.Client
	woken  atomic.Bool
	number uint16
}

func (r *rig) Wake(bool)                 { r.woken.Store(true) }
func (r *rig) Disconnect(error)          {}
func (r *rig) Traffic() (uint64, uint64) { return 0, 0 }

func openRig(disk vfs.FS, sizes engine.Sizes) (*rig, error) {
	e, err := engine.Open(disk, engine.Options{Sizes: sizes, FirstSettings: func() ([]catalog.Setting, error) {
		return []catalog.Setting{&catalog.VHostSettings{Name: "/"}}, nil
	}})
	if err != nil {
		return nil, err
	}
	r := &rig{engine: e, broker: broker.New(e, broker.Options{MaxMessageBytes: 128 << 20})}
	if r.client, err = r.broker.Connect(broker.Connection{VHost: "/", Operator: true}, r); err != nil {
		_ = e.Close()
		return nil, err
	}
	return r, nil
}

// close stops the broker as a signal does.
func (r *rig) close() error {
	r.engine.Quiesce()
	r.client.Close()
	r.collect(func(*queue.Event) {})
	return r.engine.Close()
}

func (r *rig) channel() *broker.Channel {
	r.number++
	ch, err := r.client.OpenChannel(r.number)
	if err != nil {
		panic(err)
	}
	return ch
}

// collect visits the events that wait.
func (r *rig) collect(visit func(*queue.Event)) {
	r.client.Submit()
	for r.woken.Swap(false) {
		if events := r.client.Collect(); events != nil {
			for i := range events.List {
				visit(&events.List[i])
			}
			events.Release()
		}
	}
}

// settle visits events until the engine has nothing left to do. It needs a synctest bubble.
func (r *rig) settle(visit func(*queue.Event)) {
	for ok := true; ok; ok = r.woken.Load() {
		r.collect(visit)
		synctest.Wait()
	}
}

// letter is a test's message. Its body follows from its id and size.
type letter struct {
	id, size   int
	persistent bool
	priority   uint8
	ttl        int64 // negative for none
	headers    wire.Table
}

func (l letter) body() []byte {
	body := bytes.Repeat([]byte{byte(l.id), byte(l.id >> 8), 0xCE}, l.size/3+4)[:8+l.size]
	binary.BigEndian.PutUint64(body, uint64(l.id))
	return body
}

func (l letter) publish(ch *broker.Channel, exchange, key string) error {
	p := wire.NoProperties().With(wire.Priority, []byte{l.priority})
	if l.persistent {
		p = p.With(wire.DeliveryMode, []byte{2})
	}
	if l.ttl >= 0 {
		p = p.With(wire.Expiration, strconv.AppendInt(nil, l.ttl, 10))
	}
	if l.headers != nil {
		p = p.With(wire.Headers, l.headers)
	}
	return ch.Publish(wire.AppendAddress(nil, exchange, key), p, l.body(), false)
}

// idOf returns the id of a delivered letter, after checking every byte of its body.
func idOf(m message.Message) (int, error) {
	_, _, body := m.Parts()
	if len(body) >= 8 {
		if l := (letter{id: int(binary.BigEndian.Uint64(body)), size: len(body) - 8}); bytes.Equal(body, l.body()) {
			return l.id, nil
		}
	}
	return 0, fmt.Errorf("a corrupt body of %d bytes was delivered", len(body))
}

func randomSize(rng *rand.Rand) int {
	switch n := rng.IntN(200); {
	case n == 0:
		return 70_000 + rng.IntN(600_000) // its own block, and perhaps several frames
	case n < 10:
		return rng.IntN(20_000)
	default:
		return rng.IntN(200)
	}
}

// randomSizes ranges from spilling every message at once to the defaults.
func randomSizes(rng *rand.Rand) engine.Sizes {
	size := func(choices ...int64) int64 { return choices[rng.IntN(len(choices))] }
	spill := size(1, 140<<10, 600<<10, 0)
	return engine.Sizes{
		Spill: spill, SpillFlowing: spill, Cache: size(1, 8<<10, 0),
		Journal: size(2<<10, 32<<10, 0), JournalFile: size(1<<10, 16<<10, 0), Slack: size(1, 0), Reserve: 1,
	}
}

func table(pairs ...any) (t wire.Table) {
	for i := 0; i < len(pairs); i += 2 {
		var v wire.Value
		switch value := pairs[i+1].(type) {
		case string:
			v = wire.TextValue(value)
		case bool:
			v = wire.BoolValue(value)
		case int:
			v = wire.Int64Value(int64(value))
		case int64:
			v = wire.Int64Value(value)
		}
		t = wire.AppendField(t, pairs[i].(string), v)
	}
	return t
}
