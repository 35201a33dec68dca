package amqp_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCoreConnectionStart(t *testing.T) {
	t.Parallel()
	w := dialWire(t)
	w.write([]byte(protocolHeader))
	start := w.expect(0, connectionStart)
	equal(t, "major version", start.octet(), 0)
	equal(t, "minor version", start.octet(), 9)
	start.longString() // server properties
	mechanisms := strings.Split(start.longString(), " ")
	for _, name := range []string{"PLAIN", "AMQPLAIN"} {
		equal(t, name+" is offered", slices.Contains(mechanisms, name), true)
	}
	equal(t, "locales", start.longString(), "en_US")
}

func TestCoreServerProperties(t *testing.T) {
	t.Parallel()
	properties := connect(t).conn.Properties
	for _, name := range []string{"product", "version", "platform", "cluster_name"} {
		if value, _ := properties[name].(string); value == "" {
			t.Errorf("server property %s: got %#v, want a non-empty string", name, properties[name])
		}
	}
	capabilities, _ := properties["capabilities"].(amqp.Table)
	for _, name := range []string{
		"authentication_failure_close", "basic.nack", "connection.blocked",
		"consumer_cancel_notify", "consumer_priorities", "direct_reply_to",
		"exchange_exchange_bindings", "per_consumer_qos", "publisher_confirms",
	} {
		equal(t, "capability "+name, capabilities[name], true)
	}
}

func TestCoreWrongProtocolHeader(t *testing.T) {
	t.Parallel()
	// A broker that also speaks AMQP 1.0 may offer that instead, unless the client asked for 0-x.
	const amqp10Header = "AMQP\x03\x01\x00\x00"
	tests := map[string]struct {
		sent    string
		replies []string
	}{
		"unknown revision": {"AMQP\x00\x00\x09\x02", []string{protocolHeader}},
		"not AMQP":         {"HELLO!\r\n", []string{protocolHeader, amqp10Header}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := dialWire(t)
			w.write([]byte(tc.sent))
			reply := make([]byte, len(protocolHeader))
			must(t, errorOf(io.ReadFull(w.reader, reply)))
			if !slices.Contains(tc.replies, string(reply)) {
				t.Fatalf("reply: got %q, want one of %q", reply, tc.replies)
			}
			w.expectHangUp()
		})
	}
}

func amqplainResponse(user, password string) table {
	return table{"LOGIN", 'S', longString(user), "PASSWORD", 'S', longString(password)}
}

func TestCoreLogin(t *testing.T) {
	t.Parallel()
	tests := map[string]any{
		"PLAIN":    plainResponse(broker.Username, broker.Password),
		"AMQPLAIN": amqplainResponse(broker.Username, broker.Password),
	}
	for mechanism, response := range tests {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			w := dialWire(t)
			w.startOk(clientProperties, mechanism, response)
			w.expect(0, connectionTune)
			w.tune(defaultTuning)
			w.open(broker.Vhost)
			w.expect(0, connectionOpenOk)
		})
	}
}

func TestCoreLoginRefused(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		mechanism string
		response  any
	}{
		"wrong password": {"PLAIN", plainResponse(broker.Username, randomName())},
		"unknown user":   {"PLAIN", plainResponse(randomName(), broker.Password)},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := dialWire(t)
			w.startOk(clientProperties, tc.mechanism, tc.response)
			w.expectConnectionError(refused(amqp.AccessRefused, noMethod, "refused", tc.mechanism))
		})
	}
}

func TestCoreUnknownVhost(t *testing.T) {
	t.Parallel()
	w := dialWire(t)
	w.login(clientProperties)
	w.tune(defaultTuning)
	vhost := randomName()
	w.open(vhost)
	w.expectConnectionError(refused(amqp.NotAllowed, connectionOpen, vhost, "not found"))
}

func TestCoreTuneOffer(t *testing.T) {
	t.Parallel()
	offer := dialWire(t).login(clientProperties)
	equal(t, "heartbeat", offer.heartbeat, 60)
	if offer.channelMax < 2047 || offer.frameMax < 131072 {
		t.Fatalf("got %+v, want channelMax of at least 2047 and frameMax of at least 131072", offer)
	}
}

// A client that breaks the limits gets no connection.close: the broker just hangs up.
func TestCoreTuneOkOutsideTheLimits(t *testing.T) {
	t.Parallel()
	tests := map[string]func(offer *tuning){
		"frame_max below the minimum": func(offer *tuning) { offer.frameMax = 1024 },
		"channel_max above the offer": func(offer *tuning) { offer.channelMax++ },
	}
	for name, change := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := dialWire(t)
			limits := w.login(clientProperties)
			change(&limits)
			w.tune(limits)
			w.open(broker.Vhost)
			w.expectHangUp()
		})
	}
}

// openBeatingWire negotiates a heartbeat of one second.
func openBeatingWire(t *testing.T) *wire {
	t.Helper()
	limits := defaultTuning
	limits.heartbeat = 1
	return openWireWith(t, clientProperties, limits)
}

// keepSending repeats a frame for longer than the broker tolerates silence on a beating wire.
func (w *wire) keepSending(f frame) {
	w.t.Helper()
	for range 40 {
		w.send(f)
		time.Sleep(100 * time.Millisecond)
	}
}

func TestCoreHeartbeatIsSent(t *testing.T) {
	t.Parallel()
	f, err := openBeatingWire(t).read()
	must(t, err)
	equal(t, "frame on an idle connection", f.bytes(), heartbeatFrame(0).bytes())
}

func TestCoreHeartbeatKeepsConnectionAlive(t *testing.T) {
	t.Parallel()
	w := openBeatingWire(t)
	w.keepSending(heartbeatFrame(0))
	w.expectOpen(1)
}

func TestCoreSilentClientIsDropped(t *testing.T) {
	t.Parallel()
	openBeatingWire(t).expectHangUp()
}

func TestCoreAnyFrameCountsAsAHeartbeat(t *testing.T) {
	t.Parallel()
	w := openBeatingWire(t)
	for range 8 { // longer than the broker tolerates silence
		w.publish("nowhere", "m")
		f, err := w.read()
		must(t, err)
		equal(t, "frame for a client that only publishes", f.bytes(), heartbeatFrame(0).bytes())
	}
	w.expectOpen(1)
}
