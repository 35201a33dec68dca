package amqp_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// client is an amqp091-go channel with methods that fail the test instead of returning errors.
type client struct {
	*amqp.Channel
	*fixtures
	conn   *amqp.Connection
	closes <-chan closeFrame
}

// fixtures is what the clients of one test share. It has a connection of its own, so it can
// publish, probe and clean up whatever state the test has left its clients in.
type fixtures struct {
	t                 *testing.T
	at                endpoint
	side              *amqp.Connection
	publisher         *amqp.Channel // in confirm mode; opened on first use
	queues, exchanges []string      // deleted when the test ends
}

// connect returns the first client of a test.
func connect(t *testing.T) *client {
	t.Helper()
	c := broker.connect(t)
	t.Cleanup(func() {
		c.conn.Close() // first, since it may hold exclusive queues
		c.deleteAll()
	})
	return c
}

// connect returns a client that leaves behind what it declares.
func (e endpoint) connect(t *testing.T) *client {
	t.Helper()
	f := &fixtures{t: t, at: e, side: e.handshake(t, e.dial(t))}
	return f.newConnection()
}

func (e endpoint) handshake(t *testing.T, socket net.Conn) *amqp.Connection {
	t.Helper()
	conn, err := amqp.Open(socket, amqp.Config{
		SASL:   []amqp.Authentication{e.PlainAuth()},
		Vhost:  e.Vhost,
		Locale: "en_US",
	})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// newConnection returns a client on a connection of its own.
func (f *fixtures) newConnection() *client {
	f.t.Helper()
	tap := newCloseTap(f.at.dial(f.t))
	c := client{fixtures: f, conn: f.at.handshake(f.t, tap), closes: tap.closes}
	return c.newChannel()
}

// newChannel returns a client on another channel of the same connection.
func (c *client) newChannel() *client {
	c.t.Helper()
	ch, err := c.conn.Channel()
	must(c.t, err)
	return &client{Channel: ch, fixtures: c.fixtures, conn: c.conn, closes: c.closes}
}

// expectOpen makes a round trip, which shows that the broker accepted everything sent before it.
func (c *client) expectOpen() {
	c.t.Helper()
	must(c.t, c.inspectExchange("amq.direct"))
}

// Names and cleanup.

func (f *fixtures) queueName() string {
	return f.adoptQueue(randomName())
}

// adoptQueue has the named queue deleted when the test ends.
func (f *fixtures) adoptQueue(name string) string {
	f.queues = append(f.queues, name)
	return name
}

func (f *fixtures) exchangeName() string {
	name := randomName()
	f.exchanges = append(f.exchanges, name)
	return name
}

// deleteAll only logs what goes wrong: deletion has tests of its own.
func (f *fixtures) deleteAll() {
	for _, name := range f.queues {
		if err := f.onSideChannel(func(ch *amqp.Channel) error {
			_, err := ch.QueueDelete(name, false, false, false)
			return err
		}); err != nil {
			f.t.Logf("cleanup of queue %s: %v", name, err)
		}
	}
	for _, name := range f.exchanges {
		if err := f.onSideChannel(func(ch *amqp.Channel) error {
			return ch.ExchangeDelete(name, false, false)
		}); err != nil {
			f.t.Logf("cleanup of exchange %s: %v", name, err)
		}
	}
}

func (f *fixtures) onSideChannel(do func(*amqp.Channel) error) error {
	ch, err := f.side.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	return do(ch)
}

// Topology.

// queueOptions describes a queue. The zero value is a plain durable one.
type queueOptions struct {
	transient, autoDelete, exclusive, noWait bool
	args                                     amqp.Table
}

func (c *client) declareQueue(name string, o queueOptions) error {
	_, err := c.QueueDeclare(name, !o.transient, o.autoDelete, o.exclusive, o.noWait, o.args)
	return err
}

// queue declares a durable queue with a fresh name.
func (c *client) queue(args amqp.Table) string {
	c.t.Helper()
	return c.queueWith(queueOptions{args: args})
}

func (c *client) queueWith(o queueOptions) string {
	c.t.Helper()
	name := randomName()
	if !o.exclusive { // an exclusive queue goes with its connection
		c.adoptQueue(name)
	}
	must(c.t, c.declareQueue(name, o))
	return name
}

// queueHolding declares a queue and fills it with the given bodies.
func (c *client) queueHolding(bodies ...string) string {
	c.t.Helper()
	name := c.queue(nil)
	c.send(name, bodies...)
	return name
}

// boundQueue declares a queue and binds it to exchange once for each key.
func (c *client) boundQueue(exchange string, keys ...string) string {
	c.t.Helper()
	name := c.queue(nil)
	for _, key := range keys {
		c.bind(name, exchange, key, nil)
	}
	return name
}

func (c *client) bind(queue, exchange, key string, args amqp.Table) {
	c.t.Helper()
	must(c.t, c.QueueBind(queue, key, exchange, false, args))
}

// exchangeOptions describes an exchange, which is durable unless it says otherwise.
type exchangeOptions struct {
	kind                            string
	transient, autoDelete, internal bool
	args                            amqp.Table
}

func (c *client) declareExchange(name string, o exchangeOptions) error {
	return c.ExchangeDeclare(name, o.kind, !o.transient, o.autoDelete, o.internal, false, o.args)
}

// exchange declares a durable exchange with a fresh name.
func (c *client) exchange(kind string) string {
	c.t.Helper()
	return c.exchangeWith(exchangeOptions{kind: kind})
}

func (c *client) exchangeWith(o exchangeOptions) string {
	c.t.Helper()
	name := c.exchangeName()
	must(c.t, c.declareExchange(name, o))
	return name
}

func (c *client) inspectQueue(name string) (amqp.Queue, error) {
	return c.QueueDeclarePassive(name, false, false, false, false, nil)
}

func (c *client) inspectExchange(name string) error {
	return c.ExchangeDeclarePassive(name, "direct", false, false, false, false, nil)
}

func (c *client) queueState(name string) amqp.Queue {
	c.t.Helper()
	q, err := c.inspectQueue(name)
	must(c.t, err)
	return q
}

// expectQueueGone waits for the broker to delete a queue.
func (f *fixtures) expectQueueGone(name string) {
	f.t.Helper()
	f.expectGone("queue "+name, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
}

// expectExchangeGone waits for the broker to delete an exchange.
func (f *fixtures) expectExchangeGone(name string) {
	f.t.Helper()
	f.expectGone("exchange "+name, func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, "direct", false, false, false, false, nil)
	})
}

func (f *fixtures) expectGone(what string, inspect func(*amqp.Channel) error) {
	f.t.Helper()
	eventually(f.t, what+" is gone", func() bool {
		refusal, ok := errors.AsType[*amqp.Error](f.onSideChannel(inspect))
		return ok && refusal.Code == amqp.NotFound
	}, true)
}

// Publishing. These methods wait for the confirm, so the message is in its queues when they return.

func text(body string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body)}
}

// tryPublish reports whether the broker acked the message.
func (f *fixtures) tryPublish(exchange, key string, msg amqp.Publishing) bool {
	f.t.Helper()
	if f.publisher == nil {
		ch, err := f.side.Channel()
		must(f.t, err)
		must(f.t, ch.Confirm(false))
		f.publisher = ch
	}
	confirm, err := f.publisher.PublishWithDeferredConfirm(exchange, key, false, false, msg)
	must(f.t, err)
	acked := confirm.Wait()
	if f.publisher.IsClosed() {
		f.t.Fatalf("channel closed while publishing to exchange %q with key %q", exchange, key)
	}
	return acked
}

func (f *fixtures) publish(exchange, key string, msg amqp.Publishing) {
	f.t.Helper()
	equal(f.t, "publish acked", f.tryPublish(exchange, key, msg), true)
}

// send publishes bodies to a queue through the default exchange.
func (f *fixtures) send(queue string, bodies ...string) {
	f.t.Helper()
	for _, body := range bodies {
		f.publish("", queue, text(body))
	}
}

// isReturned publishes a mandatory message and reports whether it came back unroutable.
func (f *fixtures) isReturned(exchange, key string) bool {
	f.t.Helper()
	returns := make(chan amqp.Return, 1)
	must(f.t, f.onSideChannel(func(ch *amqp.Channel) error {
		ch.NotifyReturn(returns)
		must(f.t, ch.Confirm(false))
		confirm, err := ch.PublishWithDeferredConfirm(exchange, key, true, false, text("mandatory"))
		must(f.t, err)
		confirm.Wait() // a return comes before the confirm
		if ch.IsClosed() {
			return fmt.Errorf("channel closed while publishing to exchange %q with key %q", exchange, key)
		}
		return nil
	}))
	return len(returns) == 1
}

// Reading.

// get waits for a message and leaves it unacknowledged.
func (c *client) get(queue string) amqp.Delivery {
	c.t.Helper()
	var d amqp.Delivery
	eventually(c.t, "a message is in "+queue, func() (ok bool) {
		var err error
		d, ok, err = c.Get(queue, false)
		must(c.t, err)
		return ok
	}, true)
	return d
}

// expectReady waits until a queue has exactly n messages ready for delivery.
func (c *client) expectReady(queue string, n int) {
	c.t.Helper()
	eventually(c.t, "ready messages in "+queue, func() int { return c.queueState(queue).Messages }, n)
}

// expectMessages empties a queue, which must hold exactly these bodies in this order.
func (c *client) expectMessages(queue string, want ...string) []amqp.Delivery {
	c.t.Helper()
	c.expectReady(queue, len(want))
	deliveries := c.drain(queue)
	equal(c.t, "messages in "+queue, bodiesOf(deliveries), want)
	return deliveries
}

func (c *client) expectEmpty(queue string) {
	c.t.Helper()
	equal(c.t, "messages in "+queue, bodiesOf(c.drain(queue)), nil)
}

func (c *client) drain(queue string) []amqp.Delivery {
	c.t.Helper()
	var deliveries []amqp.Delivery
	for {
		d, ok, err := c.Get(queue, true)
		must(c.t, err)
		if !ok {
			return deliveries
		}
		deliveries = append(deliveries, d)
	}
}

func bodiesOf(deliveries []amqp.Delivery) []string {
	var bodies []string
	for _, d := range deliveries {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// consumeOptions describes a consumer. The zero value acknowledges by hand under a fresh tag.
type consumeOptions struct {
	tag                string
	autoAck, exclusive bool
	args               amqp.Table
}

type consumer struct {
	t          *testing.T
	tag        string
	deliveries <-chan amqp.Delivery
}

func (c *client) tryConsume(queue string, o consumeOptions) (*consumer, error) {
	tag := cmp.Or(o.tag, randomName())
	deliveries, err := c.Consume(queue, tag, o.autoAck, o.exclusive, false, false, o.args)
	return &consumer{t: c.t, tag: tag, deliveries: deliveries}, err
}

func (c *client) consume(queue string) *consumer {
	c.t.Helper()
	return c.consumeWith(queue, consumeOptions{})
}

func (c *client) consumeWith(queue string, o consumeOptions) *consumer {
	c.t.Helper()
	sub, err := c.tryConsume(queue, o)
	must(c.t, err)
	return sub
}

func (c *client) prefetch(count int) {
	c.t.Helper()
	must(c.t, c.Qos(count, 0, false))
}

// take waits for the next n deliveries.
func (s *consumer) take(n int) []amqp.Delivery {
	s.t.Helper()
	deliveries := make([]amqp.Delivery, n)
	for i := range deliveries {
		deliveries[i] = receive(s.t, fmt.Sprintf("delivery %d of %d", i+1, n), s.deliveries)
	}
	return deliveries
}

// expect waits for deliveries with these bodies in this order.
func (s *consumer) expect(want ...string) []amqp.Delivery {
	s.t.Helper()
	deliveries := s.take(len(want))
	equal(s.t, "deliveries", bodiesOf(deliveries), want)
	return deliveries
}

func (s *consumer) expectIdle() {
	s.t.Helper()
	receiveNothing(s.t, "delivery", s.deliveries)
}

// errorOf keeps only the error of a call.
func errorOf[T any](_ T, err error) error {
	return err
}
