// Confirms publishes safely. Warren confirms a persistent message to a durable
// queue once it is on disk, and returns a mandatory one that reaches no queue.
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

func main() {
	url := cmp.Or(os.Getenv("AMQP_URL"), "amqp://guest:guest@localhost:5672/")
	if err := run(url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(url string, out io.Writer) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return fmt.Errorf("%w; start the broker, or set AMQP_URL", err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}

	const queue = "example.orders"
	if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		return err
	}
	defer ch.QueueDelete(queue, false, false, false)
	if err := ch.Confirm(false); err != nil {
		return err
	}

	// Publishing all before waiting for any lets one disk sync cover them.
	confirmations := make([]*amqp.DeferredConfirmation, 3)
	for i := range confirmations {
		order := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, "order %d", i+1)}
		if confirmations[i], err = ch.PublishWithDeferredConfirm("", queue, false, false, order); err != nil {
			return err
		}
	}
	for i, confirmation := range confirmations {
		if !confirmation.Wait() {
			return fmt.Errorf("order %d was not confirmed; publish it again", i+1)
		}
		fmt.Fprintf(out, "order %d confirmed\n", i+1)
	}

	// A message that reaches no queue is confirmed too. Only the mandatory
	// flag reveals that it went nowhere.
	returns := ch.NotifyReturn(make(chan amqp.Return, 1))
	const mandatory = true
	if err := ch.Publish("", "example.no-such-queue", mandatory, false, amqp.Publishing{Body: []byte("order 4")}); err != nil {
		return err
	}
	returned, open := <-returns
	if !open {
		return amqp.ErrClosed
	}
	fmt.Fprintf(out, "%s returned: %d %s\n", returned.Body, returned.ReplyCode, returned.ReplyText)
	return nil
}
