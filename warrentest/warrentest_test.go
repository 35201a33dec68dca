package warrentest_test

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/warrentest"
)

func TestTheBrokerLastsAsLongAsItsTest(t *testing.T) {
	var conn *amqp.Connection
	t.Run("inner", func(t *testing.T) {
		b := warrentest.Start(t)
		if b.ManagementURL() != "" || b.MetricsURL() != "" {
			t.Errorf("unasked, it serves %q and %q", b.ManagementURL(), b.MetricsURL())
		}
		var err error
		if conn, err = amqp.Dial(b.URL()); err != nil {
			t.Fatal(err)
		}
	})
	if _, err := conn.Channel(); err == nil {
		t.Error("the broker outlives its test")
	}
}

func TestManagementAndMetricsOnRequest(t *testing.T) {
	b := warrentest.Start(t, warrentest.Management, warrentest.Metrics, "management.path_prefix = /mq")
	for _, url := range []string{b.ManagementURL() + "/api/overview", b.MetricsURL()} {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusOK || !strings.Contains(url, "127.0.0.1:") {
			t.Errorf("GET %s: %s", url, response.Status)
		}
	}
}

// BenchmarkStart times a start, and not the stop.
func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		broker := warrentest.Start(b)
		b.StopTimer()
		if err := broker.Close(); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}
