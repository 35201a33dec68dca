package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

const progressInterval = 2 * time.Second

// obstacle is an error that holds up one queue, and not the rest.
type obstacle struct{ error }

// migration moves the messages of some queues.
type migration struct {
	*options
	from          *source
	to            *client.Client
	out, progress io.Writer

	total, moved       int
	started, lastShown time.Time
	left               map[*listedQueue]bool
}

func (m *migration) run(ctx context.Context, queues []*listedQueue) error {
	if err := m.from.locate(ctx); err != nil {
		return err
	}
	m.left, m.started, m.lastShown = map[*listedQueue]bool{}, time.Now(), time.Now()
	var holding []*listedQueue
	err := m.each(ctx, queues, func(q *listedQueue) error {
		ready, err := m.movable(q)
		if ready > 0 {
			m.total, holding = m.total+ready, append(holding, q)
			if m.dryRun {
				render.Linef(m.out, "Would move %d from %v.", ready, q)
			}
		}
		return err
	})
	if m.dryRun {
		render.Linef(m.out, "Messages to move: %d. Nothing was changed.", m.total)
		return err
	}
	if err == nil {
		err = m.each(ctx, holding, func(q *listedQueue) error { return m.moveQueue(ctx, q) })
	}
	if err == nil { // publishers, or dead-lettering, may have added to a queue after its turn
		err = m.each(ctx, queues, m.checkEmpty)
	}
	render.Linef(m.out, "Messages moved: %d, in %v.", m.moved, time.Since(m.started).Round(time.Millisecond))
	switch {
	case ctx.Err() != nil:
		return exit.Timeout.Errorf("interrupted; nothing is lost, and running it again moves the rest")
	case err != nil:
		return fmt.Errorf("%w; nothing is lost, and running it again moves the rest", err)
	case len(m.left) > 0:
		return exit.Failure.Errorf("queues left unfinished: %d; see to the causes above, and run it again", len(m.left))
	}
	return nil
}

// each visits the queues that have met no obstacle so far.
func (m *migration) each(ctx context.Context, queues []*listedQueue, visit func(*listedQueue) error) error {
	for _, q := range queues {
		if err := ctx.Err(); err != nil {
			return err
		}
		if m.left[q] {
			continue
		}
		err := visit(q)
		refusal, refused := errors.AsType[*amqp.Error](err)
		if _, ok := errors.AsType[obstacle](err); ok || refused && refusal.Recover {
			m.left[q] = true
			render.Linef(m.out, "Left behind: %v: %v.", q, err)
		} else if err != nil {
			return fmt.Errorf("%v: %w", q, err)
		}
	}
	return nil
}

// inspect asks over AMQP, since the management API's counts lag. A queue that has gone counts as empty.
func (m *migration) inspect(q *listedQueue) (amqp.Queue, error) {
	ch, err := m.from.channel(q.VHost)
	if err != nil {
		return amqp.Queue{}, err
	}
	defer ch.Close()
	state, err := ch.QueueDeclarePassive(q.Name, false, false, false, false, nil)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound && refusal.Reason == "NOT_FOUND - no "+q.String() {
		return amqp.Queue{}, nil // the same code with other words is a queue whose node is down
	}
	return state, err
}

// movable returns how many messages a queue has ready.
func (m *migration) movable(q *listedQueue) (int, error) {
	state, err := m.inspect(q)
	switch {
	case err != nil:
		return 0, err
	case q.unsupported && state.Messages > 0:
		return 0, obstacle{fmt.Errorf("it is not supported, and holds %d", state.Messages)}
	case q.unsupported:
		return 0, nil
	case state.Consumers > 0 && !m.withConsumers:
		return 0, obstacle{fmt.Errorf("it has consumers there (%d), which may hold messages; stop them, or use --with-consumers", state.Consumers)}
	}
	return state.Messages, nil
}

func (m *migration) checkEmpty(q *listedQueue) error {
	ready, err := m.movable(q)
	if ready > 0 {
		return obstacle{fmt.Errorf("%d more have arrived there; stop its publishers, or point them at Warren", ready)}
	}
	return err
}

func (m *migration) advance(q *listedQueue, n int) {
	m.moved += n
	if now := time.Now(); now.Sub(m.lastShown) >= progressInterval {
		m.lastShown = now
		render.Linef(m.progress, "%d of %d moved, %.0f a second; now at %v", m.moved, max(m.total, m.moved), float64(m.moved)/now.Sub(m.started).Seconds(), q)
	}
}
