package warren_test

import (
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren"
)

func ExampleStart() {
	dir, err := os.MkdirTemp("", "warren")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	broker, err := warren.Start(warren.Options{DataDir: dir, Config: "max_message_size = 1MiB"})
	check(err)
	defer broker.Close()

	conn, err := amqp.Dial(broker.URL())
	check(err)
	defer conn.Close()
	ch, err := conn.Channel()
	check(err)
	_, err = ch.QueueDeclare("greetings", true, false, false, false, nil)
	check(err)
	check(ch.Publish("", "greetings", false, false, amqp.Publishing{Body: []byte("hello")}))
	deliveries, err := ch.Consume("greetings", "", true, false, false, false, nil)
	check(err)
	fmt.Printf("%s\n", (<-deliveries).Body)
	// Output: hello
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
