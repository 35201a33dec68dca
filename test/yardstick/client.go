package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/internal/load"
	"github.com/warren/warren/internal/wire"
)

// longestJob ends the program if a broker never delivers what a client waits for.
const longestJob = 10 * time.Minute

// client is a connection on which any error ends the program: a broken run has no figure.
type client struct{ *load.Conn }

func (b broker) dial() client { return client{must(b.Dial(b.ctx))} }

func (c client) call(m wire.Method) { check(c.Call(1, m)) }

func (c client) receive() (d load.Delivery) {
	check(c.Receive(&d))
	return d
}

// consumeAs adds a consumer that acknowledges. Sync before relying on it.
func (c client) consumeAs(queue string, tag int) {
	c.Send(1, &wire.BasicConsume{Queue: queue, ConsumerTag: fmt.Sprint(tag), NoWait: true})
}

// take receives so many messages, and acknowledges each.
func (c client) take(count int) {
	for range count {
		d := c.receive()
		c.Ack(d.Channel, d.Tag)
	}
}

// ready returns how many messages a queue has.
func (c client) ready(queue string) int {
	c.Send(1, &wire.QueueDeclare{Queue: queue, Passive: true})
	return int(must(load.Await[*wire.QueueDeclareOk](c.Conn)).MessageCount)
}

// topology is a connection that declares uniquely named queues, and removes them again.
type topology struct {
	client
	declared *load.Topology
}

func (b broker) topology() topology {
	t := must(b.Topology(b.ctx))
	return topology{client{t.Conn}, t}
}

func (t topology) queue(arguments wire.Table) string { return must(t.declared.Queue(arguments)) }

func (t topology) exchange(kind string) string { return must(t.declared.Exchange(kind)) }

func (t topology) bind(queue, exchange, key string) { check(t.declared.Bind(queue, exchange, key)) }

func (t topology) remove() { check(t.declared.Remove()) }

func persistent(size int) load.Content {
	return load.Content{Size: size, Properties: load.Properties(true, 0)}
}

func transient(size int) load.Content {
	return load.Content{Size: size, Properties: load.Properties(false, 0)}
}

// placeholder stands in a message's properties for eight bytes that differ between its copies.
const placeholder = "\xfe\xed\xfa\xce\xca\xfe\xbe\xef"

// vary has set fill in the placeholder of each copy.
func vary(c *load.Content, set func(field, body []byte, s load.Stamp)) {
	fromEnd := len(c.Properties) - bytes.Index(c.Properties, []byte(placeholder)) + wire.FrameOverhead
	c.Vary = func(header, body []byte, s load.Stamp) { set(header[len(header)-fromEnd:][:len(placeholder)], body, s) }
}

// fill publishes so many messages, round the templates, and waits for the confirms.
func (b broker) fill(count int, templates ...*load.Template) {
	p := must(load.NewPublisher(b.dial().Conn, 20_000))
	batch := p.Batch(templates[0])
	for sent := range count {
		if p.Publish(templates[sent%len(templates)], load.Stamp{Sequence: uint64(sent)}); (sent+1)%batch == 0 {
			check(p.MakeRoom(batch))
		}
	}
	if check(p.Settle()); p.Refused > 0 {
		fail("%d publishes were nacked", p.Refused)
	}
	check(p.Close())
}

// within runs a job whose connections are cut when it ends, or takes too long.
func (b broker) within(job func(broker)) {
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithTimeout(b.ctx, longestJob)
	defer cancel()
	job(b)
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func fail(format string, args ...any) { panic(fmt.Sprintf("yardstick: "+format, args...)) }
