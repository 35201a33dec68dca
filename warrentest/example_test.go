package warrentest_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/warrentest"
)

// Each test gets an empty broker, so tests can run in parallel with the same names for their queues.
func Example() {
	// In a file of tests, this is func TestOrders(t *testing.T).
	_ = func(t *testing.T) {
		t.Parallel()
		conn, err := amqp.Dial(warrentest.Start(t).URL())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
}
