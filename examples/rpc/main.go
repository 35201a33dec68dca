// Rpc calls a service through a queue. Each request says where to send the
// reply, and carries an id by which the client recognises it.
package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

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

	const service = "example.uppercase"
	if err := startServer(conn, service); err != nil {
		return err
	}

	// One reply queue serves all of the client's calls.
	replyQueue, err := ch.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return err
	}
	replies, err := ch.Consume(replyQueue.Name, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	pending := map[string]string{}
	for i, word := range []string{"burrow", "clover", "meadow"} {
		request := amqp.Publishing{ReplyTo: replyQueue.Name, CorrelationId: strconv.Itoa(i), Body: []byte(word)}
		if err := ch.Publish("", service, false, false, request); err != nil {
			return err
		}
		pending[request.CorrelationId] = word
	}
	for len(pending) > 0 {
		reply, open := <-replies
		if !open {
			return amqp.ErrClosed
		}
		fmt.Fprintf(out, "uppercase(%s) = %s\n", pending[reply.CorrelationId], reply.Body)
		delete(pending, reply.CorrelationId)
	}
	return nil
}

// startServer answers requests until the connection closes, which also
// deletes its exclusive queue.
func startServer(conn *amqp.Connection, service string) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := ch.QueueDeclare(service, false, false, true, false, nil); err != nil {
		return err
	}
	requests, err := ch.Consume(service, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	go func() {
		for request := range requests {
			reply := amqp.Publishing{CorrelationId: request.CorrelationId, Body: bytes.ToUpper(request.Body)}
			if err := ch.Publish("", request.ReplyTo, false, false, reply); err != nil {
				log.Print("reply: ", err)
			}
		}
	}()
	return nil
}
