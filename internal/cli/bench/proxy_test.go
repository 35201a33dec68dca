package bench_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/warren/warren/internal/wire"
)

// A tamper is given the frames of each delivery, counted from 1, and returns
// what the client gets in their place. hangUp cuts every connection so far.
type tamper func(n int, frames []byte, hangUp func()) []byte

// proxy returns the URL of a broker that differs from the real one by a tamper. Bodies must fit one frame.
func proxy(t *testing.T, brokerURL string, change tamper) string {
	u := must(url.Parse(brokerURL))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })

	var mu sync.Mutex // guards the two below
	var open []net.Conn
	var deliveries int
	hangUp := func() {
		for _, c := range open {
			c.Close()
		}
	}
	address := u.Host
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			broker := must(net.Dial("tcp", address))
			context.AfterFunc(t.Context(), func() { client.Close() })
			mu.Lock()
			open = append(open, client)
			mu.Unlock()
			running.Go(func() { _, _ = io.Copy(broker, client); broker.Close() })
			running.Go(func() {
				relay(client, broker, func(frames []byte) []byte {
					mu.Lock()
					defer mu.Unlock()
					deliveries++
					return change(deliveries, frames, hangUp)
				})
			})
		}
	})
	u.Host = listener.Addr().String()
	return u.String()
}

func relay(client, broker net.Conn, change func(frames []byte) []byte) {
	defer client.Close()
	frames := bufio.NewScanner(broker)
	frames.Split(func(data []byte, _ bool) (int, []byte, error) {
		_, n, err := wire.ParseFrame(data, 0)
		if n == 0 {
			return 0, nil, err
		}
		return n, data[:n], nil
	})
	for frames.Scan() {
		out := append([]byte{}, frames.Bytes()...)
		if f, _, _ := wire.ParseFrame(out, 0); wire.PeekMethod(f.Payload) == wire.IDBasicDeliver {
			for i := 0; i < 2 && frames.Scan(); i++ {
				out = append(out, frames.Bytes()...)
			}
			out = change(out)
		}
		if _, err := client.Write(out); err != nil {
			return
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
