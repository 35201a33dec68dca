package node_test

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestAMQPOnTheWrongPort(t *testing.T) {
	r, root := startSecured(t)
	advice := ": use port " + r.port("amqp") + " for amqp://, or port " + r.port("amqp/ssl") + " for amqps://"
	for _, test := range []struct{ scheme, protocol, fault string }{
		{"amqp", "http", "AMQP"},
		{"amqp", "http/prometheus", "AMQP"},
		{"amqp", "amqp/ssl", "AMQP without TLS"},
		{"amqps", "https", "AMQP"},
	} {
		want := "port " + r.port(test.protocol) + " does not speak " + test.fault + advice
		wantError(t, connect(test.scheme+"://"+r.address(test.protocol), amqp.Config{TLSClientConfig: root.Client(nil)}), want)
		r.awaitLog(want)
	}
}

func TestHTTPOnTheWrongPort(t *testing.T) {
	r, _ := startSecured(t)
	for _, protocol := range []string{"amqp", "amqp/ssl", "https"} {
		_, body := wantStatus(t, "http://"+r.address(protocol)+"/api/overview", http.StatusBadRequest)
		if !strings.Contains(body, "port "+r.port("http")+" for the management API") {
			t.Errorf("%s answers %q", protocol, body)
		}
	}
}

func TestTLSOnTheWrongPort(t *testing.T) {
	withTLS, root := startSecured(t)
	for r, advice := range map[*running]string{withTLS: "use port ", start(t): "no port does; connect without TLS"} {
		for _, protocol := range []string{"amqp", "http"} {
			if _, err := tls.Dial("tcp", r.address(protocol), root.Client(nil)); err == nil {
				t.Errorf("%s made a TLS handshake", protocol)
			}
			r.awaitLog("port " + r.port(protocol) + " does not speak TLS: " + advice)
		}
	}
	withTLS.awaitLog("port " + withTLS.port("amqp/ssl") + " for amqps://")
}
