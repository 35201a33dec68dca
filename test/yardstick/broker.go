package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// broker is a running broker on this machine.
type broker struct {
	name, url string
	pid       int
}

// cpu returns the processor time that the broker has used, user and system.
func (b broker) cpu() time.Duration {
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

// memoryMB returns the broker's resident anonymous memory; page cache is not counted.
func (b broker) memoryMB() float64 { return b.statusMB("RssAnon") }

// topology declares uniquely named durable queues and exchanges, and removes them again.
type topology struct {
	*amqp.Channel
	conn              *amqp.Connection
	queues, exchanges []string
}

func (b broker) topology() *topology {
	conn := must(amqp.Dial(b.url))
	return &topology{Channel: must(conn.Channel()), conn: conn}
}

func (t *topology) queue(args amqp.Table) string {
	name := must(t.QueueDeclare("yard-"+rand.Text()[:6], true, false, false, false, args)).Name
	t.queues = append(t.queues, name)
	return name
}

func (t *topology) exchange(kind string) string {
	name := "yard-" + rand.Text()[:6]
	check(t.ExchangeDeclare(name, kind, false, false, false, false, nil))
	t.exchanges = append(t.exchanges, name)
	return name
}

func (t *topology) remove() {
	for _, name := range t.exchanges {
		check(t.ExchangeDelete(name, false, false))
	}
	for _, name := range t.queues {
		must(t.QueueDelete(name, false, false, false))
	}
	check(t.conn.Close())
}
