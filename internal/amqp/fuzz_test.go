package amqp_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/wire"
)

// conversations are seeds that between them use most of the protocol.
func conversations() [][]byte {
	number := func(t wire.Table, name string, n int64) wire.Table {
		return wire.AppendField(t, name, wire.Int64Value(n))
	}
	deadLetters := wire.AppendField(nil, "x-dead-letter-exchange", wire.TextValue("amq.fanout"))
	limits := number(number(number(slices.Clone(deadLetters), "x-max-length", 2), "x-max-priority", 3), "x-message-ttl", 100)
	declare := func(arguments wire.Table) []byte {
		return methods(1, &wire.QueueDeclare{Queue: "q", Durable: true, Arguments: arguments}, &wire.QueueBind{Queue: "q", Exchange: "amq.fanout"})
	}
	const deliveryMode, expiration = 0x10, 0x01
	message := publish("", "q", wire.Properties{deliveryMode | expiration, 0, 2, 2, '5', '0'}, []byte("body"))
	return [][]byte{
		slices.Concat(declare(limits), methods(1, &wire.ConfirmSelect{}), message, message, message,
			methods(1, &wire.BasicGet{Queue: "q"}, &wire.BasicReject{DeliveryTag: 1}, &wire.QueuePurge{Queue: "q"})),
		slices.Concat(declare(number(deadLetters, "x-delivery-limit", 1)), message, methods(1, &wire.BasicQos{PrefetchCount: 1},
			&wire.BasicConsume{Queue: "q", ConsumerTag: "c"}, &wire.BasicNack{Multiple: true, Requeue: true}, &wire.BasicRecover{Requeue: true},
			&wire.ChannelFlow{}, &wire.BasicCancel{ConsumerTag: "c"}, &wire.QueueDelete{Queue: "q"})),
		slices.Concat(declare(nil), methods(1, &wire.TxSelect{}), message, methods(1, &wire.TxCommit{}, &wire.BasicGet{Queue: "q"},
			&wire.BasicAck{DeliveryTag: 1}, &wire.TxRollback{}, &wire.ChannelClose{}, &wire.ChannelOpen{})),
		slices.Concat(declare(nil), methods(1, &wire.ExchangeDeclare{Exchange: "x", Type: "topic", AutoDelete: true},
			&wire.ExchangeBind{Source: "x", Destination: "amq.fanout", RoutingKey: "a.#"},
			&wire.BasicConsume{Queue: "amq.rabbitmq.reply-to", NoAck: true}),
			publish("x", "a.b", noProperties, nil), publish("x", "b", noProperties, make([]byte, 5000)),
			methods(1, &wire.ExchangeDelete{Exchange: "x"}), methods(0, &wire.ConnectionUpdateSecret{}, &wire.ConnectionClose{})),
	}
}

// FuzzConnection sends a fresh broker anything at all. It must answer in whole
// frames, report no bug, forget the client, serve the next, and stop cleanly.
func FuzzConnection(f *testing.F) {
	for _, requests := range conversations() {
		f.Add(true, requests)
		f.Add(false, append(login(1), requests...))
	}
	f.Add(false, []byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, loggedIn bool, input []byte) {
		if loggedIn {
			input = append(login(0), input...)
		}
		synctest.Test(t, func(t *testing.T) {
			b := startBroker(t)
			conn := b.dial()
			var sender sync.WaitGroup
			sender.Go(func() {
				_, _ = conn.Write(input) // the broker may hang up first
				time.Sleep(300 * time.Millisecond)
				conn.Close()
			})
			answer, _ := io.ReadAll(conn)
			sender.Wait()
			for len(answer) > 0 && bytes.HasPrefix(input, []byte(wire.ProtocolHeader)) {
				_, n, err := wire.ParseFrame(answer, 1<<20)
				if n == 0 {
					t.Fatalf("the broker sent %q: %v", answer, err)
				}
				answer = answer[n:]
			}
			b.wantClientsAfter(t, 300*time.Millisecond, 0)
			b.open(t, 0, nil, wire.IDChannelOpenOk).Close()
			if err := b.Close(); err != nil || strings.Contains(b.log.String(), " level=ERROR msg=\"") {
				t.Fatalf("stopped with %v, having logged:\n%s", err, &b.log)
			}
		})
	})
}
