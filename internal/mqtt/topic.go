package mqtt

import (
	"bytes"
	"math"

	"github.com/warren/warren/internal/mqtt/packet"
)

// A topic and its routing key differ by two swaps: / with . and + with *. So
// ordinary topics have RabbitMQ's keys, and no two topics or filters have the
// same one, which makes the topic exchange match just as MQTT does. The one
// exception, topics that begin with $, is made on delivery.

// maxTopicBytes is what a routing key holds.
const maxTopicBytes = math.MaxUint8

func swap(c byte) byte {
	switch c {
	case '/':
		return '.'
	case '.':
		return '/'
	case '+':
		return '*'
	case '*':
		return '+'
	}
	return c
}

// appendKey appends the routing key of a topic, or the binding key of a filter.
func appendKey[S string | []byte](b []byte, topic S) []byte {
	for i := range len(topic) {
		b = append(b, swap(topic[i]))
	}
	return b
}

// appendTopic appends the topic of a routing key. What an AMQP publisher may
// put in a key but no topic can hold becomes an underscore.
func appendTopic(b, key []byte) []byte {
	start := len(b)
	for _, c := range key {
		switch c {
		case '*':
		case '#', 0:
			c = '_'
		default:
			c = swap(c)
		}
		b = append(b, c)
	}
	switch {
	case len(key) == 0:
		return append(b, '_')
	case !packet.IsText(b[start:]):
		return append(b[:start], bytes.ToValidUTF8(b[start:], []byte("_"))...)
	}
	return b
}

// isReserved reports whether a topic or key is one that a leading wildcard does not match.
func isReserved[S string | []byte](topic S) bool { return len(topic) > 0 && topic[0] == '$' }

func checkTopicLength(topic []byte) error {
	if len(topic) > maxTopicBytes {
		return packet.Errorf(packet.BadTopic, "the topic has %d bytes, and the limit is %d, since it is also an AMQP routing key", len(topic), maxTopicBytes)
	}
	return nil
}
