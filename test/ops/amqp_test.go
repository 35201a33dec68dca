package ops

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (b box) dialWith(config amqp.Config) (*amqp.Connection, error) {
	b.t.Helper()
	config.Vhost = b.vhost
	config.SASL = []amqp.Authentication{&amqp.PlainAuth{Username: b.login, Password: b.secret}}
	conn, err := amqp.DialConfig(b.broker.amqpURL, config)
	if err == nil {
		b.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(5 * time.Second)) })
	}
	return conn, err
}

func (b box) dial() *amqp.Connection {
	b.t.Helper()
	conn, err := b.dialWith(amqp.Config{})
	must(b.t, err)
	return conn
}

// canConnect checks that the box's user can open a connection and a channel in $v.
func (b box) canConnect() {
	b.t.Helper()
	conn := b.dial()
	_, err := conn.Channel()
	must(b.t, err)
	must(b.t, conn.Close())
}

// cannotConnect checks that the broker turns the box's user away with this reply code:
// 403 at login, 530 at connection.open.
func (b box) cannotConnect(want int) {
	b.t.Helper()
	if _, err := b.dialWith(amqp.Config{}); replyCode(err) != want {
		b.t.Fatalf("connecting as %q to %q: %v, want reply code %d", b.login, b.vhost, err, want)
	}
}

// channel returns a channel on a connection of its own.
func (b box) channel() *amqp.Channel {
	b.t.Helper()
	ch, err := b.dial().Channel()
	must(b.t, err)
	return ch
}

// confirm publishes and waits for the confirm. It returns the channel's error if the broker closes it.
func confirm(ch *amqp.Channel, exchange, key string, msg amqp.Publishing) error {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Confirm(false); err != nil {
		return err
	}
	pending, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, msg)
	if err != nil {
		return err
	}
	select {
	case <-pending.Done():
	case <-time.After(patience):
		return errors.New("no confirm")
	}
	if pending.Acked() {
		return nil
	}
	if ch.IsClosed() {
		if err := <-closed; err != nil {
			return err
		}
	}
	return errNacked
}

var errNacked = errors.New("publish was nacked")

// publish sends one confirmed message for each body. Its connection stays open until the test ends.
func (b box) publish(exchange, key string, bodies ...string) {
	b.t.Helper()
	ch := b.channel()
	for _, body := range bodies {
		must(b.t, confirm(ch, exchange, key, amqp.Publishing{Body: []byte(body)}))
	}
}

// take waits for a message in the queue and removes it.
func (b box) take(queue string) (d amqp.Delivery) {
	b.t.Helper()
	ch := b.channel()
	eventually(b.t, func() error {
		var ok bool
		var err error
		d, ok, err = ch.Get(queue, true)
		must(b.t, err)
		if !ok {
			return fmt.Errorf("queue %q is empty", queue)
		}
		return nil
	})
	return d
}

// holds empties the queue and checks that it had just these bodies.
func (b box) holds(queue string, bodies ...string) {
	b.t.Helper()
	ch := b.channel()
	var got []string
	for {
		d, ok, err := ch.Get(queue, true)
		must(b.t, err)
		if !ok {
			break
		}
		got = append(got, string(d.Body))
	}
	equal(b.t, "contents of "+queue, got, bodies)
}

// hold takes n messages from the queue with a consumer tagged "worker" and leaves them unacknowledged.
func (b box) hold(queue string, n int) (*amqp.Channel, []amqp.Delivery) {
	b.t.Helper()
	ch := b.channel()
	must(b.t, ch.Qos(n, 0, false))
	deliveries, err := ch.Consume(queue, "worker", false, false, false, false, nil)
	must(b.t, err)
	var unacked []amqp.Delivery
	for range n {
		unacked = append(unacked, receive(b.t, "delivery", deliveries))
	}
	return ch, unacked
}

// replyCode returns the AMQP reply code in err: 0 for no error and -1 for another kind of error.
func replyCode(err error) int {
	if e, ok := errors.AsType[*amqp.Error](err); ok && e != nil {
		return e.Code
	} else if ok || err == nil {
		return 0
	}
	return -1
}
