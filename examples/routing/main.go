// Routing sorts log lines by severity. A direct exchange gives each message to
// the queues that are bound with its exact routing key.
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

	// The exchange and the exclusive queues go when the connection closes.
	const exchange = "example.logs"
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeDirect, false, true, false, false, nil); err != nil {
		return err
	}
	pager, err := bindQueue(ch, exchange, "error")
	if err != nil {
		return err
	}
	archive, err := bindQueue(ch, exchange, "info", "error")
	if err != nil {
		return err
	}

	for _, line := range []struct{ severity, text string }{
		{"info", "backup started"},
		{"debug", "no queue wants this"},
		{"error", "backup failed"},
	} {
		if err := ch.Publish(exchange, line.severity, false, false, amqp.Publishing{Body: []byte(line.text)}); err != nil {
			return err
		}
	}

	if err := drain(out, ch, "pager", pager); err != nil {
		return err
	}
	return drain(out, ch, "archive", archive)
}

// bindQueue returns the name of a new queue that takes the given keys.
func bindQueue(ch *amqp.Channel, exchange string, keys ...string) (string, error) {
	queue, err := ch.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return "", err
	}
	for _, key := range keys {
		if err := ch.QueueBind(queue.Name, key, exchange, false, nil); err != nil {
			return "", err
		}
	}
	return queue.Name, nil
}

// drain prints all that a queue holds.
func drain(out io.Writer, ch *amqp.Channel, label, queue string) error {
	for {
		message, found, err := ch.Get(queue, true)
		if !found {
			return err
		}
		fmt.Fprintf(out, "%s got %s: %s\n", label, message.RoutingKey, message.Body)
	}
}
