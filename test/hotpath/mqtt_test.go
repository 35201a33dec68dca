//go:build !race

package hotpath

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/warren/warren/internal/mqtt/packet"
)

func TestMQTTPassesWithoutAllocating(t *testing.T) {
	for _, c := range []struct {
		qos    uint8
		stored bool
	}{{0, false}, {1, false}, {1, true}} {
		t.Run(fmt.Sprintf("QoS %d, stored session %v", c.qos, c.stored), func(t *testing.T) {
			address := start(t, "mqtt")
			publisher, subscriber := connect(t, address, "sensor", false), connect(t, address, "display", c.stored)
			subscriber.ask(packet.TypeSubscribe, append(packet.AppendString([]byte{0, 1}, "sensors/+"), c.qos), packet.TypeSuback)
			topics := [][]byte{[]byte("sensors/hall"), []byte("sensors/roof")}
			sent, got := packet.Publish{QoS: c.qos, Payload: make([]byte, 64)}, packet.Publish{}
			wantNoAllocations(t, func(messages int) {
				for range messages {
					sent.ID = sent.ID%60_000 + 1
					sent.Topic = topics[sent.ID%2]
					publisher.out = append(sent.AppendHead(publisher.out, packet.V311), sent.Payload...)
				}
				publisher.flush()
				for range messages {
					header, body := subscriber.next(packet.TypePublish)
					if check(t, got.Parse(header, body, packet.V311)); got.QoS != c.qos || !bytes.Equal(got.Payload, sent.Payload) {
						t.Fatalf("got %+v", got)
					}
					if c.qos > 0 {
						subscriber.out = packet.Ack{Type: packet.TypePuback, ID: got.ID}.Append(subscriber.out, packet.V311)
					}
				}
				subscriber.flush()
				for range messages * int(c.qos) {
					publisher.next(packet.TypePuback)
				}
			})
		})
	}
}

type device struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
	out  []byte
}

func connect(t *testing.T, address, id string, stored bool) *device {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	d, flags := &device{t: t, conn: conn, in: bufio.NewReader(conn)}, byte(2)
	if stored {
		flags = 0
	}
	d.ask(packet.TypeConnect, packet.AppendString(append(packet.AppendString(nil, "MQTT"), byte(packet.V311), flags, 0, 0), id), packet.TypeConnack)
	return d
}

func (d *device) ask(question packet.Type, body []byte, answer packet.Type) {
	d.out = append(packet.AppendHeader(d.out, question.Header(), len(body)), body...)
	d.next(answer)
}

func (d *device) flush() {
	if len(d.out) > 0 {
		_, err := d.conn.Write(d.out)
		check(d.t, err)
		d.out = d.out[:0]
	}
}

// next returns a packet, whose body lasts until the following call. It flushes before it waits.
func (d *device) next(want packet.Type) (packet.Header, []byte) {
	for {
		buffered, _ := d.in.Peek(d.in.Buffered())
		header, body, size, err := packet.Split(buffered, d.in.Size())
		if check(d.t, err); size > 0 {
			if header.Type() != want {
				d.t.Fatalf("got %v, not %v", header.Type(), want)
			}
			_, _ = d.in.Discard(size)
			return header, body
		}
		d.flush()
		_, err = d.in.Peek(len(buffered) + 1)
		check(d.t, err)
	}
}
