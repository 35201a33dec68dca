// Topics selects events by pattern. A topic exchange splits routing keys into
// words at the dots; in a binding, * stands for one word and # for any number.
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
	const exchange = "example.events"
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeTopic, false, true, false, false, nil); err != nil {
		return err
	}
	patterns := []string{"order.*", "order.#", "#.failed"}
	queues := map[string]string{}
	for _, pattern := range patterns {
		queue, err := ch.QueueDeclare("", false, false, true, false, nil)
		if err != nil {
			return err
		}
		if err := ch.QueueBind(queue.Name, pattern, exchange, false, nil); err != nil {
			return err
		}
		queues[pattern] = queue.Name
	}

	for _, key := range []string{"order.placed", "order.payment.failed", "login.failed"} {
		if err := ch.Publish(exchange, key, false, false, amqp.Publishing{}); err != nil {
			return err
		}
	}

	for _, pattern := range patterns {
		if err := drain(out, ch, pattern, queues[pattern]); err != nil {
			return err
		}
	}
	return nil
}

// drain prints all that a queue holds.
func drain(out io.Writer, ch *amqp.Channel, label, queue string) error {
	for {
		message, found, err := ch.Get(queue, true)
		if !found {
			return err
		}
		fmt.Fprintf(out, "%s got %s\n", label, message.RoutingKey)
	}
}
