package main

import (
	"fmt"
	"io"
	"net"
	"time"

	"github.com/warren/warren/internal/mqtt/packet"
)

type client struct {
	net.Conn
}

// connect logs in anonymously and, given a topic, subscribes.
func connect(address, id, topic string, qos uint8, stored bool) (client, error) {
	conn, err := net.DialTimeout("tcp", address, 30*time.Second)
	if err != nil {
		return client{}, err
	}
	c, flags := client{conn}, byte(2)
	if stored {
		flags = 0
	}
	err = c.ask(packet.TypeConnect, packet.AppendString(append(packet.AppendString(nil, "MQTT"), byte(packet.V311), flags, 0, 0), id), 4, 0)
	if err == nil && topic != "" {
		err = c.ask(packet.TypeSubscribe, append(packet.AppendString([]byte{0, 1}, topic), qos), 5, qos)
	}
	if err != nil {
		c.Close()
	}
	return c, err
}

// ask sends a packet, and checks the last byte of its answer.
func (c client) ask(t packet.Type, body []byte, answerBytes int, want byte) error {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	if _, err := c.Write(append(packet.AppendHeader(nil, t.Header(), len(body)), body...)); err != nil {
		return err
	}
	answer := make([]byte, answerBytes)
	if _, err := io.ReadFull(c, answer); err != nil {
		return fmt.Errorf("no answer to %v: %w", t, err)
	}
	if answer[answerBytes-1] != want {
		return fmt.Errorf("%v was answered with % x", t, answer)
	}
	return c.SetDeadline(time.Time{})
}

// count reports how many packets each read brings, and acknowledges those that need it.
func (c client) count(bufferBytes int, arrived func(packets int64)) error {
	buffer, filled := make([]byte, bufferBytes), 0
	var acks []byte
	for {
		n, err := c.Read(buffer[filled:])
		if err != nil {
			return err
		}
		rest, packets := buffer[:filled+n], int64(0)
		for acks = acks[:0]; ; packets++ {
			h, body, size, err := packet.Split(rest, len(buffer))
			if err != nil {
				return err
			} else if size == 0 {
				break
			}
			if rest = rest[size:]; h.Type() == packet.TypePublish && h&6 != 0 {
				id := body[2+int(body[0])<<8+int(body[1]):]
				acks = append(acks, byte(packet.TypePuback.Header()), 2, id[0], id[1])
			}
		}
		if filled = copy(buffer, rest); len(acks) > 0 {
			if _, err := c.Write(acks); err != nil {
				return err
			}
		}
		arrived(packets)
	}
}

func holdIdle(address string, subscribers int, in io.Reader, out io.Writer) error {
	for i := range subscribers {
		c, err := connect(address, fmt.Sprint("idle-", i), fmt.Sprint("devices/", i, "/commands"), 1, false)
		if err != nil {
			return err
		}
		defer c.Close()
	}
	fmt.Fprintln(out, "ready")
	_, err := io.Copy(io.Discard, in)
	return err
}
