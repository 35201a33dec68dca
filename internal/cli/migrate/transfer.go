package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/render"
)

const (
	// The window is what may be in flight: a batch being stored, and the next one arriving.
	windowMessages = 2000
	windowBytes    = 16 << 20
	// guessedBytes stands for a size that the source has not measured yet.
	guessedBytes = 1 << 20
	batchBytes   = 4 << 20

	// lull ends a batch, and silence a round.
	lull    = 200 * time.Millisecond
	silence = 5 * time.Second

	storePatience = 2 * time.Minute
	consumerTag   = "warren-migrate"
)

// transfer moves one queue. It never has more delivered than it means to
// store, because a quorum queue counts each return towards dropping a message.
type transfer struct {
	*migration
	queue        *listedQueue
	room         admin.Room
	done         int
	averageBytes int64
}

func (m *migration) moveQueue(ctx context.Context, q *listedQueue) error {
	t := transfer{migration: m, queue: q, averageBytes: guessedBytes}
	if q.Messages > 0 {
		t.averageBytes = q.Bytes / q.Messages
	}
	err := t.run(ctx)
	if t.done > 0 {
		render.Linef(m.out, "Moved %d from %v.", t.done, q)
	}
	return err
}

// run moves as many messages as there are at its start, so a publisher cannot keep it going.
func (t *transfer) run(ctx context.Context) error {
	goal, err := t.movable(t.queue)
	if err != nil {
		return err
	}
	if _, err := t.send(ctx, nil); err != nil { // to learn the room
		return err
	}
	for t.done < goal && ctx.Err() == nil {
		if t.room.Messages == 0 || t.room.Bytes == 0 && t.averageBytes > 0 {
			return errFull
		}
		before := t.done
		if err := t.round(ctx, int(min(int64(goal-t.done), t.room.Messages, max(t.room.Bytes/max(t.averageBytes, 1), 1)))); err != nil {
			return err
		}
		if t.done == before && ctx.Err() == nil { // the rest have expired, or go to another consumer
			if ready, err := t.movable(t.queue); ready == 0 {
				return err
			}
			return obstacle{fmt.Errorf("the source delivered nothing for %v", silence)}
		}
	}
	return ctx.Err()
}

var errFull = obstacle{errors.New("it is full in Warren; consume from it or raise its limit, and use --only messages so that its policy stays")}

func (t *transfer) window() int {
	return int(min(max(windowBytes/max(t.averageBytes, 1), 2), windowMessages))
}

// round moves at most limit messages on a channel of its own, so that a
// multiple acknowledgement covers nothing but what the round has stored.
func (t *transfer) round(ctx context.Context, limit int) error {
	ch, err := t.from.channel(t.queue.VHost)
	if err != nil {
		return err
	}
	defer ch.Close()
	if t.queue.AutoDelete { // it would be deleted, with what is left in it, when a consumer ended
		err = t.fetch(ctx, ch, min(t.window(), limit))
	} else {
		err = t.consume(ctx, ch, limit)
	}
	if err != nil {
		return err
	}
	// The answer comes after the acknowledgements have reached the queue.
	_, err = ch.QueueDeclarePassive(t.queue.Name, false, false, false, false, nil)
	return err
}

func (t *transfer) fetch(ctx context.Context, ch *amqp.Channel, count int) error {
	var batch []amqp.Delivery
	for size := 0; len(batch) < count && size < batchBytes && ctx.Err() == nil; {
		d, found, err := ch.Get(t.queue.Name, false)
		if err != nil {
			return err
		} else if !found {
			break
		}
		batch, size = append(batch, d), size+len(d.Body)
	}
	return t.store(ctx, batch)
}

func (t *transfer) consume(ctx context.Context, ch *amqp.Channel, limit int) error {
	window := min(t.window(), limit)
	if err := ch.Qos(window, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(t.queue.Name, consumerTag, false, false, false, false, nil)
	if err != nil {
		return err
	}
	for cancelled := false; ; {
		want := window // when no more will be asked for
		if limit > window {
			want = (window + 1) / 2
		}
		batch, open := gather(deliveries, want)
		// An acknowledgement invites as many again, so the consumer must end first if those are not wanted.
		limit -= len(batch)
		misjudged := t.window() > 4*window || t.window() < window/4
		if !cancelled && open && (limit < window || len(batch) == 0 || misjudged || ctx.Err() != nil) {
			if cancelled = true; ch.Cancel(consumerTag, false) != nil {
				open = false
			}
		}
		if ch.IsClosed() { // they could not be acknowledged, and would be moved twice
			return errors.New("the connection to the source was lost")
		}
		if err := t.store(ctx, batch); err != nil || !open {
			return err
		}
	}
}

// gather returns the next deliveries, and whether more may come.
func gather(deliveries <-chan amqp.Delivery, want int) (batch []amqp.Delivery, open bool) {
	timer := time.NewTimer(silence)
	defer timer.Stop()
	for size := 0; len(batch) < want && size < batchBytes; timer.Reset(lull) {
		select {
		case d, ok := <-deliveries:
			if !ok {
				return batch, false
			}
			batch, size = append(batch, d), size+len(d.Body)
		case <-timer.C:
			return batch, true
		}
	}
	return batch, true
}

// store hands a batch to Warren, and acknowledges as much of it as is safe there.
func (t *transfer) store(ctx context.Context, batch []amqp.Delivery) error {
	if len(batch) == 0 {
		return nil
	}
	arrivals, size := make([]admin.Arrival, len(batch)), 0
	for i := range batch {
		var err error
		if arrivals[i], err = arrivalOf(&batch[i]); err != nil {
			return obstacle{err}
		}
		size += len(batch[i].Body)
	}
	t.averageBytes = int64(size / len(batch))
	receipt, err := t.send(ctx, arrivals)
	if err != nil {
		return err
	}
	if receipt.Stored > 0 {
		if err := batch[min(receipt.Stored, len(batch))-1].Ack(true); err != nil {
			return fmt.Errorf("%d were stored here but not acknowledged there, and will be moved again: %s", receipt.Stored, err.Error())
		}
	}
	t.done += receipt.Stored
	t.advance(t.queue, receipt.Stored)
	if receipt.Stored >= len(batch) {
		return nil
	}
	return obstacle{fmt.Errorf("its next message is refused here: %s", receipt.Refusal)}
}

// send outlasts an interruption: a batch given up halfway might be stored, and then be moved again.
func (t *transfer) send(ctx context.Context, arrivals []admin.Arrival) (receipt admin.Receipt, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	path := "/warren/migration/" + client.Segment(t.queue.VHost) + "/" + client.Segment(t.queue.Name)
	_, err = t.to.Do(ctx, client.Request{Method: http.MethodPost, Path: path, Body: client.Object{"messages": arrivals}}, &receipt)
	if client.Refused(err, http.StatusNotFound, http.StatusBadRequest) {
		return receipt, obstacle{fmt.Errorf("in Warren: %w", err)}
	}
	t.room = receipt.Room
	return receipt, err
}
