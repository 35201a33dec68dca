// Workqueue shares jobs between two workers. One of them fails before it
// acknowledges its job, and the broker gives that job to the other.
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

	// A durable queue keeps persistent messages through a restart.
	const queue = "example.jobs"
	if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		return err
	}
	defer ch.QueueDelete(queue, false, false, false)
	for _, job := range []string{"resize", "encode", "upload"} {
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(job)}
		if err := ch.Publish("", queue, false, false, message); err != nil {
			return err
		}
	}

	first, firstJobs, err := startWorker(conn, queue)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "worker 1 starts %s\n", (<-firstJobs).Body)

	_, secondJobs, err := startWorker(conn, queue)
	if err != nil {
		return err
	}
	for range 2 {
		if err := finish(out, "worker 2", <-secondJobs); err != nil {
			return err
		}
	}

	fmt.Fprintln(out, "worker 1 fails")
	if err := first.Close(); err != nil {
		return err
	}
	return finish(out, "worker 2", <-secondJobs)
}

func startWorker(conn *amqp.Connection, queue string) (*amqp.Channel, <-chan amqp.Delivery, error) {
	ch, err := conn.Channel()
	if err != nil {
		return nil, nil, err
	}
	// With a prefetch of 1, jobs do not pile up behind a busy worker.
	if err := ch.Qos(1, 0, false); err != nil {
		return nil, nil, err
	}
	jobs, err := ch.Consume(queue, "", false, false, false, false, nil)
	return ch, jobs, err
}

func finish(out io.Writer, worker string, job amqp.Delivery) error {
	if err := job.Ack(false); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s finishes %s (redelivered: %v)\n", worker, job.Body, job.Redelivered)
	return nil
}
