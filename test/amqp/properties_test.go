package amqp_test

import (
	"math"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCorePropertiesRoundTrip(t *testing.T) {
	t.Parallel()
	// Each list is the property flags, then the properties that they announce.
	tests := map[string][]byte{
		"all fourteen": encode(
			uint16(0xFFFC),
			"text/plain",                     // content-type
			"gzip",                           // content-encoding
			table{"a", 'S', longString("1")}, // headers
			amqp.Persistent,                  // delivery-mode
			uint8(7),                         // priority
			"correlation",                    // correlation-id
			"replies",                        // reply-to
			"600000",                         // expiration
			"id",                             // message-id
			uint64(1700000000),               // timestamp
			"kind",                           // type
			broker.Username,                  // user-id
			"app",                            // app-id
			"cluster",                        // cluster-id
		),
		"only delivery-mode and app-id": encode(uint16(0x1008), amqp.Transient, "app"),
	}
	for name, properties := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(nil)
			w := openWire(t)
			w.send(publishFrame(1, q), headerFrame(1, 1, properties), bodyFrame(1, "m"))
			c.expectReady(q, 1)
			w.get(1, q)
			w.expect(1, basicGetOk)
			equal(t, "properties", string(w.expectContent().properties), string(properties))
		})
	}
}

func TestCoreFieldTypesRoundTrip(t *testing.T) {
	t.Parallel()
	tests := map[string]amqp.Table{
		"integers": {
			"b": int8(math.MinInt8), "B": uint8(math.MaxUint8),
			"s": int16(math.MinInt16), "u": uint16(math.MaxUint16),
			"I": int32(math.MinInt32), "i": uint32(math.MaxUint32),
			"l": int64(math.MinInt64),
		},
		"fractions":                   {"f": float32(1.5), "d": math.Pi, "D": amqp.Decimal{Scale: 2, Value: 12345}},
		"strings and bytes":           {"S": "héllo", "empty": "", "x": []byte{0, 0xCE, 0xFF}},
		"boolean, timestamp and void": {"t": true, "T": time.Unix(1700000000, 0), "V": nil},
		"arrays and tables":           {"A": []any{int32(1), "two", []any{true}}, "F": amqp.Table{"F": amqp.Table{"n": int64(1)}}},
	}
	for name, headers := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.queue(nil)
			c.publish("", q, amqp.Publishing{Headers: headers, DeliveryMode: amqp.Persistent})
			equal(t, "headers", c.get(q).Headers, headers)
		})
	}
}
