// Pubsub sends a copy of each message to every subscriber, through a fanout
// exchange.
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

	// An auto-delete exchange goes when its last queue does.
	const exchange = "example.news"
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, false, true, false, false, nil); err != nil {
		return err
	}
	inboxes := make([]<-chan amqp.Delivery, 2)
	for i := range inboxes {
		if inboxes[i], err = subscribe(ch, exchange); err != nil {
			return err
		}
	}

	news := []string{"doors open", "show starts"}
	for _, text := range news {
		if err := ch.Publish(exchange, "", false, false, amqp.Publishing{Body: []byte(text)}); err != nil {
			return err
		}
	}

	for i, inbox := range inboxes {
		for range news {
			message, open := <-inbox
			if !open {
				return amqp.ErrClosed
			}
			fmt.Fprintf(out, "subscriber %d got %s\n", i+1, message.Body)
		}
	}
	return nil
}

// subscribe makes an exclusive queue, which the broker names, and deletes
// when the connection closes.
func subscribe(ch *amqp.Channel, exchange string) (<-chan amqp.Delivery, error) {
	queue, err := ch.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return nil, err
	}
	if err := ch.QueueBind(queue.Name, "", exchange, false, nil); err != nil {
		return nil, err
	}
	return ch.Consume(queue.Name, "", true, false, false, false, nil)
}
